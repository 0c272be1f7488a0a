"""The framework's requests for input, put as asks."""

from collections.abc import Mapping
from typing import Any, cast

from agent_framework import Content, FunctionTool

from bot.framework.adapt import private_api, tool_arguments
from bot.rules.argument_limits import parse
from bot.runner import InvalidArgumentsError
from store.records.asks import Arguments, Ask
from store.text import storable

APPROVAL = "function_approval_request"
RESPONSE = "function_approval_response"
CONSENT = "oauth_consent_request"

HIDDEN = "its arguments refer to hidden content, which no approver can be shown"

TEXT_FORM: Arguments = {
    "type": "object",
    "properties": {"answer": {"type": "string", "title": "Answer"}},
    "required": ["answer"],
}


def call_of(request: Content) -> Content:
    """The call that a request or response is about. A question is its own call."""
    return request.function_call or request


def occurrence_of(call: Content) -> str:
    """The ID that tells this call from any other. A service's calls have only their `call_id`."""
    return call.id or call.call_id or ""


def host_of(content: Content) -> str:
    """The service that would run this call itself, or "" for a call that runs here."""
    call = call_of(content)
    if getattr(call, "hosted", False):
        return call.server_name or "the provider"
    return str(call.additional_properties.get("server_label") or "")


def is_supported(request: Content) -> bool:
    if request.type == CONSENT:
        return (request.consent_link or "").startswith(("https://", "http://"))
    return request.type in (APPROVAL, "function_call")


def describe(request: Content, tools: Mapping[str, FunctionTool], unreadable: str = "") -> Ask:
    """The ask for a supported request, without its key."""
    if request.type == CONSENT:
        return Ask(kind="consent", tool="sign_in", link=request.consent_link or "")
    call = call_of(request)
    warning, hidden = _violation(request.additional_properties)
    if host_of(request):
        return describe_unseen(request, warning)
    name = call.name or ""
    tool = tools.get(name)
    shown: Arguments = {}
    invalid = unreadable
    try:
        if tool:
            shown = tool_arguments.normalise(tool, call.arguments)
        else:
            invalid = f"There is no tool named {name!r}."
    except InvalidArgumentsError as error:
        invalid = invalid or complaint(error)
    form = cast(Arguments, tool_arguments.to_json(tool.parameters())) if tool else None
    server = private_api.server_of(tool) if tool else None
    return Ask(
        kind="approval" if request.type == APPROVAL else "question",
        tool=name,
        description=storable(tool.description.strip()) if tool else "",
        arguments=shown,
        secret=tuple(dict.fromkeys(tool_arguments.secret_names(form))),
        server=server.name if server else "",
        form=form if request.type == APPROVAL else TEXT_FORM,
        takes_text=request.type != APPROVAL,
        warning=warning,
        invalid=invalid or (f"Not run: {HIDDEN}." if hidden else ""),
    )


def describe_unseen(request: Content, warning: str) -> Ask:
    """The ask for an approval whose tool we cannot see."""
    call = call_of(request)
    ask = Ask(tool=call.name or "", server=host_of(request), warning=warning)
    try:
        return ask.evolve(arguments=parse(call.arguments))
    except InvalidArgumentsError as error:
        return ask.evolve(invalid=complaint(error))


def complaint(error: InvalidArgumentsError) -> str:
    return f"Invalid call, not run. {error}."


def _violation(properties: Mapping[str, Any]) -> tuple[str, bool]:
    """A policy middleware's warning, and whether the call would forward hidden content."""
    if not properties.get("policy_violation"):
        return "", False
    kinds = [str(each["violation_type"]) for each in properties.get("violations") or [properties]]
    warning = f"Policy violation ({', '.join(kinds)}): {properties.get('reason', '')}"
    return storable(warning), "untrusted_arguments" in kinds

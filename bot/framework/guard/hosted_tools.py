"""Approvals for tools that a service runs: sending the yes is what runs the tool."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, cast

from agent_framework import ChatContext, ChatResponse, Content, Message
from agent_framework.exceptions import ToolException

from bot.framework.adapt import (
    call_pairing,
    input_requests,
    provider_errors,
    tool_arguments,
    tool_results,
)
from bot.framework.guard import model_call
from bot.framework.guard.tool_middleware import in_tool
from bot.framework.guard.turn_context import TurnContext
from bot.rules.argument_limits import parse
from bot.runner import Replay, Skip, Start, TurnError
from store.text import storable

_SHOWN_AS = "nodgate_call_id"


def answers_in(messages: Sequence[Message]) -> list[Content]:
    return [
        content
        for content in call_pairing.contents_of(messages)
        if content.type == input_requests.RESPONSE and input_requests.host_of(content)
    ]


def without(messages: Sequence[Message], sent: set[str | None]) -> list[Message]:
    """A local history goes out whole with each call, and must not carry a yes twice."""
    answers = (input_requests.APPROVAL, input_requests.RESPONSE)
    return call_pairing.keeping(
        messages, lambda each: each.type not in answers or each.id not in sent
    )


def link_calls(response: ChatResponse[Any]) -> None:
    """Note the call that a hosted agent shows beside its request; its result will name that."""
    shown: list[Content] = []
    contents = call_pairing.contents_of(response.messages)
    for content in contents:
        if call_pairing.is_local_call(content):
            shown.append(content)
        elif content.type == "function_result":
            shown = [call for call in shown if call.call_id != content.call_id]
    for request in contents:
        if request.type == input_requests.APPROVAL and input_requests.host_of(request):
            asked = input_requests.call_of(request)
            for call in filter(call_pairing.is_local_call, shown):
                if (call.name, call.arguments) == (asked.name, asked.arguments):
                    call.informational_only = True
                    asked.additional_properties[_SHOWN_AS] = call.call_id
                    break


async def send(
    turn_context: TurnContext, context: ChatContext, call_next: Callable[[], Awaitable[None]]
) -> ChatResponse[Any]:
    """Make the model call that carries answers to hosted approvals, at most once."""
    # The SDK would resend after a 500 or a time-out. It has no switch for a single call.
    for sdk in (getattr(context.client, "client", None), *vars(context.client).values()):
        if sdk is not None and isinstance(getattr(sdk, "max_retries", None), int):
            sdk.max_retries = 0

    decided = [await _decide(turn_context, answer) for answer in answers_in(context.messages)]
    verdicts = list(filter(None, decided))
    started = {key: call for key, call, verdict in verdicts if isinstance(verdict, Start)}
    if verdicts and not started:
        for _, _, verdict in verdicts:
            if isinstance(verdict, Replay):
                return ChatResponse.from_dict(cast(dict[str, Any], verdict.result)["response"])
        # A no in place of the yes would make the agent deny what it may have done.
        if in_tool.get():  # It has no card, and only the sub-agent need end.
            skips = [verdict for _, _, verdict in verdicts if isinstance(verdict, Skip)]
            raise ToolException(" ".join(skip.message for skip in skips))
        raise turn_context.abort(
            TurnError("The approval was not sent, or not sent again; see its card.")
        )

    try:
        response = await model_call.call(turn_context, context, call_next)
    except Exception as error:
        if started:
            await _failed(turn_context, list(started), error)
        raise
    result = tool_arguments.to_json({"response": response.to_dict()})
    results = _results(response)
    for key, call in started.items():
        name = call.additional_properties.get(_SHOWN_AS, call.call_id)
        if (text := results.get(name)) is None:
            cause = "The service took the approval, but reported no result for the call."
            await turn_context.lose(key, cause)
        else:
            # The protocol has no flag for a tool that raised; this is how the framework words it.
            await turn_context.finish(
                key, result, storable(text), failed=text.startswith("Error: ")
            )
    return response


async def _decide(
    turn_context: TurnContext, answer: Content
) -> tuple[str, Content, Start | Replay | Skip] | None:
    """Leave the answer a yes only if the journal starts it. None if nobody approved it."""
    call = input_requests.call_of(answer)
    approved, answer.approved = answer.approved, False
    if open_ask := turn_context.approval_for(call.id or answer.id):
        turn_context.settle(open_ask)
        if turn_context.refusal(open_ask) is not None:
            return None
        key, arguments, call = open_ask.key, parse(call.arguments), open_ask.call
    else:  # It may be a yes from a sub-agent's own rules, whose request opens only now.
        ask = input_requests.describe_unseen(answer, "")
        allowed = input_requests.occurrence_of(call) in turn_context.pending_calls.allowed
        if not (approved and allowed) or ask.invalid:
            return None
        turn_context.proceed()
        key = await turn_context.open_inner(ask.evolve(auto_approved=True))
        arguments = ask.arguments
    verdict = await turn_context.start(key, arguments)
    answer.approved = isinstance(verdict, Start)
    return key, call, verdict


async def _failed(turn_context: TurnContext, keys: list[str], error: Exception) -> None:
    if any(type(cause).__name__ == "ConnectError" for cause in tool_results.causes(error)):
        for key in keys:
            await turn_context.release(key)
        turn_context.abort(error)
    elif provider_errors.is_conversation_gone(error):
        for key in keys:
            await turn_context.not_run(key, "The service no longer has this conversation.")
    else:
        why = str(provider_errors.translate(error) or tool_results.explain(error)).rstrip(".")
        cause = f"The approval was sent, but no result came back ({why})."
        for key in keys:
            await turn_context.lose(key, cause)
        raise turn_context.abort(TurnError(f"{cause} It will not be sent again.")) from error


def _results(response: ChatResponse[Any]) -> dict[str | None, str]:
    """The text of each result, by its call ID or by the ID of the request that approved it."""
    results: dict[str | None, str] = {}
    for content in call_pairing.contents_of(response.messages):
        raw: Any = content.raw_representation
        if content.type == "function_result":
            results.setdefault(content.call_id, tool_results.text_of(content.items or []))
        elif content.type == "mcp_server_tool_call" and getattr(raw, "error", None):
            results[getattr(raw, "approval_request_id", None)] = f"Error: {raw.error}"
        elif content.type == "mcp_server_tool_result":
            approved = getattr(raw, "approval_request_id", None) or content.call_id
            results.setdefault(
                approved, tool_results.text_of(tool_results.contents(content.output))
            )
    return results

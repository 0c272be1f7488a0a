"""Before a call, and at the agent's own prompt: ask, and claim the yes."""

import time
from collections.abc import Callable
from datetime import timedelta

from nodgate.client import ApiError, Approval, NotApprovedError, Request, background
from nodgate.client.client import request_body
from nodgate.client.shapes import describe
from nodgate.commands.agent_events import request_fields
from nodgate.commands.hook import answers, open_calls, signals
from nodgate.commands.hook.events import Event, Json, Moment
from nodgate.commands.hook.open_calls import OpenCall
from nodgate.commands.hook.options import Options, connect
from nodgate.commands.requester import explain, find_requester
from nodgate.commands.seconds import parse_seconds
from store.errors import NodgateError
from store.records.agent_tools import HOUSEKEEPING

_TIMEOUTS = {"claude": "540", "codex": "540", "gemini": "50", "cursor": "50"}
"""Just below what each agent waits for by default."""
HOLD = timedelta(hours=1)
"""How long a call may take, the agent's own prompt included, until its outcome is unknown."""


def answer(
    event: Event,
    options: Options,
    began: float,
    warn: Callable[[str], None],
    wanted: Json | None = None,
) -> Json:
    """Raises unless the call may go on, or a prompt has been answered with a no."""
    timeout = parse_seconds(options.get("timeout") or _TIMEOUTS[event.agent])
    if event.moment is Moment.PROMPT and (known := _answer_from_earlier(event)) is not None:
        return known
    call, connection = OpenCall.of(event), connect(options, warn)
    requester = find_requester(options.get("requester"), connection)
    body = _body(event, call, options, requester, wanted)

    def note(request: Request) -> None:
        if request["needs_report"] and not call.request:
            call.save(request=request["id"])

    approval = Approval(
        connection,
        body,
        timeout=timedelta(seconds=round(timeout.total_seconds() + began - time.monotonic(), 1)),
        attended=True,
        on_change=note,
        claimant=call.key,
        hold=HOLD,
    )
    background.Job(signals.stop_with_the_agent)
    try:
        request = approval.begin()
    except NotApprovedError as refusal:
        if call.from_prompt and refusal.request["status"] == "denied":
            return answers.no_to_prompt(answers.reason_for(refusal))
        raise
    except ApiError as error:
        if error.look and not wanted:
            return answer(event, options, began, warn, error.look)
        if error.code != "needless":
            raise NodgateError(explain(error, requester)) from error
        call.let_run(by_person=False)
        return answers.no_opinion(event)
    by_person = request["decision"] is not None and request["decision"]["how"] != "rule"
    call.let_run(by_person=by_person)
    if not by_person:
        return answers.no_opinion(event)
    return answers.yes(event, f"{request['id']} was {describe(request)}")


def _answer_from_earlier(event: Event) -> Json | None:
    """Answer a prompt by what was decided before its call. None if the hook was not asked then."""
    if event.tool in HOUSEKEEPING:  # Such a prompt is a question for the developer.
        return {}
    asked = [call for call in open_calls.find(event) if not call.from_prompt]
    for call in asked:
        if not call.prompt_answered:
            call.save(prompt_answered=True)
            return answers.yes(event, "") if call.by_person else {}
    return {} if asked or open_calls.has_passed(event) else None


def _body(
    event: Event, call: OpenCall, options: Options, requester: str | None, wanted: Json | None
) -> str:
    fields: Json = request_fields(event.fields | {"tool_input": event.arguments}) | {
        "tool": options.get("prefix", "") + event.tool,
        "channel": options.get("channel"),
        "requester": requester,
        "key": call.key,
        "session": event.session,
        "supervised": True,
        "prompted": call.from_prompt,
        "housekeeping": event.tool in HOUSEKEEPING,
    }
    if event.tool.startswith("mcp_") and not call.from_prompt:
        from nodgate.commands.hook.mcp_gates import name_at_gate

        fields["gated_as"] = name_at_gate(event, fields["workspace"]["root"])
    if wanted:
        from nodgate.commands.searched_files import look

        fields = look(fields, wanted)
    return request_body(fields, fields.pop("arguments"))

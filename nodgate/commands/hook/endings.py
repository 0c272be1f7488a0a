"""How a call ended, as far as its agent tells. What it printed may hold any secret, and stays."""

import json
import re
from contextlib import suppress

from nodgate.commands.agent_events import SHELLS
from nodgate.commands.hook.events import Event, Json, Moment

Ending = tuple[str, str]
"""A status, and a sentence for the card."""
DONE, FAILED = ("done", ""), ("failed", "")
REFUSED = "not_run", "The agent, or its developer, refused it."
UNTOLD = "unknown", "It was started, and the agent did not say how it ended."
UNMENTIONED = "unknown", "The agent went on without a word about it, and may have refused it."
_LEADING_CODE = re.compile(r"Exit code:? (\d+)")
_GEMINI_ENDING = re.compile(
    r"(?:\nExit Code: (?P<code>-?\d+))?(?P<signal>\nSignal: \w+)?(?P<jobs>\nBackground PIDs: .*)?"
    r"(?P<group>\nProcess Group PGID: \d+)?(?:\n</untrusted_context>)?\s*\Z"
)


def ending_of(event: Event, call_id: str) -> Ending:
    """The event is the one after the call, or else the first to show that none will come."""
    fields = event.fields
    if event.moment is Moment.BATCH_END or fields.get("failure_type") == "permission_denied":
        return REFUSED
    if event.agent == "codex" and (logged := _in_transcript(fields, call_id)):
        return logged
    if event.moment is not Moment.AFTER:
        return UNMENTIONED
    response = fields.get("tool_response")
    result = response if isinstance(response, dict) else {}
    if is_interrupted(event):
        return "failed", "It was interrupted."
    if event.name.endswith("Failure"):
        code = _LEADING_CODE.match(str(fields.get("error"))) if event.tool in SHELLS else None
        return _exited(int(code[1])) if code and int(code[1]) else FAILED
    if result.get("error") or result.get("isError"):
        return FAILED
    if event.tool == "apply_patch":
        return _exited(int(code[1])) if (code := _LEADING_CODE.match(str(response))) else UNTOLD
    return _of_command(event, result) if event.tool in SHELLS else DONE


def is_interrupted(event: Event) -> bool:
    response = event.fields.get("tool_response")
    is_cut = isinstance(response, dict) and response.get("interrupted")
    return bool(is_cut or event.fields.get("is_interrupt"))


def _of_command(event: Event, result: Json) -> Ending:
    if event.agent == "claude":  # It sends another event for a failure.
        goes_on = "backgroundTaskId" in result or event.tool == "Monitor"
        return UNTOLD if goes_on else DONE
    if event.agent == "cursor":
        with suppress(ValueError, LookupError, TypeError):
            return _exited(int(json.loads(event.fields["tool_output"])["exitCode"]))
    # Gemini CLI puts these lines after the output, unless the command was cut off or still runs.
    elif told := _GEMINI_ENDING.search(str(result.get("llmContent"))[-2000:]):
        if told["signal"]:
            return "failed", "A signal ended it."
        if told["code"] or (told["group"] and not told["jobs"]):
            return _exited(int(told["code"] or 0))
    return UNTOLD


def _in_transcript(fields: Json, call_id: str) -> Ending | None:
    """Codex gives its hooks no exit code, and no event for some failures, but it logs them."""
    with suppress(OSError), open(str(fields.get("transcript_path")), errors="replace") as lines:
        for line in (line for line in lines if call_id and call_id in line):
            with suppress(ValueError, LookupError, TypeError):
                item = json.loads(line)["payload"]["item"]
                if item["id"] == call_id:
                    ending = {"completed": DONE, "failed": FAILED, "declined": REFUSED}
                    is_code = item["status"] != "declined" and item.get("exit_code")
                    return _exited(item["exit_code"]) if is_code else ending[item["status"]]
    return None


def _exited(code: int) -> Ending:
    return ("failed", f"The command exited with {code:d}.") if code else DONE

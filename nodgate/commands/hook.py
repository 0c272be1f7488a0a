"""`nodgate hook`: a coding agent's hook, before and after each tool call.

Agents let a call through when their hook crashes, runs late or exits with anything but 0 or 2. So
every way out of here but a claimed yes exits with 2. It starts for each call, so it imports little.
"""

import argparse
import hashlib
import json
import os
import secrets
import signal
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, NoReturn

from nodgate.client import ApiError, Approval, ClientError, NotApprovedError, threads
from nodgate.client.approval import fit_outcome
from nodgate.client.client import request_body
from nodgate.client.connection import BRIEF_PATIENCE, Connection
from nodgate.client.shapes import Json, describe
from nodgate.commands.requester import explain, find_requester
from nodgate.commands.seconds import parse_seconds
from store.errors import NodgateError

BLOCK = 2
BEFORE = {
    "PreToolUse": timedelta(seconds=540),  # Claude Code and Codex, which wait for 600 s
    "BeforeTool": timedelta(seconds=50),  # Gemini CLI
    "preToolUse": timedelta(seconds=50),  # Cursor
}
"""The events before a call, each with its default timeout."""
AFTER = ("PostToolUse", "PostToolUseFailure", "AfterTool", "postToolUse", "postToolUseFailure")
HOLD = timedelta(hours=1)
"""How long a call may take, the agent's own prompt included, until its outcome is unknown."""
_STEP_TIMEOUT = timedelta(seconds=10)
"""For reading the event, and for reporting an outcome."""
_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGALRM", "SIGUSR1", "SIGUSR2")


@dataclass(frozen=True)
class Event:
    name: str
    session: str
    tool: str
    arguments: Json
    fields: Json

    @property
    def call_id(self) -> str:
        """The same before and after a call. Gemini CLI gives calls no ID, so its input serves."""
        identity = [self.session, self.tool, self.fields.get("tool_use_id") or self.arguments]
        digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()
        return f"hook-{digest[:24]}"


class _Parser(argparse.ArgumentParser):
    """Reads the options in place of Typer, which takes longer to load than the hook may take."""

    def __init__(self) -> None:
        super().__init__(
            prog="nodgate hook",
            allow_abbrev=False,
            description="Gate a coding agent's tool calls. Reads the agent's event on stdin, and "
            "calls NODGATE_URL with NODGATE_TOKEN. Exits with 0 for a yes, and otherwise with 2.",
        )
        add = self.add_argument
        add("--channel", metavar="ID", help="The channel's ID. Default: the requester's DM.")
        add(
            "--requester",
            metavar="WHO",
            help='The user ID or e-mail address of who wants it, or "nobody". '
            "Default: NODGATE_REQUESTER, or else git's user.email.",
        )
        add("--prefix", metavar="TEXT", default="", help="Put before each tool's name.")
        add(
            "--timeout",
            metavar="SECONDS",
            help="When to withdraw and block. Keep it 10 s below the agent's own limit. "
            "Default: 540, or 50 for Gemini CLI and Cursor.",
        )

    def error(self, message: str) -> NoReturn:
        raise ClientError(f"The hook's command is wrong: {message}")


def run(words: Sequence[str]) -> NoReturn:
    """Answer the event on stdin, and end the process."""
    code, began = BLOCK, time.monotonic()
    warnings: list[str] = []
    try:
        try:
            _handle_signals(_interrupt)
            options = _Parser().parse_args(words)
            timeout = None if options.timeout is None else parse_seconds(options.timeout)
            event = _read_event(min(timeout or _STEP_TIMEOUT, _STEP_TIMEOUT))
            if event.name in AFTER:
                answer = _after(event)
            else:
                deadline = began + (timeout or BEFORE[event.name]).total_seconds()
                left = timedelta(seconds=round(deadline - time.monotonic(), 1))
                answer = _before(event, _connect(warnings), options, left)
            _handle_signals(signal.SIG_IGN)
            print(json.dumps(answer), flush=True)
            code = 0
        except SystemExit:  # It has printed --help.
            sys.stdout.flush()
            code = 0
        except BaseException as error:
            _handle_signals(signal.SIG_IGN)
            _block(" ".join([_reason(error), *warnings[-1:]]))
    finally:
        # An ordinary exit could wait for a thread, or change the code if stdout is closed.
        os._exit(code)


def _before(
    event: Event, connection: Connection, options: argparse.Namespace, timeout: timedelta
) -> Json:
    """Ask, and claim the yes. Raises unless the call may run."""
    # New each time, since some models reuse call IDs. It is also the claimant, for `_report`.
    key = f"{event.call_id}-{secrets.token_hex(8)}"
    requester = find_requester(options.requester)
    fields = {
        "channel": options.channel,
        "requester": requester,
        "key": key,
        "tool": options.prefix + event.tool,
        "session": event.session,
        "details": {"folder": str(event.fields.get("cwd") or os.getcwd())},
    }
    body = request_body(fields, event.arguments)
    approval = Approval(connection, body, timeout=timeout, attended=True, claimant=key, hold=HOLD)
    try:
        request = approval.begin()
    except ApiError as error:
        raise ClientError(explain(error, requester)) from error
    decision = request["decision"]
    if event.name != "PreToolUse" or not decision or decision["how"] == "rule":
        return {}  # No opinion, so the agent's own permission prompts stay as they are.
    return _verdict("allow", f"{request['id']} was {describe(request | {'status': 'approved'})}")


def _after(event: Event) -> Json:
    """Put the outcome on the card. A failure only warns, since there is nothing left to block."""
    try:
        threads.start(lambda: _report(event, _connect([]))).result(_STEP_TIMEOUT.total_seconds())
    except (ClientError, TimeoutError) as error:
        _say(f"nodgate: the outcome did not reach the card. {error}")
    return {}


def _report(event: Event, connection: Connection) -> None:
    if not (request := _find_claimed(connection, event.call_id)):
        return  # The hook was not asked about this call, or blocked it.
    result = event.fields.get("tool_response", event.fields.get("tool_output"))
    details = result if isinstance(result, dict) else {}
    error = event.fields.get("error") or event.fields.get("error_message") or details.get("error")
    failed = error or event.name.endswith("Failure") or details.get("isError")
    body = {
        "status": "failed" if failed or details.get("interrupted") else "done",
        "claimant": request["key"],
        "outcome": fit_outcome(_text_of(error or result)),
    }
    connection.call("POST", f"/requests/{request['id']}/outcome", body, patience=BRIEF_PATIENCE)


def _find_claimed(connection: Connection, call_id: str) -> Json | None:
    """Find the newest request for this call that still lacks its outcome."""
    for status in ("running", "unknown"):
        first = f"/requests?status={status}&key_prefix={call_id}&limit=200"
        page = connection.call("GET", first, patience=BRIEF_PATIENCE)
        found: list[Json] = page["requests"]
        while page["next"]:
            page = connection.call("GET", f"{first}&after={page['next']}", patience=BRIEF_PATIENCE)
            found += page["requests"]
        if found:
            return found[-1]
    return None


def _text_of(result: object) -> str:
    """Pick what a person would call the output from a tool's result."""
    if isinstance(result, dict):
        names = ("stdout", "stderr", "llmContent", "message")
        if texts := [result[name] for name in names if isinstance(result.get(name), str)]:
            return "\n".join(texts).strip()
    if result is None or isinstance(result, str):
        return result or ""
    return json.dumps(result, ensure_ascii=False)


def _read_event(timeout: timedelta) -> Event:
    try:
        fields = json.loads(threads.start(sys.stdin.buffer.read).result(timeout.total_seconds()))
    except (ValueError, TimeoutError):
        fields = None
    if not isinstance(fields, dict):
        raise ClientError("The hook needs the agent's event on stdin, as a JSON object.")
    name = _field(fields, "hook_event_name", str)
    if name not in BEFORE and name not in AFTER:
        raise ClientError(f"The hook does not handle {name}. Register it for tool events only.")
    session = _field(
        fields, "conversation_id" if "conversation_id" in fields else "session_id", str
    )
    tool, arguments = _field(fields, "tool_name", str), _field(fields, "tool_input", dict)
    return Event(name, session, tool, arguments, fields)


def _field(fields: Json, name: str, kind: type) -> Any:
    if not isinstance(value := fields.get(name), kind) or value == "":
        raise ClientError(f"The agent's event has no usable {name}.")
    return value


def _connect(warnings: list[str]) -> Connection:
    # Never from `.env`: the agent can write that file, and so name a server that says yes.
    url, token = os.environ.get("NODGATE_URL"), os.environ.get("NODGATE_TOKEN")
    return Connection(url, token, warnings.append)


def _reason(error: BaseException) -> str:
    if isinstance(error, NotApprovedError):
        return f"{error}\nDo not repeat this call, or work around it, unless a person asks you to."
    if isinstance(error, ClientError | NodgateError):
        return str(error)
    if isinstance(error, KeyboardInterrupt):
        return "The hook was stopped before there was a yes."
    return f"The hook failed ({type(error).__name__}: {error})."


def _block(reason: str) -> None:
    """Give the reason on stderr, and a no on stdout in the words of each agent that reads it."""
    reason = f"nodgate blocked this call. {reason}"
    _say(reason)
    gemini = {"decision": "block", "reason": reason}
    cursor = {"permission": "deny", "agent_message": reason, "user_message": reason}
    print(json.dumps(_verdict("deny", reason) | gemini | cursor), flush=True)


def _verdict(decision: str, reason: str) -> Json:
    verdict = {"permissionDecision": decision, "permissionDecisionReason": reason}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **verdict}}


def _say(text: str) -> None:
    shown = "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
    print(shown, file=sys.stderr, flush=True)


def _handle_signals(handler: Any) -> None:
    for name in _SIGNALS:
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), handler)


def _interrupt(*_: object) -> NoReturn:
    _handle_signals(signal.SIG_IGN)  # A second signal must not cut the withdrawal short.
    raise KeyboardInterrupt

"""`nodgate hook`: a coding agent's hook, before and after each tool call.

Agents let a call through when their hook crashes, runs late or exits with anything but 0 or 2. So
every way out of here but a claimed yes exits with 2. It starts for each call, so it imports little.
"""

import argparse
import hashlib
import json
import os
import re
import secrets
import select
import signal
import sys
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, NoReturn

from nodgate.client import ApiError, Approval, ClientError, NotApprovedError, background
from nodgate.client.client import request_body
from nodgate.client.connection import BRIEF_PATIENCE, Connection
from nodgate.client.shapes import CLAIMED, Json, describe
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
SHELLS = ("Bash", "PowerShell", "run_shell_command", "Shell")
_EXIT_CODE = re.compile(r"^Exit [Cc]ode:? ([0-9]{1,3})$", re.MULTILINE)
"""It is the first line of Claude Code's error, and follows the output in Gemini CLI's result."""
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

    @property
    def call(self) -> Json:
        """The arguments, without a command's `description`: the model's words, which do nothing."""
        idle = "description" if self.tool in SHELLS else None
        return {name: value for name, value in self.arguments.items() if name != idle}

    @property
    def result(self) -> Json:
        result = self.fields.get("tool_response")
        return result if isinstance(result, dict) else {}

    @property
    def is_interrupted(self) -> bool:
        return bool(self.fields.get("is_interrupt") or self.result.get("interrupted"))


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
        "label": event.call_id,
        "tool": options.prefix + event.tool,
        "session": event.session,
        "details": {"folder": str(event.fields.get("cwd") or os.getcwd())},
    }
    body = request_body(fields, event.call)
    approval = Approval(connection, body, timeout=timeout, attended=True, claimant=key, hold=HOLD)
    background.start(_stop_with_the_agent)
    try:
        request = approval.begin()
    except ApiError as error:
        raise ClientError(explain(error, requester)) from error
    decision = request["decision"]
    # Codex, whose events have a turn_id, takes "allow" for a hook that failed.
    is_claude_code = event.name == "PreToolUse" and "turn_id" not in event.fields
    if not is_claude_code or not decision or decision["how"] == "rule":
        return {}  # No opinion, so the agent's own permission prompts stay as they are.
    return _verdict("allow", f"{request['id']} was {describe(request | {'status': 'approved'})}")


def _after(event: Event) -> Json:
    """Put the outcome on the card. A failure only warns, since there is nothing left to block."""
    try:
        background.start(lambda: _report(event, _connect([]))).result(_STEP_TIMEOUT.total_seconds())
    except (ClientError, TimeoutError) as error:
        _say(f"nodgate: the outcome did not reach the card. {error}")
    return {}


def _report(event: Event, connection: Connection) -> None:
    if not (request := _find_request(connection, event.call_id)):
        return  # The hook was not asked about this call.
    if request["status"] in CLAIMED:
        body = _ending(event)
    elif event.fields.get("failure_type") == "permission_denied" or event.is_interrupted:
        return  # These also come for a call that never started.
    else:
        body = {"status": "ran_anyway"}
    path = f"/requests/{request['id']}/outcome"
    connection.call("POST", path, body | {"claimant": request["key"]}, patience=BRIEF_PATIENCE)


def _find_request(connection: Connection, call_id: str) -> Json | None:
    """Of the requests for this call, find the newest that runs, or else the newest of all."""
    first = f"/requests?label={call_id}&limit=200"
    page = connection.call("GET", first, patience=BRIEF_PATIENCE)
    found: list[Json] = page["requests"]
    while page["next"]:
        page = connection.call("GET", f"{first}&after={page['next']}", patience=BRIEF_PATIENCE)
        found += page["requests"]
    found = [request for request in found if request["status"] == "running"] or found
    return found[-1] if found and found[-1]["status"] not in ("done", "failed") else None


def _ending(event: Event) -> Json:
    """Say how a call ended. What it printed or read may hold any secret, and stays here."""
    result = event.result
    if event.is_interrupted:
        return {"status": "failed", "outcome": "It was interrupted."}
    told = str(event.fields.get("error") or result.get("llmContent"))
    codes = _EXIT_CODE.findall(told) if event.tool in SHELLS else []
    if codes and int(code := codes[0 if event.fields.get("error") else -1]):
        return {"status": "failed", "outcome": f"The command exited with {code}."}
    failed = event.name.endswith("Failure") or result.get("error") or result.get("isError")
    return {"status": "failed" if failed else "done"}


def _read_event(timeout: timedelta) -> Event:
    try:
        fields = json.loads(background.start(sys.stdin.buffer.read).result(timeout.total_seconds()))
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


def _stop_with_the_agent() -> None:
    """Wait until nobody can read our answer, since an agent that is killed sends no signal."""
    output = select.poll()
    output.register(sys.stdout, 0)
    if output.poll()[0][1] & (select.POLLERR | select.POLLHUP):
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGHUP)


def _interrupt(*_: object) -> NoReturn:
    _handle_signals(signal.SIG_IGN)  # A second signal must not cut the withdrawal short.
    raise KeyboardInterrupt

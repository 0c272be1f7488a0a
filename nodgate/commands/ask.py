"""`nodgate ask` and `nodgate start`: send, wait, and say how it ended by the exit code."""

import json
import os
import secrets
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from enum import IntEnum
from urllib.parse import quote

from nodgate.client import Client, Json, RefusedError
from nodgate.commands.terminal import printable, say
from store.errors import NodgateError

POLL_SECONDS = 10
CLAIM_SECONDS = 300
"""A running command renews its claim five times in this span."""


class Exit(IntEnum):
    OK = 0
    ERROR = 1
    DENIED = 3
    EXPIRED = 4
    CANCELLED = 5
    CLAIMED = 6
    FAILED = 7
    INTERRUPTED = 130


_EXITS = {
    "denied": Exit.DENIED,
    "expired": Exit.EXPIRED,
    "not_run": Exit.EXPIRED,
    "cancelled": Exit.CANCELLED,
    **dict.fromkeys(("running", "done", "failed", "unknown"), Exit.CLAIMED),
}
_WAITING = ("pending", "paused")


def ask(fields: Json, arguments: str, command: Sequence[str], *, wait: bool, as_json: bool) -> Exit:
    client = Client.from_environment()
    if command and not shutil.which(command[0]):
        raise NodgateError(f"Cannot run {command[0]}: it is not on PATH, or not executable.")
    # The arguments go as typed, so that the server sees a duplicate key and refuses it.
    body = f'{json.dumps(fields)[:-1]}, "arguments": {_one_object(arguments)}}}'
    request: Json = {}

    def withdraw() -> None:
        # The interrupted call may have opened it; the same key finds out.
        id = (request or client.call("POST", "/requests", body, patience=3))["id"]
        client.call("POST", f"/requests/{id}/cancel", {"reason": "Interrupted."}, patience=3)

    with _on_interrupt(withdraw):
        request = client.call("POST", "/requests", body)
        show = _Progress()
        show(request)
        if wait:
            request = _decision(client, request, show)
        claimant = secrets.token_hex(12)
        claimed = False
        while command and not claimed and request["status"] == "approved":
            claimed = _claim(client, request["id"], claimant)
            if not claimed:
                current = client.call("GET", f"/requests/{request['id']}")
                request = _decision(client, current, show)
    if claimed:
        return _run(client, request["id"], claimant, command)
    if not command:
        print(json.dumps(request) if as_json else request["id"])
    elif request["status"] == "done":
        return Exit.OK
    if request["status"] in ("denied", "expired", "cancelled", "not_run"):
        say("This key will always get that answer. To ask again, use another --key.")
    if request["status"] == "approved" or (not wait and request["status"] in _WAITING):
        return Exit.OK
    return _EXITS.get(request["status"], Exit.ERROR)  # Never a yes for a status that is new to us.


def start(fields: Json, *, wait: bool, as_json: bool) -> Exit:
    client, show = Client.from_environment(), _Progress()
    path = f"/runs/{quote(fields['key'], safe='')}"
    with _on_interrupt(lambda: client.call("DELETE", path, patience=3)):
        run = client.call("POST", "/runs", fields)
        say(f"Run {run['key']} has the message.")
        while wait and run["status"] not in ("completed", "failed"):
            run = client.call("GET", f"{path}?wait=2")  # Short: a card does not end the wait.
            for request in run["requests"]:
                show(request)
    if result := json.dumps(run) if as_json else run["reply"] if wait else run["key"]:
        print(printable(result))
    if run["status"] == "failed":
        raise NodgateError(f"The run failed. {printable(run['error'])}")
    statuses = [request["status"] for request in run["requests"]] if wait else []
    ends = _EXITS | {"done": Exit.OK, "failed": Exit.FAILED, "unknown": Exit.FAILED}
    return next(filter(None, (ends.get(status, Exit.OK) for status in statuses)), Exit.OK)


def _one_object(arguments: str) -> str:
    try:
        if isinstance(json.loads(arguments), dict):
            return arguments
    except (ValueError, RecursionError):
        pass
    raise NodgateError("""--args must be a JSON object, like '{"env": "prod"}'.""")


def _decision(client: Client, request: Json, show: "_Progress") -> Json:
    show(request)
    while request["status"] in _WAITING:
        request = client.call("GET", f"/requests/{request['id']}?wait={POLL_SECONDS}")
        show(request)
    return request


def _report(
    client: Client, id: str, claimant: str, status: str, outcome: str = "", patience: float = -1
) -> None:
    body = {"status": status, "claimant": claimant, "outcome": outcome, "timeout": CLAIM_SECONDS}
    client.call("POST", f"/requests/{id}/outcome", body, patience=patience)


def _claim(client: Client, id: str, claimant: str) -> bool:
    try:
        _report(client, id, claimant, "running")
    except RefusedError as error:
        if error.code not in ("conflict", "paused"):
            raise
        return False
    return True


def _run(client: Client, id: str, claimant: str, command: Sequence[str]) -> Exit:
    """Only the exit code reaches the card: the command's words and output may hold secrets."""
    ended = threading.Event()

    def renew() -> None:
        while not ended.wait(CLAIM_SECONDS / 5):
            with suppress(NodgateError):
                _report(client, id, claimant, "running", patience=0)

    threading.Thread(target=renew, daemon=True).start()
    try:
        code = _wait_for(command)
        outcome = f"The command exited with {code}." if code >= 0 else f"Signal {-code} ended it."
    except OSError as error:
        code, outcome = 1, f"The command could not be started: {error.strerror}."
    ended.set()
    say(f"{id}: {outcome}")
    try:
        _report(client, id, claimant, "failed" if code else "done", outcome)
    except NodgateError as error:
        say(f"The outcome did not reach the card, so an admin will be asked for it. {error}")
    return Exit.FAILED if code else Exit.OK


def _wait_for(command: Sequence[str]) -> int:
    """Outlast the command, whatever signal ends it, so that its end is reported."""
    process: subprocess.Popen[bytes] | None = None
    early: list[int] = []

    def pass_on(number: int, _: object) -> None:
        if process is None:
            early.append(number)
        elif not (number == signal.SIGINT and _has_terminal()):  # That one reaches it anyway.
            process.send_signal(number)

    before = {number: signal.signal(number, pass_on) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        process = subprocess.Popen(command)
        for number in early:
            process.send_signal(number)
        return process.wait()
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _has_terminal() -> bool:
    try:
        return os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    except (OSError, ValueError, AttributeError):
        return False


@contextmanager
def _on_interrupt(withdraw: Callable[[], object]) -> Iterator[None]:
    """Only Ctrl-C withdraws. After SIGTERM the request stays, for the job's retry to find."""
    try:
        yield
    except KeyboardInterrupt:
        try:
            withdraw()
            say("Withdrawn.")
        except NodgateError as error:
            say(f"Not withdrawn. {error}")
        raise SystemExit(Exit.INTERRUPTED) from None


class _Progress:
    """Prints a line whenever a request's state reads differently."""

    def __init__(self) -> None:
        self._last: dict[str, str] = {}

    def __call__(self, request: Json) -> None:
        line = f"{request['id']} {request['tool']}: {_state(request)}"
        if self._last.get(request["id"]) != line:
            self._last[request["id"]] = line
            say(line)


def _state(request: Json) -> str:
    status, decision = request["status"], request["decision"]
    if status == "pending":
        return f"waiting for {', '.join(request['waiting_for']) or 'an approver'}"
    if status == "paused":
        return "approved, but an admin has paused gated tools"
    if status in ("approved", "denied", "cancelled"):
        who = ", ".join(decision["by"]) or decision["operator"] or "the policy"
        return f"{status} by {who}. {decision['reason']}"
    if request["key"] and _EXITS.get(status) is Exit.CLAIMED:
        return f"claimed before, so it does not run again; it is {status}. {request['outcome']}"
    return f"{status.replace('_', ' ')}. {request['outcome']}"

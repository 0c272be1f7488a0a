"""`nodgate ask` and `nodgate start`: send, wait, and say how it ended by the exit code."""

import json
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from enum import IntEnum
from pathlib import Path
from urllib.parse import quote

from nodgate.client import ApiError, Approval, ClientError, NotApprovedError, Request
from nodgate.client.connection import BRIEF_PATIENCE, Connection
from nodgate.client.shapes import CLAIMED, WAITING, Json, describe
from nodgate.commands.terminal import printable, say
from store.errors import NodgateError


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
    **dict.fromkeys(CLAIMED, Exit.CLAIMED),
}
_UNKNOWN_REQUESTER = ("invalid", "requester")
_WAY_OUT = (
    "A commit's address often differs from the one in Slack: have its author commit with their "
    "Slack address, or pass their member ID as --requester. Without --requester, authors can "
    "approve their own requests."
)


def ask(fields: Json, arguments: str, command: Sequence[str], *, wait: bool, as_json: bool) -> Exit:
    with _connected() as connection:
        if command and not shutil.which(command[0]):
            raise NodgateError(f"Cannot run {command[0]}: it is not on PATH, or not executable.")
        # The arguments go as typed, so that the server sees a duplicate key and refuses it.
        given = {name: value for name, value in fields.items() if value is not None}
        body = f'{json.dumps(given)[:-1]}, "arguments": {_one_object(arguments)}}}'
        approval = Approval(connection, body, on_change=_Progress())
        step = approval.claim if command else approval.wait if wait else approval.open
        try:
            with _on_interrupt(lambda: approval.withdraw("Interrupted.")):
                request = step()
        except NotApprovedError as refusal:
            request = refusal.request
        else:
            if command:
                return _run(approval, request["id"], command)
    status = request["status"]
    if not command:
        print(json.dumps(request) if as_json else request["id"])
    elif status in CLAIMED:
        _say_skipped(request)
    if status in ("denied", "expired", "cancelled", "not_run"):
        say("This key will always get that answer. To ask again, use another --key.")
    if status in (("done",) if command else ("approved", *WAITING)):
        return Exit.OK
    return _EXITS.get(status, Exit.ERROR)  # Never a yes for a status that is new to us.


def start(fields: Json, *, wait: bool, as_json: bool) -> Exit:
    path, show = f"/runs/{quote(fields['key'], safe='')}", _Progress()
    with (
        _connected() as connection,
        _on_interrupt(lambda: connection.call("DELETE", path, patience=BRIEF_PATIENCE)),
    ):
        run = connection.call("POST", "/runs", fields)
        say(f"Run {run['key']} has the message.")
        while wait and run["status"] not in ("completed", "failed"):
            run = connection.call("GET", f"{path}?wait=2")  # Short: a card does not end the wait.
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


@contextmanager
def _connected() -> Iterator[Connection]:
    """Connect as the environment or `.env` says, and word the client's errors for a terminal."""
    try:
        yield Connection(_setting("NODGATE_URL"), _setting("NODGATE_TOKEN"), say)
    except ClientError as error:
        unknown = isinstance(error, ApiError) and (error.code, error.field) == _UNKNOWN_REQUESTER
        raise NodgateError(printable(f"{error} {_WAY_OUT if unknown else ''}")) from error


def _setting(name: str) -> str | None:
    """Read a variable, or else `.env`, without adding to what the gated command inherits."""
    if value := os.environ.get(name):
        return value
    from nodgate.settings import read_env_file  # It loads the server's settings, which is slow.

    return read_env_file(Path(".env")).get(name)


def _say_skipped(request: Request) -> None:
    """Warn that the command did not run, since a job that exits with 0 looks as if it had."""
    warning = (
        f"SKIPPED: the command did NOT run now, because the key {request['key']} was used for it "
        f"before ({request['id']}, asked at {request['opened_at']}, is {request['status']}). "
        "To run it again, use another --key. Key by the run, not by the commit."
    )
    # GitHub shows a line that starts like this on the run's summary page.
    say(f"::warning::{warning}" if os.environ.get("GITHUB_ACTIONS") == "true" else warning)


def _run(approval: Approval, id: str, command: Sequence[str]) -> Exit:
    """Run the command, and report only its exit code: its words and output may hold secrets."""
    try:
        code = _wait_for(command)
        outcome = f"The command exited with {code}." if code >= 0 else f"Signal {-code} ended it."
    except OSError as error:
        code, outcome = 1, f"The command could not be started: {error.strerror}."
    say(f"{id}: {outcome}")
    approval.report("failed" if code else "done", outcome)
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
    """Withdraw on Ctrl-C. After SIGTERM the request stays, for the job's retry to find."""
    try:
        yield
    except KeyboardInterrupt:
        try:
            withdraw()
            say("Withdrawn.")
        except ClientError as error:
            say(f"Not withdrawn. {error}")
        raise SystemExit(Exit.INTERRUPTED) from None


class _Progress:
    """Prints a line whenever a request's state reads differently."""

    def __init__(self) -> None:
        self._last: dict[str, str] = {}

    def __call__(self, request: Request) -> None:
        line = f"{request['id']} {request['tool']}: {describe(request)}"
        if self._last.get(request["id"]) != line:
            self._last[request["id"]] = line
            say(line)

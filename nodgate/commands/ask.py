"""`nodgate ask` and `nodgate start`: send, wait, and say how it ended by the exit code."""

import base64
import json
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from enum import IntEnum
from pathlib import Path
from urllib.parse import quote

from nodgate.client import ApiError, Approval, ClientError, NotApprovedError, Request
from nodgate.client.connection import BRIEF_PATIENCE, Connection
from nodgate.client.shapes import CLAIMED, WAITING, Json, describe
from nodgate.commands import supervising
from nodgate.commands.requester import NOBODY, find_requester
from nodgate.commands.terminal import printable, read_arguments, say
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
_ANSWERED = ("completed", "failed")
_OPEN = ("approved", *WAITING)
_MOST_ATTACHED = 1_000_000
_TAKEN = "Its caller took the approval. What it then ran is not reported."


def ask(
    fields: Json,
    arguments: str,
    command: Sequence[str],
    files: Sequence[Path],
    *,
    wait: bool,
    as_json: bool,
) -> Exit:
    attached = {file: _read(file) for file in files}
    on_disk = [file for file in attached if file.is_file()]  # A pipe cannot be read again.
    with _with_requester(fields, connection := Connection(warn=say)) as fields:
        if command and wait and not shutil.which(command[0]):
            raise NodgateError(f"Cannot run {command[0]}: it is not on PATH, or not executable.")
        given = {name: value for name, value in fields.items() if value is not None}
        given["arguments"] = read_arguments(arguments)
        if attached:
            given["attachments"] = [
                {"name": file.name, "base64": base64.b64encode(data).decode()}
                for file, data in attached.items()
            ]
        approval = Approval(connection, json.dumps(given), on_change=_Progress())
        try:
            with _on_interrupt(lambda: approval.withdraw("Interrupted.")):
                request = approval.claim() if wait else approval.open()
        except NotApprovedError as refusal:
            request, code = refusal.request, _refused(refusal.request)
        else:
            if wait and (changed := [file for file in on_disk if _differs(file, attached[file])]):
                outcome = f"Nothing was run, since {changed[0].name} changed after it was attached."
                say(f"{request['id']}: {outcome}")
                approval.report("not_run", outcome)
                return Exit.EXPIRED
            if wait and command:
                return _run(approval, request["id"], command)
            if wait:
                approval.report("done", _TAKEN)
                request = approval.open()
            code = Exit.OK if wait or request["status"] in _OPEN else _refused(request)
    if not (wait and command):
        print(json.dumps(request) if as_json else request["id"])
    return code


def start(fields: Json, *, wait: bool, as_json: bool) -> Exit:
    path, show = f"/runs/{quote(fields['key'], safe='')}", _Progress()
    connection = Connection(warn=say)
    with _on_interrupt(lambda: connection.call("DELETE", path, patience=BRIEF_PATIENCE)):
        run = connection.call("POST", "/runs", fields)
        is_repeat = run["status"] in _ANSWERED
        state = "answered this message before" if is_repeat else "has the message"
        say(f"Run {run['key']} {state}.")
        while wait and run["status"] not in _ANSWERED:
            run = connection.call("GET", f"{path}?wait=2")  # Short: a card does not end the wait.
            for request in run["requests"]:
                show(request)
    if result := json.dumps(run) if as_json else run["reply"] if wait else run["key"]:
        print(printable(result))
    if run["status"] == "failed":
        raise NodgateError(f"The run failed. {printable(run['error'])}")
    statuses = [request["status"] for request in run["requests"]] if wait else []
    ends = _EXITS | {"done": Exit.OK, "failed": Exit.FAILED, "unknown": Exit.FAILED}
    faults = filter(None, (ends.get(status, Exit.ERROR) for status in statuses))
    return next(faults, Exit.CLAIMED if wait and is_repeat else Exit.OK)


def _read(file: Path) -> bytes:
    try:
        with file.open("rb") as opened:
            data = opened.read(_MOST_ATTACHED + 1)
    except OSError as error:
        raise NodgateError(f"Cannot attach {file}: {error.strerror}.") from error
    if len(data) > _MOST_ATTACHED:
        raise NodgateError(f"Cannot attach {file}: it has over {_MOST_ATTACHED // 1000:,} kB.")
    return data


def _differs(file: Path, attached: bytes) -> bool:
    """Whether a file no longer holds what was approved."""
    try:
        return not file.is_file() or _read(file) != attached
    except NodgateError:
        return True


@contextmanager
def _with_requester(fields: Json, connection: Connection) -> Iterator[Json]:
    """Name whoever set this off. If the bot refuses someone whom we found, say what to do."""
    who = find_requester(fields["requester"], connection)
    is_found = who and not fields["requester"]
    if not (who or fields["channel"] or connection.knows_person):
        raise NodgateError("Give --channel, or else --requester for their DM.")
    # Someone else may retry the job, and a key is bound to its `requester`.
    may_differ = is_found and fields["channel"] and not fields["retried_by"]
    try:
        yield fields | {"retried_by" if may_differ else "requester": who}
    except ApiError as error:
        if not (is_found and error.field == "requester"):
            raise
        raise ClientError(
            f"{error} This job seems to be started by {who}. Give --requester with their Slack "
            f'address or member ID, or with "{NOBODY}" if no person is behind it.'
        ) from error


def _refused(request: Request) -> Exit:
    """Say why this caller holds no yes, and what it can do."""
    if request["status"] in CLAIMED:
        say(
            f"SKIPPED: the yes under the key {request['key']} was taken before ({request['id']}, "
            f"asked at {request['opened_at']}, is {request['status']}). "
            "To ask again, use another --key. Key by the run, not by the commit."
        )
    else:
        say("This key will always get that answer. To ask again, use another --key.")
    return _EXITS.get(request["status"], Exit.ERROR)


def _run(approval: Approval, id: str, command: Sequence[str]) -> Exit:
    """Run the command, and report only its exit code: its words and output may hold secrets."""
    env = os.environ | {"NODGATE_RECEIPT": approval.receipt or ""}
    env.pop("NODGATE_TOKEN", None)  # With it, the command could ask for more.
    try:
        code = supervising.run(command, env, say)
        outcome = f"The command exited with {code}." if code >= 0 else f"Signal {-code} ended it."
    except OSError as error:
        code, outcome = 1, f"The command could not be started: {error.strerror}."
    say(f"{id}: {outcome}")
    approval.report("failed" if code else "done", outcome)
    return Exit.FAILED if code else Exit.OK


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

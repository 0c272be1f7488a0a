"""One request, from asking to reporting how its call ended."""

import json
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import Literal, Self, cast

from nodgate.client import background
from nodgate.client.connection import BRIEF_PATIENCE, Connection
from nodgate.client.errors import (
    AlreadyClaimedError,
    ApiError,
    ClientError,
    NotApprovedError,
    UnreachableError,
    WaitTimeoutError,
)
from nodgate.client.shapes import CLAIMED, WAITING, Json, Request

POLL = timedelta(seconds=10)
HOLD = timedelta(minutes=5)
"""How long a claim outlives its process, which renews it five times in that span."""
_TO_WITHDRAW = timedelta(seconds=5)
_HEAD_START = timedelta(seconds=2)
"""Of our own withdrawal at the timeout, over the expiry that the bot keeps in case we are gone."""
LONGEST_OUTCOME = 10_000
Ending = Literal["done", "failed", "unknown", "not_run"]


class Approval:
    """A `with` or `async with` block that runs only after a yes, and at most once.

    Entering asks, waits and claims, and raises if the block must not run. Leaving reports its end.
    The methods are those steps one by one; they block.

    `claim` tells the bot the `timeout`, and whether the request is `attended`: of no use without
    this process, so that the bot ends it if the process is killed. `open` and `wait` tell neither.
    """

    def __init__(
        self,
        connection: Connection,
        body: str,
        *,
        timeout: timedelta | None = None,
        attended: bool = False,
        on_change: Callable[[Request], None] = lambda _: None,
        claimant: str | None = None,
        hold: timedelta | None = None,
    ) -> None:
        self.request: Request | None = None
        """As it was last seen. None until it is opened."""
        self.receipt: str | None = None
        """The signed proof of its claim, which is renewed with that."""
        self.outcome = ""
        """Set this in the block, for the card to show."""
        self._connection, self._body = connection, body
        self._timeout, self._attended, self._on_change = timeout, attended, on_change
        self._claimant = claimant or os.urandom(12).hex()
        self._hold = hold or HOLD
        self._used, self._ended = threading.Lock(), threading.Event()

    def open(self) -> Request:
        """Ask, unless that is done. A key that the server knows gives its earlier request."""
        return self.request or self._ask(self._body)

    def wait(self) -> Request:
        """Ask, and wait for the decision and for the end of any pause. It claims nothing."""
        request = self.open()
        while request["status"] in WAITING and not self._ended.is_set():
            request = self._read(request, POLL)
        return request

    def claim(self) -> Request:
        """Wait for a yes and take it. Returns only if this caller, and no other, may act."""
        if not self._used.acquire(blocking=False):
            raise ClientError("An approval serves one call. Ask for another.")
        request = self._ask_and_claim()
        while not request.get("claimed") and not self._ended.is_set():
            if (request := self.wait())["status"] != "approved" or self._ended.is_set():
                break
            try:
                request = self._send(request, "running", stop=self._ended)
            except ApiError as error:
                if error.code not in ("conflict", "paused"):
                    raise
                self._read(request, timedelta(0))
        if request.get("claimed"):
            self.request, self.receipt = request, request.get("receipt")
            if not self._ended.is_set():
                if request["needs_report"]:
                    background.Job(partial(self._renew, request))
                return request
            self.report("not_run", "Its caller had given up.")
            request = self.request
        raise (AlreadyClaimedError if request["status"] in CLAIMED else NotApprovedError)(request)

    def begin(self) -> Request:
        """Claim within the timeout, and withdraw if the wait is cut short."""
        try:
            return background.Job(self.claim).result(self._seconds)
        except ClientError:
            raise
        except BaseException as error:
            self._give_up(error)
            raise

    def report(self, status: Ending, outcome: str = "") -> None:
        """Put the end of a claimed call on its card. A failure only warns: the call has run."""
        self._ended.set()
        if status == "done" and self.request and not self.request["needs_report"]:
            self.request = self.request | {"status": status, "claimed": False}
            return
        patience = BRIEF_PATIENCE if status == "unknown" else None
        try:
            self.request = self._send(self.open(), status, outcome, patience=patience)
        except ClientError as error:
            self._connection.warn(
                f"The outcome did not reach the card, so an admin will be asked for it. {error}"
            )

    def withdraw(self, reason: str) -> None:
        """Take back a request whose call has not started. Another thread may be waiting on it."""
        self._ended.set()
        call = partial(self._connection.call, "POST", patience=BRIEF_PATIENCE)
        # An interrupted call may have opened it; the same key finds out.
        request = self.request or cast(Request, call("/requests", self._body))
        try:
            answer = call(f"/requests/{request['id']}/cancel", {"reason": reason})
            self.request = cast(Request, answer)
        except ApiError as refusal:
            try:  # Our own claim may have got there first.
                self.request = self._send(request, "not_run", reason, patience=BRIEF_PATIENCE)
            except ApiError:
                raise refusal from None

    def __enter__(self) -> Self:
        self.begin()
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if error is None or (isinstance(error, SystemExit) and not error.code):
            self.report("done", self.outcome)
        elif isinstance(error, Exception | SystemExit):
            # Only the error's name: its message may hold secrets.
            self.report("failed", self.outcome or type(error).__name__)
        else:
            self.report("unknown", "It was interrupted while it ran.")

    async def __aenter__(self) -> Self:
        import asyncio

        try:
            await asyncio.wait_for(background.run(self.claim), self._seconds)
        except ClientError:
            raise
        except (Exception, asyncio.CancelledError) as error:
            await background.run(partial(self._give_up, error))
            raise
        return self

    async def __aexit__(self, _: object, error: BaseException | None, __: object) -> None:
        await background.run(partial(self.__exit__, None, error, None))

    @property
    def _seconds(self) -> float | None:
        return None if self._timeout is None else self._timeout.total_seconds()

    def _ask_and_claim(self) -> Request:
        """One call, where a rule or a grant approves. It also tells the bot how we wait."""
        how: Json = {"claimant": self._claimant, "claim_timeout": round(self._hold.total_seconds())}
        how |= {"attended": True} if self._attended else {}
        if self._timeout is not None:
            how["timeout"] = (max(self._timeout, timedelta(0)) + _HEAD_START).total_seconds()
        return self._ask(f"{json.dumps(how)[:-1]}, {self._body.removeprefix('{')}")

    def _ask(self, body: str) -> Request:
        if self._ended.is_set():
            raise ClientError("The request was withdrawn.")
        return self._note(self._connection.call("POST", "/requests", body, stop=self._ended))

    def _give_up(self, cause: BaseException) -> None:
        """Withdraw after a wait that was cut short, and name the timeout if that was the cause."""
        late = isinstance(cause, TimeoutError) and self._timeout is not None
        reason = f"There was no yes within {self._seconds:g} s." if late else "Interrupted."
        try:
            background.Job(partial(self.withdraw, reason)).result(_TO_WITHDRAW.total_seconds())
        except (ClientError, TimeoutError) as error:
            self._connection.warn(f"Not withdrawn. {error}")
            if isinstance(error, UnreachableError):
                reason += f" {error}"
        if late:
            raise WaitTimeoutError(reason) from None

    def _renew(self, request: Request) -> None:
        while not self._ended.wait(self._hold.total_seconds() / 5):
            with suppress(ClientError):
                renewed = self._send(request, "running", patience=self._hold / 10)
                self.receipt = renewed.get("receipt")

    def _read(self, request: Request, wait: timedelta) -> Request:
        path = f"/requests/{request['id']}"
        return self._note(self._connection.call("GET", path, stop=self._ended, wait=wait))

    def _note(self, answer: Json) -> Request:
        request = cast(Request, answer)
        if not self._ended.is_set():
            self.request = request
            self._on_change(request)
        return request

    def _send(
        self,
        request: Request,
        status: str,
        outcome: str = "",
        *,
        patience: timedelta | None = None,
        stop: threading.Event | None = None,
    ) -> Request:
        body = {
            "status": status,
            "claimant": self._claimant,
            # The API takes only so much, and only valid Unicode.
            "outcome": outcome[:LONGEST_OUTCOME].encode(errors="replace").decode(),
            "timeout": round(self._hold.total_seconds()),
        }
        path = f"/requests/{request['id']}/outcome"
        return cast(
            Request, self._connection.call("POST", path, body, patience=patience, stop=stop)
        )

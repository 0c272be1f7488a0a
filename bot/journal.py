"""The journal: a gated tool starts only after "running" is committed, and only once."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from pydantic import JsonValue

from bot import recording, rulings
from bot.desk import Desk
from bot.rules import runs
from bot.rules.redaction import scrub
from bot.rules.step import Step
from bot.runner import Answer, Replay, Skip, Start
from store.asks import Arguments
from store.change import Change, Lease
from store.database import retrying
from store.errors import StoreUnavailableError
from store.notes import storable
from store.office import Pause
from store.requests import STARTED, Request, Result, Status

T = TypeVar("T")
INTERRUPTED = "The bot stopped while the tool was running."
START_PATIENCE = 10
FINISH_PATIENCE = 600


class PausedError(Exception):
    """An admin paused gated tools after this turn began."""


class RequestJournal:
    """The journal of one attempt at a turn. Once `closing`, it starts nothing."""

    def __init__(
        self, desk: Desk, lease: Lease, requests: Sequence[Request], secrets: tuple[str, ...]
    ) -> None:
        self._desk, self._lease, self._secrets = desk, lease, secrets
        self._requests = {request.ask.key: request for request in requests}
        self._started: set[str] = set()
        self.closing = ""

    def guards(self, tool: str) -> bool:
        return self._desk.policy.guards(tool)

    async def start(self, key: str, arguments: Arguments) -> Start | Replay | Skip:
        if not (known := self._requests.get(key)):
            return Skip("This call was not approved, and did not run.")
        store, id = self._desk.store, known.id
        fingerprint = await rulings.fingerprint(self._desk.policy, known)

        async def attempt() -> Start | Replay | Skip:
            found = await store.load((Request, id), (Result, id), (Pause, "all"))
            if result := found.get(Result, id):
                return Replay(json.loads(result.value))
            request, pause = found.all(Request)[0], found.get(Pause, "all") or Pause()
            step = Step.of(request, found.now)
            if request.status is Status.RUNNING:
                step = runs.lose(step, INTERRUPTED)
            elif request.status is not Status.APPROVED:
                return Skip(for_the_model(request))
            elif self.closing:
                step = runs.not_run(step, self.closing)
            elif pause.by:
                raise PausedError
            else:
                step = runs.start(step, arguments, fingerprint)
            starting = step.request.status is Status.RUNNING
            change = Change(lease=self._lease, durable=starting)
            change.expect(pause)
            self._desk.record(change, step)
            # The very same change, so that its receipt tells a lost reply from a rival's start.
            await _patiently(lambda: store.commit(change), START_PATIENCE)
            if not starting:
                return Skip(for_the_model(step.request))
            self._started.add(key)
            return Start(_approval(request))

        return await retrying(attempt)

    async def finish(self, key: str, *, result: JsonValue, summary: str, failed: bool) -> None:
        # Not fenced: the attempt that ran the tool knows best, even if it has lost its lease.
        kept = Result(id=self._requests[key].id, value=json.dumps(result))
        shown = self._shown(summary)

        def rule(step: Step) -> Step:
            recorded = step.request.status in (Status.DONE, Status.FAILED)
            if key not in self._started or (recorded and not step.request.marked_by):
                return step
            return runs.finish(step, shown, failed=failed).keep(kept)

        await self._apply(key, rule)

    async def lose(self, key: str, cause: str) -> None:
        await self._apply(key, lambda step: runs.lose(step, self._shown(cause)))

    async def not_run(self, key: str, cause: str) -> None:
        def rule(step: Step) -> Step:
            status = step.request.status
            if status is Status.APPROVED or (status is Status.RUNNING and key in self._started):
                return runs.not_run(step, self._shown(cause))
            return runs.lose(step, INTERRUPTED)  # An earlier attempt may have run it.

        await self._apply(key, rule)

    async def release(self, key: str) -> None:
        if key in self._started:
            self._started.remove(key)
            await self._apply(key, runs.release)

    def _shown(self, text: str) -> str:
        return storable(scrub(text, self._secrets))

    async def _apply(self, key: str, rule: Callable[[Step], Step]) -> None:
        if request := self._requests.get(key):
            store, retention = self._desk.store, self._desk.limits.retention
            await _patiently(
                lambda: recording.apply(store, request.id, rule, retention), FINISH_PATIENCE
            )


async def _patiently(write: Callable[[], Awaitable[T]], seconds: float) -> T:
    """Sit out a restart of Redis, which would otherwise make the outcome unknown."""
    give_up = time.monotonic() + seconds
    while True:
        try:
            return await write()
        except StoreUnavailableError:
            if time.monotonic() > give_up:
                raise
            await asyncio.sleep(0.2)


def _approval(request: Request) -> Arguments:
    decision = request.decision
    return {
        "request": request.id,
        "requester": request.requester,
        "approvers": list(decision.by) if decision else [],
        "how": decision.how if decision else None,
        "idempotency_key": f"nodgate-{request.id}-{int(request.opened_at.timestamp())}",
    }


def answer_to(request: Request) -> Answer:
    """What the runner is told. Whether an approved call then runs is up to the journal."""
    if request.status is not Status.APPROVED and request.status not in STARTED:
        return Answer(request.ask, approved=False, message=for_the_model(request))
    message = ""
    if request.edit:
        arguments = json.dumps(request.shown, ensure_ascii=False)
        message = (
            f"An approver edited this call before approving it. Its arguments were: {arguments}"
        )
    return Answer(request.ask, True, message, edited=bool(request.edit), reply=request.reply)


def for_the_model(request: Request) -> str:
    """Stands in for the result of a call that has none."""
    decision = request.decision
    reason = decision.reason if decision else ""
    match request.status:
        case Status.DENIED if decision and decision.how == "unasked":
            return f"The call did not run. {reason}"
        case Status.DENIED:
            who = "The policy" if decision and decision.how == "rule" else "An approver"
            return f"{who} denied this call, so it did not run." + (reason and f" Reason: {reason}")
        case Status.EXPIRED:
            return "The request expired because nobody answered in time, so the call did not run."
        case Status.CANCELLED:
            return "The request was cancelled, so the call did not run."
        case Status.NOT_RUN:
            return f"The call was approved but did not run. {request.outcome}"
        case Status.DONE | Status.FAILED:
            return f"The call's result was lost. An admin checked, and marked it {request.status}."
        case Status.UNKNOWN:
            return (
                "The outcome is unknown: the call may or may not have taken effect. "
                "Do not repeat it. An admin has been asked to check."
            )
    return "This call was not approved, and did not run."

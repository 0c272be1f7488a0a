"""Stopping a thread's work on a person's word.

A stop is written into the thread's activity as its event comes, on any replica, and withdraws the
waiting requests in the same commit. Whoever holds the inbox reads it from there: a running turn
ends, and nothing that it reaches is started.
"""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from datetime import datetime

from bot.conversation.slack_threads import SlackThread, activity_of
from bot.directory import NotCachedError
from bot.loops import alongside, repeat
from bot.requests.actions import submit
from bot.requests.steps import add_cancellations
from bot.rules import activity as activity_rules
from bot.rules.step import note_on
from bot.services import Services
from store.change import Change
from store.records.actions import RequestAction
from store.records.activity import Stop, ThreadActivity, order
from store.records.messages import IncomingMessage
from store.records.outbox import PostEphemeral
from store.records.requests import Request, Status
from store.records.threads import Thread

_DELETED = "Its thread was deleted."


@dataclass(frozen=True)
class Halt:
    """Why a thread's work must end: some stops, or else that the thread is gone."""

    stops: tuple[Stop, ...] = ()

    @property
    def by(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(stop.by for stop in self.stops))

    def mark_handled(self, thread: Thread) -> Thread:
        """The thread after this, in which other people's waiting messages go on."""
        spent = dict.fromkeys((*thread.spent_stops, *(stop.ts for stop in self.stops)))
        return thread.evolve(spent_stops=tuple(spent)[-activity_rules.KEPT :])


async def receive(
    services: Services, change: Change, here: SlackThread, said: IncomingMessage, stop: Stop
) -> None:
    """Add a stop to the change, with the withdrawal of all that its author may withdraw."""
    here.activity = activity_rules.with_stop(here.activity, stop)
    if order(stop.ts) < order(here.thread.asked_ts):
        return
    change.expect(here.thread)
    requests = await services.store.get_many(Request, here.thread.batch)
    try:
        if not await _reaches(services, stop, here.thread.requesters, cached_only=True):
            return
    except NotCachedError:
        # A stored cancellation holds back every yes until Slack says whether this is an admin.
        for request in (one for one in requests if one.is_open):
            nonce = f"stop:{stop.ts}:{request.id}"
            cancel = RequestAction(
                verb="cancel", by=stop.by, subject=request.id, place=said.place, nonce=nonce
            )
            await submit(services, cancel, whisper=True)
        return
    withdraw(change, requests, Halt((stop,)), here.now)
    started = [one for one in requests if one.status is Status.RUNNING]
    if started and not stop.mentioned:
        text = (
            "{it} has started, so I will let it finish and then stop. To cut it off, mention me "
            "with stop; nobody can then tell whether it took effect."
        )
        told = note_on(started[0], text)
        change.push(PostEphemeral(user=stop.by, place=said.private_place, note=told))


def withdraw(change: Change, requests: Iterable[Request], halt: Halt, now: datetime) -> None:
    """Cancel those of the requests that have not started."""
    why = {} if halt.by else {"operator": "the bot", "reason": _DELETED}
    add_cancellations(change, requests, now, *halt.by, **why)


async def halt_of_turn(services: Services, thread: Thread, activity: ThreadActivity) -> Halt | None:
    """What ends the work on the thread's latest instruction, if anything does."""
    fresh = [stop for stop in activity.stops if stop.ts not in thread.spent_stops]
    return await _halt(services, activity, fresh, thread.asked_ts, thread.requesters)


async def halt_of_message(
    services: Services, said: IncomingMessage, activity: ThreadActivity
) -> Halt | None:
    """What withdraws a message that has not had its turn: its author's later stop or an admin's."""
    if not said.ts:
        return None
    return await _halt(services, activity, activity.stops, said.given_ts, (said.by,))


async def _halt(
    services: Services,
    activity: ThreadActivity,
    stops: Iterable[Stop],
    since: str,
    owners: tuple[str | None, ...],
) -> Halt | None:
    if activity.gone:
        return Halt()
    later = [stop for stop in stops if order(stop.ts) > order(since)]
    found = tuple([stop for stop in later if await _reaches(services, stop, owners)])
    return Halt(found) if found else None


async def _reaches(
    services: Services, stop: Stop, owners: tuple[str | None, ...], *, cached_only: bool = False
) -> bool:
    """Whether its author may stop these people's work: as one of them, or as an admin."""
    if stop.by in owners or not (stop.mentioned or stop.pressed):
        return stop.by in owners
    rosters = services.rosters(cached_only=cached_only)
    return await rosters.apply(lambda roster: roster.includes(services.policy.admins, stop.by))


@dataclass
class StopWatcher:
    """Passes a stop on to one running turn, whichever replica took it."""

    services: Services
    thread: Thread
    halt: Halt | None = None
    stop: asyncio.Event = field(default_factory=asyncio.Event)
    cut_off: asyncio.Event = field(default_factory=asyncio.Event)

    @asynccontextmanager
    async def watching(self, activity: ThreadActivity) -> AsyncIterator[None]:
        await self._look_at(activity)
        async with alongside(repeat(self._look, self.services.limits.tick, "timers.failed")):
            yield

    async def _look(self) -> None:
        if not self.cut_off.is_set():
            await self._look_at(await activity_of(self.services, self.thread.place))

    async def _look_at(self, activity: ThreadActivity) -> None:
        if halt := await halt_of_turn(self.services, self.thread, activity):
            self.halt = halt
            self.stop.set()
            if any(stop.mentioned for stop in halt.stops):
                self.cut_off.set()

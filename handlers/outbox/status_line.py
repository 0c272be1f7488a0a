"""Showing that the agent works or waits: the status of Slack's agent session, or else 👀.

Slack ends neither by itself when we reply. So the status is worked out from the store each time,
and looked at again on a timer, which mends whatever a crash or an entry out of order has left.
"""

from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from handlers.outbox.outcomes import Job, Sent
from handlers.slack.client import SlackBusyError, SlackClient, SlackRefusedError
from handlers.slack.context import SlackContext
from handlers.slack.pacing import sending_as
from handlers.slack.schedule import Priority
from store.change import Change
from store.database import Store
from store.records.entries import inbox
from store.records.requests import Request, Status
from store.records.status_lines import ShowStatus, State, StatusLine
from store.records.threads import Thread, thread_id

RENEW_AFTER = timedelta(minutes=45)
"""Slack ends `processing` after an hour."""
LOOK_AGAIN = {
    ("processing", True): timedelta(seconds=10),
    ("processing", False): timedelta(seconds=5),
    ("suspended", True): timedelta(days=1),
    ("suspended", False): timedelta(minutes=1),
}
"""By the state that is wanted, and whether it is shown."""


async def show_status(context: SlackContext, head: ShowStatus, job: Job) -> Sent:
    store, id = context.store, thread_id(head.place)
    entries = [entry for entry in job.entries if isinstance(entry, ShowStatus)]
    before = await store.get(StatusLine, id) or StatusLine(id=id, about=head, since=store.clock())
    wanted, about = await _look_up(store, [before.about, *entries])
    if wanted == "suspended" and not context.slack.has_sessions:
        wanted = "active"
    unsure = job.again or any(entry.unsure for entry in entries)
    line = before.evolve(about=about.evolve(unsure=False))
    lapsing = wanted == "processing" and store.clock() - before.since > RENEW_AFTER
    moved = bool(before.eyes) and before.eyes != about.ts
    if unsure or lapsing or moved or wanted != before.state or not head.place.thread_ts:
        maybe_eyes = {one.ts for one in entries if unsure or not one.place.thread_ts}
        if shown := await _Update(context.slack, line, wanted, unsure).send(maybe_eyes):
            line = shown.evolve(state=wanted, since=store.clock())

    async def record(change: Change) -> None:
        if wanted != "active":
            again = LOOK_AGAIN[wanted, line.state == wanted]
            change.save(line.evolve(wake_at=store.clock() + again))
        elif before.version:
            change.delete(before)

    async def look_again(change: Change) -> None:
        change.push(about.evolve(unsure=True))

    return Sent(record, count=len(job.entries), if_overtaken=look_again)


async def _look_up(store: Store, known: list[ShowStatus]) -> tuple[State, ShowStatus]:
    """The thread's state, and the entry by which to find it again."""
    latest = known[-1]
    if token := await store.call("HGET", f"lease:{inbox(latest.thread)}", "token"):
        for one in known:
            if one.turn == token:
                return "processing", one
    thread = await store.get(Thread, latest.thread)
    requests = await store.get_many(Request, thread.batch if thread else ())
    waits = any(request.status is Status.PENDING for request in requests)
    return "suspended" if waits else "active", latest


@dataclass
class _Update:
    slack: SlackClient
    line: StatusLine
    wanted: State
    unsure: bool

    @property
    def priority(self) -> Priority:
        """A new status leaves half of the budget free, so that there is room to end each one."""
        if self.unsure or self.line.state == "processing":
            return Priority.AWAITED
        return Priority.SOON if self.wanted == "active" else Priority.UNATTENDED

    async def send(self, maybe_eyes: set[str]) -> StatusLine | None:
        """What may have to wait goes first, so that nothing is shown and then not recorded."""
        line = self.line
        eyes = line.about.ts if self.wanted == "processing" else ""
        with sending_as(Priority.AWAITED):
            for ts in {line.eyes, *maybe_eyes} - {eyes, ""}:
                await self._react("reactions.remove", ts)
        try:
            with sending_as(self.priority):
                as_session = await self._set_session()
                if eyes and eyes != line.eyes and not as_session:
                    await self._react("reactions.add", eyes)
        except SlackBusyError:
            # A status can wait for its timer. Its lane must not, or its end would wait behind it.
            if self.priority is Priority.UNATTENDED:
                return None
            raise
        has_eyes = not as_session or eyes == line.eyes
        return line.evolve(as_session=as_session, eyes=eyes if has_eyes else "")

    async def _set_session(self) -> bool:
        place = self.line.about.place
        if not (place.thread_ts and (self.slack.has_sessions or self.line.as_session)):
            return False
        try:
            await self.slack.call(
                "agents.sessions.setStatus",
                channel_id=place.channel,
                thread_ts=place.thread_ts,
                status=self.wanted,
            )
        except SlackRefusedError as error:
            self.slack.has_sessions &= error.code != "feature_disabled"
            return False
        return True

    async def _react(self, method: str, ts: str) -> None:
        with suppress(SlackRefusedError):
            await self.slack.call(
                method, channel=self.line.about.place.channel, timestamp=ts, name="eyes"
            )

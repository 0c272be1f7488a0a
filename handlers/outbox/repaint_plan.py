"""Which copies of a request to redraw, in what order, and what is left afterwards.

The pressed copy goes first, then the card in the thread, and the DMs when there is room. All that
waits in the lane is merged, so a copy that lags skips the states that it has missed.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import timedelta

from bot.requests import posted_cards
from bot.requests.posted_cards import Subject
from handlers.outbox.outcomes import Job, Sent
from handlers.slack.schedule import Priority
from store.change import Change
from store.database import Store
from store.records.copies import DirectCopies, copies_of
from store.records.outbox import Press, UpdateCards
from store.records.requests import LIVE, PostedCard, Status

DMS_AT_A_TIME = 8
URL_USES = 4
URL_LIFE = timedelta(minutes=25)
"""Slack allows a response URL five uses in 30 minutes."""


@dataclass
class Repaint:
    """The work of one attempt. Whoever draws a copy, or gives it up, calls `cross_off`."""

    subject: Subject
    presses: list[Press]
    awaited: list[PostedCard]
    later: list[PostedCard]
    dm_cursor: int | None
    done: list[PostedCard]
    advanced: bool
    """Whether the lane's entries no longer say what is left."""
    refused: list[tuple[PostedCard, str]] = field(default_factory=list)
    """The copies that Slack will not let us change, each with its error."""
    used: Press | None = None
    """The last press whose URL worked."""

    @property
    def later_priority(self) -> Priority:
        waits = all(request.status is Status.PENDING for request in self.subject.requests)
        return Priority.SPARE if waits else Priority.CATCH_UP

    def press_on(self, copy: PostedCard) -> Press | None:
        return next((p for p in reversed(self.presses) if p.url and p.card.is_same(copy)), None)

    def cross_off(self, copy: PostedCard) -> None:
        if copy.reader and copy in self.awaited:
            self.done.append(copy)
        self.awaited, self.later = _without(self.awaited, [copy]), _without(self.later, [copy])
        self.advanced = True


async def plan(store: Store, head: UpdateCards, job: Job) -> Repaint | None:
    """Merge a lane's entries. There is nothing to draw if their subject has been retired."""
    entries = [e for e in job.entries if isinstance(e, UpdateCards)]
    presses = [entry.press for entry in entries if entry.press]
    if not (subject := await posted_cards.load(store, head.table, head.id)):
        return None
    for copy in (press.card for press in presses):
        known = await posted_cards.copies_for(store, subject.owner, copy.reader or "")
        if not any(map(copy.is_same, (*known, *subject.owner.copies))):
            await posted_cards.track_found_card(store, head.table, head.id, copy, subject.state)
    awaited = [copy for entry in entries for copy in entry.only or ()]
    later = [copy for entry in entries for copy in entry.later]
    done = [copy for entry in entries for copy in entry.done]
    start = min((entry.dm_cursor for entry in entries if entry.dm_cursor is not None), default=None)
    if everything := any(entry.only is None for entry in entries):
        presses = presses or await _last_press(store, head)
        awaited += [copy for copy in subject.owner.copies if not copy.reader]
        later += [copy for copy in subject.owner.copies if copy.reader]
        start, done = 0, []
    awaited = _without([*(press.card for press in presses), *awaited], ())
    if start is not None and len(later) < DMS_AT_A_TIME:
        page, start = await _page(store, head, start)
        later += _without(page, done)
    usable = [] if job.again else presses  # Nobody knows how often it has been used.
    advanced = everything or (job.urgent and not awaited)
    return Repaint(subject, usable, awaited, _without(later, awaited), start, done, advanced)


def conclude(store: Store, head: UpdateCards, job: Job, repaint: Repaint) -> Sent:
    """Say what is left, which stays urgent only while someone looks at one of those copies."""

    async def record(change: Change) -> None:
        change.urgent &= bool(repaint.awaited)
        now, about = store.clock(), repaint.subject.requests[0]
        for copy, cause in repaint.refused:
            change.audit("card.not_updated", now, about=about, channel=copy.channel, cause=cause)
        if repaint.used:
            await _remember(store, head, repaint.used, repaint.subject)

    rest = []
    if repaint.awaited or repaint.later or repaint.dm_cursor is not None:
        left = {"only": repaint.awaited, "later": repaint.later, "done": repaint.done}
        rest = [UpdateCards(table=head.table, id=head.id, dm_cursor=repaint.dm_cursor, **left)]
    return Sent(record, count=len(job.entries), rest=rest)


async def _page(store: Store, head: UpdateCards, start: int) -> tuple[list[PostedCard], int | None]:
    rows = await store.page([copies_of(head.table, head.id)], start=start, count=DMS_AT_A_TIME + 1)
    records = await store.get_many(DirectCopies, (id for id, _ in rows[:DMS_AT_A_TIME]))
    following = rows[-1][1] if len(rows) > DMS_AT_A_TIME else None
    return [copy for record in records for copy in record.copies], following


async def _last_press(store: Store, head: UpdateCards) -> list[Press]:
    """Find the press whose author may still be watching, as when a tool takes a while."""
    text = await store.call("GET", _press_key(head))
    return [Press.model_validate_json(text)] if text else []


async def _remember(store: Store, head: UpdateCards, press: Press, subject: Subject) -> None:
    used, key = press.evolve(uses=press.uses + 1), _press_key(head)
    if used.uses < URL_USES and any(request.status in LIVE for request in subject.requests):
        life = ("XX", "KEEPTTL") if press.uses else ("EX", int(URL_LIFE.total_seconds()))
        await store.call("SET", key, used.model_dump_json(), *life)
    else:
        await store.call("DEL", key)


def _press_key(head: UpdateCards) -> str:
    return f"press:{head.table}:{head.id}"


def _without(copies: Sequence[PostedCard], others: Iterable[PostedCard]) -> list[PostedCard]:
    """Keep each message once, in order, unless it is among the others."""
    kept = {(copy.channel, copy.ts): copy for copy in copies}
    for other in others:
        kept.pop((other.channel, other.ts), None)
    return list(kept.values())

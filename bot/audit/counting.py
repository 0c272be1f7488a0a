"""Counting new events for the figures, so that no question has to read the whole trail."""

from collections.abc import Iterable
from datetime import datetime
from typing import cast

from bot.audit.summaries import request_events
from bot.audit.summary import DECISIONS, settles, text_of
from store import audit, figures
from store.database import Store
from store.records.events import ALLOWED, OPENED, AuditEvent
from store.records.requests import BY_HAND
from store.records.tallies import Outcome, Tally


async def count_page(store: Store) -> bool:
    """Count the next page of events. Returns whether more may wait."""
    update = await figures.Update.begin(store)
    if not (rows := await audit.read(store, audit.TRAIL, after=update.last)):
        return False
    events = request_events(await audit.with_payloads(store, rows)).values()
    before = await update.load_open({one.request or "" for one in events if one.event != ALLOWED})
    update.add(count(events, after := dict(before)))
    update.save_open(before, after)
    return not await update.commit(last=rows[-1][0]) or len(rows) == audit.PAGE


async def forget(store: Store, *, before: datetime) -> bool:
    """Take a page of the requests opened before then out of the counts. Says if there were any."""
    update = await figures.Update.begin(store)
    if found := await update.forget(before=before.timestamp()):
        await update.commit(last=update.last)
    return found


def count(events: Iterable[AuditEvent], unsettled: dict[str, str]) -> list[Tally]:
    """Bring the tallies of the unsettled up to date, and return those that these events settle."""
    settled = []
    for event in events:
        id = event.request or ""
        if event.event in (OPENED, ALLOWED):
            tally = Tally(event.at.timestamp(), event.tool or "", text_of(event, "rule"))
            if event.event == ALLOWED:
                settled.append(tally._replace(outcome="allowed"))
            elif not text_of(event, "kind"):  # A question or a sign-in is no approval.
                unsettled[id] = tally.as_text()
        elif id in unsettled:
            tally = _after(event, Tally.parse(unsettled.pop(id)))
            if settles(event):
                settled.append(tally)
            else:
                unsettled[id] = tally.as_text()
    return [tally._replace(at=tally.quarter) for tally in settled]


def _after(event: AuditEvent, tally: Tally) -> Tally:
    waited = event.details.get("waited")
    age = waited if isinstance(waited, int | float) else event.at.timestamp() - tally.at
    if event.event == "request.edited":
        return tally._replace(rule=text_of(event, "rule") or tally.rule, votes=())
    if event.event == "request.voted":
        return _with_vote(tally, event.by, "approved", age)
    if event.event not in DECISIONS:
        return tally
    outcome = cast(Outcome, event.event.removeprefix("request."))
    how = text_of(event, "how")
    if outcome not in ("approved", "denied"):
        return tally._replace(outcome=outcome)
    if how in BY_HAND:
        tally = _with_vote(tally, event.by, outcome, age)
    elif not age:
        passed: Outcome = "granted" if how == "grant" else "allowed"
        return tally._replace(outcome=passed if outcome == "approved" else "refused")
    return tally._replace(outcome=outcome, wait=round(age))


def _with_vote(tally: Tally, by: str | None, said: Outcome, age: float) -> Tally:
    """Each person's last word counts."""
    others = (vote for vote in tally.votes if vote[0] != by)
    return tally._replace(votes=(*others, (by, said, round(age)))) if by else tally

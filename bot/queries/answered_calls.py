"""The calls that people were asked about, and all that were denied, from the audit trail alone."""

from collections.abc import AsyncIterator, Iterator
from datetime import datetime

from bot.audit.summaries import request_events
from bot.audit.summary import DECISIONS, settles, text_of
from bot.policy.suggestions import Answered
from bot.queries.past_requests import past_of
from store import audit
from store.database import Store
from store.records.events import OPENED, AuditEvent

_RUNNING = "request.running"
_NEEDED = (OPENED, "request.edited", *DECISIONS, _RUNNING)


async def answered_calls(store: Store, since: datetime) -> AsyncIterator[Answered]:
    """Those opened since then, and the denied ones of any age."""
    unsettled: dict[str, list[AuditEvent]] = {}
    async for page in audit.pages(store, audit.TRAIL):
        stored = await audit.with_payloads(store, filter(_is_needed, page))
        for event in request_events(stored).values():
            id = event.request or ""
            if event.event == OPENED:
                for answered in _answers(unsettled.pop(id, []), since):  # Its ID is used again.
                    yield answered
            if event.event != _RUNNING:
                unsettled.setdefault(id, []).append(event)
            if settles(event):
                for answered in _answers(unsettled.pop(id, []), since):
                    yield answered
    for events in unsettled.values():
        for answered in _answers(events, since):
            yield answered


def _is_needed(row: audit.Row) -> bool:
    return not audit.is_quiet(row[1]) and audit.Stored(*row).envelope.get("event") in _NEEDED


def _answers(events: list[AuditEvent], since: datetime) -> Iterator[Answered]:
    """To edit a call is to say no to it as it was."""
    shown = [event for event in events if event.event not in DECISIONS] or events[:1]
    decisions = [event for event in events if event.event in DECISIONS]
    for version in shown[:-1]:
        if past := past_of([events[0], version], None, {}):
            yield Answered(
                past.to_try, "denied", by_people=True, is_known="shown" in version.details
            )
    if not decisions:
        return
    decision = decisions[-1]
    outcome, how = decision.event.removeprefix("request."), text_of(decision, "how")
    if outcome != "denied" and (events[0].at < since or how == "rule" or shown[1:]):
        return
    if past := past_of([events[0], shown[-1], decision], None, {}):
        wait = (decision.at - events[0].at).total_seconds()
        by_people = how != "rule" if outcome == "denied" else how == "vote"
        yield Answered(past.to_try, outcome, by_people, wait, "shown" in shown[-1].details)

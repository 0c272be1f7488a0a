"""Loading summaries. The index says where to look; all but the names come from the trail itself."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Mapping
from datetime import datetime

from bot.audit.summary import OPENED, Summary, summarise
from store import audit, audit_index, seals
from store.audit_index import IndexedRequest
from store.database import Store
from store.records.events import AuditEvent

Events = Mapping[str, AuditEvent]
"""Events by their IDs."""

_UNINDEXED = {"request.reminded"}
"""A request may have any number of these, and they change nothing."""


def request_events(rows: Iterable[audit.Row]) -> dict[str, AuditEvent]:
    """Those of the rows that are steps of a request."""
    parsed = ((id, audit.parse(fields)) for id, fields in rows)
    return {
        id: event
        for id, event in parsed
        if event and event.request and event.event.startswith("request.")
        if event.event not in _UNINDEXED
    }


async def events_of(
    store: Store, entries: Iterable[IndexedRequest], at_hand: Events
) -> list[tuple[IndexedRequest, list[AuditEvent]]]:
    """Each request with its events, unless retention has deleted the first of them."""
    entries = list(entries)
    missing = [id for entry in entries for id in entry.events if id not in at_hand]
    found = await asyncio.gather(*(audit.find(store, audit.TRAIL, id) for id in missing))
    rows = ((id, fields) for id, fields in zip(missing, found, strict=True) if fields)
    known = {**at_hand, **request_events(rows)}
    return [
        (entry, [known[id] for id in entry.events if _is_of(known.get(id), entry)])
        for entry in entries
        if _is_of(known.get(entry.events[0]), entry)
    ]


def _is_of(event: AuditEvent | None, entry: IndexedRequest) -> bool:
    return event is not None and event.request == entry.request


async def opened_between(
    store: Store, since: datetime | None, until: datetime | None, *, holes: list[str]
) -> AsyncIterator[Summary]:
    """The requests opened in that time, oldest first, each with all that has become of it.

    The opening events of those of which something is missing are added to `holes`.
    """
    after, last = await audit.id_range(store, since, until)
    indexed = await audit_index.last_indexed(store)
    later = await _not_yet_indexed(store, max(after, indexed, key=audit.order))
    async for page in audit.pages(store, audit.TRAIL, after=after, last=last):
        events = request_events(page)
        requests = {
            id: event.request or ""
            for id, event in events.items()
            if event.event == OPENED and audit.is_within(event.at, since, until)
        }
        stored = await audit_index.load(store, requests)
        newest = await audit_index.newest_openings(store, set(requests.values()))
        entries = []
        for opened, request in requests.items():
            entry = stored.get(opened) or IndexedRequest(request=request, events=(opened,))
            if opened not in stored or newest.get(request) == opened:
                entry = _continued(entry, later.get(request, []))
            entries.append(entry)
        done = (id for id in requests if audit.order(id) <= audit.order(indexed))
        holes += (id for id in done if id not in stored)
        loaded = await events_of(store, entries, events)
        holes += with_holes(entries, loaded)
        for entry, own in loaded:
            yield summarise(own, entry.names)


def with_holes(
    entries: Iterable[IndexedRequest], loaded: list[tuple[IndexedRequest, list[AuditEvent]]]
) -> list[str]:
    """The opening events of those entries of which `events_of` could not load every event."""
    whole = {entry.events[0] for entry, own in loaded if len(own) == len(entry.events)}
    return [entry.events[0] for entry in entries if entry.events[0] not in whole]


async def are_still_kept(store: Store, ids: list[str]) -> bool:
    """Whether any of these events is too young for retention to have deleted it."""
    head = await seals.newest(store) if ids else None
    limit = audit.millis(head.seal.kept_from(store.clock())) if head and head.seal else 0
    return any(audit.order(id)[0] >= limit for id in ids)


async def _not_yet_indexed(store: Store, after: str) -> dict[str, list[tuple[str, bool]]]:
    """By request: the IDs of the latest events, and whether each opened it."""
    later = defaultdict(list)
    async for page in audit.pages(store, audit.TRAIL, after=after):
        for id, event in request_events(page).items():
            later[event.request or ""].append((id, event.event == OPENED))
    return later


def _continued(entry: IndexedRequest, later: list[tuple[str, bool]]) -> IndexedRequest:
    ids = list(entry.events)
    for id, opens in later:
        if audit.order(id) > audit.order(ids[-1]):
            if opens:
                break
            ids.append(id)
    return entry.evolve(events=tuple(ids)) if later else entry

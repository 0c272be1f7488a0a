"""Loading summaries. The index says where to look; all but the names come from the trail itself."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Mapping
from datetime import datetime, timedelta

from bot.audit.summary import Summary, summarise
from store import audit, audit_index, seals
from store.audit_index import IndexedRequest
from store.database import Store
from store.records.events import ALLOWED, OPENED, OPENINGS, AuditEvent
from store.records.quiet_calls import is_quiet_id

Events = Mapping[str, AuditEvent]
"""Events by their IDs."""
Later = Mapping[str, list[tuple[str, bool]]]
"""By request: the IDs of events that the index lacks, and whether each opened it."""

_STEPS = ("request.", "grant.")
_UNINDEXED = {"request.reminded"}
"""A request may have any number of these, and they change nothing."""


def request_events(entries: Iterable[audit.Stored]) -> dict[str, AuditEvent]:
    """Those of the entries that are steps of a request."""
    return {
        entry.id: event
        for entry in entries
        if (event := entry.event) and event.request and event.event.startswith(_STEPS)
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
    known = {**at_hand, **request_events(await audit.with_payloads(store, rows))}
    owner = {id: event.request for id, event in known.items()}
    return [
        (entry, [known[id] for id in entry.events if owner.get(id) == entry.request])
        for entry in entries
        if owner.get(entry.events[0]) == entry.request
    ]


async def opened_between(
    store: Store, since: datetime | None, until: datetime | None, *, holes: list[str]
) -> AsyncIterator[Summary]:
    """The requests opened in that time, oldest first, each with all that has become of it.

    The opening events of those of which something is missing are added to `holes`.
    """
    after, last = await audit.id_range(store, since, until)
    indexed = await audit_index.last_indexed(store)
    later = await _not_indexed(store, max(after, indexed, key=audit.order), quiet=False)
    of_quiet: Later | None = None
    async for page in audit.pages(store, audit.TRAIL, after=after, last=last):
        events = request_events(await audit.with_payloads(store, page))
        requests = {
            id: event.request or ""
            for id, event in events.items()
            if event.event in OPENINGS and audit.is_within(event.at, since, until)
        }
        stored = await audit_index.load(store, requests)
        newest = await audit_index.newest_openings(store, set(requests.values()))
        entries = []
        for opened, request in requests.items():
            entry = stored.get(opened) or IndexedRequest(request=request, events=(opened,))
            if is_quiet_id(request):
                if of_quiet is None:
                    of_quiet = await _not_indexed(store, opened, quiet=True)
                own_ids = _of_quiet_call(opened, of_quiet.get(request, []), store.retention)
                entry = entry.evolve(events=own_ids)
            elif opened not in stored or newest.get(request) == opened:
                entry = _continued(entry, later.get(request, []))
            entries.append(entry)
        done = (id for id in requests if audit.order(id) <= audit.order(indexed))
        holes += (id for id in done if id not in stored and not is_quiet_id(requests[id]))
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


async def _not_indexed(store: Store, after: str, *, quiet: bool) -> Later:
    """The steps after an event, of quiet calls or of the others. Few quiet calls have any."""
    later = defaultdict(list)
    async for page in audit.pages(store, audit.TRAIL, after=after):
        wanted = (audit.Stored(*row) for row in page if audit.is_quiet(row[1]) == quiet)
        for id, event in request_events(wanted).items():
            if event.event != ALLOWED:
                later[event.request or ""].append((id, event.event == OPENED))
    return later


def _of_quiet_call(opened: str, later: list[tuple[str, bool]], kept: timedelta) -> tuple[str, ...]:
    """Once it has been forgotten, its key gives another call the same ID."""
    ids = [opened]
    for id, _ in later:
        gap = timedelta(milliseconds=audit.order(id)[0] - audit.order(ids[-1])[0])
        if audit.order(id) > audit.order(ids[-1]) and gap < kept:
            ids.append(id)
    return tuple(ids)


def _continued(entry: IndexedRequest, later: list[tuple[str, bool]]) -> IndexedRequest:
    ids = list(entry.events)
    for id, opens in later:
        if audit.order(id) > audit.order(ids[-1]):
            if opens:
                break
            ids.append(id)
    return entry.evolve(events=tuple(ids)) if later else entry

"""Indexing new events: where each request's are, its words, and who may find it."""

import asyncio
from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import partial

import structlog

from bot.audit import words
from bot.audit.summaries import Events, events_of, request_events
from bot.audit.summary import DECISIONS, actors, listed, status_after, summarise, text_of
from bot.directory import Directory, RosterLoader
from bot.rules.roster import LookupFailedError, Roster, is_user_id
from store import audit, audit_index
from store.audit_index import IndexedRequest, IndexUpdate
from store.database import Store
from store.records.events import OPENED, AuditEvent
from store.records.requests import Request

log = structlog.get_logger()
NAME_PATIENCE = timedelta(seconds=5)
SLACK_PATIENCE = timedelta(minutes=5)
"""How long after an event the index waits for Slack to say a name, or who was in a group."""
_NOBODY_ASKED = ("rule", "grant", "unasked")


def reader_term(user: str) -> str:
    """The term of the requests that this person may find, other than through a group."""
    return f"reader:{user}"


async def index_page(store: Store, directory: Directory) -> bool:
    """Index the next page of events. Returns whether more may wait.

    Raises LookupFailedError if Slack has not said who acted in a recent event, or could have.
    """
    update = await IndexUpdate.begin(store)
    if not (rows := await audit.read(store, audit.TRAIL, after=update.last)):
        return False
    stored = await audit.with_payloads(store, (row for row in rows if not audit.is_quiet(row[1])))
    events = request_events(stored)
    for id in (entry.id for entry in stored if not entry.event):
        log.error("audit.unreadable", id=id)
        update.unreadable = id
    names = await _names(directory, events, store.clock())
    entries = await _extended_entries(store, events, names)
    decided = {event.request for event in events.values() if event.event in DECISIONS}
    unlisted = [e for e in entries.values() if e.number is None and e.request in decided]
    requests = await store.get_many(Request, {entry.request for entry in unlisted})
    lister = _Lister(update, RosterLoader(store, directory), requests, store.clock())
    for entry, own in sorted(await events_of(store, unlisted, events), key=_decision_order):
        entries[entry.events[0]] = await lister.add(entry, own)
        await asyncio.sleep(0)  # A backlog must not hold up the acks.
    for entry in entries.values():
        if entry.number is not None:
            update.add_terms(entry.number, _outcome_words(entry, events))
        update.save(entry)
    return not await update.commit(last=rows[-1][0]) or len(rows) == audit.PAGE


async def forget(store: Store, *, before: datetime) -> bool:
    """Take a page of the requests opened before then out of the index. Says if there were any."""
    update = await IndexUpdate.begin(store)
    if found := await update.forget(before=before):
        await update.commit()
    return found


async def _names(directory: Directory, events: Events, now: datetime) -> dict[str, str]:
    """The names that Slack gives in good time. Anyone else of an old event is shown by ID."""
    latest = {who: event.at for event in events.values() for who in actors(event)}
    names: dict[str, str] = {}
    deadline = asyncio.get_running_loop().time() + NAME_PATIENCE.total_seconds()
    for user in filter(is_user_id, latest):
        try:
            async with asyncio.timeout_at(deadline):
                if person := await directory.person(user):
                    names[user] = person.name
        except (LookupFailedError, TimeoutError) as error:
            if now - latest[user] < SLACK_PATIENCE:
                raise LookupFailedError("Slack did not say what someone is called.") from error
    return names


async def _extended_entries(
    store: Store, events: Events, names: dict[str, str]
) -> dict[str, IndexedRequest]:
    """The entries of the requests that these events belong to, with the events added."""
    openings = await audit_index.newest_openings(store, {e.request or "" for e in events.values()})
    entries = await audit_index.load(store, openings.values())
    for id, event in events.items():
        request = event.request or ""
        if event.event == OPENED:
            openings[request], entries[id] = id, IndexedRequest(request=request, events=())
        if entry := entries.get(opened := openings.get(request, "")):
            named = {who: names[who] for who in actors(event) if who in names}
            entries[opened] = entry.evolve(events=(*entry.events, id), names=named | entry.names)
    return entries


def _outcome_words(entry: IndexedRequest, events: Events) -> set[str]:
    """Each status that these events gave the request, such as "failed", and who gave it."""
    found: set[str] = set()
    for event in filter(None, map(events.get, entry.events)):
        if (status := status_after(event)) and status != "running":
            found.update(words.split(status), words.of_people(actors(event), entry.names))
    return found


def words_of(entry: IndexedRequest, own: Sequence[AuditEvent]) -> set[str]:
    """All that a request may be found by, as its events now are."""
    people = {who for event in own for who in actors(event)}
    statuses = " ".join(filter(None, map(status_after, own)))
    call = words.of_call(summarise(own, entry.names))
    return {*call, *words.of_people(people, entry.names), *words.split(statuses)}


def _decision(entry: IndexedRequest, own: Sequence[AuditEvent]) -> tuple[str, AuditEvent] | None:
    pairs = zip(entry.events, own, strict=False)
    return next(((id, event) for id, event in pairs if event.event in DECISIONS), None)


def _decision_order(pair: tuple[IndexedRequest, list[AuditEvent]]) -> tuple[int, int]:
    decision = _decision(*pair)
    return audit.order(decision[0] if decision else audit.BEGINNING)


class _Lister:
    """Lists decided requests under their words and their readers."""

    def __init__(
        self, update: IndexUpdate, rosters: RosterLoader, requests: list[Request], now: datetime
    ) -> None:
        self._update, self._rosters, self._now = update, rosters, now
        self._requests = {(request.id, request.opened_at): request for request in requests}

    async def add(self, entry: IndexedRequest, own: list[AuditEvent]) -> IndexedRequest:
        """The entry with its number. A call that went straight back to the model gets none."""
        found = _decision(entry, own)
        if not found or text_of(found[1], "how") == "unasked":
            return entry
        id, decision = found
        people = {who for event in own for who in actors(event)}
        principals = {who for event in own for who in listed(event, "to") + listed(event, "with")}
        request = self._requests.get((entry.request, own[0].at))
        if request and text_of(decision, "how") not in _NOBODY_ASKED:
            principals |= _could_answer(request)
        is_recent = self._now - decision.at < SLACK_PATIENCE
        readers = await self._rosters.apply(partial(self._answerers, principals, is_recent))
        readers += map(reader_term, people)
        call = words.of_call(summarise(own, entry.names))
        number = self._update.add_to_list(entry.events[0], decided=id, at=decision.at)
        self._update.add_terms(number, {*readers, *call, *words.of_people(people, entry.names)})
        return entry.evolve(number=number)

    def _answerers(self, principals: set[str], is_recent: bool, roster: Roster) -> list[str]:
        """The terms of these people and groups, and of those who are standing in for them."""
        users = set(filter(is_user_id, principals))
        groups, members = principals - users, roster.members(principals)
        if is_recent and roster.incomplete(groups):
            raise LookupFailedError("Slack did not say who is in a group.")
        if is_recent:
            users.update(filter(None, set(roster.stand_ins(members, barred=()).values()) - members))
        known = filter(None, (roster.groups[group] for group in groups))
        return [*map(reader_term, users), *map(self._update.group_term, known)]


def _could_answer(request: Request) -> set[str]:
    """The principals of the stages that it reached, and whoever was sent its card."""
    stages = map(request.stage_at, range(min(request.routing.stage + 1, len(request.terms.stages))))
    named = {who for stage in stages for who in (*stage.approvers, *stage.silent)}
    return named | {copy.reader for copy in request.copies if copy.reader}

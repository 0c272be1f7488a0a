"""An erasure from start to end. Bots go on writing, so it goes round until it finds nothing."""

from collections import defaultdict
from dataclasses import replace

from bot.erasing import keys, trail
from bot.erasing.erasure import Erasure, Findings
from store import audit, audit_index, figures, rewriting
from store.change import Change
from store.database import Store
from store.records.api import RequestKey
from store.records.events import OPENINGS, AuditEvent
from store.records.requests import Request
from store.records.threads import Thread

MOST_ROUNDS = 6


async def look(erasure: Erasure) -> Findings:
    """What it would do."""
    trial = replace(erasure, acts=False, found=Findings())
    await keys.from_keys(trial)
    await trail.from_events(trial, trail.Progress())
    return trial.found


async def erase(erasure: Erasure, expected: Findings) -> dict[str, str]:
    """Record the erasure, and carry it out. Returns what still holds it, and why."""
    store, progress = erasure.store, trail.Progress()
    if expected.places:
        details = {
            "erasure": erasure.id,
            "of": "person" if erasure.subject.person else "text",
            "operator": erasure.operator,
            "found": dict(expected.places),
        }
        event = AuditEvent(at=store.clock(), event="trail.erased", details=details)
        await store.commit(Change(events=[event]))
    in_events: dict[str, str] = {}
    for _ in range(MOST_ROUNDS):
        of_keys = replace(erasure, acts=True, found=Findings())
        of_events = replace(erasure, acts=True, found=Findings(left=in_events))
        await keys.from_keys(of_keys)
        await trail.from_events(of_events, progress)
        await trail.from_index(of_events, progress.requests)
        if erasure.subject.person and progress.requests:
            await figures.reset(store)  # They name who voted. The bot counts them again.
        progress.requests.clear()
        if not (of_keys.found.places.total() or of_events.found.places):
            return of_keys.found.left | in_events
    return in_events | {"Whatever the bot has just written": "it keeps coming; erase again"}


async def names_of(store: Store, person: str) -> set[str]:
    """The person's addresses and full names, as far as they are stored.

    A name of one word is erased only where it is known to be theirs, since others share it.
    """
    names: set[str | None] = set()
    async for openings in audit_index.openings(store):
        entries = await audit_index.load(store, openings)
        names.update(entry.names.get(person) for entry in entries.values())
    async for held in rewriting.everything(store, but=("payload:", "quiet:", "session:")):
        table, _, id = held.name.partition(":")
        text = dict(held.slots).get("json", "")
        if table == Thread.table and person in text:
            threads = await store.get_many(Thread, [id])
            names.update(v for t in threads if t.requester == person for v in t.speaker.values())
        elif table == RequestKey.table and "@" in text:
            for ticket in await store.get_many(RequestKey, [id]):
                request = await store.get(Request, ticket.request)
                if request and request.requesters[:1] == (person,):
                    names.add(ticket.requester)
    return {name for name in names if name and ("@" in name or " " in name.strip())}


async def accounts_of(store: Store, person: str) -> tuple[set[str], set[str]]:
    """The user names under which their jobs ran, and their home folders.

    One that others have too, such as /home/runner, says nothing of them.
    """
    users, homes = defaultdict[str, set[str]](set), defaultdict[str, set[str]](set)
    async for page in audit.pages(store, audit.TRAIL, after=audit.BEGINNING):
        for row in await audit.with_payloads(store, page):
            is_a_call = row.envelope.get("event") in (*OPENINGS, "caller.refused")
            if is_a_call and (by := row.content.get("by")):
                details = row.content.get("details", {})
                users[details.get("job", {}).get("actor", "")].add(by)
                homes[details.get("shown", {}).get("workspace", {}).get("home", "")].add(by)
    return (
        {name for name, people in users.items() if name and people == {person}},
        {
            home.rstrip("/")
            for home, people in homes.items()
            if people == {person} and "/" in home.strip("/")
        },
    )

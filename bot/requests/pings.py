"""The DMs that ask and remind people: which are still worth sending, and which become a digest."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from functools import partial

from bot.directory import Directory
from bot.requests import posted_cards
from bot.requests.posted_cards import Subject
from bot.requests.steps import add_step
from bot.rules import escalation
from bot.rules.roster import LookupFailedError
from bot.rules.step import Step
from bot.services import Services
from store.change import Change, Lease
from store.database import Store
from store.lanes import waiting_in
from store.records.entries import Entry
from store.records.outbox import PostCard, PostDigest
from store.records.requests import Batch, Request, Status, waiting_for
from store.redis import scripts

MOST_CARDS = 5
"""A longer backlog for one person becomes a digest. A bundle counts as one card."""
OCCASION_LIFE = timedelta(days=1)


def is_wanted(request: Request, entry: PostCard) -> bool:
    """Whether the request still waits for this DM's reader."""
    if entry.why == "unknown":
        return request.status is Status.UNKNOWN or request.run.ran_anyway
    return request.status is Status.PENDING and entry.reader in request.routing.asked


async def subject_of(store: Store, request: Request, entry: PostCard) -> Subject:
    """Load what a DM shows: the request, or the bundle that it pings with."""
    bundle = _occasion(request, entry) and request.origin.bundle
    bundled = await posted_cards.load(store, Batch.table, bundle) if bundle else None
    return bundled or Subject(request, [request])


async def is_repeat(store: Store, request: Request, entry: PostCard) -> bool:
    """Whether another request of its bundle has sent this very DM."""
    occasion = _occasion(request, entry)
    return bool(occasion and await store.cooldown_left(occasion))


async def note_sent(store: Store, request: Request, entry: PostCard) -> None:
    if occasion := _occasion(request, entry):
        await store.set_cooldown(occasion, OCCASION_LIFE.total_seconds())


def _occasion(request: Request, entry: PostCard) -> str | None:
    shared = request.origin.bundle and entry.why != "unknown" and not request.ruling.edit
    return f"ping:{request.origin.bundle}:{entry.reader}:{entry.round}" if shared else None


async def shorten_backlog(store: Store, head: PostCard | PostDigest, lease: Lease) -> list[Entry]:
    """Return a person's lane as it is best sent: without what has ended, or as one digest."""
    if lease.attempt > 1 or lease.length == 1:  # After an attempt, the head may have been posted.
        return [head]
    entries = await waiting_in(store, lease)
    named = {id for entry in entries for id in _requests_in(entry)}
    pending = set(await still_waiting(store, head.to.channel, list(named)))
    others = [entry for entry in entries if not _requests_in(entry)]
    live = [entry for entry in entries if pending.intersection(_requests_in(entry))]
    cards = {entry.bundle or entry.request for entry in live if isinstance(entry, PostCard)}
    if len(cards) > MOST_CARDS or any(isinstance(entry, PostDigest) for entry in live):
        same = live[0].model_dump(include={"to", "tag", "queued", "timed"})
        return [PostDigest(requests=tuple(sorted(pending)), **same), *others]
    kept, reminded = [], set()
    for entry in entries:
        if isinstance(entry, PostCard) and entry.why == "reminder":
            if entry.request in reminded:
                continue
            reminded.add(entry.request)
        if not _requests_in(entry) or pending.intersection(_requests_in(entry)):
            kept.append(entry)
    # A new card goes before the reminders of those that they have seen.
    return sorted(kept, key=lambda entry: isinstance(entry, PostCard) and entry.why == "reminder")


def _requests_in(entry: Entry) -> tuple[str, ...]:
    if isinstance(entry, PostCard) and entry.reader and entry.why != "unknown":
        return (entry.request,)
    return entry.requests if isinstance(entry, PostDigest) else ()


async def still_waiting(store: Store, reader: str, ids: Sequence[str]) -> list[str]:
    """Keep those of these requests that have not ended or been taken from the reader."""
    index = f"{store.prefix}index:{waiting_for(reader)}"
    return list(await store.connection.run(scripts.LISTED, [index], ids))


async def why_unreachable(directory: Directory, reader: str) -> str | None:
    """Look a reader up first, since Slack takes a DM for a deactivated person without complaint."""
    with suppress(LookupFailedError):
        if not (person := await directory.person(reader)):
            return "user_not_found"
        if not person.active or person.kind == "bot":
            return "user_disabled"
    return None


async def mark_unreachable(
    services: Services, lease: Lease, ids: Sequence[str], reader: str, cause: str
) -> None:
    """Take these requests further, because their card cannot reach someone who was asked."""
    rosters = services.rosters()

    async def attempt(change: Change) -> None:
        found = await services.store.load(*((Request, id) for id in ids))
        change.finish(lease)
        for request in found.all(Request):
            before = Step.of(request, found.now)
            step = await rosters.apply(partial(escalation.lose_reader, before, reader, cause))
            if step is not before:
                add_step(change, step)

    await services.store.transact(attempt, urgent=lease.urgent)

"""What waits for one person's DM: what is still worth sending, and what becomes a digest."""

from collections.abc import Sequence

from store.database import Store
from store.records.entries import Entry
from store.records.outbox import Post, PostCard, PostDigest
from store.records.request_indexes import waiting_for

MOST_CARDS = 5
"""A longer backlog for one person becomes a digest. A bundle counts as one card."""
_FEW = 2


async def shorten(store: Store, reader: str, entries: Sequence[Entry]) -> list[Entry]:
    """Return a person's lane as it is best sent: without what has ended, or as one digest."""
    named = {id for entry in entries for id in _requests_in(entry)}
    pending = set(await still_waiting(store, reader, list(named)))
    others = [entry for entry in entries if not _requests_in(entry)]
    live = [entry for entry in entries if pending.intersection(_requests_in(entry))]
    if _is_too_much(live):
        spared = _of_quiet_sessions(live)
        rest = [entry for entry in live if entry not in spared]
        same = rest[0].model_dump(include={"to", "tag", "queued", "timed", "source"})
        pending -= {id for entry in spared for id in _requests_in(entry)}
        return [*spared, PostDigest(requests=tuple(sorted(pending)), **same), *others]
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


def _is_too_much(entries: Sequence[Entry]) -> bool:
    cards = {entry.bundle or entry.request for entry in entries if isinstance(entry, PostCard)}
    return len(cards) > MOST_CARDS or any(isinstance(entry, PostDigest) for entry in entries)


def _of_quiet_sessions(live: Sequence[Entry]) -> list[Entry]:
    """The few cards that are not to be lost in the digest of another session's flood."""
    sessions: dict[tuple[str, ...], list[Entry]] = {}
    for entry in live:
        if isinstance(entry, Post) and not entry.timed:
            sessions.setdefault(entry.source, []).append(entry)
    few = (own for own in sessions.values() if len(own) <= _FEW and not _is_too_much(own))
    quiet = [entry for own in few for entry in own]
    return [] if _is_too_much(quiet) else quiet


def _requests_in(entry: Entry) -> tuple[str, ...]:
    if isinstance(entry, PostCard) and entry.reader and entry.why != "unknown":
        return (entry.request,)
    return entry.requests if isinstance(entry, PostDigest) else ()


async def still_waiting(store: Store, reader: str, ids: Sequence[str]) -> list[str]:
    """Keep those of these requests that have not ended or been taken from the reader."""
    scores = await store.call("ZMSCORE", f"index:{waiting_for(reader)}", *ids) if ids else []
    return [id for id, score in zip(ids, scores, strict=True) if score is not None]

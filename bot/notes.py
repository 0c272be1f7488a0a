"""Whether a note is still worth posting, and where it goes."""

from datetime import timedelta

from bot.requests import session_threads
from bot.services import Services
from store.database import Store
from store.records.outbox import PostNote
from store.records.requests import Request, Status

OCCASION_LIFE = timedelta(days=1)


async def placed(services: Services, entry: PostNote) -> PostNote | None:
    """Return the note with its thread; None if it has been said, or has stopped being true."""
    store = services.store
    if entry.occasion and await store.cooldown_left(f"note:{entry.occasion}"):
        return None
    if not entry.about or (entry.to.thread_ts and not entry.timed):
        return entry
    request = await store.get(Request, entry.about)
    if entry.timed and not (request and request.status is Status.PENDING):
        return None
    if request:
        entry = entry.evolve(to=await session_threads.place_for(services, request, entry.to))
    posted = [c for c in (request.copies if request else ()) if c.channel == entry.to.channel]
    if posted and not entry.to.thread_ts:
        return entry.evolve(to=entry.to.evolve(thread_ts=posted[0].ts))
    return entry


async def note_posted(store: Store, entry: PostNote) -> None:
    if entry.occasion:
        await store.set_cooldown(f"note:{entry.occasion}", OCCASION_LIFE.total_seconds())

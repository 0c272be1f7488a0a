"""The Slack thread that the cards of an API caller's session share: that of its first card.

It is settled when a card is posted, not when it is asked for. A session's posts go out one at a
time, so of two cards that were asked for at once, the second finds the first.
"""

from bot.services import Services
from store import latest
from store.records.base import Place
from store.records.requests import Request

_KIND = "session-thread"


async def place_for(services: Services, request: Request, to: Place) -> Place:
    """Say where a post about this request belongs, if it was addressed `to` a channel."""
    if not request.origin.session or to.thread_ts:
        return to
    return to.evolve(thread_ts=await latest.get(services.store, _key(request, to), _KIND) or None)


async def remember(services: Services, request: Request, to: Place, ts: str) -> None:
    """Note that a card was posted at `to`, which starts its session's thread or keeps it alive."""
    if request.origin.session:
        store = services.store
        await latest.put(store, _key(request, to), to.thread_ts or ts, store.retention, _KIND)


async def forget(services: Services, request: Request, to: Place) -> None:
    """Let the session's next card start a new thread, because the old one was deleted."""
    await latest.drop(services.store, _key(request, to), _KIND)


def _key(request: Request, to: Place) -> str:
    return f"{to.channel}:{request.origin.session}"

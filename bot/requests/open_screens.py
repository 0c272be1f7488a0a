"""Keeping true the Homes and modals that people opened lately.

No commit knows of them, so none costs more for having many readers. Instead each replica watches
the audit trail's end, and queues one redraw for each open screen when it has moved.
"""

from datetime import timedelta

from bot.loops import repeat
from store import audit, latest
from store.change import Change
from store.database import Store
from store.records.base import micros
from store.records.screens import OPEN_SCREENS, ShowScreen

FOLLOWS_FOR = timedelta(minutes=30)
PAUSE_PER_SCREEN = timedelta(milliseconds=750)
"""With many open, each is redrawn less often. This leaves part of Slack's 100 calls a minute."""
LOOK_EVERY = timedelta(milliseconds=250)
MOST_FOLLOWED = 2000
_COOLDOWN = "open_screens"


async def follow_changes(store: Store) -> None:
    """Run for as long as the replica does."""
    seen: object = None

    async def look() -> None:
        nonlocal seen
        seen = await _queue_redraws(store, seen)

    await repeat(look, LOOK_EVERY, "screens.failed")


async def _queue_redraws(store: Store, seen: object) -> object:
    """Queue them unless all is as it was `seen`, and return what is seen now."""
    if await latest.get(store, _COOLDOWN):
        return seen
    screens = await store.page([OPEN_SCREENS], start=micros(store.clock()), count=MOST_FOLLOWED)
    # A screen that has just been opened may have been drawn a moment before the last event.
    if not screens or (state := (await audit.last_change(store), screens)) == seen:
        return seen
    await latest.put(store, _COOLDOWN, "1", PAUSE_PER_SCREEN * len(screens))
    change = Change(urgent=False)
    for id, _until in screens:
        user, _, what = id.partition(":")
        change.push(ShowScreen(user=user, what=what, replace=True, follows=True))
    await store.commit(change)
    return state

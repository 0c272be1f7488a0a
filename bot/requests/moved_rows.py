"""Knowing when other rows have just come under someone's pointer.

Nobody knows how Slack scrolls a view that is redrawn, so the second half of a double click may land
on any button. No person reads a row and decides it within a second.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import datetime, timedelta

from store import latest
from store.database import Store
from store.records.screens import MODALS

DIALOG = "dialog"
TOO_SOON = timedelta(seconds=1)
_KEPT_FOR = timedelta(minutes=1)


@asynccontextmanager
async def redrawing(store: Store, user: str, surface: str, *, moves: bool) -> AsyncIterator[None]:
    """Wrap a redraw. Rows that it `moves` count as moved at its start, and again at its end."""
    if moves:
        await note(store, user, surface)
    yield
    if moves:
        await note(store, user, surface)


async def note(store: Store, user: str, surface: str) -> None:
    await latest.put(store, _name(user, surface), (await store.load()).now.isoformat(), _KEPT_FOR)


async def has_just_moved(store: Store, user: str, surface: str) -> bool:
    if not (at := await latest.get(store, _name(user, surface))):
        return False
    return (await store.load()).now - datetime.fromisoformat(at) < TOO_SOON


def _name(user: str, surface: str) -> str:
    # A message that grows or shrinks also moves the cards and lists around it.
    return f"moved:{user}:{surface if surface in ('home', DIALOG, *MODALS) else 'messages'}"

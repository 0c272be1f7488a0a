"""Which part of the bot works off which entry."""

from bot import inbox, timers
from bot.desk import Desk
from store.change import Lease
from store.entries import Action, Entry, Forget, Said, Sweep, Tick, Wake
from store.threads import Thread


async def work(desk: Desk, entry: Entry, lease: Lease) -> None:
    match entry:
        case Said() | Wake() | Forget() | Tick(table=Thread.table):
            await inbox.work(desk, entry, lease)
        case Tick() | Sweep():
            await timers.work(desk, entry, lease)
        case Action():
            await desk.work(entry, lease)
        case _:
            raise TypeError(f"A {entry.kind} entry does not belong in {lease.lane}.")

"""Which part of the bot works off which entry."""

from bot.approvals import timers
from bot.conversation import inbox
from bot.services import Services
from store.change import Lease
from store.records.entries import (
    Action,
    DeleteThread,
    Entry,
    IncomingMessage,
    RecheckIndex,
    ResumeThread,
    TimerDue,
)
from store.records.threads import Thread


async def dispatch(services: Services, entry: Entry, lease: Lease) -> None:
    match entry:
        case IncomingMessage() | ResumeThread() | DeleteThread() | TimerDue(table=Thread.table):
            await inbox.work(services, entry, lease)
        case TimerDue() | RecheckIndex():
            await timers.work(services, entry, lease)
        case Action():
            await services.work(entry, lease)
        case _:
            raise TypeError(f"A {entry.kind} entry does not belong in {lease.lane}.")

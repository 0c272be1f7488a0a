"""Which part of the bot works off which entry."""

from bot.approvals import actions, timers
from bot.approvals.ordering import UnjudgedError
from bot.conversation import inbox
from bot.services import Services
from bot.worker import Postpone
from store.change import Lease
from store.records.actions import Action
from store.records.entries import DeleteThread, Entry, RecheckIndex, ResumeThread, TimerDue
from store.records.messages import IncomingMessage
from store.records.threads import Thread


async def dispatch(services: Services, entry: Entry, lease: Lease) -> None:
    try:
        await _route(services, entry, lease)
    except UnjudgedError as error:
        raise Postpone(services.limits.backoff) from error


async def _route(services: Services, entry: Entry, lease: Lease) -> None:
    match entry:
        case IncomingMessage() | ResumeThread() | DeleteThread() | TimerDue(table=Thread.table):
            await inbox.work(services, entry, lease)
        case TimerDue() | RecheckIndex():
            await timers.work(services, entry, lease)
        case Action():
            await actions.apply_queued(services, entry, lease)
        case _:
            raise TypeError(f"A {entry.kind} entry does not belong in {lease.lane}.")

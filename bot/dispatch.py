"""Which part of the bot works off which entry."""

from datetime import timedelta

from bot.conversation import inbox
from bot.requests import actions, recovery, timers
from bot.requests.vetoes import HeldError
from bot.services import Services
from bot.worker import Postpone
from store.change import Lease
from store.records.actions import Action
from store.records.entries import DeleteThread, Entry, RecheckIndex, ResumeThread, TimerDue
from store.records.losses import CheckAfterLoss, ReportLoss
from store.records.messages import IncomingMessage
from store.records.requests import Request
from store.records.threads import Thread
from store.records.totals import GiveBack


async def dispatch(services: Services, entry: Entry, lease: Lease) -> None:
    try:
        match entry:
            case IncomingMessage() | ResumeThread() | DeleteThread() | TimerDue(table=Thread.table):
                await inbox.work(services, entry, lease)
            case CheckAfterLoss():
                await recovery.sweep(services, entry, lease)
            case ReportLoss():
                await recovery.tell_admins(services, entry, lease)
            case TimerDue(table=Request.table):
                await recovery.check(services, entry.id)  # Nobody is reminded of what has ended.
                await timers.work(services, entry, lease)
            case TimerDue() | RecheckIndex() | GiveBack():
                await timers.work(services, entry, lease)
            case Action():
                await actions.apply_queued(services, entry, lease)
            case _:
                raise TypeError(f"A {entry.kind} entry does not belong in {lease.lane}.")
    except HeldError as held:
        await recovery.check(services, *held.unchecked)
        raise Postpone(timedelta() if held.unchecked else services.limits.backoff) from held

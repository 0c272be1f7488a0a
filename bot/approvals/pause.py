"""Pausing: an admin keeps every gated tool from starting, while people can still decide.

An approved request stays approved until the pause ends or its deadline passes. Whatever starts a
tool loads the pause, and expects it unchanged in the commit that records the start.
"""

from bot.approvals.judging import Judging, Verdict
from bot.rules.admin import ADMINS_ONLY
from bot.rules.step import Refusal
from store.records.actions import PauseAction
from store.records.entries import RecheckIndex
from store.records.events import AuditEvent
from store.records.notes import note
from store.records.requests import Status
from store.snapshot import PAUSE


async def pause(judging: Judging, action: PauseAction) -> Verdict:
    if not await judging.is_admin(action.by):
        return Refusal(note(ADMINS_ONLY))
    found = await judging.services.store.load(PAUSE)
    if found.pause.by:
        return Refusal(note("{who} has already paused gated tools.", who=[found.pause.by]))
    judging.change.save(found.pause.evolve(by=action.by))
    judging.change.events.append(AuditEvent(at=found.now, event="bot.paused", by=action.by))
    return note("Paused. People can still decide, but no gated tool starts until $command resume")


async def resume(judging: Judging, action: PauseAction) -> Verdict:
    if not await judging.is_admin(action.by):
        return Refusal(note(ADMINS_ONLY))
    found = await judging.services.store.load(PAUSE)
    if not found.pause.by:
        return Refusal(note("Gated tools are not paused."))
    judging.change.save(found.pause.evolve(by=None))
    judging.change.push(RecheckIndex(index=Status.APPROVED))
    judging.change.events.append(AuditEvent(at=found.now, event="bot.resumed", by=action.by))
    return note("Resumed. What was approved meanwhile runs now.")

"""Pausing: an admin keeps every gated tool from starting, while people can still decide.

An approved request stays approved until the pause ends or its deadline passes.
"""

from bot.requests.judging import Judging, Verdict
from bot.requests.vetoes import HeldError, Hold
from bot.rules.admin import ADMINS_ONLY
from bot.rules.step import Refusal
from store.records.actions import PauseAction
from store.records.entries import RecheckIndex
from store.records.events import AuditEvent
from store.records.notes import note
from store.records.requests import Status
from store.records.vetoes import EVERYTHING, PendingVeto
from store.snapshot import PAUSE


async def pause(judging: Judging, action: PauseAction) -> Verdict:
    if not await judging.is_admin(action.by):
        return Refusal(note(ADMINS_ONLY))
    found = await judging.services.store.load(PAUSE, (PendingVeto, EVERYTHING))
    mark = found.get(PendingVeto, EVERYTHING)
    if action.tag and not (mark and action.tag in mark.tags):
        return Refusal(note("An admin resumed after you had paused. Pause again if you must."))
    at = action.queued_at or found.now
    judging.change.save(found.pause.evolve(by=found.pause.by or action.by, at=at))
    if found.pause.by:
        return Refusal(note("{who} has already paused gated tools.", who=[found.pause.by]))
    paused = AuditEvent(at=found.now, event="bot.paused", by=action.by)
    details = {"reason": action.reason} if action.reason else {}
    judging.change.events.append(paused.evolve(details=details))
    return note("Paused. People can still decide, but no gated tool starts until $command resume")


async def resume(judging: Judging, action: PauseAction) -> Verdict:
    if not await judging.is_admin(action.by):
        return Refusal(note(ADMINS_ONLY))
    found = await judging.services.store.load(PAUSE, (PendingVeto, EVERYTHING))
    if action.queued_at and found.pause.at and action.queued_at < found.pause.at:
        return Refusal(note("Someone paused again after you had resumed. Resume once more."))
    if not action.queued_at and (mark := found.get(PendingVeto, EVERYTHING)):
        judging.change.delete(mark)  # This outranks the pauses that still wait to be judged.
    elif found.get(PendingVeto, EVERYTHING):
        raise HeldError(Hold.VETO)
    elif not found.pause.by:
        return Refusal(note("Gated tools are not paused."))
    judging.change.save(found.pause.evolve(by=None))
    judging.change.push(RecheckIndex(index=Status.APPROVED))
    judging.change.events.append(AuditEvent(at=found.now, event="bot.resumed", by=action.by))
    return note("Resumed. What was approved meanwhile runs now.")

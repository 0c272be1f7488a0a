"""Going away, with or without a delegate, and coming back."""

import asyncio
from datetime import datetime

from pydantic import JsonValue

from bot.requests.judging import Judging, Verdict
from bot.rules.step import Refusal
from bot.text.dates import DateError, read_return
from store.change import Change
from store.records.absences import Absence
from store.records.actions import AbsenceAction
from store.records.base import Place
from store.records.entries import RecheckIndex
from store.records.events import AuditEvent
from store.records.notes import note
from store.records.outbox import PostNote
from store.records.requests import waiting_for


async def go_away(judging: Judging, action: AbsenceAction) -> Verdict:
    by, delegate, change = action.by, action.whom, judging.change
    if refusal := await judging.check_member(delegate):
        return refusal
    found = await judging.services.store.load((Absence, by))
    person = await judging.services.directory.person(by)
    zone = person.zone if person else "UTC"
    try:
        until = await asyncio.to_thread(read_return, action.until, now=found.now, zone=zone)
    except DateError as error:
        return Refusal(note("{why}", why=str(error)))
    if delegate and by in await judging.rosters.apply(lambda r: r.delegate_chain(delegate)):
        text = "Requests for {who} come to you, so that would go in a circle. Name someone else."
        return Refusal(note(text, who=[delegate]))
    absence = found.get(Absence, by) or Absence(id=by, until=until)
    change.save(absence.evolve(until=until, wake_at=until, delegate=delegate))
    if absence.delegate != delegate:
        _tell_delegate(change, absence, "{who} no longer has you answer for them.")
    text = "{who} is away until {until}, and has named you to answer their requests."
    _tell_delegate(change, absence.evolve(until=until, delegate=delegate), text)
    change.push(RecheckIndex(index=waiting_for(by)))
    details: dict[str, JsonValue] = {"until": until.isoformat(), "delegate": delegate}
    change.events.append(AuditEvent(at=found.now, event="person.away", by=by, details=details))
    if not delegate:
        return note("You are away until {until}. Requests go on without you.", until=until)
    text = "You are away until {until}, and {who} answers for you."
    return note(text, until=until, who=[delegate])


async def come_back(judging: Judging, action: AbsenceAction) -> Verdict:
    found = await judging.services.store.load((Absence, action.by))
    if not (absence := found.get(Absence, action.by)):
        return Refusal(note("You are not marked as away."))
    end_absence(judging.change, absence, found.now)
    return note("Welcome back. Requests come to you again.")


def end_absence(change: Change, absence: Absence, now: datetime) -> None:
    change.delete(absence)
    _tell_delegate(change, absence, "{who} is back, so you no longer answer for them.")
    change.push(RecheckIndex(index=waiting_for(absence.id)))
    change.events.append(AuditEvent(at=now, event="person.back", by=absence.id))


def _tell_delegate(change: Change, absence: Absence, template: str) -> None:
    if absence.delegate:
        told = note(template, who=[absence.id], until=absence.until)
        change.push(PostNote(to=Place(channel=absence.delegate), note=told))

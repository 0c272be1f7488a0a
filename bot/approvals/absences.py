"""Going away, with or without a delegate, and coming back."""

from datetime import datetime, timedelta

from pydantic import JsonValue

from bot.approvals.judging import Judging, Verdict
from bot.rules.dates import start_of
from bot.rules.step import Refusal
from store.change import Change
from store.records.absences import Absence
from store.records.actions import AbsenceAction
from store.records.entries import RecheckIndex
from store.records.events import AuditEvent
from store.records.notes import note
from store.records.requests import waiting_for

LONGEST_ABSENCE = timedelta(days=731)


async def go_away(judging: Judging, action: AbsenceAction) -> Verdict:
    by, delegate, change = action.by, action.whom, judging.change
    if refusal := await judging.check_member(delegate):
        return refusal
    found = await judging.services.store.load((Absence, by))
    person = await judging.services.directory.person(by)
    until = start_of(action.until, now=found.now, zone=person.zone if person else "UTC")
    if not until or not found.now < until <= found.now + LONGEST_ABSENCE:
        text = "Name the day you are back, within two years, like 2027-03-15, 15 March or Monday."
        return Refusal(note(text))
    if delegate and by in await judging.rosters.apply(lambda r: r.delegate_chain(delegate)):
        text = "Requests for {who} come to you, so that would go in a circle. Name someone else."
        return Refusal(note(text, who=[delegate]))
    absence = found.get(Absence, by) or Absence(id=by, until=until)
    change.save(absence.evolve(until=until, wake_at=until, delegate=delegate))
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
    change.push(RecheckIndex(index=waiting_for(absence.id)))
    change.events.append(AuditEvent(at=now, event="person.back", by=absence.id))

"""Actions that bear on many requests: pausing, going away, and revoking a grant."""

from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from pydantic import JsonValue

from bot.directory import RosterLoader
from bot.rules import grants
from bot.rules.admin import ADMINS_ONLY
from bot.rules.dates import start_of
from bot.rules.step import Refusal, Step
from store.change import Change
from store.records.absences import Absence
from store.records.entries import Action, RecheckIndex
from store.records.events import AuditEvent
from store.records.grants import Grant
from store.records.notes import Note, note
from store.records.pause import Pause
from store.records.requests import Status
from store.snapshot import PAUSE

if TYPE_CHECKING:
    from bot.services import Services

VERBS = ("pause", "resume", "away", "back", "revoke")
LONGEST_ABSENCE = timedelta(days=731)


async def judge(
    services: "Services", action: Action, change: Change, rosters: RosterLoader
) -> Note | Refusal:
    by = action.by
    found = await services.store.load(PAUSE, (Absence, by), (Grant, action.subject))

    async def is_admin() -> bool:
        return await rosters.apply(lambda roster: roster.includes(services.policy.admins, by))

    if action.verb == "away":
        chain = await rosters.apply(
            lambda roster: roster.delegate_chain(action.whom) if action.whom else []
        )
        person = await services.directory.person(by)
        until = start_of(action.until, now=found.now, zone=person.zone if person else "UTC")
        return _leave(change, found.get(Absence, by), action, until, chain, found.now)
    if action.verb == "back":
        if not (away := found.get(Absence, by)):
            return Refusal(note("You are not marked as away."))
        come_back(change, away, found.now)
        return note("Welcome back. Requests come to you again.")
    if action.verb == "revoke":
        if not (grant := found.get(Grant, action.subject)):
            return Refusal(note("There is no grant {id}. See $command grants", id=action.subject))
        if by not in (grant.owner, grant.requester) and not await is_admin():
            return Refusal(note("Only its owner, its requester or an admin can revoke a grant."))
        change.delete(grant)
        for request in await services.batch_of(grant.thread):
            if grants.was_used_for(grant, request):
                step, why = Step.of(request, found.now), f"The {grant.name} was revoked."
                services.record(change, step.settle(Status.CANCELLED, "cancel", by, reason=why))
        revoked = AuditEvent(
            at=found.now, event="grant.revoked", by=by, details={"grant": grant.id}
        )
        change.events.append(revoked.evolve(thread=grant.thread, tool=grant.tool))
        return note(
            "Grant {id} is revoked. {tool} needs approval again.", id=grant.id, tool=grant.tool
        )
    if not await is_admin():
        return Refusal(note(ADMINS_ONLY))
    return _pause(change, found.pause, action, found.now)


def _pause(change: Change, pause: Pause, action: Action, now: datetime) -> Note | Refusal:
    if action.verb == "pause":
        if pause.by:
            return Refusal(note("{who} has already paused gated tools.", who=[pause.by]))
        change.save(pause.evolve(by=action.by))
        change.events.append(AuditEvent(at=now, event="bot.paused", by=action.by))
        return note(
            "Paused. People can still decide, but no gated tool starts until $command resume"
        )
    if not pause.by:
        return Refusal(note("Gated tools are not paused."))
    change.save(pause.evolve(by=None))
    change.push(RecheckIndex(index=Status.APPROVED))
    change.events.append(AuditEvent(at=now, event="bot.resumed", by=action.by))
    return note("Resumed. What was approved meanwhile runs now.")


def _leave(
    change: Change,
    old: Absence | None,
    action: Action,
    until: datetime | None,
    chain: list[str | None],
    now: datetime,
) -> Note | Refusal:
    delegate = action.whom
    if not until or not now < until <= now + LONGEST_ABSENCE:
        return Refusal(
            note(
                "Name the day you are back, within two years, like 2027-03-15, 15 March or Monday."
            )
        )
    if action.by in chain:
        text = "Requests for {who} come to you, so that would go in a circle. Name someone else."
        return Refusal(note(text, who=[delegate or action.by]))
    away = Absence(id=action.by, until=until, wake_at=until, delegate=delegate)
    change.save(away.evolve(version=old.version) if old else away)
    change.push(RecheckIndex(index=f"for:{action.by}"))
    details: dict[str, JsonValue] = {"until": until.isoformat(), "delegate": delegate}
    change.events.append(AuditEvent(at=now, event="person.away", by=action.by, details=details))
    if not delegate:
        return note("You are away until {until}. Requests go on without you.", until=until)
    return note(
        "You are away until {until}, and {who} answers for you.", until=until, who=[delegate]
    )


def come_back(change: Change, away: Absence, now: datetime) -> None:
    change.delete(away)
    change.push(RecheckIndex(index=f"for:{away.id}"))
    change.events.append(AuditEvent(at=now, event="person.back", by=away.id))

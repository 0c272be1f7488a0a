"""Actions that bear on many requests: pausing, going away, and revoking a grant."""

from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from pydantic import JsonValue

from bot.people import Inquiry
from bot.rules import grants
from bot.rules.days import start_of
from bot.rules.interventions import ADMINS_ONLY
from bot.rules.step import Refusal, Step
from store.change import Change
from store.entries import Action, Sweep
from store.notes import Note, note
from store.office import Away, Grant, Pause
from store.requests import Event, Status
from store.snapshot import PAUSE

if TYPE_CHECKING:
    from bot.desk import Desk

VERBS = ("pause", "resume", "away", "back", "revoke")
LONGEST_ABSENCE = timedelta(days=731)


async def judge(desk: "Desk", action: Action, change: Change, inquiry: Inquiry) -> Note | Refusal:
    by = action.by
    found = await desk.store.load(PAUSE, (Away, by), (Grant, action.subject))

    async def is_admin() -> bool:
        return await inquiry.apply(lambda roster: roster.includes(desk.policy.admins, by))

    if action.verb == "away":
        chain = await inquiry.apply(lambda roster: roster.cover(action.whom) if action.whom else [])
        person = await desk.directory.person(by)
        until = start_of(action.until, now=found.now, zone=person.zone if person else "UTC")
        return _leave(change, found.get(Away, by), action, until, chain, found.now)
    if action.verb == "back":
        if not (away := found.get(Away, by)):
            return Refusal(note("You are not marked as away."))
        come_back(change, away, found.now)
        return note("Welcome back. Requests come to you again.")
    if action.verb == "revoke":
        if not (grant := found.get(Grant, action.subject)):
            return Refusal(note("There is no grant {id}. See $command grants", id=action.subject))
        if by not in (grant.owner, grant.requester) and not await is_admin():
            return Refusal(note("Only its owner, its requester or an admin can revoke a grant."))
        change.delete(grant)
        for request in await desk.batch_of(grant.thread):
            if grants.was_used_for(grant, request):
                step, why = Step.of(request, found.now), f"The {grant.name} was revoked."
                desk.record(change, step.settle(Status.CANCELLED, "cancel", by, reason=why))
        revoked = Event(at=found.now, event="grant.revoked", by=by, details={"grant": grant.id})
        change.events.append(revoked.but(thread=grant.thread, tool=grant.tool))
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
        change.save(pause.but(by=action.by))
        change.events.append(Event(at=now, event="bot.paused", by=action.by))
        return note(
            "Paused. People can still decide, but no gated tool starts until $command resume"
        )
    if not pause.by:
        return Refusal(note("Gated tools are not paused."))
    change.save(pause.but(by=None))
    change.push(Sweep(index=Status.APPROVED))
    change.events.append(Event(at=now, event="bot.resumed", by=action.by))
    return note("Resumed. What was approved meanwhile runs now.")


def _leave(
    change: Change,
    old: Away | None,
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
    away = Away(id=action.by, until=until, wake_at=until, delegate=delegate)
    change.save(away.but(version=old.version) if old else away)
    change.push(Sweep(index=f"for:{action.by}"))
    details: dict[str, JsonValue] = {"until": until.isoformat(), "delegate": delegate}
    change.events.append(Event(at=now, event="person.away", by=action.by, details=details))
    if not delegate:
        return note("You are away until {until}. Requests go on without you.", until=until)
    return note(
        "You are away until {until}, and {who} answers for you.", until=until, who=[delegate]
    )


def come_back(change: Change, away: Away, now: datetime) -> None:
    change.delete(away)
    change.push(Sweep(index=f"for:{away.id}"))
    change.events.append(Event(at=now, event="person.back", by=away.id))

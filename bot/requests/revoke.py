"""Revoking a grant. Its owner, its requester or an admin may."""

from datetime import datetime

from bot.requests.judging import Judging, Verdict
from bot.requests.steps import add_cancellations
from bot.rules import grants
from bot.rules.step import Refusal
from bot.text.characters import visible
from store.change import Change
from store.records.actions import RevokeAction
from store.records.base import Place
from store.records.events import AuditEvent
from store.records.grants import Grant
from store.records.notes import note
from store.records.outbox import PostNote
from store.records.requests import Request


async def revoke_grant(judging: Judging, action: RevokeAction) -> Verdict:
    """End the grant, and cancel what it approved that has not started."""
    found = await judging.services.store.load((Grant, action.subject), (Request, action.subject))
    by = action.by
    if not (grant := found.get(Grant, action.subject)):
        return Refusal(note("There is no grant {id}. See $command grants", id=action.subject))
    if by not in (grant.owner, grant.requester) and not await judging.is_admin(by):
        return Refusal(note("Only its owner, its requester or an admin can revoke a grant."))
    given_on = found.get(Request, grant.id)
    _end(judging.change, grant, given_on, found.now, by)
    waiting = await judging.requests_in(grant.thread)
    used = [one for one in waiting if grants.was_used_for(grant, one)]
    add_cancellations(judging.change, used, found.now, by, reason=f"The {grant.name} was revoked.")
    _announce(judging.change, grant, given_on, by)
    return note("Grant {id} is revoked. {tool} needs approval again.", id=grant.id, tool=grant.tool)


def end_in_doubt(
    change: Change, grant: Grant, given_on: Request | None, now: datetime, why: str
) -> None:
    """End a grant that may have been revoked. `why` is a note's template, for its owner."""
    _end(change, grant, given_on, now, None)
    told = note(why + ", so its calls need approval again.", id=grant.id)
    change.push(PostNote(to=Place(channel=grant.owner), note=told))


def _end(
    change: Change, grant: Grant, given_on: Request | None, now: datetime, by: str | None
) -> None:
    """The event joins the history of the request on whose card it was given, while that is kept."""
    change.delete(grant)
    revoked = AuditEvent(at=now, event="grant.revoked", by=by, details={"grant": grant.id})
    change.events.append(
        revoked.evolve(request=grant.id if given_on else None, thread=grant.thread, tool=grant.tool)
    )


def _announce(change: Change, grant: Grant, given_on: Request | None, by: str) -> None:
    """Say it in the thread where the grant was announced, and to those whom it concerns."""
    text = "{by} revoked grant {id}, so its calls need approval again."
    if given_on:
        told = note(text, by=[by], id=grant.id)
        change.push(PostNote(to=given_on.place, note=told, about=given_on.id))
    text = "{by} revoked grant {id}, which {owner} gave. {tool} needs approval again."
    told = note(text, by=[by], id=grant.id, owner=[grant.owner], tool=visible(grant.tool))
    for who in dict.fromkeys((grant.owner, grant.requester)):
        if who and who != by:
            change.push(PostNote(to=Place(channel=who), note=told))

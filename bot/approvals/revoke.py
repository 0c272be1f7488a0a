"""Revoking a grant. Its owner, its requester or an admin may."""

from bot.approvals.judging import Judging, Verdict
from bot.rules import grants
from bot.rules.step import Refusal, Step
from store.records.actions import RevokeAction
from store.records.events import AuditEvent
from store.records.grants import Grant
from store.records.notes import note
from store.records.requests import Status


async def revoke_grant(judging: Judging, action: RevokeAction) -> Verdict:
    """End the grant, and cancel what it approved that has not started."""
    found, by = await judging.services.store.load((Grant, action.subject)), action.by
    if not (grant := found.get(Grant, action.subject)):
        return Refusal(note("There is no grant {id}. See $command grants", id=action.subject))
    if by not in (grant.owner, grant.requester) and not await judging.is_admin(by):
        return Refusal(note("Only its owner, its requester or an admin can revoke a grant."))
    judging.change.delete(grant)
    for request in await judging.requests_in(grant.thread):
        if grants.was_used_for(grant, request):
            step, why = Step.of(request, found.now), f"The {grant.name} was revoked."
            judging.add(step.settle(Status.CANCELLED, "cancel", by, reason=why))
    revoked = AuditEvent(at=found.now, event="grant.revoked", by=by, details={"grant": grant.id})
    judging.change.events.append(revoked.evolve(thread=grant.thread, tool=grant.tool))
    return note("Grant {id} is revoked. {tool} needs approval again.", id=grant.id, tool=grant.tool)

"""Refusing someone a form before they have typed into it."""

from datetime import timedelta

from bot.requests.judging import Judging
from bot.requests.on_call import load_fresh
from bot.requests.steps import redraw_pressed
from bot.rules import escalation, votes
from bot.rules.roster import Roster
from bot.rules.step import Refusal, Step
from bot.services import Services
from store.change import Change
from store.records.actions import RequestAction
from store.records.requests import Request

LOOK_UP_TIME = timedelta(seconds=1)
"""How long a dialog may wait to learn who may answer. Its trigger lasts three seconds."""


async def refusal_for(
    services: Services, request: Request, action: RequestAction
) -> Refusal | None:
    """Say why the action would not count, and audit that. It is judged again when it is sent."""
    judging = Judging(services, services.rosters(), Change())
    if request.ruling.called:
        request = next(iter(await load_fresh(services, [request.id])), request)

    def judge(roster: Roster) -> object:
        step = escalation.advance(Step.of(request, services.store.clock()), roster)
        if action.verb == "deny":
            return votes.deny(step, action, judging.context(roster))
        check = votes.check_edit if action.verb == "edit" else votes.check_yes
        return check(step.request, action, judging.context(roster))

    if not isinstance(verdict := await judging.rosters.apply(judge), Refusal):
        return None
    judging.audit_refusal(action, verdict)
    redraw_pressed(judging.change, action, Request.table)
    await services.store.commit(judging.change)
    return verdict

"""Noting why each person is asked, at the time, since groups and absences change."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from bot.rules.roster import Roster, is_user_id
from store.records.reasons import Reason
from store.records.requests import Request


def with_newcomers(
    request: Request,
    newcomers: Sequence[str],
    stand_ins: Mapping[str, str | None],
    tiers: Sequence[Sequence[str]],
    roster: Roster,
) -> tuple[Reason, ...]:
    """The request's reasons and theirs. `tiers` are the approvers, then each rung reached."""
    people: dict[Reason, dict[str, None]] = defaultdict(dict)
    for reason in request.routing.reasons:
        people[reason.evolve(people=())] = dict.fromkeys(reason.people)
    covered = {who: seat for seat, who in stand_ins.items() if stand_ins.get(who or "") != who}
    seats = {who: covered.get(who, who) for who in newcomers}
    for rung, principals in enumerate(tiers):
        for principal in sorted(principals, key=lambda one: not is_user_id(one)):
            members, reason = roster.members([principal]), _reason(request, principal, rung)
            for who in [who for who, seat in seats.items() if seat in members]:
                seat = seats.pop(who)
                people[reason if seat == who else reason.evolve(covering=seat)][who] = None
    return tuple(reason.evolve(people=tuple(some)) for reason, some in people.items())


def _reason(request: Request, principal: str, rung: int) -> Reason:
    routing, written = request.routing, request.terms.stages[request.routing.stage].principals
    reason = Reason(stage=routing.stage, rung=rung, through=principal)
    if not rung and principal in (routing.assignee, *routing.added):
        return reason.evolve(how="reassigned" if principal == routing.assignee else "added")
    if rung and principal in request.terms.admins and principal not in written:
        return reason.evolve(how="admin")
    for call, answer in request.ruling.called.items():
        if call in written and principal in answer.principals and principal not in written:
            return reason.evolve(through=call)
    return reason

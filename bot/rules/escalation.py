"""Who is asked, and what time does to a request: reminders, rungs and expiry."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from itertools import chain, repeat

from bot.rules import execution, reasons, waves, working_hours
from bot.rules.roster import Roster
from bot.rules.step import Step, note_on
from store.records.base import Place
from store.records.causes import Cause
from store.records.notes import Public
from store.records.outbox import Post, PostCard, PostNote, Why
from store.records.requests import Request, Status
from store.records.terms import Rung

ADMINS_AFTER = timedelta(hours=1)
RECHECK_AFTER = timedelta(seconds=30)


def rungs(request: Request) -> list[Rung]:
    """The current stage's rungs that come before expiry, with the admins as the last."""
    stage = request.current
    return _ladder(request, with_admins=not stage.strict) if stage.escalates else []


def _ladder(request: Request, *, with_admins: bool = True) -> list[Rung]:
    stage, terms = request.current, request.terms
    ladder, gap = list(stage.ladder), ADMINS_AFTER
    if request.deadline:
        left = working_hours.between(request.routing.stage_opened_at, request.deadline, terms.hours)
        ladder = [rung for rung in ladder if rung.after < left]
        gap = min(gap, (left - _last_after(ladder)) / 2)
    named = {*stage.approvers, *(who for rung in ladder for who in rung.to)}
    if with_admins and not set(terms.admins) <= named:
        ladder.append(Rung(after=_last_after(ladder) + gap, to=terms.admins))
    return ladder


def _last_after(ladder: list[Rung]) -> timedelta:
    return ladder[-1].after if ladder else timedelta()


def next_rung_at(request: Request) -> datetime | None:
    ahead = rungs(request)[request.routing.rung :]
    if not ahead:
        return None
    return working_hours.after(request.routing.stage_opened_at, ahead[0].after, request.terms.hours)


def current_principals(request: Request) -> tuple[str, ...]:
    """The principals who are pinged at this point of the ladder."""
    reached = rungs(request)[: request.routing.rung] if request.routing.rung else ()
    return (*request.current.approvers, *(who for rung in reached for who in rung.to))


def ineligible(request: Request) -> set[str]:
    """The people who cannot count towards this request, in person or through a delegate."""
    people = {who for vote in request.routing.votes for who in (vote.by, vote.seat)}
    if request.terms.self_approval == "earlier":
        return people | ({request.requester} if request.requester else set())
    return people if request.terms.self_approval else people.union(request.requesters)


def seats(request: Request, principals: tuple[str, ...], roster: Roster) -> dict[str, str | None]:
    """Each of these people who has a vote, and who casts it: they, a delegate, or nobody."""
    return _stand_ins(request, roster, roster.members(principals) - ineligible(request))


def _stand_ins(request: Request, roster: Roster, people: set[str]) -> dict[str, str | None]:
    if request.ask.kind == "consent":  # Nobody can sign in for somebody else.
        return {who: who for who in people}
    found = roster.stand_ins(people, barred=ineligible(request))
    if request.current.strict:  # Whoever is away may still answer, but nobody does for them.
        return {who: who if stand_in == who else None for who, stand_in in found.items()}
    return found


def _tiers(request: Request) -> list[waves.Tier]:
    """The approvers, and each rung that is reached."""
    routing = request.routing
    tiers = [waves.Tier(request.current.approvers, routing.stage_opened_at)]
    times = chain(routing.reached_at, repeat(routing.stage_opened_at))
    for rung, at in zip(rungs(request)[: routing.rung], times, strict=False):
        tiers.append(waves.Tier(rung.to, at))
    return tiers


def next_due(request: Request) -> datetime | None:
    """When time next changes something."""
    routing = request.routing
    if request.status is Status.PENDING:
        times = (request.deadline, next_rung_at(request), routing.remind_at, routing.recheck_at)
        return min((time for time in times if time), default=None)
    if request.status is Status.APPROVED:
        return request.deadline
    return routing.recheck_at


def open_stage(step: Step, roster: Roster, stage: int) -> Step:
    step = step.route(stage=stage, stage_opened_at=step.now, rung=0, reminders=0, asked=())
    step = step.route(
        stranded=False, not_yet_pinged=0, remind_at=next_reminder(step.request, step.now)
    )
    return notify_approvers(step, roster, "asked")


def advance(step: Step, roster: Roster) -> Step:
    """Do all that has come due."""
    request, now = step.request, step.now
    if (due := next_due(request)) is None or now < due:
        return step
    if request.status is Status.APPROVED:
        return execution.miss_deadline(step)
    if request.status is not Status.PENDING:
        return _alert_admins(step, roster)
    if request.is_past_deadline(now):
        return step.settle(Status.EXPIRED, "timer")
    while (at := next_rung_at(step.request)) and now >= at:
        step = climb(step, cause=Cause.SILENCE.value)
    queued = len(step.entries)
    if reminding := request.routing.remind_at and now >= request.routing.remind_at:
        step = step.route(reminders=request.routing.reminders + 1)
        step = step.route(remind_at=next_reminder(step.request, now))
    step = notify_approvers(step, roster, "asked", since=request.routing.rung)
    if reminding and (
        readers := [who for who in step.request.routing.asked if who in request.routing.asked]
    ):
        step = _ping(step, readers, "reminder").audit("reminded", to=list(readers))
    if not request.routing.asked and not step.request.routing.rung:
        return step  # These are its first DMs, which a failed look-up had held up.
    timed = (e.evolve(timed=True) if isinstance(e, Post) else e for e in step.entries[queued:])
    return replace(step, entries=(*step.entries[:queued], *timed))


def chase(step: Step, roster: Roster, by: str) -> Step:
    """Remind those who have it, ahead of time."""
    before = step.request.routing
    step = notify_approvers(step.route(reminders=before.reminders + 1), roster, "asked")
    readers = [who for who in step.request.routing.asked if who in before.asked]
    return _ping(step, readers, "reminder").audit("reminded", by, to=list(readers))


def ways_left(request: Request) -> str:
    """What an admin can do about a stage that does not reach them, as a note's template."""
    if request.terms.is_strict:
        return "An admin can still deny it: $command override {id} deny REASON"
    return "To decide it all the same: $command override {id} approve|deny REASON"


def why_closed(request: Request) -> str:
    is_strict = request.current.strict
    return "lets only those whom it names approve" if is_strict else "never escalates"


def climb(step: Step, *, cause: str, by: str | None = None) -> Step:
    rung = step.request.routing.rung
    to = rungs(step.request)[rung].to
    step = step.route(rung=rung + 1, reached_at=(*step.request.routing.reached_at[:rung], step.now))
    return step.audit("escalated", by, rung=rung + 1, to=list(to), cause=cause)


def as_of(request: Request, at: datetime | None) -> Request:
    """Without the rungs that were reached after that time."""
    routing = request.routing
    later = [reached for reached in routing.reached_at[: routing.rung] if at and reached > at]
    return request.routed(rung=routing.rung - len(later)) if later else request


def notify_approvers(step: Step, roster: Roster, why: Why, *, since: int | None = None) -> Step:
    """Ping whoever should have the request and does not, going up while it reaches too few.

    `since` is the rung that the thread last heard of.
    """
    before, all_away = step.request, False
    while True:
        request = step.request
        principals, out = current_principals(request), ineligible(request)
        tiers, find = _tiers(request), partial(_stand_ins, request, roster)
        reach = waves.reach(request, tiers, roster, out=out, stand_ins=find, now=step.now)
        stand_ins = reach.stand_ins
        voters = {who for who in stand_ins.values() if who} - out - set(request.routing.unreachable)
        unsure = roster.incomplete(principals)
        short = not unsure and len(voters) < request.votes_needed
        if not short or request.routing.rung >= len(rungs(request)):
            break
        all_away = bool(stand_ins) and not any(stand_ins.values())
        step = climb(
            step, cause="its approvers are away" if all_away else "it reached too few people"
        )
    climbed = request.routing.rung > (before.routing.rung if since is None else since)
    away = [seat for seat, stand_in in stand_ins.items() if stand_in != seat]
    look_again = step.now + RECHECK_AFTER if unsure or request.awaits_rota else None
    newcomers = sorted(voters - set(request.routing.asked))
    step = step.route(
        asked=tuple(sorted(voters | set(request.routing.asked) if unsure else voters)),
        covered=tuple(
            sorted({who for seat in away for who in roster.delegate_chain(seat, out)[:-1] if who})
        ),
        stranded=short,
        not_yet_pinged=reach.not_yet_pinged,
        recheck_at=min(filter(None, (look_again, reach.next_at)), default=None),
    )
    if newcomers:
        principals_by_tier = [tier.principals for tier in tiers]
        found = reasons.with_newcomers(request, newcomers, stand_ins, principals_by_tier, roster)
        step = step.route(reasons=found)
    risen = []
    for reader in newcomers:
        on_a_rung = reach.tier_of.get(reader, 0) > 0
        risen += [reader] if on_a_rung or not before.routing.not_yet_pinged else []
        escalated = on_a_rung or (climbed and not before.routing.not_yet_pinged)
        covering = stand_ins.get(reader) != reader
        step = _ping(step, [reader], "covering" if covering else "escalated" if escalated else why)
    if not request.current.reaches_admins:
        step = _tell_admins(step, roster)
    if short and not before.routing.stranded:
        return _strand(step, roster)
    if climbed and risen:
        too_few = request.routing.rung > before.routing.rung
        cause = "could not reach enough approvers" if too_few else "had no answer in time"
        cause = "has approvers who are all away" if all_away else cause
        text = "{it} {cause}, so it has gone up to {who}."
        return step.announce_once(text, cause=Public(cause), who=risen)
    return step


def _tell_admins(step: Step, roster: Roster) -> Step:
    """Where the admins have no rung, they get a note when it would have been reached."""
    request, routing, admins = step.request, step.request.routing, step.request.terms.admins
    if request.admins_know or not (unreached := _ladder(request)):
        return step
    at = working_hours.after(routing.stage_opened_at, unreached[-1].after, request.terms.hours)
    if routing.stranded or step.now >= at:
        cause = "cannot reach enough approvers" if routing.stranded else "has had no answer in time"
        text = "{it} {cause}, and its rule " + why_closed(request)
        text += ". To read it: $command show {id}\n" + ways_left(request)
        told = note_on(request, text, cause=cause)
        subject = request.origin.bundle or request.id
        occasion = f"{subject}:{routing.stage}:{request.ruling.revision}"
        for admin in sorted(roster.members(admins) - set(routing.asked)):
            post = PostNote(to=Place(channel=admin), note=told, occasion=f"{occasion}:{admin}")
            step = step.enqueue(post)
        if not roster.incomplete(admins):
            return step.route(admins_told_at=step.now).audit("admins_told")
        at = step.now + RECHECK_AFTER
    return step.route(recheck_at=min(at, routing.recheck_at or at))


def _strand(step: Step, roster: Roster) -> Step:
    request, escalates = step.request, step.request.current.reaches_admins
    text = "{it} cannot reach enough people who may approve it, "
    text += "not even among the admins." if escalates else f"and its rule {why_closed(request)}."
    barred = ineligible(request).intersection(request.requesters)
    if barred & roster.members(current_principals(request)):
        text += (
            " The person who asked does not count. To approve your own requests, set"
            " self_approval: true in the policy and ask again."
        )
    elif not request.terms.is_strict:
        text += f" An admin can {'reassign or ' if escalates else ''}override it."
    return step.audit("stranded").announce_once(text)


def _ping(step: Step, readers: Iterable[str], why: Why) -> Step:
    request, routing = step.request, step.request.routing
    opened = int(routing.stage_opened_at.timestamp() // 60)
    moment = f"{why}:{routing.stage}:{opened}:{routing.rung}:{routing.reminders}"
    first = not any(isinstance(entry, PostCard) and entry.reader for entry in step.entries)
    about = {"request": request.id, "bundle": request.origin.bundle, "why": why, "round": moment}
    # The card in the thread mentions the requester, which is their first ping.
    mentioned = request.requester if why == "asked" and _only_in_thread(request) else None
    return step.enqueue(
        *(
            PostCard(to=Place(channel=who), reader=who, first=first and not number, **about)
            for number, who in enumerate(who for who in readers if who != mentioned)
        )
    )


def _only_in_thread(request: Request) -> bool:
    unmentioned = request.terms.channel or request.origin.bundle or request.copies
    return request.has_agent and not unmentioned


def next_reminder(request: Request, now: datetime) -> datetime | None:
    gaps = request.terms.remind
    if not gaps:
        return None
    return working_hours.after(
        now, gaps[min(request.routing.reminders, len(gaps) - 1)], request.terms.hours
    )


def _alert_admins(step: Step, roster: Roster) -> Step:
    request = step.request
    admins = roster.members(request.terms.admins)
    step = _ping(step, sorted(admins - set(request.routing.asked)), "unknown")
    again = step.now + RECHECK_AFTER if roster.incomplete(request.terms.admins) else None
    return step.route(asked=tuple(sorted(admins | set(request.routing.asked))), recheck_at=again)


def lose_reader(step: Step, reader: str, cause: str, roster: Roster) -> Step:
    """A card could not be delivered to this person."""
    request = step.request
    if request.status is not Status.PENDING or reader in request.routing.unreachable:
        return step
    step = step.route(unreachable=(*request.routing.unreachable, reader))
    return notify_approvers(step.audit("undelivered", to=reader, cause=cause), roster, "asked")

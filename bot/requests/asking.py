"""Opening the request that an API caller asks for, with no agent behind it."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from bot.policy.errors import suggest
from bot.policy.limits import Totals
from bot.policy.model import Policy
from bot.requests import (
    agent_hooks,
    attachments,
    big_calls,
    floods,
    newer,
    quiet_calls,
    totals,
    used_keys,
    vetoes,
)
from bot.requests.callers import ApiError, identify
from bot.requests.evaluate import evaluate
from bot.requests.open_requests import open_request
from bot.requests.policy_versions import report_misspellings
from bot.requests.quiet_calls import Allowed
from bot.requests.steps import add_with_older, new_id, update_request
from bot.requests.submissions import Submission
from bot.rules import argument_limits, opening, repeated_calls, waiting
from bot.rules.opening import Evaluation
from bot.rules.step import Step
from bot.services import Services
from bot.text.redaction import scrub
from store.change import Bound, Change
from store.database import Store
from store.errors import ConflictError
from store.records.api import RequestKey
from store.records.attachments import AttachedTexts
from store.records.base import Place
from store.records.calls import Call, is_merely_named
from store.records.quiet_calls import QuietCall, quiet_id
from store.records.request_indexes import denials_of
from store.records.requests import Origin, Request, Requester, Ruling, Status
from store.records.vetoes import EVERYTHING
from store.snapshot import Snapshot

_LOWEST_SCORE = -(2**62)
_TOO_MANY = (
    "This token has {most} requests that wait, or that were just denied unasked. Cancel some, or "
    "try later."
)


@dataclass(frozen=True)
class Asked:
    id: str
    is_new: bool = True
    is_allowed: bool = False
    """Whether it was approved as it opened."""
    quiet: tuple[Allowed, QuietCall] | None = None
    """A new quiet call as it was committed, and so already claimed if it had a claimant."""


@dataclass(frozen=True)
class _Judged:
    policy: Policy
    call: Call
    """With its facts."""
    is_oversize: bool
    is_limited: bool
    allowed: Allowed | None = None
    used: Totals | None = None
    part_digests: tuple[str, ...] = ()


async def ask(services: Services, given: Submission) -> Asked:
    """Find or open the request with this key. A new quiet call takes one round trip."""
    try:
        judged = await _judge(services, given)
    except ApiError:  # A retry is answered, whatever has become of its tool or its requester.
        if known := await _known(services, given, await _load(services.store, given)):
            return known
        raise
    asked = await _quiet_on_a_guess(services, given, judged)
    asked = asked or await services.store.transact(partial(_find_or_open, services, given, judged))
    if asked.is_allowed and not given.attended:
        used_keys.remember(services, given.caller.name, given.key, given.ask.tool)
    return asked


async def _quiet_on_a_guess(services: Services, given: Submission, judged: _Judged) -> Asked | None:
    """Load nothing. The commit checks that the key is new, and that nothing holds the call back."""
    guess = services.store.last_holds()
    if not guess or _may_be_repeat(given, guess) or judged.policy is not services.policy:
        return None
    if allowed := _if_quiet(given, judged, guess):
        change = Change()
        session, call_digest = given.in_session(judged.call, judged.policy.secret)
        if session:
            change.bounds.append(Bound(denials_of(session, call_digest), _LOWEST_SCORE, 0))
        with suppress(ConflictError):
            asked = await _open_quiet(services, change, guess, given, allowed)
            await services.store.commit(change)
            return asked
    return None


async def _find_or_open(
    services: Services, given: Submission, judged: _Judged, change: Change
) -> Asked:
    found = await _load(services.store, given)
    if known := await _known(services, given, found):
        return known
    if _may_be_repeat(given, found):
        warned = replace(given, ask=given.ask.evolve(warning=used_keys.WARNING))
        return await _open(services, change, warned, await _judge(services, warned))
    if judged.is_limited or judged.policy is not services.policy:
        judged = await _judge(services, given)
    if allowed := _if_quiet(given, judged, found):
        session, call_digest = given.in_session(judged.call, judged.policy.secret)
        denied = await _last_denial(services.store, session, call_digest)
        if not (denied and denied.bars_repeats):
            return await _open_quiet(services, change, found, given, allowed)
    return await _open(services, change, given, judged)


async def _load(store: Store, given: Submission) -> Snapshot:
    id = given.ticket().id
    return await store.load_requests(quiet_id(id), also=[(RequestKey, id)])


def _may_be_repeat(given: Submission, found: Snapshot) -> bool:
    """Though Redis does not know its key. An attended one's key ends with its process."""
    return not given.attended and used_keys.are_in_doubt(found)


async def _judge(services: Services, given: Submission) -> _Judged:
    if given.housekeeping:
        agent_hooks.pass_housekeeping(services.policy, given.ask.tool)
    _check_tool(services, given.gated_as or given.ask.tool)
    who = given.caller.person or await identify(services.directory, given.requester)
    if not (channel := given.channel or who):
        raise ApiError("invalid", "Give a channel, or a requester for their DM.", "channel")
    latest = await identify(services.directory, given.retried_by) or who
    if given.caller.person:  # Whoever else it names is only barred.
        who, latest = latest, who
    earlier = (who,) if who and who != latest else ()
    call = Call(
        ask=given.ask,
        at=services.store.clock(),
        channel=channel,
        caller=given.caller,
        requester=latest,
        earlier=earlier,
        named_earlier=earlier if earlier and is_merely_named(who, given.caller) else (),
    )
    await report_misspellings(services, given.ask)
    policy = services.policy
    used = await totals.read(services.store, policy, call)
    apply = partial(_apply, policy, given, call, used)
    return await big_calls.aside(apply) if given.is_big else apply()


def _apply(policy: Policy, given: Submission, call: Call, used: Totals) -> _Judged:
    terms = policy.decide(described := policy.describe(call), used)
    is_limited = bool(terms.charges or terms.over)
    agent_hooks.send_to_look(policy, described, terms)
    if given.gated_as:
        agent_hooks.leave_to_gate(policy, call, terms, given.gated_as)
    if given.prompted:
        terms = agent_hooks.for_prompt(terms, call)
    is_oversize = given.is_big and argument_limits.is_oversize(call.arguments)
    if is_oversize and terms.action != "allow":
        most = argument_limits.MAX_BYTES // 1000
        message = f"Larger than {most} kB, which only a call that a rule allows may be."
        raise ApiError("invalid", message, "arguments")
    allowed, parts = None, tuple[str, ...]()
    if terms.action == "allow" and (terms.quiet or is_oversize):
        allowed = Allowed.of(given, call, terms, policy.secret)
    elif given.session:
        parts = repeated_calls.digests_of_parts(described, terms, policy.secret)
    return _Judged(policy, described, is_oversize, is_limited, allowed, used, parts)


def _if_quiet(given: Submission, judged: _Judged, found: Snapshot) -> Allowed | None:
    """One that must wait is an ordinary request, with its timers and its place in lists."""
    if not ((allowed := judged.allowed) and allowed.terms.quiet):
        return None
    overtakes = allowed.terms.supersedes or given.sequence is not None
    is_held = vetoes.hold_on(found, EVERYTHING, given.ask.tool)
    return None if is_held or overtakes or given.files else allowed


async def _open_quiet(
    services: Services, change: Change, found: Snapshot, given: Submission, allowed: Allowed
) -> Asked:
    id, call = await quiet_calls.add(services, change, found, given, allowed)
    return Asked(id, is_allowed=True, quiet=(allowed, call))


async def _open(services: Services, change: Change, given: Submission, judged: _Judged) -> Asked:
    policy, id = judged.policy, new_id()
    if (allowed := judged.allowed) and judged.is_oversize:
        short = allowed.call.with_ask(**allowed.kept)
        evaluation = Evaluation(short, Ruling(terms=allowed.terms), version=policy.version)
        origin = _origin(policy, given, judged.call, allowed.secrets).evolve(
            words=allowed.words,
            digests=allowed.digests,
            had_secrets=bool(allowed.secrets),
            calls_back=given.calls_back,
        )
    else:
        evaluation = await evaluate(policy, judged.call, used=judged.used)
        terms = evaluation.terms
        if given.prompted:
            terms = agent_hooks.for_prompt(terms, judged.call)
        # The caller runs its own arguments, so an edit would approve something else.
        evaluation = evaluation.ruled(terms=terms.evolve(edit=False))
        origin = _origin(policy, given, evaluation.call, evaluation.secrets)
        origin = origin.evolve(part_digests=judged.part_digests)
    if given.files:
        work = partial(attachments.masked, evaluation, given.ask.arguments, given.files)
        evaluation, texts = await big_calls.aside(work)
        change.save(AttachedTexts(id=id, texts=texts))
    step = opening.draft(id, evaluation, origin, (await services.store.load()).now)
    step = waiting.expect(step, given.timeout, attended=given.attended)
    change.save(ticket := given.ticket(id))
    # Or the key could become a quiet call's at the same time, on a replica with another policy.
    change.quiet_id = quiet_id(ticket.id)
    step = await _begin(services, change, step)
    await add_with_older(services.store, change, step)
    return Asked(id, is_allowed=step.request.status is Status.APPROVED)


async def _begin(services: Services, change: Change, draft: Step) -> Step:
    request, origin = draft.request, draft.request.origin
    digests = origin.call_digest, *origin.part_digests
    denied = await _last_denial(services.store, origin.session, *digests)
    objection = denied and repeated_calls.objection(request, denied)
    is_counted = objection or not request.terms.quiet
    if is_counted and not await floods.room_for(services, change, request.caller, 1):
        raise ApiError("too_many", _TOO_MANY.format(most=services.limits.open_requests))
    if objection:
        return opening.return_to_model(draft, objection)
    change.urgent = not await floods.has_backlog(services.store, request.caller)
    step = await newer.if_late(services.store, change, draft)
    if not step.request.is_open:
        return step
    return await open_request(services, change, step, services.rosters())


async def _last_denial(store: Store, session: str | None, *digests: str) -> Request | None:
    """That of the call; or of commands that it asks about, if that one still holds."""
    found = None
    for one in digests:
        if session and (rows := await store.page([denials_of(session, one)], count=1)):
            found = await store.get(Request, rows[0][0])
            if found and found.bars_repeats:
                break
    return found


def _origin(policy: Policy, given: Submission, call: Call, secrets: tuple[str, ...]) -> Origin:
    if scrub(given.link, secrets) != given.link:
        raise ApiError("invalid", "It seems to hold a secret, which the card would show.", "link")
    session, call_digest = given.in_session(call, policy.secret)
    return Origin(
        place=Place(channel=call.channel),
        key=given.key,
        label=given.label,
        sequence=given.sequence,
        earlier=[Requester(user=who) for who in call.earlier],
        words=given.words(secrets),
        session=session,
        call_digest=call_digest,
        link=given.link,
        supervised=given.supervised,
        call_hash=given.call_hash,
    )


async def _known(services: Services, given: Submission, found: Snapshot) -> Asked | None:
    """The request that the key has, with the caller's latest word on how it waits."""
    store, ticket = services.store, next(iter(found.all(RequestKey)), None)
    known = await store.get(Request, ticket.request) if ticket else None
    if not (known := known or next(iter(found.all(Request)), None)):
        return None
    secrets = services.policy.secret, *services.old_secrets
    given.check_same(known, ticket.requester if ticket else None, *secrets)
    attended = given.attended and not known.brief
    rule = partial(waiting.expect, timeout=given.timeout, attended=attended)
    await update_request(store, known.id, rule)
    return Asked(known.id, is_new=False)


def _check_tool(services: Services, tool: str) -> None:
    """Refuse a tool that the policy does not know. A misspelt one would slip past its rule."""
    policy = services.policy
    if policy.is_api_tool(tool):
        return
    gated = [one.name for one in services.runner.tools.values() if one.gated]
    if not (tool in gated or policy.guards(tool)):
        advice = suggest(tool, [*policy.api_tools, *gated], "List it under api_tools.")
        raise ApiError("invalid", f'The policy knows no tool "{tool}". {advice}', "tool")

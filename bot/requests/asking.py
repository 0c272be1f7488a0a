"""Opening the request that an API caller asks for, with no agent behind it."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property, partial

from bot.policy.errors import suggest
from bot.policy.limits import Totals, digest
from bot.policy.model import Policy
from bot.requests import (
    agent_hooks,
    attachments,
    big_calls,
    floods,
    newer,
    quiet_calls,
    starting,
    totals,
    used_keys,
    vetoes,
)
from bot.requests.callers import ApiError, check_same_commit, identify
from bot.requests.evaluate import evaluate
from bot.requests.open_requests import open_request
from bot.requests.policy_versions import report_misspellings
from bot.requests.steps import add_with_older, new_id, update_request
from bot.requests.used_keys import DIGEST_LENGTH
from bot.rules import argument_limits, opening, repeated_calls, waiting
from bot.rules.opening import Evaluation
from bot.rules.step import Step
from bot.services import Services
from bot.text.abridging import abridged
from bot.text.redaction import mask, named_values, scrub
from store.change import Bound, Change
from store.database import Store
from store.errors import ConflictError
from store.records.api import RequestKey, keyed, session_id
from store.records.asks import Arguments, Ask
from store.records.attachments import AttachedTexts
from store.records.base import Place
from store.records.calls import Call, Caller, is_merely_named
from store.records.quiet_calls import quiet_id
from store.records.request_indexes import denials_of
from store.records.requests import Origin, Request, Requester, Ruling, Status
from store.records.terms import Terms
from store.records.vetoes import EVERYTHING
from store.snapshot import Snapshot
from store.text import clip, storable

QUIET_ROOM, CARD_ROOM = 300, 20_000
"""Bytes that are kept of a quiet call's arguments, and of those that are too large for a card."""
_LOWEST_SCORE = -(2**62)
_TOO_MANY = (
    "This token has {most} requests that wait, or that were just denied unasked. Cancel some, or "
    "try later."
)


@dataclass(frozen=True)
class Submission:
    """A request as its caller wrote it."""

    caller: Caller
    key: str
    label: str
    sequence: int | None
    ask: Ask
    files: tuple[attachments.File, ...]
    channel: str | None
    requester: str | None
    retried_by: str | None
    session: str | None
    purpose: str
    link: str
    timeout: timedelta | None
    attended: bool
    supervised: bool
    prompted: bool
    housekeeping: bool
    gated_as: str | None
    claim: starting.ByCaller | None
    call_hash: str
    """Set if the caller asks for a receipt."""
    calls_back: bool
    """Whether the caller has a URL for callbacks."""
    is_big: bool
    """Whether work on it must be kept off the event loop."""

    @cached_property
    def ticket(self) -> RequestKey:
        """As it is while the key is unused."""
        return RequestKey(
            id=keyed(self.caller.name, self.key), request="", requester=self.requester
        )

    def may_be_repeat(self, found: Snapshot) -> bool:
        """Though Redis does not know its key. An attended one's key ends with its process."""
        return not self.attended and used_keys.are_in_doubt(found)


@dataclass(frozen=True)
class Asked:
    id: str
    is_new: bool = True
    is_allowed: bool = False
    """Whether it was approved as it opened."""
    quiet: Request | None = None
    """A new quiet call as it was committed, and so already claimed if it had a claimant."""


@dataclass(frozen=True)
class _Short:
    """What is kept of a call that a rule allows, if it is quiet or too large for a card."""

    evaluation: Evaluation
    origin: Origin


@dataclass(frozen=True)
class _Judged:
    call: Call
    is_oversize: bool
    is_limited: bool
    short: _Short | None = None
    used: Totals | None = None
    part_digests: tuple[str, ...] = ()


async def ask(services: Services, given: Submission) -> Asked:
    """Find or open the request with this key. A new quiet call takes one round trip."""
    asked = await _find_or_open(services, given)
    if asked.is_allowed and not given.attended:
        used_keys.remember(services, given.caller.name, given.key, given.ask.tool)
    return asked


async def _find_or_open(services: Services, given: Submission) -> Asked:
    store, policy = services.store, services.policy
    also = [(RequestKey, given.ticket.id)]
    load = partial(store.load_requests, quiet_id(given.ticket.id), also=also)
    try:
        judged = await _judge(services, given)
    except ApiError:  # A retry is answered, whatever has become of its tool or its requester.
        if known := await _known(services, given, await load()):
            return known
        raise
    guess = store.last_holds()
    if guess and not given.may_be_repeat(guess) and (quiet := _if_quiet(judged, guess)):
        with suppress(ConflictError):
            asked = await _open_quiet(services, given, quiet, guess, change := Change())
            if denials := _denials(quiet.origin):
                change.bounds.append(Bound(denials, _LOWEST_SCORE, 0))
            await store.commit(change)
            return asked

    async def attempt(change: Change) -> Asked:
        found = await load()
        if known := await _known(services, given, found):
            return known
        if given.may_be_repeat(found):
            warned = replace(given, ask=given.ask.evolve(warning=used_keys.WARNING))
            return await _open(services, warned, await _judge(services, warned), change)
        is_stale = judged.is_limited or services.policy is not policy
        latest = await _judge(services, given) if is_stale else judged
        if quiet := _if_quiet(latest, found):
            denied = await _last_denial(store, quiet.origin)
            if not (denied and denied.bars_repeats):
                return await _open_quiet(services, given, quiet, found, change)
        return await _open(services, given, latest, change)

    return await store.transact(attempt)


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
    earlier = [who] if who and who != latest else []
    call = Call(
        ask=given.ask,
        at=services.store.clock(),
        channel=channel,
        caller=given.caller,
        requester=latest,
        earlier=earlier,
        named_earlier=earlier if is_merely_named(who, given.caller) else [],
    )
    await report_misspellings(services, given.ask)
    policy = services.policy

    async def under(used: Totals) -> _Judged:
        apply = partial(_apply, policy, given, call, used)
        return await big_calls.aside(apply) if given.is_big else apply()

    if not (judged := await under({})).is_limited:
        return judged
    used = await totals.read(services.store, policy, call, Change())
    return replace(await under(used), used=used)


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
    if not (terms.action == "allow" and (terms.quiet or is_oversize)):
        parts = repeated_calls.digests_of_parts(described, terms, policy.secret)
        return _Judged(call, is_oversize, is_limited, part_digests=parts if given.session else ())
    short, secrets = _shortened(call, terms, QUIET_ROOM if terms.quiet else CARD_ROOM)
    digests = _digests(policy, given.ask, given.channel, given.requester).values()
    origin = _origin(policy, given, described, secrets)
    origin = origin.evolve(
        words=clip(origin.words, QUIET_ROOM // 3) if terms.quiet else origin.words,
        digests="".join(one[:DIGEST_LENGTH] for one in digests),
        had_secrets=bool(secrets),
        calls_back=given.calls_back,
    )
    evaluation = Evaluation(short, Ruling(terms=terms), version=policy.version)
    return _Judged(call, is_oversize, is_limited, _Short(evaluation, origin))


def _shortened(call: Call, terms: Terms, room: int) -> tuple[Call, tuple[str, ...]]:
    """The call as people may see it, with its arguments in about so many bytes; and its secrets."""
    ask = call.ask
    arguments, secrets = mask(ask.arguments, terms.redact)
    details: Arguments = {}
    if ask.details:
        beside = named_values(ask.arguments, terms.redact)
        details, more = mask({**ask.details}, terms.redact, beside=beside)
        secrets += more
    workspace = None
    if where := ask.workspace:
        kept = {"folder", "home", "branch"} | (set() if where.root == where.folder else {"root"})
        workspace = abridged(where.model_dump(include=kept, exclude_defaults=True), room)
    short = call.with_ask(
        arguments=abridged(arguments, room),
        details=abridged(details, room // 2),
        workspace=workspace,
    )
    return short, secrets


def _if_quiet(judged: _Judged, found: Snapshot) -> _Short | None:
    """One that must wait is an ordinary request, with its timers and its place in lists."""
    if not ((short := judged.short) and short.evaluation.terms.quiet):
        return None
    overtakes = short.evaluation.terms.supersedes or short.origin.sequence is not None
    is_held = vetoes.hold_on(found, EVERYTHING, judged.call.tool)
    return None if is_held or overtakes or judged.call.ask.attachments else short


async def _open_quiet(
    services: Services, given: Submission, short: _Short, found: Snapshot, change: Change
) -> Asked:
    step = quiet_calls.allowed(quiet_id(given.ticket.id), short.evaluation, short.origin, found.now)
    if not given.claim:
        step = waiting.expect(step, given.timeout, attended=False)
    change.expect(given.ticket)
    request = await quiet_calls.add(services, change, found, step, given.claim)
    return Asked(request.id, is_allowed=True, quiet=request)


async def _open(services: Services, given: Submission, judged: _Judged, change: Change) -> Asked:
    ticket = given.ticket
    if judged.short and judged.is_oversize:
        evaluation, origin = judged.short.evaluation, judged.short.origin
    else:
        evaluation = await evaluate(services.policy, judged.call, used=judged.used)
        terms = evaluation.terms
        if given.prompted:
            terms = agent_hooks.for_prompt(terms, judged.call)
        # The caller runs its own arguments, so an edit would approve something else.
        evaluation = evaluation.ruled(terms=terms.evolve(edit=False))
        origin = _origin(services.policy, given, evaluation.call, evaluation.secrets)
        origin = origin.evolve(part_digests=judged.part_digests)
    id = new_id()
    if given.files:
        work = partial(attachments.masked, evaluation, given.ask.arguments, given.files)
        evaluation, texts = await big_calls.aside(work)
        change.save(AttachedTexts(id=id, texts=texts))
    step = opening.draft(id, evaluation, origin, (await services.store.load()).now)
    step = waiting.expect(step, given.timeout, attended=given.attended)
    change.save(ticket.evolve(request=step.request.id))
    # Or the key could become a quiet call's at the same time, on a replica with another policy.
    change.expect(step.request.evolve(id=quiet_id(ticket.id), brief=""))
    step = await _begin(services, change, step)
    await add_with_older(services.store, change, step)
    return Asked(step.request.id, is_allowed=step.request.status is Status.APPROVED)


async def _begin(services: Services, change: Change, draft: Step) -> Step:
    request = draft.request
    denied = await _last_denial(services.store, request.origin)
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


def _denials(origin: Origin) -> str | None:
    """The index of this call's denials in its session, if it has one."""
    return origin.session and denials_of(origin.session, origin.call_digest)


async def _last_denial(store: Store, origin: Origin) -> Request | None:
    """That of the call; or of commands that it asks about, if that one still holds."""
    found = None
    for one in (origin.call_digest, *origin.part_digests) if origin.session else ():
        if rows := await store.page([denials_of(origin.session or "", one)], count=1):
            found = await store.get(Request, rows[0][0])
            if found and found.bars_repeats:
                break
    return found


def _origin(policy: Policy, given: Submission, call: Call, secrets: tuple[str, ...]) -> Origin:
    if scrub(given.link, secrets) != given.link:
        raise ApiError("invalid", "It seems to hold a secret, which the card would show.", "link")
    return Origin(
        place=Place(channel=call.channel),
        key=given.key,
        label=given.label,
        sequence=given.sequence,
        earlier=[Requester(user=who) for who in call.earlier],
        words=scrub(storable(given.purpose), secrets).strip(),
        session=given.session and session_id(given.caller.name, call.requester, given.session),
        call_digest=repeated_calls.digest_in_session(call.ask, policy.secret)
        if given.session
        else "",
        link=given.link,
        supervised=given.supervised,
        call_hash=given.call_hash,
    )


async def _known(services: Services, given: Submission, found: Snapshot) -> Asked | None:
    """The request that the key has, with the caller's latest word on how it waits."""
    store, ticket = services.store, found.get(RequestKey, given.ticket.id)
    known = await store.get(Request, ticket.request) if ticket else None
    if not (known := known or next(iter(found.all(Request)), None)):
        return None
    _check_same(services.policy, known, ticket.requester if ticket else None, given)
    attended = given.attended and not known.brief
    rule = partial(waiting.expect, timeout=given.timeout, attended=attended)
    await update_request(store, known.id, rule)
    return Asked(known.id, is_new=False)


def _check_same(policy: Policy, known: Request, requester: str | None, given: Submission) -> None:
    """Refuse a key that is reused for another call. Its session, purpose and wait may differ."""
    check_same_commit(known, given.caller)
    if stored := known.origin.digests:
        digests = [stored[at : at + DIGEST_LENGTH] for at in range(0, len(stored), DIGEST_LENGTH)]
    else:
        is_dm = known.place.channel in known.requesters
        channel = None if is_dm else known.place.channel
        digests = [*_digests(policy, known.ask, channel, requester).values()]
    own = _digests(policy, given.ask, given.channel, given.requester)
    for (field, whole), start in zip(own.items(), digests, strict=False):
        if not whole.startswith(start):
            message = f"This key belongs to {known.id}, which differs here. Use a new key."
            raise ApiError("conflict", message, field)


def _digests(
    policy: Policy, ask: Ask, channel: str | None, requester: str | None
) -> dict[str, str]:
    """Of each field that belongs to a key. They are stored by position, so add one at the end."""
    fields = {
        "tool": ask.tool,
        "arguments": ask.arguments,
        "details": ask.details,
        "workspace": ask.workspace.folder if ask.workspace else "",
        "channel": channel,
        "requester": requester,
        "attachments": [[one.name, one.sha256] for one in ask.attachments],
    }
    return {name: digest(value, policy.secret) for name, value in fields.items()}


def _check_tool(services: Services, tool: str) -> None:
    """Refuse a tool that the policy does not know. A misspelt one would slip past its rule."""
    policy = services.policy
    gated = [one.name for one in services.runner.tools.values() if one.gated]
    if not (tool in gated or policy.is_api_tool(tool) or policy.guards(tool)):
        known = [*policy.api_tools, *gated]
        advice = suggest(tool, known, "List it under api_tools.")
        raise ApiError("invalid", f'The policy knows no tool "{tool}". {advice}', "tool")

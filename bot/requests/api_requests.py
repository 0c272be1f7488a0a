"""Requests that an API caller makes, with no agent behind them."""

from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from bot.policy.errors import suggest
from bot.requests import starting, vetoes
from bot.requests.callers import ApiError, identify
from bot.requests.evaluate import PreviewFailedError, current_denial, evaluate
from bot.requests.open_requests import open_request
from bot.requests.policy_versions import report_misspellings
from bot.requests.steps import add_step, new_id, update_request
from bot.rules import admin, claims, execution, opening, waiting
from bot.rules.step import Refusal, Step, refuse
from bot.rules.titles import caller_name
from bot.services import Services
from bot.text.causes import explain
from bot.text.redaction import scrub, secrets_of
from store.change import Change
from store.database import Store
from store.records.api import RequestKey, keyed, session_id
from store.records.asks import Ask
from store.records.base import Place
from store.records.calls import Call, Caller
from store.records.causes import Cause
from store.records.requests import Origin, Request, Requester, Status, of_caller, with_label
from store.snapshot import Snapshot
from store.text import storable

_TIES = 50
"""More requests than one caller can open within a microsecond."""


@dataclass(frozen=True)
class Submission:
    """A request as its caller wrote it."""

    caller: Caller
    key: str
    label: str
    ask: Ask
    channel: str | None
    requester: str | None
    retried_by: str | None
    session: str | None
    purpose: str
    link: str
    timeout: timedelta | None
    attended: bool


async def ask(services: Services, given: Submission) -> tuple[str, bool]:
    """Find or open the request with this key. Returns its ID, and whether it is new."""
    store, id = services.store, keyed(given.caller.name, given.key)

    async def attempt(change: Change) -> tuple[str, bool]:
        ticket = await store.get(RequestKey, id)
        if ticket and (known := await store.get(Request, ticket.request)):
            _check_same(known, ticket, given)
            rule = partial(waiting.expect, timeout=given.timeout, attended=given.attended)
            await update_request(store, known.id, rule)
            return known.id, False
        _check_tool(services, given.ask.tool)
        who = await identify(services.directory, given.requester)
        if not (channel := given.channel or who):
            raise ApiError("invalid", "Give a channel, or a requester for their DM.", "channel")
        latest = await identify(services.directory, given.retried_by) or who
        call = Call(
            ask=given.ask,
            at=store.clock(),
            channel=channel,
            caller=given.caller,
            requester=latest,
            earlier=[who] if who and who != latest else [],
        )
        evaluation = await evaluate(services.policy, call)
        await report_misspellings(services, given.ask)
        if not evaluation.terms.quiet:
            await _check_room(services, given.caller.name)
        # The caller runs its own arguments, so an edit would approve something else.
        evaluation = evaluation.ruled(terms=evaluation.terms.evolve(edit=False))
        origin = _origin(given, call, evaluation.secrets)
        step = opening.draft(new_id(), evaluation, origin, (await store.load()).now)
        step = waiting.expect(step, given.timeout, attended=given.attended)
        change.save(RequestKey(id=id, request=step.request.id, requester=given.requester))
        add_step(change, await open_request(services, change, step, services.rosters()))
        return step.request.id, True

    return await store.transact(attempt)


def _origin(given: Submission, call: Call, secrets: tuple[str, ...]) -> Origin:
    if scrub(given.link, secrets) != given.link:
        raise ApiError("invalid", "It seems to hold a secret, which the card would show.", "link")
    return Origin(
        place=Place(channel=call.channel),
        key=given.key,
        label=given.label,
        earlier=[Requester(user=who) for who in call.earlier],
        words=scrub(storable(given.purpose), secrets).strip(),
        session=given.session and session_id(given.caller.name, call.requester, given.session),
        link=given.link,
    )


def _check_same(known: Request, ticket: RequestKey, given: Submission) -> None:
    """Refuse a key that is reused for another call. Its session, purpose and wait may differ."""
    same = {
        "tool": known.ask.tool == given.ask.tool,
        "arguments": execution.canonical_json(known.ask.arguments)
        == execution.canonical_json(given.ask.arguments),
        "details": known.ask.details == given.ask.details,
        "workspace": _folder(known.ask) == _folder(given.ask),
        "channel": known.place.channel == (given.channel or next(iter(known.requesters), None)),
        "requester": ticket.requester == given.requester,
    }
    for field, equal in same.items():
        if not equal:
            message = f"This key belongs to {known.id}, which differs here. Use a new key."
            raise ApiError("conflict", message, field)


def _folder(ask: Ask) -> str:
    return ask.workspace.folder if ask.workspace else ""


def _check_tool(services: Services, tool: str) -> None:
    """Refuse a tool that the policy does not know. A misspelt one would slip past its rule."""
    policy = services.policy
    gated = [one.name for one in services.runner.tools.values() if one.gated]
    if not (tool in gated or policy.is_api_tool(tool) or policy.guards(tool)):
        known = [*policy.api_tools, *gated]
        advice = suggest(tool, known, "List it under api_tools.")
        raise ApiError("invalid", f'The policy knows no tool "{tool}". {advice}', "tool")


async def _check_room(services: Services, caller: str) -> None:
    most = services.limits.open_requests
    if await services.store.count(of_caller(caller, Status.PENDING)) >= most:
        raise ApiError("too_many", f"This token has {most} requests waiting. Cancel some.")


async def load(store: Store, caller: str, id: str) -> tuple[Request, Snapshot]:
    """Load a request of this caller's. Another's is as good as missing."""
    found = await store.load_requests(id)
    request = found.get(Request, id)
    if not request or request.caller != caller:
        raise ApiError("not_found", "This token has no such request. It may be retired.", "id")
    return request, found


async def page(
    services: Services,
    caller: str,
    status: Status | None,
    label: str | None,
    after: tuple[int, str] | None,
    count: int,
) -> tuple[Snapshot, tuple[int, str] | None]:
    """Load the caller's next requests, oldest first, and the pause; and say where more begin."""
    store, start = services.store, after[0] if after else None
    index = with_label(caller, label) if label else of_caller(caller, status)
    listed = await store.page([index], start=start, count=count + _TIES)
    rows = [(score, id) for id, score in listed if not after or (score, id) > after]
    ids = [id for _, id in rows[:count]]
    found = await store.load_requests(*ids)
    if any([await stop_if_denied(services, request) for request in found.all(Request)]):
        found = await store.load_requests(*ids)
    return found, rows[count - 1] if len(rows) > count else None


async def stop_if_denied(services: Services, request: Request) -> bool:
    """End an approval that today's policy denies, since its caller may act without a claim."""
    is_open = request.status is Status.APPROVED and not request.has_agent
    if not is_open or request.is_past_deadline(services.store.clock()):
        return False
    if not (denial := await current_denial(services, request)):
        return False
    rule = partial(execution.deny_unclaimed, denial=denial)
    await update_request(services.store, request.id, rule)
    return True


async def note_reader(services: Services, request: Request, stays: timedelta) -> None:
    """Keep an attended request open, since its caller reads it and `stays` for an answer."""
    if waiting.check_at(request):
        rule = partial(waiting.note_reader, stays=stays)
        await update_request(services.store, request.id, rule)


async def cancel(services: Services, caller: str, id: str, reason: str) -> None:
    request, _ = await load(services.store, caller, id)
    reason = scrub(reason, secrets_of(request))

    def rule(step: Step) -> Step | Refusal:
        if step.request.status is Status.CANCELLED:
            return step
        return admin.apply_cancel(step, reason=reason, operator=caller_name(caller))

    _raise_if_refused(await update_request(services.store, id, rule))


async def claim(services: Services, caller: str, id: str, claimant: str, span: timedelta) -> None:
    """Take an approval. Returns only if this claimant, and nobody else, may act on it."""

    request, _ = await load(services.store, caller, id)
    if request.has_agent:
        _raise_if_refused(refuse("{it} is run by the agent, and cannot be claimed.", request))
    try:
        attempt = await starting.start(services, id, starting.ByCaller(claimant, span))
    except PreviewFailedError as error:
        why = f"{explain(Cause.FACTS_UNAVAILABLE, str(error))} Claim it again shortly."
    else:
        if attempt.started:
            return None
        if not attempt.hold:
            return await _renew(services.store, id, claimant, span)
        why = vetoes.WHY_HELD[attempt.hold]
        if attempt.hold is vetoes.Hold.PAUSE:
            raise ApiError("paused", why)
    await note_reader(services, request, timedelta())  # It goes on claiming, and reads nothing.
    raise ApiError("unavailable", why)


async def _renew(store: Store, id: str, claimant: str, span: timedelta) -> None:
    """Give a claimant more time. It may act on this answer, if it never got that to its start."""

    async def attempt(change: Change) -> None:
        found = await store.load((Request, id))
        step = claims.renew(Step.of(found.all(Request)[0], found.now), claimant, span)
        change.durable = True
        add_step(change, _raise_if_refused(step))

    await store.transact(attempt)


async def report(
    services: Services, caller: str, id: str, claimant: str, status: Status, outcome: str
) -> None:
    request, _ = await load(services.store, caller, id)
    # What a quiet call gave is for nobody's eyes, and is often a file that was read.
    is_routine = request.terms.quiet and status is Status.DONE
    shown = "" if is_routine else scrub(outcome, secrets_of(request))

    def rule(step: Step) -> Step | Refusal:
        return claims.report(step, claimant, status, shown)

    _raise_if_refused(await update_request(services.store, id, rule))


async def report_unapproved_run(services: Services, caller: str, id: str) -> None:
    await load(services.store, caller, id)
    _raise_if_refused(await update_request(services.store, id, claims.ran_anyway))


def _raise_if_refused(result: Step | Refusal) -> Step:
    if isinstance(result, Refusal):
        raise ApiError("conflict", str(result.why))
    return result

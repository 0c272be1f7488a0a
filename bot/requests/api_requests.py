"""What an API caller does with a request of its own, once it has asked."""

from datetime import timedelta
from functools import partial

from bot.requests import quiet_calls, starting, used_keys, vetoes
from bot.requests.callers import ApiError
from bot.requests.evaluate import PreviewFailedError
from bot.requests.steps import add_step, update_request
from bot.rules import admin, claims, execution, waiting
from bot.rules.step import Refusal, Step, refuse
from bot.rules.titles import caller_name
from bot.services import Services
from bot.text.causes import explain
from bot.text.pauses import for_callers
from bot.text.redaction import scrub, secrets_of
from store.change import Change
from store.database import Store, just_after
from store.records.causes import Cause
from store.records.request_indexes import of_caller, with_label
from store.records.requests import Request, Status
from store.snapshot import Snapshot


async def load(store: Store, caller: str, id: str) -> tuple[Request, Snapshot]:
    """Load a request of this caller's. Another's is as good as missing."""
    found = await store.load_requests(id)
    request = found.get(Request, id)
    if not request or request.caller != caller:
        raise ApiError("not_found", "This token has no such request. It may be retired.", "id")
    overdue = partial(quiet_calls.overdue, found.loss)
    if request.brief and overdue(Step.of(request, found.now)).events:
        await update_request(store, id, overdue)
        return await load(store, caller, id)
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
    store, start = services.store, after and just_after(after)
    index = with_label(caller, label) if label else of_caller(caller, status)
    rows = [(score, id) for id, score in await store.page([index], start=start, count=count + 1)]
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
    if not (denial := await starting.denial_of(services, request)):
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
    reason = "" if request.origin.had_secrets else scrub(reason, secrets_of(request))

    def rule(step: Step) -> Step | Refusal:
        if step.request.status is Status.CANCELLED:
            return step
        return admin.apply_cancel(step, reason=reason, operator=caller_name(caller))

    _raise_if_refused(await update_request(services.store, id, rule))


async def claim(
    services: Services, caller: str, id: str, claimant: str, span: timedelta
) -> Request:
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
            used_keys.remember(services, caller, request.origin.key, request.ask.tool)
            return attempt.request
        if not attempt.hold:
            # Durable: the claimant may act on this answer, if it never got that to its start.
            renew = partial(claims.renew, claimant=claimant, timeout=span)
            renewed = await update_request(services.store, id, renew, durable=True)
            return _raise_if_refused(renewed).request
        if attempt.pause:
            raise ApiError("paused", f"Claim it later: {for_callers(attempt.pause)}")
        why = vetoes.WHY_HELD[attempt.hold]
    await note_reader(services, request, timedelta())  # It goes on claiming, and reads nothing.
    raise ApiError("unavailable", why)


async def report(
    services: Services, caller: str, id: str, claimant: str, status: Status, outcome: str
) -> None:
    request, _ = await load(services.store, caller, id)
    # What a quiet call gave is for nobody's eyes, and is often a file that was read.
    is_routine = request.terms.quiet and status is Status.DONE
    shown = "" if is_routine or request.origin.had_secrets else scrub(outcome, secrets_of(request))

    rule = partial(claims.report, claimant=claimant, status=status, outcome=shown)
    _raise_if_refused(await update_request(services.store, id, rule))


async def report_unapproved_run(services: Services, caller: str, id: str) -> None:
    async def attempt(change: Change) -> None:
        request, found = await load(services.store, caller, id)
        step = _raise_if_refused(claims.ran_anyway(Step.of(request, found.now)))
        if step.events and request.brief:  # Only a whole request has a timer to tell the admins.
            change.save(step.request)
            terms = request.terms.evolve(admins=services.policy.admins)
            step = step.set(brief=None).set_ruling(terms=terms)
        if step.events:
            add_step(change, step)

    await services.store.transact(attempt)


def _raise_if_refused(result: Step | Refusal) -> Step:
    if isinstance(result, Refusal):
        raise ApiError("conflict", str(result.why))
    return result

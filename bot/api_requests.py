"""Requests that an API caller makes, with no agent behind them."""

from dataclasses import replace
from datetime import timedelta

from bot import batches, recording, rulings
from bot.callers import CallError, identify
from bot.desk import Desk
from bot.rules import claims, interventions, opening, runs
from bot.rules.naming import signature
from bot.rules.opening import Origin
from bot.rules.policy_errors import suggest
from bot.rules.redaction import scrub, secrets_of
from bot.rules.step import Refusal, Step
from store.asks import Ask
from store.base import Place
from store.callers import Ticket, keyed
from store.change import Change
from store.database import Store, retrying
from store.office import Pause
from store.requests import Request, Status, of_caller
from store.snapshot import PAUSE, Snapshot

_TIES = 50
"""More requests than one caller can open within a microsecond."""


async def ask(
    desk: Desk, caller: str, key: str, asked: Ask, channel: str, requester: str | None
) -> tuple[str, bool]:
    """The ID of the request with this key, and whether this call opened it."""
    store, id = desk.store, keyed(caller, key)

    async def attempt() -> tuple[str, bool]:
        ticket = await store.get(Ticket, id)
        if ticket and (known := await store.get(Request, ticket.request)):
            _check_same(known, ticket, asked, channel, requester)
            return known.id, False
        await _admit(desk, caller, asked.tool)
        who = await identify(desk.directory, requester)
        ruling = await rulings.rule_on(desk.policy, asked, requester=who, channel=channel)
        # The caller runs its own arguments, so an edit would approve something else.
        ruling = replace(ruling, terms=ruling.terms.but(edit=False))
        origin = Origin(Place(channel=channel), who, caller=caller)
        step = opening.draft(recording.new_id(), ruling, origin, (await store.load()).now)
        change = Change()
        change.save(Ticket(id=id, request=step.request.id, requester=requester))
        desk.record(change, await batches.begin(desk, change, step.set(key=key), desk.inquiry()))
        await store.commit(change)
        return step.request.id, True

    return await retrying(attempt)


def _check_same(
    known: Request, ticket: Ticket, asked: Ask, channel: str, requester: str | None
) -> None:
    same = {
        "tool": known.ask.tool == asked.tool,
        "arguments": runs.canonical(known.ask.arguments) == runs.canonical(asked.arguments),
        "channel": known.place.channel == channel,
        "requester": ticket.requester == requester,
    }
    for field, equal in same.items():
        if not equal:
            message = f"This key belongs to {known.id}, which differs here. Use a new key."
            raise CallError("conflict", message, field)


async def _admit(desk: Desk, caller: str, tool: str) -> None:
    known = [*desk.policy.api_tools, *(t.name for t in desk.runner.tools.values() if t.gated)]
    # A misspelt name would slip past its rule, and get the defaults.
    if tool not in known and not desk.policy.guards(tool):
        advice = suggest(tool, known, "List it under api_tools, and restart the bot.")
        raise CallError("invalid", f'The policy knows no tool "{tool}". {advice}', "tool")
    most = desk.limits.open_requests
    if await desk.store.count(of_caller(caller, Status.PENDING)) >= most:
        raise CallError("too_many", f"This token has {most} requests waiting. Cancel some.")


async def load(store: Store, caller: str, id: str) -> tuple[Request, Pause, Snapshot]:
    """A request of this caller's. Another's is as good as missing."""
    found = await store.load((Request, id), PAUSE)
    request = found.get(Request, id)
    if not request or request.caller != caller:
        raise CallError("not_found", "This token has no such request. It may be retired.", "id")
    return request, found.pause, found


async def page(
    store: Store, caller: str, status: Status | None, after: tuple[int, str] | None, count: int
) -> tuple[Snapshot, tuple[int, str] | None]:
    """The caller's next requests, oldest first, with the pause; and where more begin."""
    start = after[0] if after else None
    listed = await store.page([of_caller(caller, status)], start=start, count=count + _TIES)
    rows = [(score, id) for id, score in listed if not after or (score, id) > after]
    found = await store.load(PAUSE, *((Request, id) for _, id in rows[:count]))
    return found, rows[count - 1] if len(rows) > count else None


async def cancel(desk: Desk, caller: str, id: str, reason: str) -> None:
    request, _, _ = await load(desk.store, caller, id)
    reason = scrub(reason, secrets_of(request))

    def rule(step: Step) -> Step | Refusal:
        if step.request.status is Status.CANCELLED:
            return step
        return interventions.withdraw(step, reason=reason, operator=signature(caller))

    _heed(await recording.apply(desk.store, id, rule, desk.limits.retention))


async def claim(desk: Desk, caller: str, id: str, claimant: str, timeout: timedelta) -> None:  # noqa: ASYNC109
    """Returns only if this claimant, and nobody else, may act on the approval."""

    async def attempt() -> None:
        request, pause, found = await load(desk.store, caller, id)
        fingerprint = None
        if request.status is Status.APPROVED and request.preview:
            fingerprint = await rulings.fingerprint(desk.policy, request)
            found = await desk.store.load()  # The user's function may have taken a while.
        paused, before = bool(pause.by), Step.of(request, found.now)
        step = claims.claim(before, claimant, timeout, fingerprint, paused=paused)
        if isinstance(step, Refusal):
            held = claims.standing(request, found.now, paused=paused) == claims.PAUSED
            raise CallError("paused" if held else "conflict", str(step.why))
        await desk.store.probe_replicas()  # Or a claim that nobody acts on would stand.
        change = Change(durable=True)
        change.expect(pause)
        desk.record(change, step)
        await desk.store.commit(change)
        if step.request.status is not Status.RUNNING:
            raise CallError("conflict", f"{id} must not run. {step.request.outcome}")

    await retrying(attempt)


async def report(
    desk: Desk, caller: str, id: str, claimant: str, outcome: str, *, failed: bool
) -> None:
    request, _, _ = await load(desk.store, caller, id)
    shown = scrub(outcome, secrets_of(request))

    def rule(step: Step) -> Step | Refusal:
        return claims.report(step, claimant, shown, failed=failed)

    _heed(await recording.apply(desk.store, id, rule, desk.limits.retention))


def _heed(result: Step | Refusal) -> None:
    if isinstance(result, Refusal):
        raise CallError("conflict", str(result.why))

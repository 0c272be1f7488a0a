"""Starting a tool, for the agent and for an API caller alike.

A tool may run only once a change that `_guard` has passed is committed, which says "running".
A temporary reason not to start belongs in `vetoes.hold_on`, and a final one in `execution.start`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from bot.policy import callers
from bot.policy.conditions import Condition, ConditionError
from bot.policy.model import Policy
from bot.requests import vetoes
from bot.requests.evaluate import current_denial, current_fingerprint
from bot.requests.policy_versions import is_behind
from bot.requests.steps import add_step, update_request
from bot.rules import claims, execution
from bot.rules.step import Step
from bot.services import Services
from bot.text.abridging import is_abridged, what_is_lost
from store.change import Change, Lease
from store.errors import StoreUnavailableError
from store.records.asks import Arguments
from store.records.calls import Call
from store.records.pause import Paused
from store.records.requests import Claim, Request, Run, Status
from store.retries import retry_while_down
from store.snapshot import Snapshot

PATIENCE = timedelta(seconds=5)
"""For how long the agent sends its start again while Redis is away."""
_UNDO_PATIENCE = timedelta(minutes=10)


@dataclass(frozen=True)
class ByAgent:
    lease: Lease
    """That of its turn. While it holds, nobody else can start the tool."""
    arguments: Arguments
    """Those that are about to run."""


@dataclass(frozen=True)
class ByCaller:
    claimant: str
    timeout: timedelta
    """Without a report in this time, the outcome is unknown."""


@dataclass(frozen=True)
class Attempt:
    request: Request
    """As it now is."""
    started: bool = False
    """Whether this attempt, and no earlier one, has started it."""
    hold: vetoes.Hold | None = None
    """Why it stays approved for now."""
    pause: Paused | None = None


async def start(services: Services, id: str, by: ByAgent | ByCaller) -> Attempt:
    """Commit "running", if the request is approved and nothing speaks against it just now.

    Raises PreviewFailedError or StoreUnavailableError, and the tool must then not run.
    """
    store, is_sent = services.store, False

    async def attempt(change: Change) -> Attempt:
        nonlocal is_sent
        is_sent, found = False, await store.load_requests(id)
        step = Step.of(found.all(Request)[0], found.now)
        result = await _add_start(services, change, found, step, by)
        is_sent = result.started
        return result

    if isinstance(by, ByCaller):  # It asks again by itself, and is then known by its claim.
        return await store.transact(attempt)
    try:
        return await store.transact(attempt, resend_for=PATIENCE)
    except StoreUnavailableError:
        if is_sent:
            await take_back(services, id, by.lease)
        raise


async def start_as_ruled(
    services: Services, change: Change, found: Snapshot, by: ByCaller, counted: Sequence[str]
) -> Run:
    """Start a quiet call in the change that opens it. Nothing can have moved since its ruling."""
    await _guard(services, change, found)
    claim = Claim(claimant=by.claimant, until=found.now + by.timeout)
    return Run(status=Status.RUNNING, claim=claim, counted=counted)


async def _guard(services: Services, change: Change, found: Snapshot, *ids: str) -> None:
    """Make a start fail if a hold comes before its commit, and outlast a failover after it."""
    change.expect(found.pause)
    vetoes.check(found, change, *ids)
    # Asked first, so that a crash while the replicas are away finds nothing "running".
    await services.store.probe_replicas()
    change.durable = True


async def _add_start(
    services: Services, change: Change, found: Snapshot, step: Step, by: ByAgent | ByCaller
) -> Attempt:
    request = step.request
    if request.status is not Status.APPROVED:
        return Attempt(request)
    if hold := vetoes.hold_on(found, request.id, request.ask.tool):
        return Attempt(request, hold=hold, pause=found.pause.on(request.ask.tool, found.now))
    fingerprint = await current_fingerprint(services.policy, request)
    if request.ruling.preview:  # The user's function may have taken a while.
        step = replace(step, now=(await services.store.load()).now)
    arguments = by.arguments if isinstance(by, ByAgent) else request.ask.arguments
    step = execution.start(step, arguments, fingerprint, await denial_of(services, request))
    if started := step.request.status is Status.RUNNING:
        await _guard(services, change, found, request.id)
    if isinstance(by, ByAgent):
        change.lease = by.lease
    elif started:
        step = claims.hold(step, by.claimant, by.timeout)
    add_step(change, step)
    return Attempt(step.request, started=started)


async def denial_of(services: Services, request: Request) -> str:
    """Why today's policy denies a request. If too little is kept of it, "may deny" is enough."""
    policy, ask, origin = services.policy, request.ask, request.origin
    is_same = request.terms.policy == policy.hash
    if not origin.digests or (is_same and not policy.clocks(ask.tool)):
        return await current_denial(services, request)
    is_cut = origin.had_secrets or ask.workspace or is_abridged([ask.arguments, {**ask.details}])
    if not (is_cut or policy.has_limits(ask.tool)):  # Which of those were full is not kept.
        return await current_denial(services, request)
    now = services.store.clock()
    if is_same and all(_holds_as_before(one, request.call, now) for one in policy.clocks(ask.tool)):
        return ""
    denial = _possible_denial(policy, request.call)
    is_older = denial and not is_same and await is_behind(services, request.terms.policy)
    return "" if is_older else denial


def _possible_denial(policy: Policy, call: Call) -> str:
    if why := callers.denial(policy.callers, call):
        return f"(callers). {why}"
    for rule in (*policy.rules, policy.defaults):
        if rule.action == "deny" and rule.covers(call.tool):
            why = "Too little is kept of the call to be sure. Ask again, with a new key."
            return f"or calls like it ({rule.asking.rule}). {why}"
    return ""


def _holds_as_before(condition: Condition, call: Call, now: datetime) -> bool:
    """Whether what is kept of a call shows that time has not changed a condition's answer."""
    if "facts" in condition.variables or what_is_lost(condition.reads(call.arguments)):
        return False
    try:
        return condition.holds(call) == condition.holds(call.evolve(at=now))
    except ConditionError:
        return False


async def take_back(services: Services, id: str, lease: Lease) -> None:
    """Leave approved a request that this lease has started, and whose tool has not run."""
    await retry_while_down(
        lambda: update_request(services.store, id, execution.undo_start, lease=lease),
        _UNDO_PATIENCE,
    )

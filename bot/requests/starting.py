"""Starting a tool, for the agent and for an API caller alike.

A tool may run only once `add_start` has returned its request as running, and that is committed.
Every reason not to start belongs here if it passes, or in `execution.start` if it ends the
request.
"""

from dataclasses import dataclass, replace
from datetime import timedelta

from bot.requests import vetoes
from bot.requests.evaluate import current_denial, current_fingerprint
from bot.requests.policy_versions import is_behind
from bot.requests.steps import add_step, update_request
from bot.rules import claims, execution
from bot.rules.step import Step
from bot.services import Services
from bot.text.abridging import is_abridged
from store.change import Change, Lease
from store.errors import StoreUnavailableError
from store.records.asks import Arguments
from store.records.requests import Request, Status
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


async def start(services: Services, id: str, by: ByAgent | ByCaller) -> Attempt:
    """Commit "running", if the request is approved and nothing speaks against it just now.

    Raises PreviewFailedError or StoreUnavailableError, and the tool must then not run.
    """
    store, is_sent = services.store, False

    async def attempt(change: Change) -> Attempt:
        nonlocal is_sent
        is_sent, found = False, await store.load_requests(id)
        step = Step.of(found.all(Request)[0], found.now)
        result = await add_start(services, change, found, step, by)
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


async def add_start(
    services: Services, change: Change, found: Snapshot, step: Step, by: ByAgent | ByCaller
) -> Attempt:
    """The start itself, for a change that may also open the request. `found` has its holds."""
    request = step.request
    if request.status is not Status.APPROVED:
        return Attempt(request)
    if hold := vetoes.hold_on(found, request.id):
        return Attempt(request, hold=hold)
    fingerprint = await current_fingerprint(services.policy, request)
    if request.ruling.preview:  # The user's function may have taken a while.
        step = replace(step, now=(await services.store.load()).now)
    arguments = by.arguments if isinstance(by, ByAgent) else request.ask.arguments
    step = execution.start(step, arguments, fingerprint, await denial_of(services, request))
    if started := step.request.status is Status.RUNNING:
        change.expect(found.pause)
        vetoes.check(found, change, request.id)
        # Asked first, so that a crash while the replicas are away finds nothing "running".
        await services.store.probe_replicas()
        change.durable = True
    if isinstance(by, ByAgent):
        change.lease = by.lease
    elif started:
        step = claims.hold(step, by.claimant, by.timeout)
    add_step(change, step)
    return Attempt(step.request, started=started)


async def denial_of(services: Services, request: Request) -> str:
    """Why today's policy denies a request. If too little is kept of it, "may deny" is enough."""
    policy, ask, origin = services.policy, request.ask, request.origin
    if not origin.digests or request.terms.policy == policy.hash:
        return await current_denial(services, request)
    if not (origin.had_secrets or ask.workspace or is_abridged([ask.arguments, {**ask.details}])):
        return await current_denial(services, request)
    for rule in (*policy.rules, policy.defaults):
        if rule.action == "deny" and rule.covers(ask.tool):
            why = "Too little is kept of the call to be sure. Ask again, with a new key."
            is_older = await is_behind(services, request.terms.policy)
            return "" if is_older else f"or calls like it ({rule.asking.rule}). {why}"
    return ""


async def take_back(services: Services, id: str, lease: Lease) -> None:
    """Leave approved a request that this lease has started, and whose tool has not run."""
    await retry_while_down(
        lambda: update_request(services.store, id, execution.undo_start, lease=lease),
        _UNDO_PATIENCE,
    )

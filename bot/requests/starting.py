"""Starting a tool, for the agent and for an API caller alike.

A tool may run only once `start` has returned its request as running. Every reason not to start
belongs here if it passes, or in `execution.start` if it ends the request.
"""

from dataclasses import dataclass
from datetime import timedelta

from bot.requests import vetoes
from bot.requests.evaluate import current_denial, current_fingerprint
from bot.requests.steps import add_step, update_request
from bot.rules import claims, execution
from bot.rules.step import Step
from bot.services import Services
from store.change import Change, Lease
from store.errors import StoreUnavailableError
from store.records.asks import Arguments
from store.records.requests import Request, Status
from store.retries import retry_while_down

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
        request, now = found.all(Request)[0], found.now
        if request.status is not Status.APPROVED:
            return Attempt(request)
        if hold := vetoes.hold_on(found, id):
            return Attempt(request, hold=hold)
        fingerprint = await current_fingerprint(services.policy, request)
        if request.ruling.preview:
            now = (await store.load()).now  # The user's function may have taken a while.
        arguments = by.arguments if isinstance(by, ByAgent) else request.ask.arguments
        denial = await current_denial(services, request)
        step = execution.start(Step.of(request, now), arguments, fingerprint, denial)
        if step.request.status is Status.RUNNING:
            change.expect(found.pause)
            vetoes.check(found, change, id)
            # Asked first, so that a crash while the replicas are away finds nothing "running".
            await store.probe_replicas()
            change.durable = is_sent = True
        if isinstance(by, ByAgent):
            change.lease = by.lease
        elif is_sent:
            step = claims.hold(step, by.claimant, by.timeout)
        add_step(change, step)
        return Attempt(step.request, started=is_sent)

    if isinstance(by, ByCaller):  # It asks again by itself, and is then known by its claim.
        return await store.transact(attempt)
    try:
        return await store.transact(attempt, resend_for=PATIENCE)
    except StoreUnavailableError:
        if is_sent:
            await take_back(services, id, by.lease)
        raise


async def take_back(services: Services, id: str, lease: Lease) -> None:
    """Leave approved a request that this lease has started, and whose tool has not run."""
    await retry_while_down(
        lambda: update_request(services.store, id, execution.undo_start, lease=lease),
        _UNDO_PATIENCE,
    )

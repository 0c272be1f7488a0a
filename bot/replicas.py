"""Telling the other replicas what this one can run, and under which policy."""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import timedelta

from bot.loops import alongside, repeat
from bot.runner import identity_of
from bot.services import Services
from store import replicas
from store.errors import NodgateError
from store.records.causes import Cause
from store.records.replicas import Replica
from store.records.requests import Request, Status


@asynccontextmanager
async def announced(services: Services) -> AsyncIterator[None]:
    """Keep this replica on the list while the block lasts."""
    id, lease = secrets.token_hex(8), services.limits.lease

    async def announce() -> None:
        # One that has yet to look for lost writes is no witness, not even for itself.
        if not services.store.is_new:
            with suppress(NodgateError):  # The lane runners report an outage or a full Redis.
                await replicas.announce(services.store, _describe(services, id), lease)

    await announce()
    try:
        pause = min(lease / 4, timedelta(seconds=2))
        async with alongside(repeat(announce, pause, "store.watch_failed")):
            yield
    finally:
        with suppress(NodgateError, TimeoutError):
            await asyncio.wait_for(replicas.withdraw(services.store, id), 0.5)


async def suits_another(services: Services, requests: list[Request]) -> bool:
    """Whether a live replica has an agent or a tool of these requests that this one lacks."""
    own = _shortfall(_describe(services, ""), requests)
    if not any(own):
        return False
    return any(_shortfall(other, requests) < own for other in await replicas.live(services.store))


def why_foreign(services: Services, request: Request) -> Cause | None:
    """Why this replica's agent may not run what was approved, unless it is the one that asked."""
    return _why_foreign(_describe(services, ""), request)


def _why_foreign(replica: Replica, request: Request) -> Cause | None:
    if replica.agent is None or request.origin.agent not in (None, replica.agent):
        return Cause.OTHER_AGENT
    asker, own = request.ask.identity, identity_of(request.ask.tool, replica.identities)
    return Cause.OTHER_CODE if asker and own and asker != own else None


def _shortfall(replica: Replica, requests: list[Request]) -> tuple[int, int]:
    """How many of the requests are another agent's, and how many approved tools it lacks."""
    approved = [one.ask.tool for one in requests if one.status is Status.APPROVED]
    return (
        sum(bool(_why_foreign(replica, one)) for one in requests),
        sum(tool not in replica.tools for tool in approved),
    )


def _describe(services: Services, id: str) -> Replica:
    runner = services.runner
    return Replica(
        id=id,
        agent=runner.name if services.has_agent else None,
        identities=dict(runner.identities),
        tools=tuple(runner.tools),
        policy=services.policy.version,
    )

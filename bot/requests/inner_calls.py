"""Requests for what a sub-agent's own rules approve. It cannot pause, so they open in mid-turn."""

import hashlib
from functools import partial
from itertools import count

from bot.requests.evaluate import evaluate, within_limits
from bot.requests.open_requests import open_request, origin_of
from bot.requests.steps import add_with_older, derived_id, update_request
from bot.rules import execution, opening
from bot.services import Services
from store.change import Change, Lease
from store.records.asks import Ask
from store.records.causes import Cause
from store.records.requests import Request, Status
from store.records.threads import Thread

_PREFIX = "inner-"


def key_for(thread: Thread, lease: Lease, digest: str, repeat: int) -> str:
    """Name a call by what stays the same when its turn is retried."""
    same = f"{thread.id} {lease.head} {digest} {repeat}"
    return _PREFIX + hashlib.sha256(same.encode()).hexdigest()[:24]


def is_inner(ask: Ask) -> bool:
    return ask.key.startswith(_PREFIX)


async def find_or_open(services: Services, thread: Thread, lease: Lease, ask: Ask) -> Request:
    """Load the request that an earlier attempt opened for this ask, or else open it."""

    async def attempt(change: Change) -> Request:
        for number in count():
            id = derived_id(f"{ask.key} {number}")
            found = await services.store.load((Request, id))
            if not (known := found.get(Request, id)):
                break
            if known.ask.key == ask.key:
                return known
        evaluation = await evaluate(services.policy, thread.call_for(ask, found.now))
        evaluation = await within_limits(services, change, evaluation)
        # The thread's words are not yet masked in mid-turn.
        earlier = [one.evolve(words="") for one in thread.earlier]
        origin = origin_of(services, thread.evolve(words="", earlier=earlier))
        change.lease, draft = lease, opening.draft(id, evaluation, origin, found.now)
        step = await open_request(services, change, draft, services.rosters())
        await add_with_older(services.store, change, step)
        return step.request

    return await services.store.transact(attempt)


async def mark_interrupted(services: Services, thread: Thread) -> None:
    """End the calls that an earlier attempt left running. This one may never make them again."""
    async for request in services.store.scan(Request, Status.RUNNING):
        if request.thread == thread.id and is_inner(request.ask):
            rule = partial(execution.mark_unknown, cause=Cause.INTERRUPTED)
            await update_request(services.store, request.id, rule)

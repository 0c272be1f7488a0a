"""Asking a request's `call:` functions again, in a commit of its own."""

import asyncio
from collections.abc import Sequence
from datetime import timedelta
from functools import partial

from bot.requests.evaluate import ask_who
from bot.requests.steps import add_step, load_steps
from bot.rules import on_call
from bot.services import Services
from bot.text.redaction import secrets_of
from store.change import Change
from store.records.requests import Request


async def load_fresh(services: Services, ids: Sequence[str]) -> list[Request]:
    """Load requests as a press would judge them, with no answer that is too old."""
    requests = await services.store.get_many(Request, ids)
    await asyncio.gather(*(ask_again(services, one, on_call.FRESH_FOR) for one in requests))
    return await services.store.get_many(Request, ids)


async def ask_again(services: Services, request: Request, fresh_for: timedelta) -> None:
    """Renew the answers that are at least so old. It stands even if what follows has to wait."""
    if not (calls := on_call.stale_calls(request, services.store.clock(), fresh_for)):
        return
    answers, _ = await ask_who(services.policy, calls, request.call, secrets_of(request))
    rosters = services.rosters()

    async def attempt(change: Change) -> None:
        for step in await load_steps(services.store, [request.id]):
            if step.request.ruling.revision == request.ruling.revision:  # An edit asks them anew.
                take = partial(on_call.take_answers, step, answers)
                add_step(change, await rosters.apply(take))

    await services.store.transact(attempt)

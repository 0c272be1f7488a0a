"""Applying the schedule to each call, against the budgets that all replicas share."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta
from functools import partial

from handlers.slack import schedule
from handlers.slack.schedule import Priority
from store.budgets import Budgets
from store.database import Store

_priority = ContextVar("priority", default=Priority.AWAITED)


@contextmanager
def sending_as(priority: Priority) -> Iterator[None]:
    """Give this priority to every call in the block, the look-ups that it needs included."""
    token = _priority.set(priority)
    try:
        yield
    finally:
        _priority.reset(token)


def is_awaited() -> bool:
    """Whether a person is waiting for what is being sent."""
    return _priority.get() is Priority.AWAITED


class Pacer:
    """When it is not `paced`, calls wait only for as long as a 429 has said."""

    def __init__(self, store: Store, *, paced: bool) -> None:
        self._store, self._budgets, self._paced = store, Budgets(store), paced

    async def take_turn(self, method: str, channel: str | None) -> timedelta:
        """Count a call that is about to be made, or else say how long it must wait."""
        call = schedule.SlackCall(method, channel, _priority.get())
        if self._paced and method in schedule.LIMITS:
            return await self._budgets.update(method, partial(schedule.spend, call=call))
        budget = await self._budgets.read(method)
        return schedule.refused_for(budget, self._store.clock(), call=call)

    async def note_refusal(self, method: str, channel: str | None, retry_after: timedelta) -> None:
        call = schedule.SlackCall(method, channel)
        await self._budgets.update(
            method, partial(schedule.learn, call=call, retry_after=retry_after)
        )

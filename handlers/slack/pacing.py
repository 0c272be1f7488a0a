"""Applying the schedule to each call, against the budgets that all replicas share."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import datetime, timedelta
from functools import partial
from typing import TypeVar

from handlers.slack import schedule
from handlers.slack.schedule import Priority
from store.database import Store
from store.records.budgets import Budget

T = TypeVar("T")
KEPT_FOR = timedelta(days=1)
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
    """When it is not `paced`, calls wait only for as long as a 429 has said.

    Each method's budget is one key, which is written only over the value that was last seen.
    """

    def __init__(self, store: Store, *, paced: bool) -> None:
        self._store, self._paced = store, paced
        self._seen: dict[str, str] = {}
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def take_turn(self, method: str, channel: str | None) -> timedelta:
        """Count a call that is about to be made, or else say how long it must wait."""
        call = schedule.SlackCall(method, channel, _priority.get())
        if self._paced and method in schedule.LIMITS:
            return await self._update(method, partial(schedule.spend, call=call))
        budget = Budget.model_validate_json(await self._store.call("GET", _key(method)) or "{}")
        return schedule.refused_for(budget, self._store.clock(), call=call)

    async def note_refusal(self, method: str, channel: str | None, retry_after: timedelta) -> None:
        call = schedule.SlackCall(method, channel)
        await self._update(method, partial(schedule.learn, call=call, retry_after=retry_after))

    async def _update(self, method: str, rule: Callable[[Budget, datetime], tuple[Budget, T]]) -> T:
        """Apply a rule to a budget, again if another replica got in between."""
        async with self._locks[method]:
            while True:
                seen = self._seen.get(method, "")
                budget, result = rule(Budget.model_validate_json(seen or "{}"), self._store.clock())
                text = budget.model_dump_json(exclude_defaults=True)
                found = await self._store.swap(_key(method), old=seen, new=text, keep=KEPT_FOR)
                self._seen[method] = text if found == seen else found
                if found == seen:
                    return result


def _key(method: str) -> str:
    return f"budget:{method}"

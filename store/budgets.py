"""Sharing the budgets for Slack between replicas."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import TypeVar

from store.database import Store
from store.records.budgets import Budget

T = TypeVar("T")
KEPT_FOR = timedelta(days=1)


class Budgets:
    """Each method's budget is one key, which is written only over the value that was last seen."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._seen: dict[str, str] = {}
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def read(self, method: str) -> Budget:
        return _decode(await self._store.call("GET", f"budget:{method}"))

    async def update(self, method: str, rule: Callable[[Budget, datetime], tuple[Budget, T]]) -> T:
        """Apply a rule to a budget, again if another replica got in between."""
        async with self._locks[method]:
            while True:
                seen = self._seen.get(method, "")
                budget, result = rule(_decode(seen), self._store.clock())
                text = budget.model_dump_json(exclude_defaults=True)
                found = await self._store.swap(
                    f"budget:{method}", old=seen, new=text, keep=KEPT_FOR
                )
                self._seen[method] = text if found == seen else found
                if found == seen:
                    return result


def _decode(text: str | None) -> Budget:
    return Budget.model_validate_json(text or "{}")

"""How a running replica tells `nodgate check --live` what Slack has sent it."""

import secrets
from datetime import timedelta

from store import latest
from store.database import Store

STEPS = ("press", "reply", "command")
_KIND, _KEPT = "live_check", timedelta(minutes=1)


async def begin(store: Store, wait: timedelta) -> str:
    """Start a check, and return the code by which its payloads are known."""
    code = f"{secrets.randbelow(10**6):06}"
    await latest.put(store, code, str((wait + _KEPT).total_seconds()), wait + _KEPT, _KIND)
    return code


async def mark(store: Store, code: str, step: str) -> bool:
    """Record that a step's payload has come. False if no check has this code."""
    if seconds := await latest.get(store, code, _KIND):
        await latest.put(store, f"{code}:{step}", "1", timedelta(seconds=float(seconds)), _KIND)
    return bool(seconds)


async def is_marked(store: Store, code: str, step: str) -> bool:
    return bool(await latest.get(store, f"{code}:{step}", _KIND))

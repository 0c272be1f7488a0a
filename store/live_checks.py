"""How a running replica tells `nodgate check --live` what Slack has sent it."""

import secrets
from datetime import timedelta

from store.database import Store

STEPS = ("press", "reply", "command")
_KEPT = timedelta(minutes=1)


async def begin(store: Store, wait: timedelta) -> str:
    """Start a check, and return the code by which its payloads are known."""
    code = f"{secrets.randbelow(10**6):06}"
    await store.call("SET", f"live_check:{code}", "", "EX", int((wait + _KEPT).total_seconds()))
    return code


async def mark(store: Store, code: str, step: str) -> bool:
    """Record that a step's payload has come. False if no check has this code."""
    if (left := int(await store.call("TTL", f"live_check:{code}"))) <= 0:
        return False
    await store.call("SET", f"live_check:{code}:{step}", "", "EX", left)
    return True


async def is_marked(store: Store, code: str, step: str) -> bool:
    return bool(await store.call("EXISTS", f"live_check:{code}:{step}"))

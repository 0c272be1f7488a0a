"""Telling the admins that Redis nears its limit, while it still has room for the message."""

import asyncio
from contextlib import suppress

import structlog

from bot.requests.policy_versions import tell_admins
from bot.rules.roster import LookupFailedError
from bot.services import Services
from store.change import Change
from store.errors import CommandRefusedError, DuplicateError, StoreUnavailableError
from store.records.events import AuditEvent
from store.records.notes import note

log = structlog.get_logger()
LEVELS = (80, 95)
"""Percentages. The admins hear of each once a day."""
TICKS_A_LOOK = 4
_WARNING = (
    "Redis is {percent}% full, at {used} of {limit} MB. Once it is full, nothing can be asked or "
    "approved. Raise its maxmemory, or shorten NODGATE_QUIET_RETENTION or NODGATE_AUDIT_RETENTION."
)


async def keep_watching(services: Services) -> None:
    told = ""
    while True:
        await asyncio.sleep(services.limits.tick.total_seconds() * TICKS_A_LOOK)
        try:
            told = await _look(services, told)
        except (StoreUnavailableError, CommandRefusedError, LookupFailedError):
            pass  # The lane runners, start-up and the directory report these.
        except Exception:
            log.exception("store.watch_failed")


async def _look(services: Services, told: str) -> str:
    """Takes and returns the latest occasion on which the admins were told, by any replica."""
    store = services.store
    info = await store.connection.call("INFO", "memory")
    used, limit = info["used_memory"], info.get("maxmemory") or info.get("total_system_memory")
    percent = 100 * used // limit if limit else 0
    reached = [level for level in LEVELS if percent >= level]
    if not reached or (occasion := f"memory:{store.clock():%F}:{reached[-1]}") == told:
        return told
    event = AuditEvent(at=store.clock(), event="store.nearly_full", details={"percent": percent})
    change = Change(events=[event], dedupe_key=occasion)
    sizes = {"used": f"{used / 1e6:,.0f}", "limit": f"{limit / 1e6:,.0f}"}
    await tell_admins(services, change, note(_WARNING, percent=str(percent), **sizes))
    with suppress(DuplicateError):
        await store.commit(change)
    return occasion

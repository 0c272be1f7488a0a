"""Telling the admins that Redis nears its limit, while it still has room for the message."""

from contextlib import suppress

from bot.services import Services
from store.change import Change
from store.errors import CommandRefusedError, DuplicateError
from store.records.notes import note

LEVELS = (80, 95)
"""Percentages. The admins hear of each once a day."""
_WARNING = (
    "Redis is {percent}% full, at {used} of {limit} MB. Once it is full, nothing can be asked or "
    "approved. Raise its maxmemory, or shorten NODGATE_QUIET_RETENTION or NODGATE_AUDIT_RETENTION."
)


async def look(services: Services) -> None:
    store = services.store
    with suppress(CommandRefusedError, DuplicateError):  # Start-up reports a refused command.
        info = await store.connection.call("INFO", "memory")
        used, limit = info["used_memory"], info.get("maxmemory") or info.get("total_system_memory")
        percent = 100 * used // limit if limit else 0
        if reached := [level for level in LEVELS if percent >= level]:
            change = Change(dedupe_key=f"memory:{store.clock():%F}:{reached[-1]}")
            change.audit("store.nearly_full", store.clock(), percent=percent)
            sizes = {"used": f"{used / 1e6:,.0f}", "limit": f"{limit / 1e6:,.0f}"}
            await services.tell_admins(change, note(_WARNING, percent=str(percent), **sizes))
            await store.commit(change)

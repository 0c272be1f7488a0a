"""Telling people of a tool that takes long. Nothing limits one unless NODGATE_TOOL_TIMEOUT does."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from datetime import datetime, timedelta

from bot.rules.roster import LookupFailedError
from bot.services import Services
from bot.text.durations import format_duration
from store.change import Change
from store.errors import StoreUnavailableError
from store.records.notes import Public, note
from store.records.outbox import PostNote
from store.records.threads import Thread

REQUESTER_AFTER = timedelta(minutes=10)
ADMINS_AFTER = timedelta(hours=1)


@asynccontextmanager
async def watching(services: Services, thread: Thread) -> AsyncIterator[Callable[[str], None]]:
    """Watch a turn. Yields what to call with a tool's name as it starts, and "" as the model does.

    This timer is a task rather than a stored deadline, since the tool ends with this process too.
    """
    tools: list[str] = []
    watches: list[asyncio.Task[None]] = []

    def report(tool: str) -> None:
        if not tool:
            tools.clear()
            while watches:
                watches.pop().cancel()
            return
        tools.append(tool)
        if not watches:
            started = services.store.clock()
            watches.append(asyncio.create_task(_watch(services, thread, tools, started)))

    try:
        yield report
    finally:
        report("")


async def _watch(services: Services, thread: Thread, tools: list[str], started: datetime) -> None:
    for after, tell in ((REQUESTER_AFTER, _tell_requester), (ADMINS_AFTER, _tell_admins)):
        while True:
            await asyncio.sleep(services.limits.tick.total_seconds())
            if services.store.clock() - started >= after:
                with suppress(StoreUnavailableError, LookupFailedError):
                    await tell(services, thread, " or ".join(dict.fromkeys(tools)))
                    break


async def _tell_requester(services: Services, thread: Thread, tool: str) -> None:
    text = "{tool} has been running for {span}. To cut it off, mention me and write: stop"
    who = (thread.requester,) if thread.requester else ()
    told = note(
        "{who}: " + text if who else text,
        who=who,
        tool=tool,
        span=Public(format_duration(REQUESTER_AFTER)),
    )
    await services.queue(PostNote(to=thread.place, note=told, ping=who))


async def _tell_admins(services: Services, thread: Thread, tool: str) -> None:
    text = (
        "{tool} has been running for {span}, and holds up its thread. "
        "To cut it off, mention me there and write: stop"
    )
    told = note(text, tool=tool, span=format_duration(ADMINS_AFTER))
    change = Change().audit("tool.slow", services.store.clock(), thread=thread.id, tool=tool)
    await services.tell_admins(change, told, link=thread.place)
    await services.store.commit(change)

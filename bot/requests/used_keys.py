"""Keeping a caller's key from running twice when Redis has lost its whole request.

A replica that lives through the loss puts back the keys that it let through. Another may have died
with its own, so for a while any key that seems new needs a person.
"""

import asyncio
from datetime import timedelta

from bot.policy.limits import digest
from bot.services import Services
from store import quiet_calls
from store.records.api import keyed
from store.records.causes import Cause
from store.records.quiet_calls import QuietCall, quiet_id
from store.records.requests import Run, Status
from store.snapshot import Snapshot

DIGEST_LENGTH = 8
DOUBTED_FOR = timedelta(days=1)
WARNING = "Redis may have lost writes, so this may have run before. Check that it has not."


def are_in_doubt(found: Snapshot) -> bool:
    return bool(found.loss.keys_before and found.now < found.loss.keys_before + DOUBTED_FOR)


def remember(services: Services, caller: str, key: str, tool: str) -> None:
    services.used_keys.append((caller, key, tool, services.store.clock()))


async def put_back(services: Services) -> None:
    """Give each an unknown outcome. A request that Redis still has is found before that."""
    store, writes = services.store, []
    run = Run(status=Status.UNKNOWN, cause=Cause.LOST_START)
    for caller, key, tool, at in services.used_keys:
        if (left := at + store.retention - store.clock()) > timedelta(seconds=1):
            of_tool = digest(tool, services.policy.secret)[:DIGEST_LENGTH]
            call = QuietCall(at=at, caller=caller, tool=tool, digests=of_tool, run=run)
            command = quiet_calls.encode(quiet_id(keyed(caller, key)), call, left)
            writes.append(store.call(*command, "NX"))
    await asyncio.gather(*writes)

"""Helpers for tests of the audit trail."""

import json

from nodgate.commands import report
from store import audit, audit_index, seals


async def followed(world):
    """Wait until every event is indexed and sealed."""

    async def caught_up():
        last, head = await audit.newest(world.store, audit.TRAIL), await seals.newest(world.store)
        indexed = await audit_index.last_indexed(world.store)
        return head and (not last or last[0] == indexed == head.seal.last)

    await world.eventually(caught_up)


async def history(world, who, search=""):
    await followed(world)
    return await world.command(who, f"history {search}")


async def report_of(world, capsys, *, since=None, until=None, where=None, format="jsonl"):
    """The report's rows, or its text if it is CSV, and its warnings."""
    capsys.readouterr()
    await report.export(world.store, since=since, until=until, where=where, format=format)
    out, err = capsys.readouterr()
    return (out if format == "csv" else [json.loads(line) for line in out.splitlines()]), err

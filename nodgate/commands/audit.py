"""Exporting the audit trail."""

import json
from collections.abc import AsyncIterator, Sequence
from datetime import datetime
from fnmatch import fnmatchcase
from typing import Any

from bot.audit.verifying import require_whole
from bot.rules.roster import is_user_id
from bot.text.dates import DateError, read_period
from nodgate.commands.spreadsheet import print_csv
from nodgate.commands.terminal import print_list
from store import audit
from store.database import Store
from store.errors import NodgateError

COLUMNS = ("id", "at", "event", "by", "request", "thread", "tool", "details")


async def export(
    store: Store,
    *,
    since: str | None,
    until: str | None,
    person: str | None,
    tool: str | None,
    request: str | None,
    format: str,
) -> None:
    start, end = time_range(since, until, store.clock())
    by, about = parse_person(person), request and request.strip().upper()
    rows = (
        {"id": id, **event.model_dump(mode="json")}
        async for id, event in audit.entries(store, since=start, until=end)
        if not by or event.by == by
        if not tool or fnmatchcase(event.tool or "", tool)
        if not about or event.request == about
    )
    await print_rows(COLUMNS, rows, format)
    await require_whole(store, start, end)


async def print_rows(
    columns: Sequence[str], rows: AsyncIterator[dict[str, Any]], format: str
) -> None:
    if format == "csv":
        await print_csv(columns, rows)
    elif format == "json":
        await print_list(rows)
    else:
        async for row in rows:
            print(json.dumps(row))


def time_range(
    since: str | None, until: str | None, now: datetime
) -> tuple[datetime | None, datetime | None]:
    """The values of --since and --until."""
    start, end = parse_instant("--since", since, now), parse_instant("--until", until, now)
    if start and end and start >= end:
        raise NodgateError("--since must be earlier than --until, which is not included.")
    return start, end


def parse_person(text: str | None) -> str | None:
    """The value of --person as an ID. A name would match nothing, as if they had done nothing."""
    if not text:
        return None
    id = text.strip("<@> ")
    is_bot = id.startswith("B") and id.isalnum() and id.isupper()
    if not (is_bot or is_user_id(id.upper())):
        raise NodgateError("--person must be a user ID, like U024BE7LH; see their Slack profile.")
    return id.upper()


def parse_instant(option: str, text: str | None, now: datetime) -> datetime | None:
    """When the time begins that an option names, in UTC unless it says otherwise."""
    try:
        return read_period(text, now=now).start if text else None
    except DateError as error:
        raise NodgateError(f"{option}: {error}") from error

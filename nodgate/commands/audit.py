"""Exporting the audit trail."""

import json
from collections.abc import AsyncIterator
from dataclasses import dataclass, replace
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


@dataclass(frozen=True)
class Filter:
    since: str | None
    until: str | None
    person: str | None
    tool: str | None
    request: str | None


async def export(store: Store, *, wanted: Filter, format: str) -> None:
    since, until = time_range(wanted.since, wanted.until, store.clock())
    rows = _rows(store, replace(wanted, person=parse_person(wanted.person)), since, until)
    if format == "json":
        await print_list(rows)
    elif format == "jsonl":
        async for row in rows:
            print(json.dumps(row))
    else:
        await print_csv(COLUMNS, rows)
    await require_whole(store, since, until)


async def _rows(
    store: Store, wanted: Filter, since: datetime | None, until: datetime | None
) -> AsyncIterator[dict[str, Any]]:
    async for id, event in audit.entries(store, since=since, until=until):
        if (
            (not wanted.person or event.by == wanted.person)
            and (not wanted.tool or fnmatchcase(event.tool or "", wanted.tool))
            and (not wanted.request or event.request == wanted.request.strip().upper())
        ):
            yield {"id": id, **event.model_dump(mode="json")}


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

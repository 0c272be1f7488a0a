"""Exporting the audit trail."""

import csv
import json
import sys
from collections.abc import AsyncIterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from typing import Any

from bot.rules.durations import parse_duration
from bot.rules.roster import is_user_id
from bot.rules.titles import visible
from nodgate.commands.terminal import print_list
from store import audit
from store.database import Store
from store.errors import NodgateError

COLUMNS = ("id", "at", "event", "by", "request", "thread", "tool", "details")
_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")


@dataclass(frozen=True)
class Filter:
    since: str | None
    until: str | None
    person: str | None
    tool: str | None
    request: str | None


async def export(store: Store, *, wanted: Filter, format: str) -> None:
    now = store.clock()
    since, until = _instant("--since", wanted.since, now), _instant("--until", wanted.until, now)
    rows = _rows(store, replace(wanted, person=_person(wanted.person)), since, until)
    if format == "json":
        await print_list(rows)
    elif format == "jsonl":
        async for row in rows:
            print(json.dumps(row))
    else:
        # Every cell is quoted, so that a spreadsheet that splits on semicolons starts no new one.
        writer = csv.writer(sys.stdout, quoting=csv.QUOTE_ALL)
        writer.writerow(COLUMNS)
        async for row in rows:
            row["details"] = json.dumps(row["details"]).replace(";", "\\u003b")
            writer.writerow(_as_text(row[column] or "") for column in COLUMNS)


async def _rows(
    store: Store, wanted: Filter, since: datetime | None, until: datetime | None
) -> AsyncIterator[dict[str, Any]]:
    async for id, event in audit.entries(store):
        if (
            (not since or event.at >= since)
            and (not until or event.at < until)
            and (not wanted.person or event.by == wanted.person)
            and (not wanted.tool or fnmatchcase(event.tool or "", wanted.tool))
            and (not wanted.request or event.request == wanted.request.strip().upper())
        ):
            yield {"id": id, **event.model_dump(mode="json")}


def _as_text(cell: str) -> str:
    """A cell that a spreadsheet takes for neither a formula nor a number, as it would 2345E6."""
    cell = visible(cell).replace(";", ",")
    numeric = cell.replace("E", "", 1).isdigit()
    return f"'{cell}" if numeric or cell.lstrip().startswith(_FORMULA_STARTS) else cell


def _person(text: str | None) -> str | None:
    """A name would match nothing, which reads as "this person did nothing"."""
    if not text:
        return None
    id = text.strip("<@> ")
    is_bot = id.startswith("B") and id.isalnum() and id.isupper()
    if not (is_bot or is_user_id(id.upper())):
        raise NodgateError("--person must be a user ID, like U024BE7LH; see their Slack profile.")
    return id.upper()


def _instant(option: str, text: str | None, now: datetime) -> datetime | None:
    if not text:
        return None
    try:
        instant = datetime.fromisoformat(text)
    except ValueError:
        try:
            return now - parse_duration(text)
        except ValueError as error:
            advice = "write it like 2027-01-31, 2027-01-31T09:00+01:00 or 7d"
            raise NodgateError(f"{option} {text!r} is not a time; {advice}.") from error
    return instant if instant.tzinfo else instant.replace(tzinfo=UTC)

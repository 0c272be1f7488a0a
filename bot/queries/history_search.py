"""Searching the decided requests that one person may see."""

from datetime import UTC, datetime, timedelta

from bot.audit.indexing import reader_term
from bot.audit.summaries import are_still_kept, events_of, with_holes
from bot.audit.summary import summarise
from bot.queries.history_pages import Cursor, HistoryPage
from bot.queries.history_query import Query
from store import audit, audit_index
from store.database import Store

PAGE_SIZE = 6
_USUAL_LAG = timedelta(seconds=10)


async def search(store: Store, query: Query, cursor: Cursor, *, reader: str | None) -> HistoryPage:
    """A page of what the reader asked for or could answer; of everything, without a reader."""
    clauses = [[word] for word in query.words]
    if reader:
        clauses.append([reader_term(reader), *await audit_index.group_terms_of(store, reader)])
    found: dict[int, str] = {}
    more = False
    async for number, opened in audit_index.search(
        store,
        clauses,
        since=query.since,
        until=query.until,
        beyond=cursor.beyond,
        newest_first=cursor.older,
    ):
        if more := len(found) == PAGE_SIZE:
            break
        found[number] = opened
    entries = await audit_index.load(store, [found[n] for n in sorted(found, reverse=True)])
    loaded = await events_of(store, entries.values(), {})
    rows = [summarise(own, one.names) for one, own in loaded]
    holes = [*(set(found.values()) - entries.keys()), *with_holes(entries.values(), loaded)]
    moved = cursor.beyond is not None
    has_newer, has_older = (moved, more) if cursor.older else (more, moved)
    return HistoryPage(
        query,
        rows,
        newer=Cursor(max(found), older=False) if found and has_newer else None,
        older=Cursor(min(found)) if found and has_older else None,
        is_behind=await _is_behind(store),
        is_damaged=await are_still_kept(store, holes) or await audit_index.lacks_events(store),
    )


async def _is_behind(store: Store) -> bool:
    rows = await audit.read(
        store, audit.TRAIL, after=await audit_index.last_indexed(store), count=1
    )
    return bool(rows) and audit.order(rows[0][0])[0] < audit.millis(datetime.now(UTC) - _USUAL_LAG)

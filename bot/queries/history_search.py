"""Searching the decided requests that one person may see."""

import asyncio
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from bot.audit import words
from bot.audit.indexing import reader_term
from bot.audit.summaries import are_still_kept, events_of, with_holes
from bot.audit.summary import summarise
from bot.queries.history_pages import Cursor, HistoryPage
from bot.queries.history_query import Query
from bot.queries.word_forms import clauses_of
from store import audit, audit_index
from store.database import Store
from store.records.requests import Request

PAGE_SIZE = 6
_MOST_READ = 100
"""The requests that one page may load to see who did what, which the index does not know."""
_MOST_RANKED = 10 * PAGE_SIZE
_MOST_WEIGHED = 8
"""The words of a search that count towards the best matches."""
_USUAL_LAG = timedelta(seconds=10)
Clauses = list[list[str]]


async def search(store: Store, query: Query, cursor: Cursor, *, reader: str | None) -> HistoryPage:
    """A page of what the reader asked for or could answer; of everything, without a reader."""
    forms = await asyncio.to_thread(lambda: {word: clauses_of(word) for word in query.words})
    visible = []
    if reader:
        visible.append([reader_term(reader), *await audit_index.group_terms_of(store, reader)])
    clauses = [clause for own in forms.values() for clause in own]
    page = await _matching(store, query, cursor, clauses + visible)
    if forms and not (page.rows or page.older or page.newer or page.is_damaged):
        return await _closest(store, query, cursor.rank, forms, visible)
    return page


async def _matching(store: Store, query: Query, cursor: Cursor, clauses: Clauses) -> HistoryPage:
    found: dict[int, str] = {}
    read: list[int] = []
    more = False
    async for number, opened in audit_index.search(
        store,
        clauses,
        since=query.since,
        until=query.until,
        beyond=cursor.beyond,
        newest_first=cursor.older,
    ):
        fits = await _has_parts(store, query, opened)
        if more := len(read) == _MOST_READ or (fits and len(found) == PAGE_SIZE):
            break
        read.append(number)
        if fits:
            found[number] = opened
    moved = cursor.beyond is not None
    has_newer, has_older = (moved, more) if cursor.older else (more, moved)
    return await _page(
        store,
        query,
        [found[number] for number in sorted(found, reverse=True)],
        newer=Cursor(max(read), older=False) if read and has_newer else None,
        older=Cursor(min(read)) if read and has_older else None,
    )


async def _has_parts(store: Store, query: Query, opened: str) -> bool:
    """Whether those who are said to have asked or decided did so."""
    if not (query.askers or query.deciders):
        return True
    entries = await audit_index.load(store, [opened])
    for entry, own in await events_of(store, entries.values(), {}):
        one = summarise(own, entry.names)
        askers = {*words.of_people(one.requesters, entry.names), *words.split(one.caller)}
        deciders = {*words.of_people(one.deciders, entry.names), *words.split(one.operator)}
        return askers.issuperset(query.askers) and deciders.issuperset(query.deciders)
    return True  # Its page says that the trail is damaged.


async def _closest(
    store: Store, query: Query, rank: int, forms: dict[str, Clauses], visible: Clauses
) -> HistoryPage:
    """The best matches. Only what the reader may see counts, even for which words are rare."""
    weighed = list(forms)[:_MOST_WEIGHED]
    having = await audit_index.numbers_with(store, [forms[word] + visible for word in weighed])
    scores = await asyncio.to_thread(_scores, having)
    in_time = await _best(store, scores, query.since, query.until)
    best = in_time or await _best(store, scores, None, None)
    end = rank + PAGE_SIZE
    page = await _page(
        store,
        query,
        best[rank:end],
        newer=Cursor(rank=max(rank - PAGE_SIZE, 0)) if rank else None,
        older=Cursor(rank=end) if end < len(best) else None,
    )
    unmatched = tuple(word for word, numbers in zip(weighed, having, strict=True) if not numbers)
    return replace(page, is_closest=True, is_other_time=not in_time, unmatched=unmatched)


def _scores(having: Sequence[set[int]]) -> dict[int, float]:
    """By request, the best and then the latest first. A rare word weighs more."""
    scores: dict[int, float] = defaultdict(float)
    total = len(set().union(*having))
    for numbers in filter(None, having):
        weight = math.log(1 + total / len(numbers))
        for number in numbers:
            scores[number] += weight
    ranked = sorted(sorted(scores, reverse=True), key=scores.__getitem__, reverse=True)
    return {number: scores[number] for number in ranked}


async def _best(
    store: Store, scores: dict[int, float], since: datetime | None, until: datetime | None
) -> list[str]:
    """The opening events of those in that time that are at least half as good as the best."""
    found: list[str] = []
    least = 0.0
    async for number, opened in audit_index.listed(store, scores, since=since, until=until):
        least = least or scores[number] / 2
        if scores[number] < least or len(found) == _MOST_RANKED:
            break
        found.append(opened)
    return found


async def _page(
    store: Store, query: Query, openings: list[str], *, newer: Cursor | None, older: Cursor | None
) -> HistoryPage:
    entries = await audit_index.load(store, openings)
    loaded = await events_of(store, entries.values(), {})
    rows = [summarise(own, one.names) for one, own in loaded]
    holes = [*(set(openings) - entries.keys()), *with_holes(entries.values(), loaded)]
    stored = await store.get_many(Request, {row.id for row in rows})
    return HistoryPage(
        query,
        rows,
        newer,
        older,
        is_behind=await _is_behind(store),
        is_damaged=await are_still_kept(store, holes) or await audit_index.lacks_events(store),
        stored={request.id: request for request in stored},
    )


async def _is_behind(store: Store) -> bool:
    rows = await audit.read(
        store, audit.TRAIL, after=await audit_index.last_indexed(store), count=1
    )
    return bool(rows) and audit.order(rows[0][0])[0] < audit.millis(datetime.now(UTC) - _USUAL_LAG)

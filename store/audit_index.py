"""The index of the audit trail. It points into the trail, and can be built again from it.

    audit:index        how far the trail is indexed, and how many requests are listed
    audit:requests     hash: each request's `IndexedRequest`, by the ID of the event that opened it
    audit:opened       sorted set of those IDs, for retention
    audit:newest       hash: that ID by the request's own, which a later request may have again
    audit:segment:N    hash: for 500 listed requests, the places of those that have each term
    audit:segments     hash: the millisecond at which each segment began
    audit:group:HASH   set: the members that a group had; audit:groups says when each was last used

Decided requests are listed in order, and numbered. A search reads a few fields of each segment, so
its worst case is one round trip for every 25,000 requests, whatever the words.
"""

import asyncio
import hashlib
import secrets
from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Iterable, Mapping, Sequence
from datetime import datetime
from itertools import islice

from store import audit
from store.database import Store
from store.errors import NodgateError
from store.records.base import Frozen
from store.redis.connection import Argument

SEGMENT_SIZE = 500
_SEGMENTS_AT_ONCE = 50
_MOST_ARGUMENTS = 2000
"""Of one command in a script."""
_STATE, _REQUESTS, _OPENED = "audit:index", "audit:requests", "audit:opened"
_NEWEST, _SEGMENTS, _GROUPS = "audit:newest", "audit:segments", "audit:groups"
_EVERY = "*"
"""The term that every listed request has."""


class DamagedIndexError(NodgateError):
    def __init__(self) -> None:
        super().__init__(
            "The index of the audit trail is damaged, so this may be incomplete or wrong. "
            "Rebuild it, as docs/reference/audit.md says."
        )


class IndexedRequest(Frozen):
    request: str
    events: tuple[str, ...]
    """The IDs of its events, from the one that opened it."""
    names: dict[str, str] = {}
    """What its people were called at the time."""
    number: int | None = None
    """Its place in the list of decided requests."""


class _State(Frozen):
    last: str = audit.BEGINNING
    listed: int = 0
    nonce: str = ""
    unreadable: str = ""
    """The latest event that had to be left out."""


class IndexUpdate:
    """Changes to the index, which apply only if no other replica has changed it meanwhile."""

    def __init__(self, store: Store, stored: str) -> None:
        self._store, self._stored = store, stored
        state = _parse_state(stored)
        self.last, self._listed, self.unreadable = state.last, state.listed, state.unreadable
        self._writes: list[Sequence[Argument]] = []
        self._places: dict[int, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        self._groups: dict[frozenset[str], str] = {}

    @classmethod
    async def begin(cls, store: Store) -> "IndexUpdate":
        return cls(store, await store.call("GET", _STATE) or "")

    def save(self, entry: IndexedRequest) -> None:
        opened = entry.events[0]
        self._writes += [
            ("HSET", _REQUESTS, opened, entry.model_dump_json(exclude_defaults=True)),
            ("HSET", _NEWEST, entry.request, opened),
            ("ZADD", _OPENED, audit.order(opened)[0], opened),
        ]

    def add_to_list(self, opened: str, *, decided: str, at: datetime) -> int:
        """List a request as the latest to be decided, and return its number."""
        number, self._listed = self._listed, self._listed + 1
        segment, place = divmod(number, SEGMENT_SIZE)
        self._writes += [
            ("HSETNX", _SEGMENTS, segment, audit.order(decided)[0]),
            ("HSET", _segment(segment), f"#{place}", f"{opened} {audit.millis(at)}"),
        ]
        self.add_terms(number, [_EVERY])
        return number

    def add_terms(self, number: int, terms: Iterable[str]) -> None:
        segment, place = divmod(number, SEGMENT_SIZE)
        for term in terms:
            self._places[segment][term].append(str(place))

    def group_term(self, members: frozenset[str]) -> str:
        """A term for exactly these people, so that a large group costs a request no more."""
        if members not in self._groups:
            name = hashlib.sha256(" ".join(sorted(members)).encode()).hexdigest()[:24]
            self._groups[members] = f"group:{name}"
        return self._groups[members]

    async def keep_words(self, words: Mapping[int, set[str]]) -> None:
        """Let the requests with these numbers be found by no other words. Their readers stay."""
        for segment in {number // SEGMENT_SIZE for number in words}:
            key, first = _segment(segment), segment * SEGMENT_SIZE
            for term, places in (await self._store.call("HGETALL", key)).items():
                if not term.startswith(("#", _EVERY)) and ":" not in term:
                    numbers = [first + int(place) for place in places.split()]
                    kept = [str(n - first) for n in numbers if n not in words or term in words[n]]
                    if len(kept) < len(numbers):
                        self._writes.append(_with_places(key, term, " ".join(kept)))

    async def commit(self, *, last: str = "") -> bool:
        """Apply the changes, and note that the trail is indexed up to that event, if any."""
        last = last or self.last
        for segment, added in self._places.items():
            known = await self._store.call("HMGET", _segment(segment), *added)
            fields: list[str] = []
            for (term, places), old in zip(added.items(), known, strict=True):
                fields += (term, " ".join([old, *places] if old else places))
            for start in range(0, len(fields), _MOST_ARGUMENTS):
                some = fields[start : start + _MOST_ARGUMENTS]
                self._writes.append(("HSET", _segment(segment), *some))
        for members, term in self._groups.items():
            if not await self._store.call("EXISTS", f"audit:{term}"):
                self._writes += [("SADD", f"audit:{term}", member) for member in members]
            self._writes.append(("ZADD", _GROUPS, audit.order(last)[0], term))
        state = _State(last=last, listed=self._listed, nonce=secrets.token_hex(8))
        state = state.evolve(unreadable=self.unreadable)
        old, new = self._stored, state.model_dump_json()
        return await self._store.swap(_STATE, old=old, new=new, writes=self._writes) == old

    async def forget(self, *, before: datetime) -> bool:
        """Take out a page of the requests opened before then. Returns whether there were any."""
        store, window = self._store, ("-inf", f"({audit.millis(before)}", "LIMIT", 0, audit.PAGE)
        openings = await store.call("ZRANGEBYSCORE", _OPENED, *window)
        entries = await load(store, openings)
        latest = await newest_openings(store, {entry.request for entry in entries.values()})
        places: dict[int, set[str]] = defaultdict(set)
        for opened in openings:
            self._writes += [("HDEL", _REQUESTS, opened), ("ZREM", _OPENED, opened)]
        for opened, entry in entries.items():
            if latest.get(entry.request) == opened:
                self._writes.append(("HDEL", _NEWEST, entry.request))
            if entry.number is not None:
                places[entry.number // SEGMENT_SIZE].add(str(entry.number % SEGMENT_SIZE))
        for segment, gone in places.items():
            await self._forget_places(segment, gone)
        for term in await store.call("ZRANGEBYSCORE", _GROUPS, *window):
            self._writes += [("DEL", f"audit:{term}"), ("ZREM", _GROUPS, term)]
        return bool(self._writes)

    async def _forget_places(self, segment: int, gone: set[str]) -> None:
        key = _segment(segment)
        fields: dict[str, str] = await self._store.call("HGETALL", key)
        if set(fields.get(_EVERY, "").split()) <= gone:
            self._writes += [("DEL", key), ("HDEL", _SEGMENTS, segment)]
            return
        self._writes += [("HDEL", key, f"#{place}") for place in gone]
        for term, places in fields.items():
            if not term.startswith("#") and not gone.isdisjoint(places.split()):
                kept = " ".join(place for place in places.split() if place not in gone)
                self._writes.append(_with_places(key, term, kept))


def _with_places(key: str, term: str, places: str) -> Sequence[Argument]:
    return ("HSET", key, term, places) if places else ("HDEL", key, term)


async def openings(store: Store) -> AsyncIterator[list[str]]:
    """The opening events of all indexed requests, a page at a time. Some may come twice."""
    cursor = None
    while cursor != 0:
        cursor, rows = await store.call("ZSCAN", _OPENED, cursor or 0, "COUNT", audit.PAGE)
        yield [opened for opened, _ in rows]


async def last_indexed(store: Store) -> str:
    return _parse_state(await store.call("GET", _STATE)).last


async def lacks_events(store: Store) -> bool:
    """Whether the trail still holds an event that could not be indexed."""
    id = _parse_state(await store.call("GET", _STATE)).unreadable
    return bool(id) and await audit.find(store, audit.TRAIL, id) is not None


async def load(store: Store, openings: Collection[str]) -> dict[str, IndexedRequest]:
    found = await _fields(store, _REQUESTS, openings)
    try:
        return {opened: IndexedRequest.model_validate_json(text) for opened, text in found.items()}
    except ValueError as error:
        raise DamagedIndexError from error


async def newest_openings(store: Store, requests: Collection[str]) -> dict[str, str]:
    """For each of these request IDs, the event that last opened a request with it."""
    return await _fields(store, _NEWEST, requests)


async def group_terms_of(store: Store, user: str) -> list[str]:
    """The terms of all groups, past and present, that had this person in them."""
    terms = await store.call("ZRANGE", _GROUPS, 0, -1)
    inside = await asyncio.gather(*(store.call("SISMEMBER", f"audit:{t}", user) for t in terms))
    return [term for term, is_member in zip(terms, inside, strict=True) if is_member]


async def search(
    store: Store,
    clauses: Sequence[Sequence[str]],
    *,
    since: datetime | None,
    until: datetime | None,
    beyond: int | None,
    newest_first: bool,
) -> AsyncIterator[tuple[int, str]]:
    """The number and opening event of each request that has one term of every clause.

    Only those come that were decided in that time, and that lie beyond the given number.
    """
    segments = await _segments_between(store, since, until)
    sign = -1 if newest_first else 1
    if beyond is not None:
        segments = [one for one in segments if sign * one >= sign * (beyond // SEGMENT_SIZE)]
    segments.sort(reverse=newest_first)
    low, high = audit.millis(since) if since else 0, audit.millis(until) if until else float("inf")
    async for segment, places in _matches(store, segments, clauses):
        wanted = [f"#{place}" for place in sorted(places, reverse=newest_first)]
        for place, row in (await _fields(store, _segment(segment), wanted)).items():
            number, (opened, at) = segment * SEGMENT_SIZE + int(place[1:]), row.split()
            if (beyond is None or sign * number > sign * beyond) and low <= int(at) < high:
                yield number, opened


async def numbers_with(store: Store, searches: Sequence[Sequence[Sequence[str]]]) -> list[set[int]]:
    """For each list of clauses, the numbers of all requests that have one term of every clause."""
    segments = await _segments_between(store, None, None)
    found: list[set[int]] = [set() for _ in searches]
    for numbers, clauses in zip(found, searches, strict=True):
        async for segment, places in _matches(store, segments, clauses):
            numbers.update(segment * SEGMENT_SIZE + place for place in places)
    return found


async def listed(
    store: Store, numbers: Iterable[int], *, since: datetime | None, until: datetime | None
) -> AsyncIterator[tuple[int, str]]:
    """Those of the numbers that were decided in that time, in their order, as `search` has them."""
    segments = set(await _segments_between(store, since, until))
    low, high = audit.millis(since) if since else 0, audit.millis(until) if until else float("inf")
    places = (divmod(n, SEGMENT_SIZE) for n in numbers if n // SEGMENT_SIZE in segments)
    while some := list(islice(places, 100)):
        rows = await asyncio.gather(*(_fields(store, _segment(s), [f"#{p}"]) for s, p in some))
        for (segment, place), row in zip(some, rows, strict=True):
            for opened, at in map(str.split, row.values()):
                if low <= int(at) < high:
                    yield segment * SEGMENT_SIZE + place, opened


async def _segments_between(
    store: Store, since: datetime | None, until: datetime | None
) -> list[int]:
    after, last = await audit.id_range(store, since, until)
    began = {int(n): int(at) for n, at in (await store.call("HGETALL", _SEGMENTS)).items()}
    low, high = audit.order(after)[0], float("inf") if last == "+" else audit.order(last)[0]
    return [n for n, at in began.items() if at <= high and began.get(n + 1, low) >= low]


async def _matches(
    store: Store, segments: Sequence[int], clauses: Sequence[Sequence[str]]
) -> AsyncIterator[tuple[int, Iterable[int]]]:
    """Each segment, with the places in it that have one term of every clause."""
    clauses = clauses or [[_EVERY]]
    terms = {term for clause in clauses for term in clause}
    for start in range(0, len(segments), _SEGMENTS_AT_ONCE):
        some = segments[start : start + _SEGMENTS_AT_ONCE]
        fields = await asyncio.gather(*(_fields(store, _segment(one), terms) for one in some))
        for segment, found in zip(some, fields, strict=True):
            texts = [" ".join(found[term] for term in one if term in found) for one in clauses]
            if all(texts):
                yield segment, map(int, set.intersection(*(set(text.split()) for text in texts)))


async def _fields(store: Store, key: str, names: Collection[str]) -> dict[str, str]:
    values = await store.call("HMGET", key, *names) if names else []
    return {name: value for name, value in zip(names, values, strict=True) if value is not None}


def _parse_state(text: str | None) -> _State:
    return _State.model_validate_json(text) if text else _State()


def _segment(number: int) -> str:
    return f"audit:segment:{number}"

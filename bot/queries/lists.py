"""What each person may see: their own requests and those they may answer; admins see all.

The same rule for finished requests is in `bot.queries.history_search`.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import partial

from bot.audit.summary import listed
from bot.queries.list_pages import GrantPage, GrantRow, Home, Page, Row
from bot.requests import posted_cards
from bot.requests.on_call import load_fresh
from bot.rules import on_call, votes
from bot.rules.admin import ADMINS_ONLY
from bot.rules.roster import LookupFailedError, Roster, is_user_id
from bot.rules.titles import title
from bot.services import Services
from store import audit
from store.change import Change
from store.database import just_after, nearest
from store.records.absences import Absence
from store.records.base import micros
from store.records.batches import Batch
from store.records.events import AuditEvent
from store.records.grants import ALL_GRANTS, Grant, grants_of
from store.records.pause import Paused
from store.records.request_indexes import OVERDUE, UNCLAIMED, asked_by, decided_with, waiting_for
from store.records.requests import LIVE, Request, Status
from store.records.screens import Position
from store.snapshot import PAUSE

PAGE_SIZE = 6
HOME_SIZE = 5
MODAL_SIZE = 20
MOST_CHOICES = 100
"""What a menu of Slack's can hold."""
MOST_READ = 200
"""The requests that one count, or one search for a page's rows, may load."""
RESULT_STAYS = timedelta(minutes=1)
"""After this, a part of Home that holds only decided rows may give way to new ones."""


@dataclass(frozen=True)
class Window:
    """Which rows of a list to show."""

    start: Position | None = None
    backwards: bool = False
    """Those just before `start`."""
    kept: tuple[str, ...] = ()
    """These, whatever has become of them, so that no other row slides under the pointer."""


@dataclass(frozen=True)
class _Listing:
    """Where a list's requests come from."""

    whole: Sequence[str] = ()
    """Indexes that share no request, and all of whose requests belong to it."""
    sifted: Sequence[str] = ()
    """Indexes whose requests belong to it if `keep` says so."""
    keep: Callable[[Row], bool] = lambda _: True
    given: set[Position] = field(default_factory=set)
    """Requests that are sifted too, and have no index."""

    def has_whole(self, row: Row) -> bool:
        return any(index in row.request.listed for index in self.whole)


class UserQueries:
    """One person's view. With `cached_only`, its methods may raise NotCachedError."""

    def __init__(self, services: Services, user: str, *, cached_only: bool) -> None:
        self._services, self._store, self._user = services, services.store, user
        self._rosters = services.rosters(cached_only=cached_only)
        self._rows: dict[str, Row] = {}
        self._is_admin: bool | None = None

    async def is_admin(self) -> bool:
        if self._is_admin is None:
            admins = self._services.policy.admins
            self._is_admin = await self._rosters.apply(partial(self._among, admins))
        return self._is_admin

    async def pauses(self) -> tuple[Paused, ...]:
        found = await self._store.load(PAUSE)
        return found.pause.in_force(found.now)

    async def pending(self, window: Window) -> Page:
        """List what waits for this person or an admin, and their own that has not started."""
        own, held = asked_by(self._user), await self._held_by_pause()
        if await self.is_admin():
            return await self._page(_Listing([Status.PENDING], [own], given=held), window)
        listing = _Listing(
            [own], await self._addressed(), lambda row: row.may_answer or row.position in held, held
        )
        return await self._page(listing, window)

    async def live(self, window: Window) -> Page | None:
        """List everything that is not finished; None for anyone but an admin."""
        if await self.is_admin():
            return await self._page(_Listing(LIVE), window)
        change, now = Change(), self._store.clock()
        change.audit("action.refused", now, self._user, action="all", why=ADMINS_ONLY)
        await self._store.commit(change)
        return None

    async def latest(self, statuses: Sequence[Status]) -> list[Row]:
        """The latest in their lists, their own first. An admin has all of these statuses."""
        others = statuses if await self.is_admin() else await self._addressed()
        found = []
        for indexes in ([asked_by(self._user)], others):
            found += await self._store.page(indexes, count=MOST_CHOICES, backwards=True)
        found += await self._store.page([decided_with(self._user)], count=MODAL_SIZE)
        rows = await self._load(list(dict(found)))
        return [r for r in rows if r.may_answer or r.may_cancel or r.request.concerns(self._user)]

    async def bundle(self, id: str, window: Window) -> Page:
        """List those of a turn's requests that wait and that this person can act on."""
        batch = await self._store.get(Batch, id)
        rows = await self._load_fresh(batch.requests if batch else ())
        listing = _Listing(
            given={row.position for row in rows},
            keep=lambda row: (
                row.request.status is Status.PENDING and (row.may_answer or row.may_cancel)
            ),
        )
        return await self._page(listing, window, size=MODAL_SIZE)

    async def home(self, windows: Mapping[str, Window]) -> Home:
        """Gather Home's sections. A request is in the first one that it fits, and no other."""
        own, held = asked_by(self._user), await self._held_by_pause()
        listings = {
            "waiting": _Listing(sifted=await self._addressed(), keep=lambda row: row.may_answer),
            "own": _Listing(sifted=[own], keep=lambda row: not row.may_answer, given=held),
        }
        if await self.is_admin():
            listings["overdue"] = _Listing(
                sifted=[OVERDUE], keep=lambda row: not (row.may_answer or own in row.request.listed)
            )
            listings["unknown"] = _Listing([Status.UNKNOWN])
        sections: dict[str, Page] = {}
        shown: set[str] = set()
        for name, listing in listings.items():
            window = await self._without_old_results(windows.get(name, Window()))
            page = await self._page(listing, window, size=HOME_SIZE, fill=True)
            sections[name] = replace(page, rows=[r for r in page.rows if r.request.id not in shown])
            shown |= {row.request.id for row in page.rows}
        recent = await self._store.page([decided_with(self._user)], count=HOME_SIZE + len(shown))
        decided = await self._load([id for id, _ in recent if id not in shown])
        elsewhere = {own, *([Status.UNKNOWN] if "unknown" in listings else [])}
        decided = [row for row in decided if elsewhere.isdisjoint(row.request.listed)]
        found = await self._store.load(PAUSE, (Absence, self._user))
        sections["decided"] = Page(decided[:HOME_SIZE], found.now)
        return Home(sections, found.pause.in_force(found.now), found.get(Absence, self._user))

    async def request(self, id: str) -> tuple[Row, list[AuditEvent]] | None:
        """Load a request with its history, if it exists and this person has a part in it."""
        for row in await self._load([id]):
            if await self.has_part_in(row.request):
                return row, await audit.history(self._store, id)
        return None

    async def has_part_in(self, request: Request) -> bool:
        """Whether they asked for it, may answer it, had it or decided it, or are an admin."""
        row = await self._row(request)
        if row.may_answer or row.may_cancel or request.concerns(self._user):
            return True
        if await posted_cards.copies_for(self._store, request, self._user):
            return True
        # Whoever was asked through a bundle's summary or a digest has no copy of their own.
        events = await audit.history(self._store, request.id)
        return any(self._user in listed(event, "with") for event in events)

    async def details(self, id: str) -> Page:
        """Load a request for someone who may answer it or had a say in it, or for an admin."""
        rows = await self._load_fresh([id])
        rows = [r for r in rows if r.may_answer or r.may_mark or r.request.concerns(self._user)]
        return Page(rows, self._store.clock())

    async def grants(self, window: Window, *, size: int = PAGE_SIZE) -> GrantPage:
        index = ALL_GRANTS if await self.is_admin() else grants_of(self._user)
        walk = partial(self._positions, [index])
        found = await walk(window.start, backwards=window.backwards, count=size)
        ids = window.kept or [id for _, id in sorted(found)]
        records = await self._store.load(*((kind, id) for id in ids for kind in (Grant, Request)))
        rows = [_grant_row(records.get(Grant, id), records.get(Request, id)) for id in ids]
        ends = [(micros(grant.until), grant.id) for grant in records.all(Grant)]
        first = min(ends, default=window.start)
        before = await walk(first, backwards=True, count=1) if first else []
        after = await walk(just_after(max(ends)) if ends else first, backwards=False, count=1)
        return GrantPage(
            rows=[row for row in rows if row],
            total=await self._store.count(index),
            previous=first if before else None,
            next=after[0] if after else None,
            pauses=await self.pauses(),
        )

    def _among(self, principals: tuple[str, ...], roster: Roster) -> bool:
        """Unlike `Roster.includes`, it takes a failed look-up for a no, so a list still shows."""
        return self._user in principals or self._user in roster.members(principals)

    async def _addressed(self) -> list[str]:
        """The indexes of requests that name this person, directly or through a group."""
        groups = [who for who in self._services.policy.principals() if not is_user_id(who)]

        def mine(roster: Roster) -> list[str]:
            roster.members(groups)  # All at once, rather than a look-up after another.
            return [group for group in groups if self._among((group,), roster)]

        return [waiting_for(who) for who in (self._user, *await self._rosters.apply(mine))]

    async def _held_by_pause(self) -> set[Position]:
        """Their own approvals that an API caller cannot take for now.

        At other times these are not listed, since a caller may act on one without a word.
        """
        if not (pauses := await self.pauses()):
            return set()
        recent = await self._store.page([decided_with(self._user)], count=MOST_READ)
        return {
            row.position
            for row in await self._load([id for id, _ in recent])
            if UNCLAIMED in row.request.listed and row.request.is_approved_by_a_person
            if self._user in row.request.requesters
            if any(one.covers(row.request.ask.tool) for one in pauses)
        }

    async def _row(self, request: Request) -> Row:
        known = on_call.as_last_answered(request) if request.ruling.called else request
        try:
            seat = await self._rosters.apply(partial(votes.seat_of, known, self._user))
            may_answer = seat is not None
        except LookupFailedError:
            may_answer = self._user in request.routing.asked
        is_admin, is_own = await self.is_admin(), self._user in request.requesters
        return Row(request, may_answer, is_own or is_admin, is_admin, self._user)

    async def _load(self, ids: Sequence[str]) -> list[Row]:
        """Load rows, each once, so that a page and its count agree."""
        missing = [id for id in ids if id not in self._rows]
        for request in await self._store.get_many(Request, missing):
            self._rows[request.id] = await self._row(request)
        return [self._rows[id] for id in ids if id in self._rows]

    async def _load_fresh(self, ids: Sequence[str]) -> list[Row]:
        """Like `_load`, for a screen that a press opens: whoever has come on call may see it."""
        for request in await load_fresh(self._services, ids):
            self._rows[request.id] = await self._row(request)
        return await self._load(ids)

    async def _without_old_results(self, window: Window) -> Window:
        rows, long_ago = await self._load(window.kept), self._store.clock() - RESULT_STAYS
        requests = [row.request for row in rows]
        if rows and all(
            one.status not in LIVE and one.decision and one.decision.at < long_ago
            for one in requests
        ):
            return Window(start=rows[0].position)
        return window

    async def _page(
        self, listing: _Listing, window: Window, *, size: int = PAGE_SIZE, fill: bool = False
    ) -> Page:
        """Make a page. With `fill`, new rows may follow those that are kept."""
        rows = await self._load(window.kept)
        if not rows and window.backwards:
            rows = (await self._find(listing, window.start, size, backwards=True))[0][::-1]
            rows = rows if len(rows) == size else []
        start = (
            just_after(rows[-1].position) if rows else None if window.backwards else window.start
        )
        room = size - len(rows) if fill or not rows else 0
        more, following = await self._find(listing, start, room)
        if not (rows := rows + more) and start:  # All that was on it has gone meanwhile.
            return await self._page(listing, Window(start, backwards=True), size=size)
        earlier = rows and (await self._find(listing, rows[0].position, 0, backwards=True))[1]
        total, is_estimate = await self._count(listing)
        return Page(
            rows=rows,
            now=self._store.clock(),
            total=total,
            is_estimate=is_estimate,
            previous=rows[0].position if earlier else None,
            next=following,
            pauses=await self.pauses(),
        )

    async def _find(
        self, listing: _Listing, start: Position | None, count: int, *, backwards: bool = False
    ) -> tuple[list[Row], Position | None]:
        """Find so many rows, the nearest first, and where the list goes on."""
        rows: list[Row] = []
        indexes, step = [*listing.whole, *listing.sifted], 2 * PAGE_SIZE
        for _ in range(0, MOST_READ, step):
            found = await self._positions(indexes, start, backwards=backwards, count=step)
            found = nearest({*found, *listing.given}, start, backwards=backwards)[:step]
            for row in await self._load([id for _, id in found]):
                if listing.has_whole(row) or listing.keep(row):
                    if len(rows) == count:
                        return rows, row.position
                    rows.append(row)
            if len(found) < step:
                return rows, None
            start = found[-1] if backwards else just_after(found[-1])
        return rows, start

    async def _positions(
        self, indexes: Sequence[str], start: Position | None, *, backwards: bool, count: int
    ) -> list[Position]:
        rows = await self._store.page(indexes, start=start, count=count, backwards=backwards)
        return [(score, id) for id, score in rows]

    async def _count(self, listing: _Listing) -> tuple[int, bool]:
        """Count a list's requests, and say whether some were counted without being read."""
        found = await self._store.page(listing.sifted, count=MOST_READ + 1)
        ids = [id for id, _ in found[:MOST_READ]] + [id for _, id in listing.given]
        rows = await self._load(ids)
        total = sum(listing.keep(row) and not listing.has_whole(row) for row in rows)
        total += sum([await self._store.count(index) for index in listing.whole])
        if len(found) <= MOST_READ:
            return total, False
        largest = max([await self._store.count(index) for index in listing.sifted])
        return total + max(largest - MOST_READ, 1), True


def _grant_row(grant: Grant | None, given_on: Request | None) -> GrantRow | None:
    """One that has ended is described by the request on whose card it was given."""
    place = given_on.place if given_on else None
    if grant:
        what = f"repeats of “{title(given_on)}”" if grant.call and given_on else grant.tool
        what = ", ".join(cover.text for cover in grant.covers) or what
        return GrantRow(grant.id, what, grant.owner, grant.requester, place, grant.until)
    if given_on and given_on.decision and given_on.decision.by:
        owner = given_on.decision.by[-1]
        return GrantRow(given_on.id, given_on.ask.tool, owner, given_on.requester, place, None)
    return None

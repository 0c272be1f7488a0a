"""What each person may see: their own requests and those they may answer; admins see all."""

from collections.abc import Callable, Sequence
from functools import partial

from bot.pages import Home, Page, Row
from bot.rules import votes
from bot.rules.admin import ADMINS_ONLY
from bot.rules.roster import LookupFailedError, Roster, is_user_id
from bot.services import Services
from store import audit
from store.change import Change
from store.records.absences import Absence
from store.records.events import AuditEvent
from store.records.grants import ALL_GRANTS, Grant, grants_of
from store.records.requests import (
    LIVE,
    OVERDUE,
    Request,
    Status,
    asked_by,
    decided_with,
    waiting_for,
)
from store.snapshot import PAUSE

PAGE_SIZE = 6
HOME_SIZE = 5
_MOST_FETCHES = 10


class UserQueries:
    """One person's view. With `cached_only`, its methods may raise NotCachedError."""

    def __init__(self, services: Services, user: str, *, cached_only: bool) -> None:
        self._services, self._store, self._user = services, services.store, user
        self._rosters = services.rosters(cached_only=cached_only)

    async def is_admin(self) -> bool:
        return await self._rosters.apply(partial(self._among, self._services.policy.admins))

    async def pending(self, start: int | None) -> Page:
        if await self.is_admin():
            return await self._page([Status.PENDING], start)
        indexes = [asked_by(self._user), *await self._addressed()]
        return await self._page(indexes, start, keep=lambda row: row.may_answer or row.may_cancel)

    async def live(self, start: int | None) -> Page | None:
        """Everything that is not finished; None for anyone but an admin."""
        if await self.is_admin():
            return await self._page(LIVE, start)
        refused = AuditEvent(at=self._store.clock(), event="action.refused", by=self._user)
        details = {"action": "all", "why": ADMINS_ONLY}
        await self._store.commit(Change(events=[refused.evolve(details=details)]))
        return None

    async def home(self) -> Home:
        page = partial(self._page, start=None, size=HOME_SIZE)
        sections = {
            "Waiting for you": await page(await self._addressed(), keep=lambda row: row.may_answer),
            "Asked by you": await page([asked_by(self._user)]),
        }
        if await self.is_admin():
            sections["Overdue"] = await page([OVERDUE])
            sections["Outcome unknown"] = await page([Status.UNKNOWN])
        sections["Recently decided"] = await page([decided_with(self._user)])
        found = await self._store.load(PAUSE, (Absence, self._user))
        pause = found.pause
        return Home(sections, pause.by, found.get(Absence, self._user))

    async def request(self, id: str) -> tuple[Row, list[AuditEvent]] | None:
        """A request with its history, if it exists and this person has a part in it."""
        if not (request := await self._store.get(Request, id)):
            return None
        row = await self._row(request)
        was_sent = any(copy.reader == self._user for copy in request.copies)
        if not (row.may_answer or row.may_cancel or was_sent or request.concerns(self._user)):
            return None
        return row, await audit.history(self._store, id)

    async def grants(self, start: int | None) -> tuple[list[Grant], int | None]:
        """A page of them, and where the next starts."""
        index = ALL_GRANTS if await self.is_admin() else grants_of(self._user)
        rows = await self._store.page([index], start=start, count=PAGE_SIZE + 1)
        given = await self._store.get_many(Grant, (id for id, _ in rows[:PAGE_SIZE]))
        return given, rows[-1][1] if len(rows) > PAGE_SIZE else None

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

    async def _row(self, request: Request) -> Row:
        try:
            seat = await self._rosters.apply(partial(votes.votes_for_whom, request, self._user))
            may_answer = seat is not None
        except LookupFailedError:
            may_answer = self._user in request.asked
        return Row(request, may_answer, self._user == request.requester or await self.is_admin())

    async def _page(
        self,
        indexes: Sequence[str],
        start: int | None,
        *,
        size: int = PAGE_SIZE,
        keep: Callable[[Row], bool] = lambda _: True,
    ) -> Page:
        rows: list[Row] = []
        for _ in range(_MOST_FETCHES):
            wanted = size - len(rows)
            found = await self._store.page(indexes, start=start, count=wanted + 1)
            requests = await self._store.get_many(Request, (id for id, _ in found[:wanted]))
            rows += filter(keep, [await self._row(request) for request in requests])
            start = found[wanted][1] if len(found) > wanted else None
            if start is None or len(rows) == size:
                break
        return Page(rows, start, self._store.clock())

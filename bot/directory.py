"""Looking people up, and feeding rules the facts that they turn out to need."""

import asyncio
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal, Protocol, TypeVar

import structlog

from bot.rules.roster import LookupFailedError, NeedsLookup, Roster
from store.database import Store
from store.records.absences import Absence, Span
from store.snapshot import LOSS, Snapshot

log = structlog.get_logger()
T = TypeVar("T")


@dataclass(frozen=True)
class Person:
    name: str
    kind: Literal["member", "guest", "outsider", "bot"]
    active: bool = True
    zone: str = "UTC"
    email: str = ""


class Directory(Protocol):
    """The workspace's people. Look-ups raise LookupFailedError when it does not answer."""

    def cached(self, principal: str) -> frozenset[str] | None:
        """The answer of `members`, if a recent one is at hand."""

    def cached_user(self, who: str) -> str | None:
        """Who has this ID or e-mail address, if Slack has lately said that someone does."""

    def last_known(self, address: str) -> str | None:
        """Whose e-mail address it was when it was last looked up, however long ago."""

    async def members(self, principal: str) -> frozenset[str]:
        """The user IDs behind a group or an e-mail address; none if there is no such thing."""

    async def person(self, user: str) -> Person | None: ...

    async def is_in(self, channel: str, user: str) -> bool:
        """Whether they are a member of a channel. False if the bot may not know."""

    async def names(self, users: Iterable[str]) -> dict[str, str]:
        """What to call people. An ID stands in for a name that cannot be found."""


class NotCachedError(Exception):
    """The answer needs a look-up, and the caller has no time for one."""


class RosterLoader:
    """Applies rules, fetching the groups and absences that they ask for, once each."""

    def __init__(self, store: Store, directory: Directory, *, cached_only: bool = False) -> None:
        self._store, self._directory, self.cached_only = store, directory, cached_only
        self._groups: dict[str, frozenset[str] | None] = {}
        self._absences: dict[str, Span | None] = {}

    async def apply(self, rule: Callable[[Roster], T]) -> T:
        while True:
            try:
                return rule(Roster(self._groups, self._absences))
            except NeedsLookup as missing:
                await self._add_groups(missing.principals)
                await self._add_absences(missing.absences)

    async def _add_groups(self, principals: tuple[str, ...]) -> None:
        if self.cached_only and any(self._directory.cached(p) is None for p in principals):
            raise NotCachedError
        found = await asyncio.gather(*map(self._members, principals))
        self._groups.update(zip(principals, found, strict=True))

    async def _members(self, principal: str) -> frozenset[str] | None:
        try:
            return await self._directory.members(principal)
        except LookupFailedError as error:
            log.warning("directory.failed", principal=principal, cause=str(error))
            return None

    async def _add_absences(self, users: tuple[str, ...]) -> None:
        if users:
            found = await self._store.load_at_once(LOSS, *((Absence, user) for user in users))
            self._absences |= {user: _current(user, found) for user in users}


def _current(user: str, found: Snapshot) -> Span | None:
    away = found.get(Absence, user)
    return away.at(found.now) if away and not away.may_have_ended(found.loss) else None

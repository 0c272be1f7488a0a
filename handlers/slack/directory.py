"""Slack's users and groups, remembered for a short while."""

import asyncio
from collections.abc import Callable, Coroutine, Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any, Generic, TypeVar

import structlog

from bot.directory import Person
from bot.rules.roster import LookupFailedError, is_user_id
from handlers.slack.client import Payload, SlackBusyError, SlackClient, SlackError
from store.errors import NodgateError

log = structlog.get_logger()
T = TypeVar("T")
Groups = dict[str, frozenset[str]]

GROUP_AGE = timedelta(minutes=2)
"""How long someone who has left a group may still answer for it."""
PERSON_AGE = timedelta(minutes=10)
NAME_AGE = timedelta(days=1)
CHANNEL_PATIENCE, CHANNEL_KEPT = timedelta(seconds=5), timedelta(days=1)
"""While Slack does not say in time who is in a channel, its last answer holds so long."""
ADDRESS_KEPT_FRESH = timedelta(days=1)
REFRESH_EVERY = timedelta(minutes=1)
MISSES_BEFORE_LISTING = 10
"""So many people looked up one by one within a minute, and it is cheaper to list everyone."""
_PAGE = 1000
_MOST_REMEMBERED = 100_000


class _TtlCache(Generic[T]):
    """Answers with a maximum age. Those who ask for the same thing at once share one look-up."""

    def __init__(
        self,
        fetch: Callable[[str], Coroutine[Any, Any, T]],
        clock: Callable[[], datetime],
        age: timedelta,
    ) -> None:
        self._fetch, self._clock, self._age = fetch, clock, age
        self._known: dict[str, tuple[datetime, T]] = {}
        self._asking: dict[str, asyncio.Task[T]] = {}

    def recent(self, key: str, age: timedelta | None = None) -> tuple[T] | None:
        known = self._known.get(key)
        return (known[1],) if known and self._clock() - known[0] < (age or self._age) else None

    async def get(self, key: str) -> T:
        if recent := self.recent(key):
            return recent[0]
        return await self.refresh(key)

    async def refresh(self, key: str) -> T:
        if key not in self._asking:
            self._asking[key] = asyncio.create_task(self._learn(key))
        return await asyncio.shield(self._asking[key])

    async def _learn(self, key: str) -> T:
        asked_at = self._clock()
        try:
            value = await self._fetch(key)
        except SlackError as error:
            raise LookupFailedError(str(error)) from error
        finally:
            del self._asking[key]
        self.put(key, value, asked_at)
        return value

    def put(self, key: str, value: T, asked_at: datetime) -> None:
        self._known.pop(key, None)
        self._known[key] = asked_at, value
        if len(self._known) > _MOST_REMEMBERED:
            del self._known[next(iter(self._known))]


class SlackDirectory:
    def __init__(self, slack: SlackClient, clock: Callable[[], datetime]) -> None:
        self._slack, self._clock = slack, clock
        self._wanted: dict[str, datetime] = {}
        self._handles: dict[str, str] = {}
        self._misses, self._many_missed = 0, asyncio.Event()
        self._groups = _TtlCache(self._fetch_groups, clock, GROUP_AGE)
        self._addresses = _TtlCache(self._fetch_address, clock, PERSON_AGE)
        self._people = _TtlCache(self._fetch_person, clock, PERSON_AGE)
        self._channels = _TtlCache(self._fetch_channel, clock, GROUP_AGE)

    async def keep_fresh(self) -> None:
        """Refresh in the background for ever, so that a press or a card seldom waits for it."""
        await asyncio.gather(self._refresh_principals(), self._list_people_when_missed())

    async def _refresh_principals(self) -> None:
        while True:
            await asyncio.sleep(REFRESH_EVERY.total_seconds())
            self._misses = 0
            if self._groups.recent("", timedelta.max):
                with suppress(NodgateError):  # Whoever needs them next asks, and is told.
                    await self._groups.refresh("")
            with suppress(NodgateError):
                await self._refresh_addresses()

    async def _refresh_addresses(self) -> None:
        """Renew the addresses that were asked for lately, one by one or with everyone."""
        since = self._clock() - ADDRESS_KEPT_FRESH
        self._wanted = {address: at for address, at in self._wanted.items() if at > since}
        ageing = [one for one in self._wanted if not self._addresses.recent(one, PERSON_AGE * 0.8)]
        if len(ageing) >= MISSES_BEFORE_LISTING:
            self._many_missed.set()
            return
        for address in ageing:
            await self._addresses.refresh(address)

    async def _list_people_when_missed(self) -> None:
        while await self._many_missed.wait():
            try:
                await self._list_people()
            except NodgateError as error:
                log.warning("directory.failed", principal="everyone", cause=str(error))
            await asyncio.sleep(PERSON_AGE.total_seconds() / 2)
            self._many_missed.clear()

    async def _list_people(self) -> None:
        cursor = None
        while True:
            asked_at = self._clock()
            try:
                page = await self._slack.call("users.list", limit=_PAGE, cursor=cursor)
            except SlackBusyError as busy:
                await asyncio.sleep(busy.wait.total_seconds())
                continue
            for user in page["members"]:
                person = self._read_person(user["id"], user)
                self._people.put(user["id"], person, asked_at)
                if person.email and person.active and person.kind in ("member", "guest"):
                    self._addresses.put(person.email.lower(), frozenset([user["id"]]), asked_at)
            if not (cursor := (page.get("response_metadata") or {}).get("next_cursor")):
                return

    def cached(self, principal: str) -> frozenset[str] | None:
        if _is_address(principal):
            found = self._addresses.recent(principal.lower())
            return found[0] if found else None
        groups = self._groups.recent("")
        return groups[0].get(principal.lower(), frozenset()) if groups else None

    def cached_user(self, who: str) -> str | None:
        if not _is_address(who):
            return who if any(self._people.recent(who) or ()) else None
        self._wanted[who.lower()] = self._clock()
        return min(self.cached(who) or (), default=None)

    def last_known(self, address: str) -> str | None:
        found = self._addresses.recent(address.lower(), timedelta.max)
        return min(found[0], default=None) if found else None

    async def members(self, principal: str) -> frozenset[str]:
        if _is_address(principal):
            self._wanted[principal.lower()] = self._clock()
            return await self._addresses.get(principal.lower())
        return (await self._groups.get("")).get(principal.lower(), frozenset())

    async def everyone(self, principals: Iterable[str]) -> set[str]:
        """The people whom these name, in person or through a group or an address."""
        found = [{who} if is_user_id(who) else await self.members(who) for who in principals]
        return set().union(*found)

    async def person(self, user: str) -> Person | None:
        return await self._people.get(user)

    async def is_in(self, channel: str, user: str) -> bool:
        try:
            async with asyncio.timeout(CHANNEL_PATIENCE.total_seconds()):
                return user in await self._channels.get(channel)
        except (LookupFailedError, TimeoutError) as error:
            if (known := self._channels.recent(channel, CHANNEL_KEPT)) and user in known[0]:
                return True
            raise LookupFailedError("Slack did not say who is in that channel.") from error

    async def exists(self, principal: str) -> bool:
        if is_user_id(principal):
            return await self.person(principal) is not None
        if _is_address(principal):
            return bool(await self.members(principal))
        return principal.lower() in await self._groups.get("")

    async def handles(self) -> list[str]:
        return [name for name in await self._groups.get("") if name.startswith("@")]

    async def names(self, users: Iterable[str]) -> dict[str, str]:
        """Find what to call people and groups without pinging them. An ID stands in for a name."""
        ids = list(dict.fromkeys(users))
        return dict(zip(ids, await asyncio.gather(*map(self._name, ids)), strict=True))

    async def _name(self, id: str) -> str:
        with suppress(LookupFailedError):
            if id.startswith("S"):
                await self._groups.get("")
                return self._handles.get(id, id)
            known = self._people.recent(id, NAME_AGE)
            if person := known[0] if known else await self.person(id):
                return person.name
        return id

    async def _fetch_groups(self, _: str) -> Groups:
        # One call for all groups, because Slack allows only 20 a minute for single ones.
        groups: Groups = {}
        for group in (await self._slack.call("usergroups.list", include_users=True))["usergroups"]:
            members = frozenset(group.get("users", ()))
            groups[group["id"].lower()] = groups[f"@{group['handle'].lower()}"] = members
            self._handles[group["id"]] = f"@{group['handle']}"
        return groups

    async def _fetch_channel(self, channel: str) -> frozenset[str]:
        try:
            pages = self._slack.pages("conversations.members", channel=channel, limit=_PAGE)
            return frozenset([who async for page in pages for who in page["members"]])
        except SlackError as error:
            if error.code in ("channel_not_found", "missing_scope"):
                return frozenset()
            raise

    async def _fetch_address(self, address: str) -> frozenset[str]:
        user = await self._user("users.lookupByEmail", email=address)
        return frozenset([user["id"]] if user else [])

    async def _fetch_person(self, id: str) -> Person | None:
        user = await self._user("users.info", user=id)
        return self._read_person(id, user) if user else None

    def _read_person(self, id: str, user: Payload) -> Person:
        us = self._slack.identity
        enterprise = (user.get("enterprise_user") or {}).get("enterprise_id")
        colleague = user.get("team_id") == us.team or (enterprise and enterprise == us.enterprise)
        guest = user.get("is_restricted") or user.get("is_ultra_restricted")
        bot = user.get("is_bot") or id == "USLACKBOT"
        return Person(
            name=user.get("real_name") or user.get("name") or id,
            kind="outsider" if not colleague else "bot" if bot else "guest" if guest else "member",
            active=not user.get("deleted"),
            zone=user.get("tz") or "UTC",
            email=(user.get("profile") or {}).get("email") or "",
        )

    async def _user(self, method: str, **arguments: str) -> Payload | None:
        self._misses += 1
        if self._misses >= MISSES_BEFORE_LISTING:
            self._many_missed.set()
        try:
            user: Payload = (await self._slack.call(method, **arguments))["user"]
        except SlackError as error:
            if error.code in ("user_not_found", "users_not_found", "user_not_visible"):
                return None
            raise
        return user


def _is_address(principal: str) -> bool:
    return "@" in principal[1:]

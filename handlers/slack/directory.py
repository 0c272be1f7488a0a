"""Slack's users and groups, remembered for a short while."""

import asyncio
from collections.abc import Callable, Coroutine, Iterable
from datetime import datetime, timedelta
from typing import Any, Generic, TypeVar

from bot.directory import Person
from bot.rules.roster import LookupFailedError, is_user_id
from handlers.slack.client import Payload, SlackClient, SlackError

T = TypeVar("T")
Groups = dict[str, frozenset[str]]

GROUP_AGE = timedelta(minutes=2)
"""How long someone who has left a group may still answer for it."""
PERSON_AGE = timedelta(minutes=10)
_MOST_REMEMBERED = 20_000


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

    def recent(self, key: str) -> tuple[T] | None:
        known = self._known.get(key)
        return (known[1],) if known and self._clock() - known[0] < self._age else None

    async def get(self, key: str) -> T:
        if recent := self.recent(key):
            return recent[0]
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
        self._known.pop(key, None)
        self._known[key] = asked_at, value
        if len(self._known) > _MOST_REMEMBERED:
            del self._known[next(iter(self._known))]
        return value


class SlackDirectory:
    def __init__(self, slack: SlackClient, clock: Callable[[], datetime]) -> None:
        self._slack = slack
        self._groups = _TtlCache(self._fetch_groups, clock, GROUP_AGE)
        self._addresses = _TtlCache(self._fetch_address, clock, PERSON_AGE)
        self._people = _TtlCache(self._fetch_person, clock, PERSON_AGE)

    def cached(self, principal: str) -> frozenset[str] | None:
        if _is_address(principal):
            found = self._addresses.recent(principal)
            return found[0] if found else None
        groups = self._groups.recent("")
        return groups[0].get(principal.lower(), frozenset()) if groups else None

    async def members(self, principal: str) -> frozenset[str]:
        if _is_address(principal):
            return await self._addresses.get(principal)
        return (await self._groups.get("")).get(principal.lower(), frozenset())

    async def person(self, user: str) -> Person | None:
        return await self._people.get(user)

    async def exists(self, principal: str) -> bool:
        if is_user_id(principal):
            return await self.person(principal) is not None
        if _is_address(principal):
            return bool(await self.members(principal))
        return principal.lower() in await self._groups.get("")

    async def handles(self) -> list[str]:
        return [name for name in await self._groups.get("") if name.startswith("@")]

    async def names(self, users: Iterable[str]) -> dict[str, str]:
        """What to call these people without pinging them. An ID stands in for an unknown name."""

        async def name(user: str) -> str:
            try:
                person = await self.person(user)
            except LookupFailedError:
                return user
            return person.name if person else user

        return {user: await name(user) for user in dict.fromkeys(users)}

    async def _fetch_groups(self, _: str) -> Groups:
        # One call for all groups, because Slack allows only 20 a minute for single ones.
        groups: Groups = {}
        for group in (await self._slack.call("usergroups.list", include_users=True))["usergroups"]:
            members = frozenset(group.get("users", ()))
            groups[group["id"].lower()] = groups[f"@{group['handle'].lower()}"] = members
        return groups

    async def _fetch_address(self, address: str) -> frozenset[str]:
        user = await self._user("users.lookupByEmail", email=address)
        return frozenset([user["id"]] if user else [])

    async def _fetch_person(self, id: str) -> Person | None:
        if not (user := await self._user("users.info", user=id)):
            return None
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
        )

    async def _user(self, method: str, **arguments: str) -> Payload | None:
        try:
            user: Payload = (await self._slack.call(method, **arguments))["user"]
        except SlackError as error:
            if error.code in ("user_not_found", "users_not_found", "user_not_visible"):
                return None
            raise
        return user


def _is_address(principal: str) -> bool:
    return "@" in principal[1:]

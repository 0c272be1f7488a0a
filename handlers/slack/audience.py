"""Whether people of another organisation can read a channel. All that is sent to one asks here."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from weakref import WeakValueDictionary

import structlog

from bot.directory import Directory
from bot.rules.roster import LookupFailedError, is_user_id
from handlers.slack.client import Payload, SlackBusyError, SlackClient, SlackError
from handlers.slack.pacing import is_awaited
from store import latest
from store.change import Change
from store.database import Store
from store.records.base import Frozen
from store.records.outbox import HideCards

log = structlog.get_logger()
READ_SCOPES = frozenset({"channels:read", "groups:read", "im:read", "mpim:read"})
FRESH_FOR = timedelta(minutes=1)
RENEWED_AFTER = timedelta(seconds=10)
"""So that a busy channel costs few writes, and an event that comes late undoes no later one."""
KEPT_FOR = timedelta(days=30)
PATIENCE = timedelta(seconds=3)


class _Known(Frozen):
    shared: bool
    at: datetime
    swept: bool = False
    """Whether the hiding of its earlier cards has been queued since it was shared."""


class Audience:
    """Slack says it with each event, and when it is asked. The replicas share what they learn."""

    def __init__(self, store: Store, slack: SlackClient, directory: Directory) -> None:
        self._store, self._slack, self._directory = store, slack, directory
        self._asking: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def has_outsiders(self, channel: str) -> bool:
        """Whether it is shared, or Slack does not say.

        What nobody is waiting for raises SlackBusyError instead, and is sent when there is room.
        """
        if is_user_id(channel):  # A DM to someone whom the policy or an admin named.
            return False
        async with self._asking.setdefault(channel, asyncio.Lock()):
            known, now = await self._known(channel), self._store.clock()
            # A DM never gains a member.
            if known and (now - known.at < FRESH_FOR or channel.startswith("D")):
                return known.shared
            if all(map(self._slack.identity.lacks, READ_SCOPES)):
                return not known or known.shared
            return await self._ask(channel, known)

    async def had_outsiders(self, channel: str) -> bool:
        """Like `has_outsiders`, for a hint that must hold nothing up. An old answer will do."""
        if known := await self._known(channel):
            return known.shared
        with suppress(SlackBusyError):
            return await self.has_outsiders(channel)
        return True

    async def is_outsider(self, user: str, channel: str) -> bool:
        """Whether someone who acted in a channel is of another organisation, or may be."""
        if not await self.has_outsiders(channel):
            return False
        with suppress(LookupFailedError):
            if person := await self._directory.person(user):
                return person.kind == "outsider"
        return True

    async def colleagues(self, users: Iterable[str]) -> list[str]:
        """Keep those who may be sent what a channel hides. Raises LookupFailedError."""
        people = {who: await self._directory.person(who) for who in users}
        return [who for who, one in people.items() if one and one.active and one.kind != "outsider"]

    async def hear(self, channel: str, body: Payload) -> None:
        """Learn from the envelope of an event in a channel."""
        shared, sent = body.get("is_ext_shared_channel"), body.get("event_time")
        if not (isinstance(shared, bool) and isinstance(sent, int)):
            return
        at = datetime.fromtimestamp(min(max(sent, 0), self._store.clock().timestamp()), UTC)
        known = await self._known(channel)
        if not known or (shared and not known.swept) or at - known.at > RENEWED_AFTER:
            await self._learn(channel, known, _Known(shared=shared, at=at))

    async def hear_of_new_id(self, former: str, channel: str) -> None:
        """Slack gives a private channel a new ID when someone begins to share it."""
        await self._hide(channel, _Known(shared=True, at=self._store.clock()), former)

    async def _ask(self, channel: str, known: _Known | None) -> bool:
        at = self._store.clock()
        try:
            async with asyncio.timeout(PATIENCE.total_seconds()):
                answer = await self._slack.call("conversations.info", channel=channel)
        except (SlackError, TimeoutError) as error:
            if isinstance(error, SlackBusyError) and not is_awaited():
                raise
            if known and isinstance(error, SlackError) and error.code == "missing_scope":
                return known.shared
            log.warning("audience.unknown", channel=channel, cause=str(error) or "No answer.")
            return True
        # Events deny that a channel is shared until the invitation is accepted, so a sweep waits.
        shared, invited = map(answer["channel"].get, ("is_ext_shared", "is_pending_ext_shared"))
        if invited and not shared:
            await self._remember(channel, _Known(shared=True, at=at))
        else:
            await self._learn(channel, known, _Known(shared=bool(shared), at=at))
        return bool(shared or invited)

    async def _learn(self, channel: str, before: _Known | None, now: _Known) -> None:
        """Outsiders read a channel's history too, so the cards that are there must be hidden."""
        if now.shared and not (before and before.swept) and not channel.startswith("D"):
            await self._hide(channel, now)
        await self._remember(channel, now.evolve(swept=now.shared))

    async def _hide(self, channel: str, now: _Known, former: str = "") -> None:
        await self._remember(channel, now)  # First, or they could be redrawn whole.
        change = Change(urgent=False)
        change.push(HideCards(channel=channel, former=former))
        await self._store.commit(change)

    async def _known(self, channel: str) -> _Known | None:
        text = await latest.get(self._store, f"audience:{channel}")
        return _Known.model_validate_json(text) if text else None

    async def _remember(self, channel: str, known: _Known) -> None:
        await latest.put(self._store, f"audience:{channel}", known.model_dump_json(), KEPT_FOR)

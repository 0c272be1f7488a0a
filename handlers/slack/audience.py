"""Whether people of another organisation can read a channel. All that is sent to one asks here."""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from weakref import WeakValueDictionary

import structlog

from bot.directory import Directory
from bot.outbox.pacing import is_awaited
from bot.rules.roster import LookupFailedError, is_user_id
from handlers.slack.client import Payload, SlackBusyError, SlackClient, SlackError
from store import latest
from store.database import Store
from store.records.base import Frozen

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
            scopes = self._slack.identity.scopes
            if scopes is not None and not scopes & READ_SCOPES:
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

    async def hear(self, channel: str, body: Payload) -> None:
        """Learn from the envelope of an event in a channel."""
        shared, sent = body.get("is_ext_shared_channel"), body.get("event_time")
        if not (isinstance(shared, bool) and isinstance(sent, int)):
            return
        at = datetime.fromtimestamp(min(max(sent, 0), self._store.clock().timestamp()), UTC)
        known = await self._known(channel)
        if not known or (shared and not known.shared) or at - known.at > RENEWED_AFTER:
            await self._remember(channel, _Known(shared=shared, at=at))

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
        shared = any(map(answer["channel"].get, ("is_ext_shared", "is_pending_ext_shared")))
        await self._remember(channel, _Known(shared=shared, at=at))
        return shared

    async def _known(self, channel: str) -> _Known | None:
        text = await latest.get(self._store, f"audience:{channel}")
        return _Known.model_validate_json(text) if text else None

    async def _remember(self, channel: str, known: _Known) -> None:
        await latest.put(self._store, f"audience:{channel}", known.model_dump_json(), KEPT_FOR)

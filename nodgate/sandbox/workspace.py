"""The state of the workspace: who is in it, what was posted, and who was notified."""

import asyncio
import mimetypes
import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import TypeVar
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from nodgate.sandbox.errors import RefusedError, SandboxError, ViolationError
from nodgate.sandbox.layout import Json
from nodgate.sandbox.markup import Mrkdwn, Names
from nodgate.sandbox.model import (
    Call,
    Channel,
    File,
    Group,
    Message,
    Person,
    Ping,
    ResponseUrl,
    Status,
    Trigger,
    View,
)

T = TypeVar("T")
STATUS_LIFETIME = timedelta(minutes=2)
PROCESSING_LIFETIME = timedelta(hours=1)
SLACKBOT = Person("USLACKBOT", "slackbot", "Slackbot", system=True)


class Workspace:
    """People, groups and channels are named by handle or name, as a person would name them."""

    def __init__(self, manifest: Json, now: Callable[[], datetime] | None = None) -> None:
        self.now = now or (lambda: datetime.now(UTC))
        self.url = ""
        self._manifest_scopes = manifest.get("oauth_config", {}).get("scopes", {}).get("bot", [])
        self.scopes: list[str] = list(self._manifest_scopes)
        """What the token has. Remove one for an app that was installed before it asked for it."""
        self.org_wide = False
        """Whether the app is installed for a whole Enterprise organisation."""
        self.features: Json = manifest.get("features", {})
        self.settings: Json = manifest.get("settings", {})
        self.subscribed = self.settings.get("event_subscriptions", {}).get("bot_events", [])
        self.commands = {one["command"]: one for one in self.features.get("slash_commands", [])}
        if self.commands and "commands" not in self.scopes:
            raise SandboxError("The manifest's slash commands need the scope commands.")
        self.names = Names()
        self.people: dict[str, Person] = {}
        self.senders: dict[str, Person] = {}
        """The workflows and webhooks that have posted, by name."""
        self.groups: dict[str, Group] = {}
        self.channels: dict[str, Channel] = {}
        self.users_by_id: dict[str, Person] = {}
        self.users_by_email: dict[str, Person] = {}
        self.channels_by_id: dict[str, Channel] = {}
        self.modals: defaultdict[str, list[View]] = defaultdict(list)
        self.homes: dict[str, View] = {}
        self.views_by_id: dict[str, View] = {}
        self.triggers: dict[str, Trigger] = {}
        self.response_urls: dict[str, ResponseUrl] = {}
        self.files: dict[str, File] = {}
        self.thread_statuses: dict[tuple[str, str], Status] = {}
        self.sessions: dict[tuple[str, str], Status] = {}
        self.scheduled: dict[tuple[str, str], float] = {}
        """When each scheduled message is due, by its channel and ID. None is ever posted."""
        self.pings: list[Ping] = []
        self.calls: list[Call] = []
        self.violations: list[str] = []
        self.version = 0
        self._log: dict[str, Message] = {}
        self._pings: defaultdict[str, list[Ping]] = defaultdict(list)
        self._ephemerals: defaultdict[str, dict[str, Message]] = defaultdict(dict)
        self._last_ts = 0
        self._change = asyncio.Event()

        name = self.features.get("bot_user", {}).get("display_name", "bot")
        self.bot = Person(self._new_id("user", "U", f"@{name}"), name, name, bot=True)
        self.users_by_id[self.bot.id] = self.bot

    def _new_id(self, kind: str, prefix: str, name: str, id: str | None = None) -> str:
        id = id or prefix + re.sub(r"[^A-Z0-9]", "", name.upper())
        if id in self.names.by_id:
            raise SandboxError(f"{name} would get the ID of {self.names.by_id[id]}; rename it.")
        self.names.add(kind, id, name)
        self.changed()
        return id

    def add_person(
        self,
        handle: str,
        name: str | None = None,
        title: str = "",
        email: str | None = None,
        guest: bool = False,
        external: bool = False,
        bot: bool = False,
        id: str | None = None,
        time_zone: str = "UTC",
    ) -> str:
        """Add a person and their DM with the app. The ID defaults to U plus the handle."""
        try:
            ZoneInfo(time_zone)
        except (ZoneInfoNotFoundError, ValueError):
            raise SandboxError(f"{time_zone} is not a time zone such as Europe/Berlin.") from None
        id = self._new_id("user", "U", f"@{handle}", id)
        email = email or f"{handle}@example.com"
        person = Person(id, handle, name or handle.title(), title, email, guest, external, bot)
        person.time_zone = time_zone
        self.people[handle] = self.users_by_id[id] = self.users_by_email[email.lower()] = person
        dm = Channel(f"D{id[1:]}", "directmessage", [handle], "im")
        self.channels_by_id[dm.id] = dm
        return id

    def add_group(self, handle: str, members: list[str], id: str | None = None) -> str:
        members = [self.person(member).handle for member in members]
        id = self._new_id("usergroup", "S", f"@{handle}", id)
        self.groups[handle] = Group(id, handle, members)
        return id

    def add_channel(
        self,
        name: str,
        members: list[str],
        private: bool = False,
        with_bot: bool = True,
        id: str | None = None,
        shared: bool = False,
    ) -> str:
        members = [self.person(member).handle for member in members]
        id = self._new_id("channel", "C", f"#{name}", id)
        channel = Channel(id, name, members, "group" if private else "channel", with_bot)
        channel.shared = shared
        self.channels[name] = self.channels_by_id[id] = channel
        return id

    def add_file(
        self,
        name: str,
        content: bytes | str = b"",
        mimetype: str | None = None,
        *,
        hidden: bool = False,
        external_url: str | None = None,
    ) -> File:
        """Make a file for `say` to attach.

        A `hidden` one is past a free plan's limit. One with an `external_url` is kept elsewhere.
        """
        data = content.encode() if isinstance(content, str) else content
        mimetype = mimetype or mimetypes.guess_type(name)[0] or _sniffed_type(data)
        mode = "hidden_by_limit" if hidden else "external" if external_url else "hosted"
        id = f"F{len(self.files) + 1:08}"
        self.files[id] = File(id, name, name, mimetype, self.now(), data, mode, external_url)
        return self.files[id]

    def is_shared(self, channel: Channel) -> bool:
        """Whether this is a Slack Connect conversation."""
        return channel.shared or any(self.people[handle].external for handle in channel.members)

    def require_scope(self, scope: str) -> None:
        """Refuse a call that lacks its scope: the app's fault, if its manifest never asked."""
        if scope not in self.scopes:
            detail = {"needed": scope, "provided": ",".join(self.scopes)}
            if scope in self._manifest_scopes:
                raise RefusedError("missing_scope", **detail)
            raise ViolationError("missing_scope", f"the manifest lacks {scope}", **detail)

    def person(self, handle: str) -> Person:
        if handle not in self.people:
            raise SandboxError(f"Nobody is called {handle}; add them with add_person.")
        return self.people[handle]

    def channel(self, name: str, person: str | None = None) -> Channel:
        """A channel by name or ID, or for "dm" the DM between `person` and the app."""
        if name == "dm" and person:
            name = f"D{self.person(person).id[1:]}"
        found = self.channels.get(name.removeprefix("#")) or self.channels_by_id.get(name)
        if found is None:
            raise SandboxError(f"There is no channel {name}; add it with add_channel.")
        return found

    def next_ts(self) -> str:
        self._last_ts = max(self._last_ts + 1, int(self.now().timestamp() * 1_000_000))
        return f"{self._last_ts // 1_000_000}.{self._last_ts % 1_000_000:06}"

    def draft(self, channel: Channel, author: Person, text: str, thread_ts: str | None) -> Message:
        reader = Mrkdwn(self.names, bare_names=False, bare_urls=True)
        from_bot = author is self.bot
        return Message(channel.id, self.next_ts(), author, text, reader, from_bot, thread_ts)

    def store(self, message: Message) -> None:
        self.changed()
        if message.only_for:
            self._ephemerals[message.only_for][message.ts] = message
            return
        channel = self.channels_by_id[message.channel]
        self._log[message.ts] = channel.by_ts[message.ts] = message
        channel.log.append(message)
        for file in message.files:
            file.owner, file.site = file.owner or message.author, self.url
            file.channels.append(channel.id)
        if message.from_bot and message.thread_ts:
            self.thread_statuses.pop((channel.id, message.thread_ts), None)
        if message.thread_ts:
            channel.replies.setdefault(message.thread_ts, []).append(message)
        else:
            channel.top_level.append(message)
        notified = {message.author.handle}
        for handle, why in self._addressed(message, channel):
            if handle not in notified and handle in channel.members:
                notified.add(handle)
                if not (self.people[handle].deleted or self.people[handle].bot):
                    self.pings.append(Ping(handle, message, why))
                    self._pings[handle].append(self.pings[-1])

    def _addressed(self, message: Message, channel: Channel) -> Iterator[tuple[str, str]]:
        if channel.kind == "im":
            yield channel.members[0], "dm"
            return
        # Blocks hide the top-level text, but a mention in it still notifies.
        hidden = [message.text_block()] if message.blocks else []
        own = [block for block in message.layout() if block.kind != "forward"]
        for span in (span for block in own + hidden for span in block.spans()):
            if span.kind == "user" and span.target in self.users_by_id:
                yield self.users_by_id[span.target].handle, span.kind
            elif span.kind == "usergroup" and (group := self.groups.get(span.text[1:])):
                yield from ((handle, span.kind) for handle in group.members)
            elif span.kind == "broadcast":
                yield from ((handle, span.target) for handle in channel.members)

    def remove(self, message: Message) -> None:
        """Take a message away. While it has replies, a tombstone keeps their thread open."""
        self.changed()
        if message.only_for:
            self._ephemerals[message.only_for].pop(message.ts, message).deleted = True
        elif live := self._log.pop(message.ts, None):
            live.deleted = True
            channel = self.channels_by_id[live.channel]
            channel.log.remove(live)
            if channel.replies.get(live.ts):
                text = "This message was deleted."
                tombstone = Message(channel.id, live.ts, SLACKBOT, text, live.reader, deleted=True)
                channel.by_ts[live.ts] = tombstone
                channel.top_level[channel.top_level.index(live)] = tombstone
                return
            del channel.by_ts[live.ts]
            (channel.replies[live.thread_ts] if live.thread_ts else channel.top_level).remove(live)
            root = channel.by_ts.get(live.thread_ts or "")
            if root and root.deleted and not channel.replies[root.ts]:
                channel.top_level.remove(channel.by_ts.pop(root.ts))

    def current(self, message: Message) -> Message | None:
        """The live message behind a snapshot, unless it was deleted."""
        among = self._ephemerals[message.only_for] if message.only_for else self._log
        return among.get(message.ts)

    def messages(self, channel: str, thread: Message | str | None = None) -> list[Message]:
        """A channel's top-level messages, or the replies in one thread. No ephemerals."""
        found = self.channel(channel)
        posted = found.replies.get(root_ts(thread), []) if thread else found.top_level
        return [message for message in posted if not message.deleted]

    def thread(self, message: Message) -> list[Message]:
        """The replies in the thread that `message` began or belongs to."""
        return self.messages(message.channel, message)

    def statuses(self) -> dict[tuple[str, str], str]:
        """Each line of text, "processing" or "suspended" that shows, by channel ID and thread."""
        now = self.now()
        lines = self.thread_statuses.items()
        return {key: one.text for key, one in lines if now - one.since < STATUS_LIFETIME} | {
            key: one.text
            for key, one in self.sessions.items()
            if one.text == "suspended"
            or (one.text == "processing" and now - one.since < PROCESSING_LIFETIME)
        }

    def status(self, message: Message) -> str:
        """The status under the thread that `message` began or belongs to, or ""."""
        return self.statuses().get((message.channel, root_ts(message)), "")

    def has_stop_button(self, channel: str, thread_ts: str) -> bool:
        is_working = self.statuses().get((channel, thread_ts)) == "processing"
        return is_working and "agent_session_stopped" in self.subscribed

    def dms(self, person: str) -> list[Message]:
        return list(self.channel("dm", person).log)

    def ephemerals(self, person: str) -> list[Message]:
        return list(self._ephemerals[self.person(person).handle].values())

    def all_messages(self) -> list[Message]:
        """Every message but the ephemeral ones, oldest first."""
        return list(self._log.values())

    def pings_for(self, person: str) -> list[Ping]:
        return list(self._pings[self.person(person).handle])

    def modal(self, person: str) -> View | None:
        stack = self.modals[self.person(person).handle]
        return stack[-1] if stack else None

    def home(self, person: str) -> View | None:
        return self.homes.get(self.person(person).handle)

    def changed(self) -> None:
        """Wake whoever waits in `until`, and refresh the page."""
        self.version += 1
        self._change.set()
        self._change = asyncio.Event()

    async def next_change(self, within: float) -> None:
        change = self._change
        with suppress(TimeoutError):
            async with asyncio.timeout(within):
                await change.wait()

    async def until(self, condition: Callable[[], T | None], timeout: float = 10) -> T:  # noqa: ASYNC109
        """The first truthy value of `condition`, or a TimeoutError that shows what happened."""
        deadline = time.monotonic() + timeout
        while not (value := condition()):
            if time.monotonic() >= deadline:
                raise TimeoutError(f"Still not true after {timeout} s.\n{self._recent()}")
            await self.next_change(0.025)
        return value

    def _recent(self) -> str:
        messages = list(islice(reversed(self._log.values()), 20))
        for private in self._ephemerals.values():
            messages += islice(reversed(private.values()), 5)
        sections: dict[str, list[object]] = {
            "Recent messages": [*sorted(messages, key=lambda message: message.ts)[-25:]],
            "Open modals": [stack[-1] for stack in self.modals.values() if stack],
            "Recent calls": [f"{call.method}: {call.error or 'ok'}" for call in self.calls[-10:]],
            "Violations": [*self.violations[-10:]],
        }
        return "\n".join(
            f"{title}:" + ("".join(f"\n  {line}" for line in lines) or " none")
            for title, lines in sections.items()
        )


def _sniffed_type(content: bytes) -> str:
    return "application/octet-stream" if b"\0" in content[:1000] else "text/plain"


def root_ts(thread: Message | str) -> str:
    return thread if isinstance(thread, str) else thread.thread_ts or thread.ts

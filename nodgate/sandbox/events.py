"""The Events API: which events the manifest subscribes to, and their resends."""

import asyncio
import secrets
from collections.abc import Callable
from datetime import datetime

from nodgate.sandbox import payloads
from nodgate.sandbox.errors import SandboxError
from nodgate.sandbox.layout import Json
from nodgate.sandbox.model import Channel, Message
from nodgate.sandbox.transport import Ack, Transport
from nodgate.sandbox.workspace import Workspace

# For each kind of channel: its message event, and the scope that this and its history need.
MESSAGE_EVENTS = {"channel": "message.channels", "group": "message.groups", "im": "message.im"}
HISTORY_SCOPES = {"channel": "channels:history", "group": "groups:history", "im": "im:history"}
EVENT_SCOPES = {
    **{event: HISTORY_SCOPES[kind] for kind, event in MESSAGE_EVENTS.items()},
    "message.mpim": "mpim:history",
    "app_mention": "app_mentions:read",
    "agent_session_stopped": None,
    "app_home_opened": None,
    "channel_id_changed": None,
    "channel_shared": None,
}


class EventSource(Workspace):
    """A workspace that tells the app what happens in it."""

    def __init__(self, manifest: Json, now: Callable[[], datetime] | None = None) -> None:
        super().__init__(manifest, now)
        self.signing_secret = secrets.token_hex(16)
        self.transport = Transport(self.signing_secret)
        self.resend_delays: tuple[float, ...] = (0.0, 60.0, 300.0)
        self.echo = True
        for event in self.subscribed:
            if event not in EVENT_SCOPES:
                raise SandboxError(f"The sandbox does not know the manifest's event {event}.")
            if (scope := EVENT_SCOPES[event]) and scope not in self.scopes:
                raise SandboxError(f"The manifest's event {event} needs the scope {scope}.")

    def events_for(self, message: Message, before: Json | None = None) -> list[Json]:
        """The events for a new message, or for one that has changed from `before`."""
        channel = self.channels_by_id[message.channel]
        if not channel.with_bot or message.only_for or (message.from_bot and not self.echo):
            return []
        events = []
        event = payloads.message_event(message, channel, shared=self.is_shared(channel))
        mentioned = f"<@{self.bot.id}>" in message.text and not message.from_bot
        if mentioned and channel.kind != "im" and "app_mention" in self.subscribed:
            events.append(event | {"type": "app_mention"})
        if self._hears(channel) and before:
            changed = payloads.hidden_event("message_changed", channel, self.next_ts())
            after = payloads.message(message, channel)
            events.append(changed | {"message": after, "previous_message": before})
        elif self._hears(channel):
            subtype = {"subtype": "file_share"} if message.files else {}
            events.append(event | subtype | {"channel_type": channel.kind})
        return events

    def _hears(self, channel: Channel) -> bool:
        return channel.with_bot and MESSAGE_EVENTS[channel.kind] in self.subscribed

    def announce(self, events: list[Json]) -> None:
        """Send events without waiting for their acks."""
        if events:
            self.transport.in_background(self.send_events(events))

    def delete(self, message: Message) -> None:
        """Delete a message, as its author or an admin might."""
        channel = self.channels_by_id[message.channel]
        heard = self.current(message) and not message.only_for and self._hears(channel)
        self.remove(message)
        if not heard or (message.from_bot and not self.echo):
            return
        if tombstone := channel.by_ts.get(message.ts):
            event = payloads.hidden_event("message_changed", channel, self.next_ts())
            event["message"] = payloads.message(tombstone, channel)
        else:
            event = payloads.hidden_event("message_deleted", channel, self.next_ts())
            event["deleted_ts"] = message.ts
        self.announce([event | {"previous_message": payloads.message(message, channel)}])

    async def send_events(
        self,
        events: list[Json],
        via: int | None = None,
        copies: int = 1,
        about: Message | None = None,
    ) -> None:
        """Return after the first attempt at each event; resends follow in the background."""
        sends = []
        for event in events:
            channel = event.get("new_channel_id") or event["channel"]
            shared = self.is_shared(self.channels_by_id[channel])
            id = f"Ev{secrets.token_hex(8).upper()}"
            time = int(self.now().timestamp())
            payload = payloads.event_callback(event, id, time, self.bot, shared=shared)
            payload = payloads.org_wide(payload) if self.org_wide else payload
            sends += [self._send(payload, via, about) for _ in range(copies)]
        await asyncio.gather(*sends)

    async def _send(self, payload: Json, via: int | None, about: Message | None) -> None:
        ack = await self.transport.deliver("events_api", payload, via)
        if ack.failure:
            self.transport.in_background(self._resend(payload, ack, about))
        elif about:
            about.acked = True

    async def _resend(self, payload: Json, ack: Ack, about: Message | None) -> None:
        for retry, delay in enumerate(self.resend_delays, 1):
            if ack.no_retry or ack.failure is None:
                break
            await asyncio.sleep(delay)
            ack = await self.transport.deliver("events_api", payload, None, retry, ack.failure)
        if about and ack.failure is None:
            about.acked = True

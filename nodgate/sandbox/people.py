"""What people do in the workspace. Each act returns once the app has acked, or cannot any more."""

import asyncio
import secrets
import time
from collections.abc import Sequence

from nodgate.sandbox import chat, payloads, rich_text, views
from nodgate.sandbox.errors import RefusedError, SandboxError, ViolationError
from nodgate.sandbox.events import EventSource
from nodgate.sandbox.layout import Json
from nodgate.sandbox.markup import encode
from nodgate.sandbox.model import Channel, File, Message, Person, Reply, ResponseUrl, Trigger, View
from nodgate.sandbox.transport import Ack
from nodgate.sandbox.workspace import root_ts


class People(EventSource):
    """`via` picks a connection or HTTP target by index; `copies` delivers that many at once."""

    def _active(self, handle: str) -> Person:
        person = self.person(handle)
        if person.deleted:
            raise SandboxError(f"{handle} is deactivated.")
        return person

    def _enter(self, handle: str, name: str) -> tuple[Person, Channel]:
        person, channel = self._active(handle), self.channel(name, handle)
        if handle not in channel.members:
            raise SandboxError(f"{handle} is not in {name}.")
        if channel.archived:
            raise SandboxError(f"{name} is archived.")
        return person, channel

    def _trigger(self, person: Person) -> str:
        id = secrets.token_hex(12)
        self.triggers[id] = Trigger(person.handle, time.monotonic())
        return id

    def _response_url(self, to: ResponseUrl) -> str:
        id = secrets.token_hex(12)
        self.response_urls[id] = to
        return f"{self.url}response/{id}"

    async def _interact(self, kind: str, payload: Json, via: int | None, copies: int = 1) -> Ack:
        if kind == "interactive" and not self.settings.get("interactivity", {}).get("is_enabled"):
            raise SandboxError("The manifest does not enable interactivity.")
        payload = payloads.org_wide(payload) if self.org_wide else payload
        sends = [self.transport.deliver(kind, payload, via) for _ in range(copies)]
        acks = await asyncio.gather(*sends)
        return min(acks, key=lambda ack: (ack.failure is not None, ack.seconds))

    async def say(
        self,
        person: str,
        text: str,
        channel: str | None = None,
        thread: Message | str | None = None,
        via: int | None = None,
        copies: int = 1,
        *,
        files: Sequence[File] = (),
        forward: Message | None = None,
        table: Sequence[Sequence[str]] = (),
        through_app: bool = False,
    ) -> Message:
        """Type a message. Without `channel`, it goes to the thread's channel, or else the DM.

        With `files`, a message to `forward` or a pasted `table`, the text may be empty.
        """
        attachments = [{"fallback": "[no preview available]", "blocks": [rich_text.table(table)]}]
        attachments = attachments if table else []
        if forward:
            origin = self.channels_by_id[forward.channel]
            attachments.append(payloads.forward(self.url, forward, origin))
        message = self.post_as(person, text, channel, thread, files=files, attachments=attachments)
        message.through_app = through_app
        await self.send_events(self.events_for(message), via, copies, message)
        return message

    def post_as(
        self,
        person: str,
        text: str,
        channel: str | None,
        thread: Message | str | None,
        *,
        files: Sequence[File] = (),
        attachments: Sequence[Json] = (),
    ) -> Message:
        """Post a person's message without telling the app."""
        channel = channel or (thread.channel if isinstance(thread, Message) else "dm")
        author, place = self._enter(person, channel)
        thread_ts = self.existing_thread(place, thread)
        if not (text.strip() or files or attachments) or len(text) > chat.POST_TEXT:
            raise SandboxError(f"A message has 1 to {chat.POST_TEXT:,} characters.")
        message = self.draft(place, author, encode(text, self.names), thread_ts)
        message.files = list(files)
        message.attachments = [{"id": n, **each} for n, each in enumerate(attachments, 1)]
        self.store(message)
        return message

    def existing_thread(self, channel: Channel, thread: Message | str | None) -> str | None:
        """The ts of the thread's first message, if a thread is given."""
        thread_ts = root_ts(thread) if thread else None
        if thread_ts and thread_ts not in channel.by_ts:
            raise SandboxError(f"There is no thread {thread_ts} in {channel.name}.")
        return thread_ts

    async def edit(self, message: Message, text: str) -> None:
        live = self.current(message)
        if live is None or live.from_bot:
            raise SandboxError("Only a person's message that still exists can be edited.")
        before = payloads.message(live, self.channels_by_id[live.channel])
        live.text, live.edited = encode(text, self.names), self.next_ts()
        self.changed()
        await self.send_events(self.events_for(live, before))

    async def press(
        self,
        person: str,
        on: Message | View,
        label: str,
        nth: int = 0,
        value: str | None = None,
        via: int | None = None,
        copies: int = 1,
    ) -> Reply:
        """Press the `nth` button with this label, and confirm if it asks."""
        presser = self._active(person)
        place = self._seen(person, on)
        matches = [
            (block.id, button)
            for block in on.layout()
            for button in block.buttons
            if button["text"]["text"] == label
        ]
        if not -len(matches) <= nth < len(matches):
            raise SandboxError(f"There is no button {label!r} number {nth} on {on!r}.")
        block_id, button = matches[nth]
        action = {key: button[key] for key in button.keys() - {"confirm", "accessibility_label"}}
        action |= {"block_id": block_id, "action_ts": self.next_ts()}
        if value is not None:
            action["value"] = value
        payload = payloads.interaction("block_actions", presser) | place
        payload |= {"trigger_id": self._trigger(presser), "actions": [action]}
        ack = await self._interact("interactive", payload, via, copies)
        return Reply(ack.failure is None, ack.seconds)

    async def press_stop(
        self, person: str, thread: Message, via: int | None = None, copies: int = 1
    ) -> None:
        """Press Slack's own Stop button. Anyone there may, and only the app ends the status."""
        presser, channel = self._enter(person, thread.channel)
        if not self.has_stop_button(channel.id, root_ts(thread)):
            raise SandboxError("That thread shows no Stop button.")
        event: Json = {"type": "agent_session_stopped", "channel": channel.id, "user": presser.id}
        event |= {"thread_ts": root_ts(thread), "streaming_message_ts": []}
        await self.send_events([event | {"event_ts": self.next_ts()}], via, copies)

    def _seen(self, person: str, on: Message | View) -> Json:
        """Where a press happens, as its payload says it, if the person can see that place."""
        if isinstance(on, View):
            if on is not self.modal(person) and on is not self.home(person):
                raise SandboxError(f"{person} cannot see {on!r}.")
            return {
                "container": {"type": "view", "view_id": on.id},
                "view": payloads.view(on, self.bot, views.fill(on, {})[0]),
            }
        channel = self.channels_by_id[on.channel]
        if person not in channel.members or on.only_for not in (None, person) or on.deleted:
            raise SandboxError(f"{person} cannot see {on!r}.")
        url = self._response_url(ResponseUrl(person, channel, on, self.now()))
        return payloads.pressed_message(on, channel) | {"response_url": url}

    async def command(
        self, person: str, text: str, channel: str = "dm", via: int | None = None, copies: int = 1
    ) -> Reply:
        """Run a slash command of the manifest's."""
        author, place = self._enter(person, channel)
        name, _, rest = text.strip().partition(" ")
        name = name.lower()
        if name not in self.commands:
            raise SandboxError(f"{name} is not a command here. Try {', '.join(self.commands)}.")
        if author.external:
            raise SandboxError("People from another organisation cannot run this app's commands.")
        if self.commands[name].get("should_escape"):
            rest = encode(rest, self.names, label_people=True)
        to = ResponseUrl(person, place, None, self.now())
        payload = payloads.command(name, rest, author, place)
        payload |= {"trigger_id": self._trigger(author), "response_url": self._response_url(to)}
        ack = await self._interact("slash_commands", payload, via, copies)
        message = None
        if ack.body.get("text") or ack.body.get("blocks"):
            try:
                message = chat.answer(self, to, ack.body)
            except RefusedError as error:
                self.violations.append(f"the ack of {name}: {error}")
        return Reply(ack.failure is None, ack.seconds, message)

    def _open_modal(self, person: str) -> View:
        if (view := self.modal(person)) is None:
            raise SandboxError(f"{person} has no modal open.")
        return view

    async def submit(
        self, person: str, entered: Json | None = None, via: int | None = None, copies: int = 1
    ) -> Reply:
        """Submit the open modal. Give text, an option's label, or a list of labels to tick.

        A picker takes a day as `2027-01-31`, a time as `22:25`, or a person's handle.
        """
        author, view = self._active(person), self._open_modal(person)
        if "submit" not in view.content:
            raise SandboxError(f"There is no submit button on {view!r}.")
        labels = {id: block["label"]["text"] for id, block in views.inputs(view).items()}
        values, errors = views.fill(view, entered or {})
        ack = Ack(0, "not_sent")
        if not errors:
            payload = payloads.interaction("view_submission", author)
            payload["view"] = payloads.view(view, self.bot, values)
            payload["trigger_id"] = self._trigger(author)
            ack = await self._interact("interactive", payload, via, copies)
        if ack.failure is None:
            try:
                errors = views.apply_ack(self, view, ack.body)
            except ViolationError as error:
                self.violations.append(f"the ack of a submission: {error}")
        named = {labels.get(id, id): text for id, text in errors.items()}
        return Reply(ack.failure is None, ack.seconds, errors=named)

    async def close_modal(self, person: str) -> None:
        """Press the modal's close button, which goes back one view."""
        self._active(person)
        self._open_modal(person)
        views.close(self, person, everything=False)

    async def open_home(self, person: str, via: int | None = None) -> None:
        author, dm = self._enter(person, "dm")
        event: Json = {"type": "app_home_opened", "user": author.id, "channel": dm.id}
        event |= {"tab": "home", "event_ts": self.next_ts()}
        if view := self.home(person):
            event["view"] = payloads.view(view, self.bot)
        if "app_home_opened" in self.subscribed:
            await self.send_events([event], via)

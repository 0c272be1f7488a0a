"""Posts that no person types: alerts, workflows, webhooks, and Slack's own notices."""

from collections.abc import Mapping, Sequence

from nodgate.sandbox.errors import SandboxError
from nodgate.sandbox.layout import Json
from nodgate.sandbox.markup import encode
from nodgate.sandbox.model import Message, Person
from nodgate.sandbox.people import People

SLACK_USER_ID = "USLACK"


class Integrations(People):
    """A workspace in which other software posts too. Each act returns once the app has acked."""

    async def webhook(
        self,
        channel: str,
        text: str = "",
        *,
        attachments: Sequence[Json] = (),
        blocks: Sequence[Json] = (),
        sender: str = "Workflow",
        thread: Message | str | None = None,
    ) -> Message:
        """Post as a workflow or a webhook, which has a `bot_id` and a `username` but no `user`.

        `text` is written as a person would type it. Attachments and blocks go out as they are.
        """
        if not (text or attachments or blocks):
            raise SandboxError("A webhook's post needs text, attachments or blocks.")
        place = self.channel(channel)
        if sender not in self.senders:
            id = f"UHOOK{len(self.senders) + 1}"
            self.senders[sender] = Person(id, sender, sender, bot=True, webhook=True)
        thread_ts = self.existing_thread(place, thread)
        message = self.draft(place, self.senders[sender], encode(text, self.names), thread_ts)
        message.attachments = [{"id": n, **each} for n, each in enumerate(attachments, 1)]
        message.blocks = [{"block_id": f"+b{n}", **each} for n, each in enumerate(blocks)]
        self.store(message)
        await self.send_events(self.events_for(message), about=message)
        return message

    async def alert(
        self, channel: str, title: str, text: str = "", *, fields: Mapping[str, str] | None = None
    ) -> Message:
        """Post as a monitoring system does: with empty text, and everything in an attachment."""
        attachment: Json = {"color": "a30200", "fallback": title, "title": title}
        if text:
            attachment |= {"text": encode(text, self.names), "mrkdwn_in": ["text"]}
        if fields:
            attachment["fields"] = [
                {"title": name, "value": encode(value, self.names), "short": True}
                for name, value in fields.items()
            ]
        return await self.webhook(channel, attachments=[attachment], sender="Alertmanager")

    async def notice(self, text: str) -> Message:
        """Send the app one of Slack's own notices, which is a plain DM from the user USLACK."""
        if SLACK_USER_ID not in self.users_by_id:
            self.add_person("slack", id=SLACK_USER_ID)
            self.people["slack"].system = True
        return await self.say("slack", text)

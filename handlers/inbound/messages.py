"""Mentions, DMs and follow-ups."""

import re

from bot.conversation.intake import receive_message
from handlers.slack.client import Payload
from handlers.slack.context import SlackContext
from store.records.base import Place
from store.records.messages import IncomingMessage
from store.records.screens import ShowScreen
from store.records.threads import thread_id
from store.text import storable

_NEW_MESSAGES = (None, "file_share", "thread_broadcast", "bot_message")
_LINK = re.compile(r"<((?:https?|mailto):[^<>|]+)(?:\|([^<>]*))?>")


async def on_message(context: SlackContext, event: Payload) -> None:
    if said := parse_message(context, event):
        await receive_message(context.services, said)


async def on_home_opened(context: SlackContext, event: Payload) -> None:
    if event.get("tab") == "home":
        await context.services.queue(ShowScreen(user=event["user"], what="home"))


def parse_message(context: SlackContext, event: Payload) -> IncomingMessage | None:
    """The message, if it may be for us. An edit never is: what was first said stands."""
    us, author, text = context.slack.identity.user, event.get("user"), event.get("text") or ""
    if event.get("subtype") not in _NEW_MESSAGES or event.get("edited") or author in (None, us):
        return None
    mention = re.compile(rf"<@{us}(?:\|[^<>]*)?>[:,]? ?")
    addressed = event.get("channel_type") == "im" or bool(mention.search(text))
    if not addressed and not event.get("thread_ts"):
        return None
    # A bot must address us each time, or two bots could answer each other for ever.
    talk = context.services.policy.talk
    if event.get("bot_id") and not (addressed and (talk.bots or author in talk.people)):
        return None
    place = Place(channel=event["channel"], thread_ts=event.get("thread_ts") or event["ts"])
    typed = as_typed(mention.sub("", text)).strip()
    if event.get("files"):
        typed += "\n(This message came with files, which cannot be read here.)"
    return IncomingMessage(
        thread=thread_id(place),
        place=place,
        by=author,
        text=typed.strip() or "Hello",
        ts=event["ts"],
        addressed=addressed,
    )


def as_typed(text: str) -> str:
    """Undo what Slack does to links and to three characters. Mentions keep their IDs."""

    def unlinked(link: re.Match[str]) -> str:
        url, label = link[1], link[2]
        if label and url.partition(":")[2].removeprefix("//") == label:
            return label
        return f"{label} ({url})" if label and label != url else url

    text = _LINK.sub(unlinked, text)
    return storable(text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&"))

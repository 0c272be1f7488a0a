"""Posting a message once, although Slack has no idempotency key."""

from contextlib import suppress
from datetime import timedelta

from handlers.outbox import layout
from handlers.slack.client import (
    CallRefusedError,
    Payload,
    SlackClient,
    SlackError,
    SlackRefusedError,
)
from store import latest
from store.database import Store
from store.records.base import Place
from store.records.outbox import Post, PostPrompt

THREAD_DELETED = "thread_not_found"
_EVENT_TYPE = "nodgate_post"
_CLOCK_SKEW = timedelta(minutes=10)
_OCCASION_LIFE = timedelta(days=1)
LITERAL = {"parse": "none", "unfurl_links": False, "unfurl_media": False, "mrkdwn": False}


async def post(
    slack: SlackClient, entry: Post, message: Payload, *, again: bool, label: Payload | None = None
) -> tuple[str, str, bool]:
    """Post, and return the channel, the ts and whether an earlier attempt had posted it.

    `again` says that one may have. If the search for it finds nothing, there may be a twin.
    The `label` comes back in Slack's event for each message that exists, twins included.
    """
    if again and (found := await find(slack, entry)):
        return *found, True
    where = {"channel": entry.to.channel, "thread_ts": entry.to.thread_ts}
    tagged = metadata({"tag": entry.tag, **(label or {})})
    sent = await layout.send(slack, "chat.postMessage", message, **where, **tagged, **LITERAL)
    strayed = entry.to.thread_ts and "thread_ts" not in sent.get("message", {"thread_ts": ""})
    if strayed and not isinstance(entry, PostPrompt):
        with suppress(SlackError):
            await slack.call_now("chat.delete", channel=sent["channel"], ts=sent["ts"])
        raise CallRefusedError("chat.postMessage", THREAD_DELETED)
    return sent["channel"], sent["ts"], False


async def has_passed(store: Store, occasion: str | None) -> bool:
    """Whether another entry has sent the one message that this occasion gets."""
    return bool(occasion and await latest.get(store, occasion))


async def mark_passed(store: Store, occasion: str | None) -> None:
    if occasion:
        await latest.put(store, occasion, "1", _OCCASION_LIFE)


async def check_thread(slack: SlackClient, place: Place) -> None:
    """Raise if a thread is gone, since Slack would put its replies in the channel instead."""
    if not place.thread_ts:
        return
    try:
        await slack.call("chat.getPermalink", channel=place.channel, message_ts=place.thread_ts)
    except SlackRefusedError as error:
        if error.code == "message_not_found":
            # A thread that has replies outlives its first message. This call is the scarcer one.
            await slack.call(
                "conversations.replies", channel=place.channel, ts=place.thread_ts, limit=1
            )


def metadata(label: Payload) -> Payload:
    return {"metadata": {"event_type": _EVENT_TYPE, "event_payload": label}}


def label_of(slack: SlackClient, message: Payload) -> Payload:
    """What `post` sent along with a message; empty for anybody else's."""
    sent = message.get("metadata") or {}
    if message.get("bot_id") != slack.identity.bot or sent.get("event_type") != _EVENT_TYPE:
        return {}
    return dict(sent.get("event_payload") or {})


async def find(slack: SlackClient, entry: Post) -> tuple[str, str] | None:
    """Look for the channel and ts of what an earlier attempt posted, where Slack lets us."""
    to, oldest = entry.to, f"{entry.queued - _CLOCK_SKEW.total_seconds():.6f}"
    with suppress(SlackRefusedError):
        if to.channel.startswith(("U", "W")):
            dm = await slack.call("conversations.open", users=to.channel)
            to = to.evolve(channel=dm["channel"]["id"])
        async for message in slack.messages(to, oldest=oldest, limit=200):
            if label_of(slack, message).get("tag") == entry.tag:
                return to.channel, message["ts"]
    return None

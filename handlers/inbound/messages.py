"""Slack's events about messages: new ones, edits and deletions."""

from bot.conversation import intake
from bot.conversation.intake import Arrival
from handlers.inbound import payloads
from handlers.slack.client import Payload
from handlers.slack.context import SlackContext
from handlers.slack.message_text import read_message
from store.records.base import Place
from store.records.screens import ShowScreen

_NEW_MESSAGES = (None, "file_share", "thread_broadcast", "bot_message", "me_message")
_SLACK_ITSELF = "USLACK"


async def on_message(context: SlackContext, event: Payload) -> None:
    services, subtype = context.services, event.get("subtype")
    before, after = event.get("previous_message"), event.get("message") or {}
    if before and (subtype == "message_deleted" or after.get("subtype") == "tombstone"):
        if old := _arrival(context, event, before):
            # A first message that has replies leaves a tombstone, and its thread stays.
            gone = subtype == "message_deleted" and not old.is_reply
            await intake.receive_deletion(services, old, thread_gone=gone)
    elif before and subtype == "message_changed":
        if (old := _arrival(context, event, before)) and (new := _arrival(context, event, after)):
            await intake.receive_edit(services, new, old.message, event["ts"])
    # An edit may also come as `app_mention`, which does not say whether the mention is new.
    elif not event.get("edited") and (new := _arrival(context, event, event)):
        await intake.receive_message(services, new)


async def on_stop_pressed(context: SlackContext, body: Payload) -> None:
    stop = payloads.read(payloads.StopEvent, body["event"])
    place = Place(channel=stop.channel, thread_ts=stop.thread_ts)
    await intake.receive_stop_press(context.services, place, by=stop.user, ts=stop.event_ts)


async def on_home_opened(context: SlackContext, body: Payload) -> None:
    opened = payloads.read(payloads.HomeEvent, body["event"])
    if body["event"].get("tab") == "home":
        await context.services.queue(ShowScreen(user=opened.user, what="home"))


def _arrival(context: SlackContext, event: Payload, payload: Payload) -> Arrival | None:
    """The message in an event, unless it is ours, Slack's own, or such a line as "Ana joined"."""
    us = context.slack.identity
    if payload.get("subtype") not in _NEW_MESSAGES or not payload.get("ts"):
        return None
    message = read_message(payload, us)
    if message.ours or message.author in ("", _SLACK_ITSELF):
        return None
    return Arrival(
        message,
        Place(channel=event["channel"], thread_ts=payload.get("thread_ts") or message.ts),
        direct=event.get("channel_type") == "im",
        public=event["channel_type"] == "channel" if "channel_type" in event else None,
        under_our_post=payload.get("parent_user_id") == us.user,
    )

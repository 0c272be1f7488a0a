"""The Bolt app. Slack gets its ack only after a listener has stored what it was sent."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import timedelta
from typing import Any

import structlog
from slack_bolt.async_app import AsyncAck, AsyncApp, AsyncBoltRequest
from slack_bolt.response import BoltResponse

from handlers.inbound import buttons, command_forms, commands, history_command, messages, payloads
from handlers.inbound.live_check import bare_app
from handlers.inbound.modals import take_submission
from handlers.inbound.payloads import MalformedError
from handlers.inbound.presses import Press
from handlers.outbox import cards
from handlers.slack.client import Payload, SlackError
from handlers.slack.context import SlackContext
from handlers.views import history_page, modals
from handlers.views.command_forms import SUBMISSION as COMMAND_FORM
from store.errors import NodgateError
from store.records.notes import note

log = structlog.get_logger()
LISTENER_TIME = timedelta(seconds=2.2)
APOLOGY_TIME = timedelta(seconds=5)
TRY_AGAIN = note("I could not confirm that just now. Try again in a moment; it cannot count twice.")
NOT_HEARD = note("I could not store that message. If I have not answered in 10 minutes, resend it.")


def build_app(context: SlackContext, signing_secret: str) -> AsyncApp:
    app = bare_app(context.slack, context.store, signing_secret)

    @app.event(re.compile("^(message|app_mention)$"))
    async def on_message(event: Payload, body: Payload, request: AsyncBoltRequest) -> None:
        if await _attempt(_take_message, context, body) is _FAILED:
            if request.headers.get("x-slack-retry-num", ["0"])[0] == "0":
                await _apologise_for_message(context, event)
            raise _NotStoredError

    event_takers = {
        "agent_session_stopped": messages.on_stop_pressed,
        "app_home_opened": messages.on_home_opened,
        "channel_shared": _take_channel_shared,
        "channel_id_changed": _take_new_channel_id,
    }

    @app.event(re.compile(f"^({'|'.join(event_takers)})$"))
    async def on_event(event: Payload, body: Payload) -> None:
        if await _attempt(event_takers[event["type"]], context, body) is _FAILED:
            raise _NotStoredError

    @app.action(re.compile(""))
    async def on_press(ack: AsyncAck, body: Payload) -> None:
        if await _attempt(buttons.on_press, context, body) is _FAILED:
            await _apologise(context, body)
            raise _NotStoredError
        await ack()

    takers = {
        modals.SUBMISSION: take_submission,
        COMMAND_FORM: command_forms.take_submission,
        history_page.SUBMISSION: history_command.take_submission,
    }

    @app.view(re.compile(f"^({'|'.join(takers)})$"))
    async def on_submission(ack: AsyncAck, body: Payload) -> None:
        answer = await _attempt(takers[body["view"]["callback_id"]], context, body)
        await ack(**(_keep_open(context, body) if answer is _FAILED else answer or {}))

    @app.command(re.compile(""))
    async def on_command(ack: AsyncAck, body: Payload) -> None:
        answer = await _attempt(commands.on_command, context, body)
        await ack(**(context.renderer.message(TRY_AGAIN) if answer is _FAILED else answer or {}))

    @app.error
    async def on_error(error: Exception) -> BoltResponse:
        if isinstance(error, OverflowError):  # Bolt's check of a huge timestamp raises it.
            log.warning("listener.malformed", cause="The timestamp is out of range.")
            return BoltResponse(status=400)
        if not isinstance(error, _NotStoredError):
            log.error("listener.failed", exc_info=error)
        return BoltResponse(status=500)

    return app


async def _take_message(context: SlackContext, body: Payload) -> None:
    event = body["event"]
    await context.audience.hear(payloads.read(payloads.MessageEvent, event).channel, body)
    is_ours = event.get("bot_id") == context.slack.identity.bot
    await (cards.on_own_message if is_ours else messages.on_message)(context, event)


async def _take_channel_shared(context: SlackContext, body: Payload) -> None:
    channel = payloads.read(payloads.ChannelEvent, body["event"]).channel
    await context.audience.hear(channel, body | {"is_ext_shared_channel": True})


async def _take_new_channel_id(context: SlackContext, body: Payload) -> None:
    ids = payloads.read(payloads.ChannelIdChanged, body["event"])
    await context.audience.hear_of_new_id(ids.old_channel_id, ids.new_channel_id)


def _keep_open(context: SlackContext, body: Payload) -> Payload:
    """Answer a submission that was not stored. The modal stays, with what they typed."""
    if first := next(iter(body["view"]["state"]["values"]), None):
        return {"response_action": "errors", "errors": {first: str(TRY_AGAIN)}}
    return {"response_action": "push", "view": modals.notice(TRY_AGAIN, context.renderer)}


async def _apologise_for_message(context: SlackContext, event: Payload) -> None:
    """Tell a person who addressed us that their message was not stored."""
    is_addressed = event["type"] == "app_mention" or event.get("channel_type") == "im"
    if is_addressed and event.get("user") and not event.get("bot_id"):
        where = {"channel": event["channel"], "thread_ts": event.get("thread_ts")}
        body = context.renderer.message(NOT_HEARD)
        await _briefly(
            context.slack.call_now("chat.postEphemeral", user=event["user"], **where, **body)
        )


async def _apologise(context: SlackContext, body: Payload) -> None:
    """Tell someone that their press was not stored."""
    apology = context.renderer.message(TRY_AGAIN)
    press = Press.read(body)
    user, place, url = press.by, press.place, press.sent.response_url
    if place and place.thread_ts:  # What goes through the URL would land outside the thread.
        where = {"channel": place.channel, "thread_ts": place.thread_ts}
        await _briefly(context.slack.call_now("chat.postEphemeral", user=user, **where, **apology))
    elif url:
        await _briefly(context.slack.respond(url, apology))
    else:
        await _briefly(context.slack.call_now("chat.postMessage", channel=user, **apology))


class _NotStoredError(Exception):
    """Withholds the ack, so that Slack sends an event again."""


_FAILED: Any = object()


async def _attempt(
    handler: Callable[[SlackContext, Payload], Awaitable[Any]], context: SlackContext, body: Payload
) -> Any:
    """Return the handler's answer, None for a malformed payload, or _FAILED for any other error."""
    try:
        async with asyncio.timeout(LISTENER_TIME.total_seconds()), context.services.entrance:
            return await handler(context, body)
    except MalformedError as error:
        log.warning("listener.malformed", cause=str(error))
        return None
    except (NodgateError, TimeoutError) as error:
        log.warning("listener.unavailable", cause=str(error) or "It took too long.")
    except Exception:
        log.exception("listener.failed")
    return _FAILED


async def _briefly(call: Awaitable[object]) -> None:
    with suppress(SlackError, TimeoutError):
        await asyncio.wait_for(call, APOLOGY_TIME.total_seconds())

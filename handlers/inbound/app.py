"""The Bolt app. Slack gets its ack only after a listener has stored what it was sent."""

import asyncio
import logging
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import timedelta
from typing import Any

import structlog
from slack_bolt.async_app import AsyncAck, AsyncApp, AsyncBoltRequest
from slack_bolt.authorization import AuthorizeResult
from slack_bolt.response import BoltResponse

from handlers.inbound import buttons, command_forms, commands, history_command, messages, payloads
from handlers.inbound.live_check import pass_on_live_checks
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


def build_app(context: SlackContext, signing_secret: str | None) -> AsyncApp:
    identity = context.slack.identity
    authorized = AuthorizeResult(
        enterprise_id=identity.enterprise,
        team_id=identity.team,
        bot_user_id=identity.user,
        bot_id=identity.bot,
        bot_token=context.slack.client.token,
    )

    async def authorize() -> AuthorizeResult:
        return authorized

    app = AsyncApp(
        name="nodgate",
        client=context.slack.client,
        signing_secret=signing_secret or "",
        authorize=authorize,
        process_before_response=True,
        ignoring_self_events_enabled=False,
        logger=logging.getLogger("slack_bolt"),
    )

    pass_on_live_checks(app, context.store)

    @app.event(re.compile("^(message|app_mention)$"))
    async def on_message(event: Payload, body: Payload, request: AsyncBoltRequest) -> None:
        if await _attempt(_take_message, context, body) is _FAILED:
            if request.headers.get("x-slack-retry-num", ["0"])[0] == "0":
                await _apologise_for_message(context, event)
            raise _NotStoredError

    @app.event("agent_session_stopped")
    async def on_stop_pressed(event: Payload) -> None:
        if await _attempt(messages.on_stop_pressed, context, event) is _FAILED:
            raise _NotStoredError

    @app.event("app_home_opened")
    async def on_home_opened(event: Payload) -> None:
        if await _attempt(_take_home_opened, context, event) is _FAILED:
            raise _NotStoredError

    @app.event("channel_shared")
    @app.event("channel_id_changed")
    async def on_channel_shared(body: Payload) -> None:
        if await _attempt(_take_channel_shared, context, body) is _FAILED:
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
    if body["event"]["type"] == "channel_id_changed":
        ids = payloads.read(payloads.ChannelIdChanged, body["event"])
        await context.audience.hear_of_new_id(ids.old_channel_id, ids.new_channel_id)
    else:
        channel = payloads.read(payloads.ChannelEvent, body["event"]).channel
        await context.audience.hear(channel, body | {"is_ext_shared_channel": True})


async def _take_home_opened(context: SlackContext, event: Payload) -> None:
    payloads.read(payloads.HomeEvent, event)
    await messages.on_home_opened(context, event)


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

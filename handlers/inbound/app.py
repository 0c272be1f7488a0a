"""The Bolt app. Slack gets its ack only after a listener has stored what it was sent."""

import asyncio
import logging
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

import structlog
from slack_bolt.async_app import AsyncAck, AsyncApp, AsyncBoltRequest
from slack_bolt.authorization import AuthorizeResult
from slack_bolt.response import BoltResponse

from handlers.inbound import buttons, commands, messages
from handlers.inbound.modals import take_submission
from handlers.outbox import cards
from handlers.slack.client import Payload, SlackError
from handlers.slack.context import SlackContext
from handlers.views import modals
from store.errors import NodgateError
from store.records.base import Place
from store.records.notes import note

log = structlog.get_logger()
T = TypeVar("T")
LISTENER_SECONDS = 2.2
APOLOGY_SECONDS = 5
TRY_AGAIN = note("I could not confirm that just now. Try again in a moment; it cannot count twice.")
NOT_HEARD = note("I could not store that message. If I have not answered in 10 minutes, resend it.")
MALFORMED = (AttributeError, LookupError, TypeError, ValueError)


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

    @app.event(re.compile("^(message|app_mention)$"))
    async def on_message(event: Payload, request: AsyncBoltRequest) -> None:
        if event.get("bot_id") == identity.bot:
            if await _attempt(cards.on_own_message, context, event) is _FAILED:
                raise _NotStoredError
        elif _read(_place, event) and (
            await _attempt(messages.on_message, context, event, sound=True) is _FAILED
        ):
            first = request.headers.get("x-slack-retry-num", ["0"])[0] == "0" and "user" in event
            if first and (event["type"] == "app_mention" or event.get("channel_type") == "im"):
                where = {"channel": event["channel"], "thread_ts": event.get("thread_ts")}
                body = context.renderer.message(NOT_HEARD)
                await _briefly(
                    context.slack.call_now(
                        "chat.postEphemeral", user=event["user"], **where, **body
                    )
                )
            raise _NotStoredError

    @app.event("app_home_opened")
    async def on_home_opened(event: Payload) -> None:
        await _attempt(messages.on_home_opened, context, event)

    @app.action(re.compile(""))
    async def on_press(ack: AsyncAck, body: Payload) -> None:
        if press := _read(buttons.Press.parse, body):
            handler = partial(buttons.on_press, press)
            if await _attempt(handler, context, body, sound=True) is _FAILED:
                await _apologise(context, body)
                raise _NotStoredError
        await ack()

    @app.view(modals.SUBMISSION)
    async def on_submission(ack: AsyncAck, body: Payload) -> None:
        answer = await _attempt(take_submission, context, body)
        if answer is _FAILED:  # The modal stays open, with what they typed.
            errors = dict.fromkeys(list(body["view"]["state"]["values"])[:1], str(TRY_AGAIN))
            answer = {"response_action": "errors", "errors": errors}
        await ack(**answer or {})

    @app.command(re.compile(""))
    async def on_command(ack: AsyncAck, body: Payload) -> None:
        answer = None
        if _read(commands.parse, body, context.renderer.command) is not None:
            answer = await _attempt(commands.on_command, context, body, sound=True)
        await ack(**(context.renderer.message(TRY_AGAIN) if answer is _FAILED else answer or {}))

    @app.error
    async def on_error(error: Exception) -> BoltResponse:
        if not isinstance(error, _NotStoredError):
            log.error("listener.failed", exc_info=error)
        return BoltResponse(status=500)

    return app


async def _apologise(context: SlackContext, body: Payload) -> None:
    """Tell someone that their press was not stored."""
    apology = context.renderer.message(TRY_AGAIN)
    if url := body.get("response_url"):
        await _briefly(context.slack.respond(url, apology))
    else:
        user = body["user"]["id"]
        await _briefly(context.slack.call_now("chat.postMessage", channel=user, **apology))


class _NotStoredError(Exception):
    """Withholds the ack, so that Slack sends an event again."""


_FAILED: Any = object()


def _place(event: Payload) -> Place:
    if not event["ts"]:
        raise ValueError("a message without a ts could not be told from its resend")
    return Place(channel=event["channel"], thread_ts=event.get("thread_ts") or event["ts"])


def _read(parse: Callable[..., T], *given: Any) -> T | None:
    try:
        return parse(*given)
    except MALFORMED as error:
        log.warning("listener.malformed", cause=type(error).__name__)
        return None


async def _attempt(
    handler: Callable[[SlackContext, Payload], Awaitable[Any]],
    context: SlackContext,
    body: Payload,
    *,
    sound: bool = False,
) -> Any:
    """The handler's answer; None for a payload that makes no sense; _FAILED if it may pass.

    Once a payload is known to be `sound`, an error is ours, and must not pass for an ack.
    """
    try:
        async with asyncio.timeout(LISTENER_SECONDS):
            return await handler(context, body)
    except (NodgateError, TimeoutError) as error:
        log.warning("listener.unavailable", cause=str(error) or "It took too long.")
        return _FAILED
    except Exception as error:
        if sound or not isinstance(error, MALFORMED):
            log.exception("listener.failed")
            return _FAILED
        log.warning("listener.malformed", exc_info=True)
        return None


async def _briefly(call: Awaitable[object]) -> None:
    with suppress(SlackError, TimeoutError):
        await asyncio.wait_for(call, APOLOGY_SECONDS)

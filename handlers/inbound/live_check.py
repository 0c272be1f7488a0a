"""Hearing the press, the reply and the command that `nodgate check --live` waits for."""

import logging
import re
from collections.abc import Awaitable, Callable

from slack_bolt.async_app import AsyncApp
from slack_bolt.authorization import AuthorizeResult
from slack_bolt.response import BoltResponse

from handlers.slack.client import Payload, SlackClient
from handlers.views.live_check import BUTTON
from store import live_checks
from store.database import Store

_WORDS = re.compile(r"(?:<@\w+> )?[\s`]*check (\d{6})[\s`.]*", re.IGNORECASE)


def bare_app(slack: SlackClient, store: Store, signing_secret: str) -> AsyncApp:
    """An app without listeners. Only a check's payloads cost it a round trip to Redis."""

    async def authorize() -> AuthorizeResult:
        us = slack.identity
        return AuthorizeResult(
            enterprise_id=us.enterprise,
            team_id=us.team,
            bot_user_id=us.user,
            bot_id=us.bot,
            bot_token=slack.client.token,
        )

    app = AsyncApp(
        name="nodgate",
        client=slack.client,
        signing_secret=signing_secret,
        authorize=authorize,
        process_before_response=True,
        ignoring_self_events_enabled=False,
        logger=logging.getLogger("slack_bolt"),
    )

    @app.use
    async def hear(body: Payload, next_: Callable[[], Awaitable[None]]) -> BoltResponse | None:
        step, code = _step_in(body)
        # The button of a check that has ended is no listener's either.
        if code and (await live_checks.mark(store, code, step) or step == "press"):
            return BoltResponse(status=200, body="The command works." if step == "command" else "")
        await next_()
        return None

    return app


def listening_app(slack: SlackClient, store: Store, signing_secret: str) -> AsyncApp:
    """Build an app that acks a check's payloads alone, so that Slack resends the other events."""
    app = bare_app(slack, store, signing_secret)

    @app.use
    async def refuse() -> BoltResponse:
        return BoltResponse(status=503)

    return app


def _step_in(body: Payload) -> tuple[str, str]:
    """Find the step that a payload would be, and its code. Both are empty for any other."""
    match body:
        case {"actions": [{"action_id": action, "value": str(code)}]} if action == BUTTON:
            return "press", code
        case {"command": _, "text": str(text)} if found := _WORDS.fullmatch(text):
            return "command", found[1]
        case {"event": {"channel_type": "im", "text": str(dm)}} if found := _WORDS.fullmatch(dm):
            return "reply", found[1]
    return "", ""

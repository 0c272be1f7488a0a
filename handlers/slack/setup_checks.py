"""What `init` and `check --live` ask of Slack, and the running bot never does."""

import asyncio
import json
from datetime import timedelta

import aiohttp
from slack_sdk.errors import SlackApiError, SlackClientError
from slack_sdk.web.async_client import AsyncWebClient

from handlers.slack.client import ORG_WIDE, TOKEN_ERRORS, Payload, SlackClient, answer_in
from store.errors import NodgateError

PATIENCE = timedelta(seconds=15)
_UNANSWERED = (SlackClientError, aiohttp.ClientError, TimeoutError)
_REFUSALS = (*TOKEN_ERRORS, "missing_scope", "not_allowed_token_type")


class NoAnswerError(NodgateError):
    """Slack said neither yes nor no."""


async def token_problem(token: str, api_url: str) -> str:
    """Try a bot or an app-level token, and say why it cannot be used, if it cannot."""
    client = AsyncWebClient(base_url=api_url, timeout=PATIENCE.seconds, retry_handlers=[])
    try:
        if token.startswith("xapp-"):
            await client.apps_connections_open(app_token=token)
        elif (await client.auth_test(token=token)).get("is_enterprise_install"):
            return f"That is {ORG_WIDE}"
    except _UNANSWERED as error:
        if (code := _answer(error).get("error")) in _REFUSALS:
            return f"Slack refuses it ({code}). Copy it again."
        raise NoAnswerError(f"Slack did not answer ({code or type(error).__name__}).") from error
    return ""


async def layout_problem(slack: SlackClient, layout: Payload) -> str:
    """Send a message or a view to `blocks.validate`, and return what Slack finds wrong with it."""
    given = {"view": layout} if "type" in layout else {"blocks": layout["blocks"]}
    try:
        await slack.client.api_call(
            "blocks.validate", data={name: json.dumps(value) for name, value in given.items()}
        )
    except _UNANSWERED as error:
        answer = _answer(error)
        if faults := answer.get("errors"):
            return "; ".join(f"{one.get('message')} at {one.get('pointer')}" for one in faults)
        cause = answer.get("error") or type(error).__name__
        raise NoAnswerError(f"Slack's blocks.validate did not answer ({cause}).") from error
    return ""


async def other_connections(slack: SlackClient, app_token: str) -> int:
    """Count the app's Socket Mode connections, by joining them until Slack has said hello."""
    url = (await slack.call_now("apps.connections.open", app_token=app_token))["url"]
    try:
        async with (
            asyncio.timeout(PATIENCE.total_seconds()),
            aiohttp.ClientSession() as http,
            http.ws_connect(url, proxy=slack.client.proxy) as socket,
        ):
            return int((await socket.receive_json())["num_connections"]) - 1
    except (*_UNANSWERED, TypeError, KeyError) as error:
        raise NoAnswerError("Cannot open a Socket Mode connection; check the network.") from error


def _answer(error: Exception) -> Payload:
    return answer_in(error.response) if isinstance(error, SlackApiError) else {}

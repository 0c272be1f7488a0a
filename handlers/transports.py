"""The two ways in from Slack: Socket Mode and signed HTTP."""

import asyncio
import logging

import aiohttp
import structlog
from aiohttp import web
from slack_bolt.adapter.aiohttp import to_aiohttp_response, to_bolt_request
from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp
from slack_sdk.errors import SlackApiError

from store.errors import NodgateError

log = structlog.get_logger()
PING_SECONDS = 5
CONNECT_SECONDS = 30


def http_route(app: AsyncApp) -> web.RouteDef:
    async def receive(request: web.Request) -> web.Response:
        try:
            return await to_aiohttp_response(
                await app.async_dispatch(await to_bolt_request(request))
            )
        except (AttributeError, LookupError, TypeError, ValueError, RecursionError):
            log.warning("listener.malformed")
            return web.Response(status=400, text="That is not a payload of Slack's.")

    return web.post("/slack/events", receive)


class Socket:
    """A Socket Mode connection. The SDK rebuilds it when its pings go unanswered."""

    def __init__(self, app: AsyncApp, app_token: str) -> None:
        logger = logging.getLogger("slack_sdk.socket_mode")
        self._handler = AsyncSocketModeHandler(app, app_token, logger, ping_interval=PING_SECONDS)

    async def connect(self) -> None:
        client = self._handler.client
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                # Asked for here, because `connect` would try a bad token for ever.
                client.wss_uri = await client.issue_new_wss_url()
                await client.connect()  # type: ignore[no-untyped-call]
        except SlackApiError as error:
            raise NodgateError(
                f"Slack refused SLACK_APP_TOKEN ({error.response.get('error')}); make an app-level "
                "token with the scope connections:write, and turn Socket Mode on."
            ) from error
        except (TimeoutError, aiohttp.ClientError) as error:
            raise NodgateError(
                "Cannot open a Socket Mode connection; check the network."
            ) from error

    async def is_alive(self) -> bool:
        return await self._handler.client.is_connected()

    async def close(self) -> None:
        await self._handler.close_async()  # type: ignore[no-untyped-call]

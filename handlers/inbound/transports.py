"""The two ways in from Slack: Socket Mode and signed HTTP."""

import asyncio
import logging
from contextlib import suppress
from datetime import timedelta
from functools import partial

import aiohttp
import structlog
from aiohttp import web
from slack_bolt.adapter.aiohttp import to_aiohttp_response, to_bolt_request
from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp
from slack_sdk.errors import SlackApiError
from slack_sdk.socket_mode.aiohttp import SocketModeClient
from slack_sdk.socket_mode.request import SocketModeRequest

from handlers.inbound.app import LISTENER_TIME
from store.errors import NodgateError

log = structlog.get_logger()
PING_EVERY = timedelta(seconds=5)
CONNECT_TIME = timedelta(seconds=30)
CLOSE_TIME = timedelta(seconds=0.5)
ACK_TIME = timedelta(seconds=3)
"""How long Slack waits for an ack."""
LARGEST_PAYLOAD = 2**21
_UNREADABLE = (AttributeError, LookupError, OverflowError, RecursionError, TypeError, ValueError)
"""What Bolt raises for a body that it cannot parse."""


def http_route(app: AsyncApp) -> web.RouteDef:
    """The route that Slack calls. Bolt verifies each request's signature."""

    async def receive(request: web.Request) -> web.Response:
        try:
            payload = await to_bolt_request(request.clone(client_max_size=LARGEST_PAYLOAD))
            response = await app.async_dispatch(payload)
            return await to_aiohttp_response(response)
        except _UNREADABLE:
            log.warning("listener.malformed")
            return web.Response(status=400, text="That is not a payload of Slack's.")

    return web.post("/slack/events", receive)


class _Handler(AsyncSocketModeHandler):
    """Knows whether it has payloads in hand, which the SDK would cut off as it closes."""

    def __init__(self, app: AsyncApp, app_token: str) -> None:
        logger = logging.getLogger("slack_sdk.socket_mode")
        super().__init__(app, app_token, logger, ping_interval=PING_EVERY.total_seconds())
        self._in_hand: set[asyncio.Future[None]] = set()

    async def handle(self, client: SocketModeClient, req: SocketModeRequest) -> None:  # type: ignore[override]
        handled = asyncio.get_running_loop().create_future()
        self._in_hand.add(handled)
        try:
            await super().handle(client, req)
        except ConnectionError:  # Slack sends an event again, and a press has counted anyway.
            log.info("socket.ack_lost")
        finally:
            self._in_hand.remove(handled)
            handled.set_result(None)

    async def finish(self, seconds: float) -> None:
        """Wait until it has nothing in hand, or for so long."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self._in_hand:
                    await asyncio.wait(self._in_hand)


class SocketConnection:
    """A Socket Mode connection, rebuilt for as long as it is down.

    The SDK reconnects when pings go unanswered. But if that fails once, it tries the same
    single-use URL for ever, so a client that stays down is replaced.
    """

    def __init__(self, app: AsyncApp, app_token: str) -> None:
        self._new_handler = partial(_Handler, app, app_token)
        self._handler = self._new_handler()
        self._watching: asyncio.Task[None] | None = None

    async def connect(self) -> None:
        await self._open()
        self._watching = asyncio.create_task(self._watch())

    async def _watch(self) -> None:
        misses = 0
        while True:
            await asyncio.sleep(PING_EVERY.total_seconds())
            misses = 0 if await self.is_alive() else misses + 1
            if misses > 2:
                log.warning("socket.rebuilding")
                misses = 0
                await self._discard()
                self._handler = self._new_handler()
                try:
                    await self._open()
                except Exception as error:
                    log.error("socket.down", cause=str(error))

    async def _discard(self) -> None:
        client = self._handler.client
        client.auto_reconnect_enabled = False
        with suppress(aiohttp.ClientError, OSError):  # A dead peer never answers the handshake.
            async with asyncio.timeout(CLOSE_TIME.total_seconds()):
                await client.disconnect()  # type: ignore[no-untyped-call]
        with suppress(aiohttp.ClientError, OSError):
            await client.close()  # type: ignore[no-untyped-call]

    async def _open(self) -> None:
        client = self._handler.client
        try:
            async with asyncio.timeout(CONNECT_TIME.total_seconds()):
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
        """Acknowledge what has come, hang up, and store what came while it hung up."""
        if self._watching:
            self._watching.cancel()
        await self._handler.finish(ACK_TIME.total_seconds())
        await self._discard()
        await self._handler.finish(LISTENER_TIME.total_seconds())

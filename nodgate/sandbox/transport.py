"""Deliveries from Slack to the app, over Socket Mode or signed HTTP, and their acks."""

import asyncio
import hashlib
import hmac
import json
import time
import uuid
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import count
from typing import Any
from urllib.parse import urlencode, urlsplit

import aiohttp
from aiohttp import web

from nodgate.sandbox.errors import SandboxError
from nodgate.sandbox.layout import Json
from nodgate.sandbox.model import APP_ID

ACK_LIMIT = timedelta(seconds=3)
MAX_CONNECTIONS = 10
LOOPBACK = ("127.0.0.1", "localhost", "::1")


@dataclass(frozen=True, slots=True)
class Ack:
    """How one delivery ended. `failure` is Slack's reason for a resend; None means acked."""

    seconds: float
    failure: str | None = None
    body: Json = field(default_factory=dict)
    no_retry: bool = False


@dataclass(eq=False, slots=True)
class _Connection:
    socket: web.WebSocketResponse
    muted: bool = False
    waiting: dict[str, asyncio.Future[Json | None]] = field(default_factory=dict)


class Transport:
    """Delivers to the app by HTTP if it has request URLs, and otherwise over its sockets."""

    def __init__(self, signing_secret: str) -> None:
        self.http_targets: list[str] = []
        self.connections: list[_Connection] = []
        self.tickets: set[str] = set()
        self._secret = signing_secret.encode()
        self._turn = count()
        self._session: aiohttp.ClientSession | None = None
        self._tasks: set[asyncio.Task[None]] = set()

    def open(self) -> None:
        # A kept connection to a replica that has since restarted would fail a delivery.
        connector = aiohttp.TCPConnector(limit=0, force_close=True)
        self._session = aiohttp.ClientSession(connector=connector)

    async def close(self) -> None:
        session, self._session = self._session, None
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, self.drop_sockets(), return_exceptions=True)
        if session:
            await session.close()

    def in_background(self, work: Coroutine[Any, Any, None]) -> None:
        if self._session is None:
            work.close()
            return
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def drop_sockets(self) -> None:
        dropped, self.connections = self.connections, []
        await asyncio.gather(*(connection.socket.close() for connection in dropped))

    async def accept(self, request: web.Request) -> web.WebSocketResponse:
        """Serve one Socket Mode connection, for a ticket from apps.connections.open."""
        ticket = request.query.get("ticket", "")
        if ticket not in self.tickets:
            raise web.HTTPUnauthorized(text="Get a new URL from apps.connections.open.")
        if len(self.connections) >= MAX_CONNECTIONS:
            raise web.HTTPTooManyRequests(text=f"An app may hold {MAX_CONNECTIONS} connections.")
        self.tickets.remove(ticket)
        socket = web.WebSocketResponse(autoping=False, timeout=1, compress=False)
        await socket.prepare(request)
        connection = _Connection(socket)
        self.connections.append(connection)
        hello = {"num_connections": len(self.connections), "connection_info": {"app_id": APP_ID}}
        try:
            with suppress(ConnectionError):
                await socket.send_json({"type": "hello", **hello})
                await self._listen(connection)
        finally:
            with suppress(ValueError):
                self.connections.remove(connection)
            for waiter in connection.waiting.values():
                if not waiter.done():
                    waiter.set_result(None)
        return socket

    async def _listen(self, connection: _Connection) -> None:
        async for frame in connection.socket:
            if connection.muted:
                continue
            if frame.type is aiohttp.WSMsgType.PING:
                await connection.socket.pong(frame.data)
            elif frame.type is aiohttp.WSMsgType.TEXT:
                ack = _body(frame.data)
                waiter = connection.waiting.get(str(ack.get("envelope_id")))
                if waiter and not waiter.done():
                    waiter.set_result(ack.get("payload") or {})

    async def deliver(
        self, kind: str, payload: Json, via: int | None = None, retry: int = 0, reason: str = ""
    ) -> Ack:
        """Send one envelope of `kind` events_api, interactive or slash_commands."""
        routes = len(self.http_targets or self.connections)
        if via is not None and not -routes <= via < routes:
            raise SandboxError(f"There is no route {via}: the app has {routes}.")
        if not routes or self._session is None:
            return Ack(0, "connection_failed")
        index = next(self._turn) % routes if via is None else via
        start = time.monotonic()
        try:
            async with asyncio.timeout(ACK_LIMIT.total_seconds()):
                if self.http_targets:
                    url = self.http_targets[index]
                    async with self._post(url, kind, payload, retry, reason) as response:
                        text = await response.text()
                    seconds = time.monotonic() - start
                    if response.status == 200:
                        return Ack(seconds, body=_body(text))
                    stop = response.headers.get("x-slack-no-retry") == "1"
                    return Ack(seconds, "http_error", no_retry=stop)
                body = await self._send(self.connections[index], kind, payload, retry)
                return Ack(time.monotonic() - start, body=body)
        except TimeoutError:
            return Ack(time.monotonic() - start, "http_timeout")
        except (aiohttp.ClientError, ConnectionError):
            return Ack(time.monotonic() - start, "connection_failed")

    async def _send(self, connection: _Connection, kind: str, payload: Json, retry: int) -> Json:
        id = str(uuid.uuid4())
        envelope = {
            "envelope_id": id,
            "type": kind,
            "payload": payload,
            "accepts_response_payload": kind != "events_api",
        }
        if kind == "events_api":
            envelope |= {"retry_attempt": retry, "retry_reason": "timeout" if retry else ""}
        waiter: asyncio.Future[Json | None] = asyncio.Future()
        connection.waiting[id] = waiter
        try:
            if not connection.muted:
                await connection.socket.send_json(envelope)
            body = await waiter
        finally:
            del connection.waiting[id]
        if body is None:
            raise ConnectionResetError
        return body

    def _post(self, url: str, kind: str, payload: Json, retry: int, reason: str) -> Any:
        if urlsplit(url).hostname not in LOOPBACK:
            raise SandboxError(f"The sandbox delivers to this machine only, not to {url}.")
        if kind == "events_api":
            body, content_type = json.dumps(payload), "application/json"
        else:
            form = {"payload": json.dumps(payload)} if kind == "interactive" else payload
            body, content_type = urlencode(form), "application/x-www-form-urlencoded"
        timestamp = str(int(time.time()))
        signature = hmac.new(self._secret, f"v0:{timestamp}:{body}".encode(), hashlib.sha256)
        headers = {
            "Content-Type": content_type,
            "X-Slack-Request-Timestamp": timestamp,
            "X-Slack-Signature": f"v0={signature.hexdigest()}",
        }
        if retry:
            headers |= {"X-Slack-Retry-Num": str(retry), "X-Slack-Retry-Reason": reason}
        assert self._session
        return self._session.post(url, data=body.encode(), headers=headers, allow_redirects=False)


def _body(text: str) -> Json:
    """An ack is a JSON object, or bare text to show."""
    with suppress(ValueError):
        if isinstance(body := json.loads(text), dict):
            return body
    return {"text": text} if text else {}

"""Reaching the MCP server behind the gate: a command that it starts, or a URL."""

import asyncio
import itertools
import os
import shutil
import string
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import httpx2
import mcp_types
import structlog
from mcp import StdioServerParameters, stdio_client
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared import inbound
from mcp.shared.dispatcher import as_request_id, coerce_request_id
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from mcp.shared.message import ClientMessageMetadata, SessionMessage
from mcp.shared.subscriptions import SUBSCRIPTION_ID_META_KEY as SUBSCRIPTION

from nodgate.client.proxies import proxy_for
from nodgate.client.shapes import Json
from nodgate.client.trust import Trust
from nodgate.commands.mcp import messages
from nodgate.commands.mcp.messages import Reply, Send, is_stateless, meta_of, part, with_params
from store.errors import NodgateError

log = structlog.get_logger()
Connect = Callable[[], AbstractAsyncContextManager[Any]]
"""Opens one of the SDK's transports, which gives a stream to read and one to write."""
_TIMEOUT = httpx2.Timeout(30, read=None)  # How long a tool may take is for the client to say.


class Broken(Json):
    """An error that stands in for a reply which never came. Servers use its code for their own."""


_CLOSED = Broken(messages.error(mcp_types.CONNECTION_CLOSED, "The connection to the server ended."))


@dataclass
class _Pending:
    request: Json
    send: Send | None = None
    token: object = None
    """For progress, as the server knows it."""
    reply: asyncio.Future[Reply] = field(default_factory=asyncio.Future)
    lost_session: bool = False


class Upstream:
    """One client's connection. If the server ends it, the next request opens another like it.

    Requests get new IDs, since the gate adds its own. `hear` gets whatever the server sends that
    belongs to no request in particular.
    """

    def __init__(self, connect: Connect, hear: Send) -> None:
        self._connect, self._hear = connect, hear
        self._ids = itertools.count(1)
        self._pending: dict[object, _Pending] = {}
        self._outgoing: asyncio.Queue[SessionMessage] = asyncio.Queue()
        self._current: asyncio.Task[None] | None = None
        self._connections: set[asyncio.Task[None]] = set()
        self._setup: dict[str, Json] = {}
        """The messages that made the session what it is."""
        self._version: object = None
        self._is_closed = False

    async def request(
        self, request: Json, send: Send | None = None, headers: dict[str, str] | None = None
    ) -> Reply:
        """Ask the server. `send` gets the notifications that belong to this request."""
        if request["method"] == "initialize":
            self._setup.clear()
        reply = await self._exchange(pending := _Pending(request, send), headers)
        if pending.lost_session and request["method"] != "tools/call":
            reply = await self._exchange(_Pending(request, send), headers)
        if "result" in reply:
            self._note(request, reply["result"])
        return reply

    def tell(self, message: Json) -> None:
        """Send a notification, or the reply to a request of the server's."""
        if message.get("method") == "notifications/initialized":
            self._setup["initialized"] = message
        if self._current:
            self._outgoing.put_nowait(self._wrap(message))

    async def close(self) -> None:
        self._is_closed = True
        self._disconnect()
        if self._connections:
            await asyncio.wait(self._connections)

    async def _exchange(self, pending: _Pending, headers: dict[str, str] | None) -> Reply:
        if self._is_closed:
            return _CLOSED
        if not self._current:
            self._outgoing = asyncio.Queue()
            self._current = asyncio.create_task(self._run(list(self._setup.values())))
            self._connections.add(self._current)
            self._current.add_done_callback(self._connections.discard)
        sent = self._number(pending)
        self._outgoing.put_nowait(self._wrap(sent, headers))
        try:
            return await pending.reply
        finally:
            is_cancelled = self._pending.pop(sent["id"], None)
            if is_cancelled and sent["method"] not in ("initialize", "server/discover"):
                self.tell(messages.notification(messages.CANCELLED, {"requestId": sent["id"]}))

    def _number(self, pending: _Pending) -> Json:
        sent, meta = pending.request | {"id": next(self._ids)}, meta_of(pending.request)
        if "progressToken" in meta and is_stateless(sent):  # Several clients may choose the same.
            sent = with_params(sent, _meta=meta | {"progressToken": sent["id"]})
        pending.token = meta_of(sent).get("progressToken")
        self._pending[sent["id"]] = pending
        return sent

    def _note(self, request: Json, result: Json) -> None:
        method, uri = request["method"], part(request, "params").get("uri")
        if method == "initialize":
            self._version = result.get("protocolVersion")
            self._setup = {method: request} | self._setup
        elif method in ("logging/setLevel", "resources/subscribe"):
            self._setup[f"{method} {uri}"] = request
        elif method == "resources/unsubscribe":
            self._setup.pop(f"resources/subscribe {uri}", None)

    def _wrap(self, message: Json, more: dict[str, str] | None = None) -> SessionMessage:
        """Add the headers that a server at a URL expects."""
        method, named = message.get("method", ""), {}
        if is_stateless(message):
            named = {
                inbound.MCP_PROTOCOL_VERSION_HEADER: meta_of(message)[
                    mcp_types.PROTOCOL_VERSION_META_KEY
                ],
                inbound.MCP_METHOD_HEADER: method,
                inbound.MCP_NAME_HEADER: message["params"].get(
                    inbound.NAME_BEARING_METHODS.get(method, "taskId")
                ),
            }
        elif method != "initialize":
            named = {inbound.MCP_PROTOCOL_VERSION_HEADER: self._version}
        headers = {name: inbound.encode_header_value(str(v)) for name, v in named.items() if v}
        metadata = ClientMessageMetadata(headers=headers | (more or {}))
        return SessionMessage(messages.from_json(message), metadata)

    async def _run(self, setup: list[Json]) -> None:
        try:
            async with self._connect() as (incoming, outgoing), asyncio.TaskGroup() as group:
                group.create_task(self._write(outgoing, setup, self._outgoing))
                async for item in incoming:
                    if isinstance(item, SessionMessage):
                        self._receive(item)
                self._disconnect()
        except Exception as error:
            log.warning("mcp.server_lost", cause=repr(error))
        finally:
            if self._current is asyncio.current_task():
                self._disconnect()

    async def _write(
        self, stream: Any, setup: list[Json], queue: asyncio.Queue[SessionMessage]
    ) -> None:
        for message in setup:
            pending = _Pending(message)
            await stream.send(self._wrap(self._number(pending) if "id" in message else message))
            if message["method"] == "initialize":
                await pending.reply
        while True:
            await stream.send(await queue.get())

    def _disconnect(self) -> None:
        if self._current:
            self._current.cancel()
        unanswered, self._pending, self._current = self._pending, {}, None
        for pending in unanswered.values():
            if not pending.reply.done():
                pending.reply.set_result(_CLOSED)

    def _receive(self, item: SessionMessage) -> None:
        if "method" in (message := messages.to_json(item.message)):
            return self._pass_on(message)
        pending = self._pending.pop(_key(message["id"]), None)
        if not pending or pending.reply.done():
            return None
        if SUBSCRIPTION in (meta := part(message, "result", "_meta")):
            meta[SUBSCRIPTION] = pending.request.get("id")
        kind = "result" if "result" in message else "error"
        reply, failure = {kind: message[kind]}, getattr(item.metadata, "error_type", None)
        if failure is ConnectionClosedError:
            reply = Broken(reply)
            if isinstance(cause := getattr(item.metadata, "cause", None), httpx2.ConnectError):
                reply["error"]["message"] += f": {cause}"  # Others may quote a header.
        pending.reply.set_result(reply)
        if failure is SessionNotFoundError:
            pending.lost_session = True
            self._disconnect()
        return None

    def _pass_on(self, message: Json) -> None:
        """Find the request that a message belongs to, and name it as its client did."""
        waiting, params, meta = self._pending.values(), part(message, "params"), meta_of(message)
        if message["method"] == messages.CANCELLED and not self._setup:
            # Without a session a server asks nothing, so this can only end a subscription.
            owner = self._pending.pop(_key(params.get("requestId")), None)
            if owner and not owner.reply.done():
                owner.reply.set_result(_CLOSED)
            return
        if SUBSCRIPTION in meta:
            if not (owner := self._pending.get(_key(meta[SUBSCRIPTION]))):
                return
            meta[SUBSCRIPTION] = owner.request.get("id")
        elif message["method"] == messages.PROGRESS:
            owner = next((one for one in waiting if one.token == params.get("progressToken")), None)
            if owner:
                params["progressToken"] = meta_of(owner.request).get("progressToken")
        else:
            busy = [one for one in waiting if one.request["method"] != "subscriptions/listen"]
            is_sure = len(busy) == 1 and is_stateless(busy[0].request) and "id" not in message
            owner = busy[0] if is_sure else None
        (owner.send if owner and owner.send else self._hear)(message)


def _key(id: object) -> object:
    """Some servers give a number back as text."""
    return None if (valid := as_request_id(id)) is None else coerce_request_id(valid)


def transport_to(server: Sequence[str], headers: Sequence[str] = ()) -> Connect:
    """Reach the server at a URL, or else start it with our environment less our own tokens."""
    if len(server) == 1 and server[0].startswith(("http://", "https://")):
        proxy = proxy_for(urlsplit(server[0]))  # By the same rules as the way to the bot.
        new_client = partial(
            httpx2.AsyncClient,
            headers=dict(map(_header, headers)),
            timeout=_TIMEOUT,
            trust_env=False,
            proxy=proxy.geturl() if proxy else None,
            verify=Trust().context,
        )
        return partial(_at_url, server[0], new_client)
    if headers:
        raise NodgateError("--header is for a server at a URL. A command reads the environment.")
    if not shutil.which(server[0]):
        raise NodgateError(f"Cannot run {server[0]}: it is not on PATH, or not executable.")
    env = {name: value for name, value in os.environ.items() if not name.startswith("NODGATE_")}
    command = StdioServerParameters(command=server[0], args=list(server[1:]), env=env)
    return partial(stdio_client, command)


@asynccontextmanager
async def _at_url(url: str, new_client: Callable[[], httpx2.AsyncClient]) -> AsyncIterator[Any]:
    if urlsplit(url).path.rstrip("/").endswith("/sse"):
        async with sse_client(url, httpx_client_factory=lambda *_, **__: new_client()) as streams:
            yield streams
        return
    async with (
        new_client() as http,
        streamable_http_client(
            url, http_client=http, max_sse_event_size=None, keep_open_on_network_error=True
        ) as streams,
    ):
        yield streams


def _header(text: str) -> tuple[str, str]:
    """Read `Name: value`, filling in `$VARIABLE`, which keeps a secret out of the process list."""
    name, colon, value = text.partition(":")
    try:
        if colon and name.strip():
            return name.strip(), string.Template(value).substitute(os.environ).strip()
    except KeyError as error:
        raise NodgateError(f"--header names ${error.args[0]}, which is not set.") from None
    except ValueError:
        pass
    raise NodgateError("Write --header as 'Name: value', with $VARIABLE for a secret, or $$ for $.")

"""Passes a client's messages to a connection of its own to the server, and the server's back.

Only `tools/call` is held up. So client and server agree on their version and capabilities with
each other, and whatever else they do works as it does without the gate.
"""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import mcp_types
import structlog
from mcp.shared.message import SessionMessage
from mcp_types.methods import SPEC_CLIENT_METHODS

from nodgate.client.shapes import Json
from nodgate.commands.mcp import messages, tickets
from nodgate.commands.mcp.messages import Reply, Send, meta_of, part
from nodgate.commands.mcp.upstream import Connect, Upstream

log = structlog.get_logger()
DISCONNECTED = object()
"""Given to `Task.cancel` for a request whose reply has no way back, but that nobody cancelled."""
_TASK_METHODS = {f"tasks/{verb}" for verb in ("get", "result", "list", "cancel", "update")}
_KNOWN = {*SPEC_CLIENT_METHODS, *_TASK_METHODS}
"""Any other method might act without a yes."""
_TO_FINISH = timedelta(minutes=10)


@dataclass(frozen=True)
class Token:
    name: str = ""
    digest: str = ""


@dataclass(frozen=True, eq=False)
class Attempt:
    """One `tools/call` request."""

    client: "Client"
    send: Send
    request: Json
    ticket: str = ""
    """Empty on stdio, which has only one client."""
    rounds: int = 0
    """How often the client has sent it again by itself."""

    @property
    def params(self) -> Json:
        return part(self.request, "params")

    def progress(self, params: Json) -> None:
        if (token := meta_of(self.request).get("progressToken")) is not None:
            self.send(messages.notification(messages.PROGRESS, params | {"progressToken": token}))


class Relay:
    """Makes clients, and ends their connections when the gate stops."""

    def __init__(self, connect: Connect, call_tool: Callable[[Attempt], Awaitable[Reply]]) -> None:
        self.connect, self.call_tool = connect, call_tool
        self.clients: set[Client] = set()

    async def serve(self, incoming: Any, outgoing: Any) -> None:
        """Serve one client on the SDK's pair of streams, until it closes them."""
        queue: asyncio.Queue[Json] = asyncio.Queue()
        client = Client(self, queue.put_nowait, Token())

        async def write() -> None:
            while True:
                await outgoing.send(SessionMessage(messages.from_json(await queue.get())))

        writing = asyncio.create_task(write())
        try:
            async for item in incoming:
                if isinstance(item, SessionMessage):
                    client.take(messages.to_json(item.message), queue.put_nowait)
        finally:
            writing.cancel()
            await client.cancel_requests()

    async def close(self) -> None:
        await asyncio.gather(*(client.upstream.close() for client in self.clients))


class Client:
    """The client on stdio, or an HTTP session.

    One that `is_shared` stands for all who send a token without a session, and so cannot be told
    apart. `hear` gets what the server sends outside a request.
    """

    def __init__(self, relay: Relay, hear: Send, token: Token, *, is_shared: bool = False) -> None:
        self.id = secrets.token_hex(16)
        self.token, self.is_shared = token, is_shared
        self.roots: object = None
        """The folders that it last gave the server."""
        self.upstream = Upstream(relay.connect, hear)
        self.running: set[asyncio.Task[None]] = set()
        """The calls that have started on its connection."""
        self.watched: dict[str, asyncio.Queue[tuple[str, Reply]]] = {}
        """By the ID of a task on the server, what the client learns of it, and by which method."""
        self._relay = relay
        self._requests: dict[asyncio.Task[None], object] = {}
        relay.clients.add(self)

    def take(self, message: Json, send: Send) -> asyncio.Task[None] | None:
        """Act on a message. For a request, give the task that will `send` its reply."""
        method = message.get("method")
        if method is not None and "id" in message:
            task = asyncio.create_task(self._answer(message, send))
            self._requests[task] = message["id"]
            task.add_done_callback(self._requests.pop)
            return task
        if method == messages.CANCELLED:
            for task, id in self._requests.items():
                if id == part(message, "params").get("requestId"):
                    task.cancel()
        elif method is None or method.startswith("notifications/"):
            self.roots = part(message, "result").get("roots", self.roots)
            # It must not overtake a request whose task has yet to start.
            asyncio.get_running_loop().call_soon(self.upstream.tell, message)
        return None

    async def cancel_requests(self) -> None:
        for task in self._requests:
            task.cancel()
        await asyncio.gather(*self._requests, return_exceptions=True)

    async def leave(self) -> None:
        """End the connection, once the calls that run on it have ended."""
        await self.cancel_requests()
        if self.running:
            await asyncio.wait(self.running, timeout=_TO_FINISH.total_seconds())
        await self.upstream.close()
        self._relay.clients.discard(self)

    async def _answer(self, request: Json, send: Send) -> None:
        try:
            reply = await self._reply_to(request, send)
        except Exception:
            log.exception("mcp.failed", method=request["method"])
            reply = messages.error(mcp_types.INTERNAL_ERROR, "The gate failed; see its log.")
        send({"jsonrpc": "2.0", "id": request["id"]} | reply)

    async def _reply_to(self, request: Json, send: Send) -> Reply:
        method, params = request["method"], part(request, "params")
        if method == "tools/call":
            taken = tickets.take(request) if self.token.name else (request, "", 0)
            return await self._relay.call_tool(Attempt(self, send, *taken))
        if method not in _KNOWN:
            return messages.error(mcp_types.METHOD_NOT_FOUND, "Method not found")
        reply = await self.upstream.request(request, send)
        if method == "tools/list" and self.token.name:
            tickets.make_room(reply)
        if method in _TASK_METHODS and (watcher := self.watched.get(str(params.get("taskId")))):
            watcher.put_nowait((method, reply))
        return reply

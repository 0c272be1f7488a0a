"""MCP's streamable HTTP, for `--http`.

The SDK's server for it answers `initialize` itself, and drops what a server sends before the
client listens, which is when a file server asks for its roots.
"""

import asyncio
import json
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

import mcp_types
from aiohttp import web
from mcp.shared import inbound
from pydantic import ValidationError

from nodgate import api_settings
from nodgate.client.shapes import Json
from nodgate.commands.mcp import messages
from nodgate.commands.mcp.gate import digest
from nodgate.commands.mcp.relay import DISCONNECTED, Client, Relay, Token
from store.errors import NodgateError

TOKENS = "NODGATE_MCP_TOKENS"
MAX_SESSIONS = 50
"""For each token. Each may have a process."""
IDLE_AFTER = timedelta(minutes=30)
_KEEP_ALIVE_EVERY = timedelta(seconds=15)
_TO_DISCOVER = timedelta(seconds=10)
_LARGEST_BODY, _LONGEST_BACKLOG = 4 * 2**20, 1000
_SESSION_ID = "Mcp-Session-Id"
_SSE = {"Content-Type": "text/event-stream", "Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
Stream = asyncio.Queue[Json | None]
"""The messages for one HTTP response. None ends it."""


def read_tokens(text: str) -> dict[str, Token]:
    """By their digests, so that the time of a look-up tells nothing."""
    try:
        tokens = [Token(name, digest(token)) for name, token in api_settings.tokens(text)]
    except ValueError as error:
        raise NodgateError(f"{TOKENS}: {error}.") from error
    if not tokens:
        raise NodgateError(
            f"--http needs {TOKENS}, such as ana:TOKEN; make one with `openssl rand -hex 24`."
        )
    return {token.digest: token for token in tokens}


class _Session:
    """A client, and its open responses."""

    def __init__(
        self, relay: Relay, token: Token, end: Callable[["_Session"], None], *, is_shared: bool
    ) -> None:
        self.client = Client(relay, self._route, token, is_shared=is_shared)
        self.streams: list[Stream] = []
        self._backlog: deque[Json] = deque(maxlen=_LONGEST_BACKLOG)
        self._end = end
        self._timer: asyncio.TimerHandle | None = None

    @property
    def is_idle(self) -> bool:
        return not self.streams and not self.client.running

    @contextmanager
    def stream(self) -> Iterator[Stream]:
        if self._timer:
            self._timer.cancel()
        self.streams.append(stream := Stream())
        while self._backlog:
            stream.put_nowait(self._backlog.popleft())
        try:
            yield stream
        finally:
            self.streams.remove(stream)
            while not stream.empty():
                if (unsent := stream.get_nowait()) and "method" in unsent:
                    self._route(unsent)
            if not self.streams:
                self._end_later()

    async def close(self) -> None:
        await self.client.leave()
        for stream in self.streams:
            stream.put_nowait(None)

    def _end_later(self) -> None:
        self._timer = asyncio.get_running_loop().call_later(
            IDLE_AFTER.total_seconds(),
            lambda: self._end(self) if self.is_idle else self._end_later(),
        )

    def _route(self, message: Json) -> None:
        if not self.client.is_shared:
            (self.streams[-1].put_nowait if self.streams else self._backlog.append)(message)
        elif "id" in message:
            refusal = messages.error(mcp_types.METHOD_NOT_FOUND, "This client has no session.")
            self.client.upstream.tell({"jsonrpc": "2.0", "id": message["id"]} | refusal)


class Endpoint:
    """It checks no `Host` or `Origin`: a page that rebinds a name to the gate has no token."""

    def __init__(self, relay: Relay, tokens: dict[str, Token]) -> None:
        self._relay, self._tokens = relay, tokens
        self._sessions: dict[Token, dict[str, _Session]] = {one: {} for one in tokens.values()}
        """By ID, the least recently used first. Under "" is the one for requests without any."""
        self._leaving: set[asyncio.Task[None]] = set()

    def runner(self) -> web.AppRunner:
        app = web.Application(client_max_size=_LARGEST_BODY)
        app.router.add_route("*", "/{path:mcp/?}", self._handle)
        return web.AppRunner(app, handler_cancellation=True, access_log=None, shutdown_timeout=1)

    async def _handle(self, request: web.Request) -> web.StreamResponse:
        scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not (token := self._tokens.get(digest(secret.strip()))):
            advice = f"Send Authorization: Bearer, with a token from {TOKENS}."
            raise web.HTTPUnauthorized(text=advice, headers={"WWW-Authenticate": "Bearer"})
        if request.method == "POST":
            return await self._post(request, token)
        if request.method not in ("GET", "DELETE") or _SESSION_ID not in request.headers:
            raise web.HTTPMethodNotAllowed(request.method, ["POST"])
        session = self._session_of(request, token)
        if request.method == "DELETE":
            self._end(session)
            return web.Response()
        with session.stream() as stream:
            return await _send_events(request, stream, {})

    async def _post(self, request: web.Request, token: Token) -> web.StreamResponse:
        try:
            parsed = mcp_types.jsonrpc_message_adapter.validate_json(await request.read())
        except ValidationError:
            return _refusal(None, mcp_types.INVALID_REQUEST, "Send one JSON-RPC message.")
        message = messages.to_json(parsed)
        is_request = isinstance(parsed, mcp_types.JSONRPCRequest)
        if is_request and message["method"] == "initialize":
            session = self._open(token, is_shared=False)
        elif is_request and messages.is_stateless(message):
            headers = {name.lower(): value for name, value in request.headers.items()}
            verdict = inbound.classify_inbound_request(message, headers=headers)
            if isinstance(verdict, inbound.InboundLadderRejection):
                return _refusal(message["id"], verdict.code, verdict.message, data=verdict.data)
            session = self._sessions[token].get("") or self._open(token, is_shared=True)
        elif is_request or _SESSION_ID in request.headers:
            session = self._session_of(request, token)
        else:
            return web.Response(status=202)  # Without a session, it may be about anyone's request.
        if is_request:
            return await self._answer(request, session, message)
        session.client.take(message, lambda _: None)
        return web.Response(status=202)

    async def _answer(
        self, request: web.Request, session: _Session, message: Json
    ) -> web.StreamResponse:
        client, method, reply = session.client, message["method"], None
        headers = {} if client.is_shared else {_SESSION_ID: client.id}
        try:
            with session.stream() as stream:
                task = client.take(message, stream.put_nowait)
                assert task
                task.add_done_callback(lambda _: stream.put_nowait(None))
                try:
                    patience = _TO_DISCOVER if method == "server/discover" else _KEEP_ALIVE_EVERY
                    first = await _next(stream, patience)
                    if first and "method" not in first:
                        reply = first
                        return _json_reply(first, headers)
                    if method == "server/discover" and not first:  # Some older servers say nothing.
                        return _refusal(message["id"], mcp_types.METHOD_NOT_FOUND, "No answer.")
                    return await _send_events(request, stream, headers, first)
                finally:  # Only without a session does hanging up cancel.
                    task.cancel(None if client.is_shared else DISCONNECTED)
        finally:
            is_refused = reply and "error" in reply and method in ("initialize", "server/discover")
            if is_refused and session.is_idle:
                self._end(session)

    def _session_of(self, request: web.Request, token: Token) -> _Session:
        sessions = self._sessions[token]
        if not (id := request.headers.get(_SESSION_ID)):
            raise web.HTTPBadRequest(text=f"Send initialize first, and then its {_SESSION_ID}.")
        if id not in sessions:
            raise web.HTTPNotFound(text="This session has ended. Send initialize again.")
        session = sessions[id] = sessions.pop(id)
        return session

    def _open(self, token: Token, *, is_shared: bool) -> _Session:
        sessions = self._sessions[token]
        if len(sessions) >= MAX_SESSIONS:
            if not (idle := next((one for one in sessions.values() if one.is_idle), None)):
                raise web.HTTPTooManyRequests(
                    text=f"This token has {MAX_SESSIONS} sessions in use."
                )
            self._end(idle)
        session = _Session(self._relay, token, self._end, is_shared=is_shared)
        sessions["" if is_shared else session.client.id] = session
        return session

    def _end(self, session: _Session) -> None:
        client = session.client
        sessions, id = self._sessions[client.token], "" if client.is_shared else client.id
        if sessions.get(id) is session:
            del sessions[id]
            self._leaving.add(leaving := asyncio.create_task(session.close()))
            leaving.add_done_callback(self._leaving.discard)


async def _next(stream: Stream, patience: timedelta) -> Json | None:
    """Give an empty message if none comes in time."""
    with suppress(TimeoutError):
        async with asyncio.timeout(patience.total_seconds()):
            return await stream.get()
    return {}


async def _send_events(
    request: web.Request, stream: Stream, headers: dict[str, str], first: Json | None = None
) -> web.StreamResponse:
    response = web.StreamResponse(headers=_SSE | headers)
    message = {} if request.method == "GET" else first
    with suppress(ConnectionError):
        await response.prepare(request)
        while message is not None:
            event = f"event: message\ndata: {json.dumps(message)}" if message else ": waiting"
            await response.write(f"{event}\n\n".encode())
            if message and "method" not in message:
                break
            message = await _next(stream, _KEEP_ALIVE_EVERY)
    return response


def _json_reply(reply: Json, headers: dict[str, str]) -> web.Response:
    """Without a session, a few errors have a status of their own. Any handler may give the rest."""
    code = messages.part(reply, "error").get("code", 0)
    has_status = not headers and code not in (mcp_types.INVALID_PARAMS, mcp_types.INVALID_REQUEST)
    status = inbound.ERROR_CODE_HTTP_STATUS.get(code, 200) if has_status else 200
    return web.json_response(reply, status=status, headers=headers)


def _refusal(id: object, code: int, text: str, **more: object) -> web.Response:
    body = {"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": text, **more}}
    return web.json_response(body, status=inbound.ERROR_CODE_HTTP_STATUS[code])

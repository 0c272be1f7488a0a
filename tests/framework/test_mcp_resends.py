"""One approval is one send, on a real session-based MCP server over HTTP."""

import asyncio
import json
import socket
from contextlib import asynccontextmanager, nullcontext

import pytest
from agent_framework import Agent, MCPStreamableHTTPTool

from bot.framework import selftest
from bot.framework.adapt import mcp_servers, private_api
from store.errors import NodgateError
from tests.framework import cast
from tests.framework.bank import PAY
from tests.framework.journal import serve, thread_with
from tests.support.models import ScriptedModel

pytest.importorskip("mcp")
uvicorn = pytest.importorskip("uvicorn")


class Payments:
    """The MCP SDK's server, behind a gateway that can lose a reply or forget the sessions."""

    def __init__(self):
        try:
            from mcp.server.mcpserver import MCPServer
        except ImportError:
            from mcp.server.fastmcp import FastMCP as MCPServer
        self.paid, self.failures = [], []
        self.sessions, self.forgotten = set(), set()
        server = MCPServer("payments")

        @server.tool()
        def pay(amount: int) -> str:
            self.paid.append(amount)
            return "paid"

        self.app = server.streamable_http_app()

    async def __call__(self, scope, receive, send):
        if scope.get("method") != "POST":
            return await self.app(scope, receive, send)
        body = b""
        while True:
            part = await receive()
            body += part.get("body", b"")
            if not part.get("more_body"):
                break
        unread = [part | {"body": body}]
        method, session = (
            json.loads(body).get("method"),
            dict(scope["headers"]).get(b"mcp-session-id"),
        )
        self.sessions |= {session} - {None}

        async def again():
            return unread.pop() if unread else await receive()

        async def discard(message):
            pass

        if method == "server/discover":  # Only the older protocol has sessions.
            status = 400
        elif session in self.forgotten:
            status = 404
        elif method == "tools/call" and self.failures:
            await self.app(scope, again, discard)
            status = self.failures.pop()
            if status == 404:
                self.forgotten.add(session)
        else:
            return await self.app(scope, again, send)
        await send({"type": "http.response.start", "status": status})
        return await send({"type": "http.response.body"})


@asynccontextmanager
async def payments():
    app = Payments()
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        serving = asyncio.create_task(server.serve([listener]))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        try:
            yield (
                app,
                MCPStreamableHTTPTool(
                    "payments", url, approval_mode="always_require", request_timeout=20
                ),
            )
        finally:
            server.should_exit = True
            await serving


async def test_session_that_ends_after_the_effect_is_unknown_and_the_next_call_works():
    async with (
        payments() as (server, tool),
        thread_with(Agent(ScriptedModel(), tools=[tool])) as thread,
    ):
        server.failures = [404]
        await thread.say(PAY)
        turn = await thread.approve()
        assert (server.paid, thread.outcomes) == ([5], ["unknown"])
        assert "Outcome unknown; do not repeat it" in turn.text

        await thread.say(PAY)
        server.forgotten |= server.sessions  # While the card waits.
        await thread.approve()
    assert (server.paid, thread.outcomes) == ([5, 5], ["unknown", "done"])


@pytest.mark.newer_framework  # It needs mcp 2.
async def test_gateway_that_times_out_is_unknown_and_not_failed():
    async with (
        payments() as (server, tool),
        thread_with(Agent(ScriptedModel(), tools=[tool])) as thread,
    ):
        server.failures = [504]
        await thread.say(PAY)
        await thread.approve()
    assert (server.paid, thread.outcomes) == ([5], ["unknown"])


async def test_gated_function_that_calls_a_server_itself_sends_once():
    async with payments() as (server, tool), tool:

        @cast.gated
        async def pay(amount: int):
            return await tool.call_tool("pay", amount=amount)

        async with thread_with(Agent(ScriptedModel(), tools=[pay])) as thread:
            server.failures = [404]
            await thread.say(PAY)
            await thread.approve()
    assert (server.paid, thread.outcomes) == ([5], ["unknown"])


async def test_self_test_finds_a_resend(monkeypatch):
    assert await selftest.run(with_mcp=True) == ""
    monkeypatch.setattr(mcp_servers, "sending_once", nullcontext)
    assert "sent again" in await selftest.run(with_mcp=True)


async def test_bot_does_not_start_on_a_framework_that_fails_the_self_test(monkeypatch):
    monkeypatch.setattr(private_api, "rewrite_pending", lambda *_: None)
    with pytest.raises(NodgateError, match="failed nodgate's self-test"):
        async with serve(cast.plain):
            pass

"""`nodgate mcp` as a process, between the official SDK's client and real servers."""

import asyncio
import json
import re
import socket
import subprocess
import sys
from contextlib import asynccontextmanager
from datetime import timedelta
from functools import partial

import pytest
import uvicorn
from fastmcp import FastMCP
from fastmcp.server.dependencies import get_http_headers
from mcp import Client, StdioServerParameters

from nodgate.commands.mcp.upstream import transport_to
from tests.api.kit import GATES, TOKENS, ended, read_until
from tests.api.mcp_kit import CLIENTS, MCP_TOKENS, Gates, connected, ticket_in
from tests.support.world import ROOT

pytestmark = pytest.mark.slow
GATE = (sys.executable, "-m", "nodgate", "mcp", "--channel", "COPS")
ENVELOPE = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
}
HEADERS = {
    "Authorization": f"Bearer {CLIENTS['ana']}",
    "MCP-Protocol-Version": "2026-07-28",
    "Mcp-Method": "tools/call",
    "Mcp-Name": "bank_pay",
}


def git(folder, *arguments):
    identity = ("-c", "user.name=Ana", "-c", "user.email=ana@example.com")
    return subprocess.check_output(["git", "-C", folder, *identity, *arguments], text=True)


@pytest.mark.parametrize("era", ["legacy", "auto"])
async def test_mcp_server_git_over_stdio(api, world, era):
    url, repo = (await api.start(GATES)).url, str(world.folder)
    git(repo, "init", "-q")
    git(repo, "commit", "-q", "--allow-empty", "-m", "Start")
    git(repo, "config", "user.email", "cy@example.com")  # An approver, but not of her own calls.
    env = {"NODGATE_URL": url, "NODGATE_TOKEN": TOKENS["ci"], "PYTHONPATH": str(ROOT)}
    arguments = [*GATE[1:], "--", sys.executable, "-m", "mcp_server_git"]
    progress = asyncio.Queue()

    def branch(name):
        given = {"repo_path": repo, "branch_name": name}
        return asyncio.create_task(
            client.call_tool("git_create_branch", given, None, lambda *told: progress.put(told))
        )

    server = StdioServerParameters(command=GATE[0], args=arguments, env=env, cwd=repo)
    async with Client(server, mode=era) as client:
        assert (client.protocol_version == "2026-07-28") == (era == "auto")
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert tools["git_status"].annotations.read_only_hint
        assert not (await client.call_tool("git_status", {"repo_path": repo})).is_error
        assert api.cards() == []
        for count, label in enumerate(("Approve", "Deny"), 1):
            calling = branch(label.lower())
            while "waiting for Ben (" not in (await asyncio.wait_for(progress.get(), 30))[2]:
                pass
            await world.until(lambda: len(api.cards()) == count)  # noqa: B023
            await world.press("ben", api.cards()[-1], label)
            assert (await calling).is_error == (label == "Deny")
            progress = asyncio.Queue()
        left = branch("left")
        await world.until(lambda: len(api.cards()) == 3)
        request = await world.request(api.cards()[2])
        assert request.deadline - request.opened_at == timedelta(hours=1)
        left.cancel()
        await world.until(lambda: "Its client cancelled it" in api.cards()[2].shown)
    await world.settle()
    assert "Created branch 'approve'" in api.cards()[0].shown
    assert git(repo, "branch", "--list", "approve", "deny", "left").split() == ["approve"]


@asynccontextmanager
async def listening(server, transport="http"):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        config = uvicorn.Config(
            server.http_app(transport=transport), log_config=None, timeout_graceful_shutdown=1
        )
        web = uvicorn.Server(config)
        serving = asyncio.create_task(web._serve([listener]))
        try:
            path = "mcp" if transport == "http" else "sse"
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/{path}"
        finally:
            web.should_exit = True
            await serving


async def answered(call):
    while "Still waiting" in (said := await call()):
        pass
    return said


async def test_http_behind_tokens_in_front_of_a_url(api, world, job):
    await api.start(GATES)
    bank, seen, held = FastMCP("bank"), [], {}

    @bank.tool
    def bank_pay() -> str:
        seen.append(get_http_headers(include_all=True))
        return "paid"

    async def call(client):
        told = (await client.call_tool("bank_pay", held.get(id(client)))).content[0].text
        held[id(client)] = ticket_in(told)
        return told

    async with listening(bank) as upstream:
        gate = await job(
            *(*GATE, "--http=0", "--wait=0.2", "--header=X-Key: $BANK_KEY", upstream),
            *("--requester=ana=ana@example.com", "--requester=zed=nobody"),
            NODGATE_MCP_TOKENS=MCP_TOKENS,
            BANK_KEY="sesame",
        )
        url = re.search(r"http://\S+", await read_until(gate.stderr, "Serving MCP"))[0]
        for headers in ({}, {"Authorization": f"Bearer {TOKENS['ci']}"}):
            async with api.http.post(url, json={}, headers=headers) as reply:
                assert reply.status == 401
        async with connected(url, "ana", "auto") as ana, connected(url, "zed", "legacy") as zed:
            for said in await asyncio.gather(call(ana), call(zed)):
                assert "Still waiting" in said
            await world.until(lambda: len(api.cards()) == 2)
            hers, his = sorted(api.cards(), key=lambda card: "token zed" in card.shown)
            assert [(await world.request(c)).requester for c in (hers, his)] == ["UANA", None]
            await world.press("ben", hers, "Approve")
            assert await answered(partial(call, ana)) == "paid"
            assert "Still waiting" in await call(zed)
            await world.press("ben", his, "Approve")
            assert await answered(partial(call, zed)) == "paid"
        gate.terminate()
        assert (await ended(gate))[0] == 0
    assert [(one["x-key"], one.get("authorization")) for one in seen] == [("sesame", None)] * 2


@pytest.mark.parametrize("way", ["stdio", "http"])
async def test_a_restarted_gate_takes_up_what_waited_and_warns_of_what_ran(api, world, job, way):
    await api.start(GATES)
    bank, paid, held = FastMCP("bank"), [], {}

    @bank.tool
    async def bank_pay(amount: int) -> str:
        paid.append(amount)
        await asyncio.sleep(60 if amount == 9 else 0)
        return "paid"

    @asynccontextmanager
    async def started():
        options = ("--wait=0.2", "--requester=UANA", *["--http=0"] * (way == "http"), upstream)
        gate = await job(*GATE, *options, stdin=subprocess.PIPE, NODGATE_MCP_TOKENS=MCP_TOKENS)
        if way == "http":
            url = re.search(r"http://\S+", await read_until(gate.stderr, "Serving MCP"))[0]

        async def pay(amount):
            params = {"name": "bank_pay", "arguments": {"amount": amount}, "_meta": ENVELOPE}
            message = {"jsonrpc": "2.0", "id": amount, "method": "tools/call", "params": params}
            if way == "stdio":
                gate.stdin.write(f"{json.dumps(message)}\n".encode())
                return (await gate.stdout.readline()).decode()
            while True:
                message["params"] = params | held.get(amount, {})
                async with api.http.post(url, json=message, headers=HEADERS) as reply:
                    told = await reply.text()
                if not (state := re.search(r'"(requestState)": "(.*?)"', told)):
                    return told
                held[amount] = dict([state.groups()])

        yield pay
        gate.kill()
        await gate.wait()

    async with listening(bank) as upstream:
        async with started() as pay:
            for count, amount in enumerate((5, 9), 1):
                while len(api.cards()) < count:
                    assert "Still waiting" in await pay(amount)
            await world.press("ben", api.cards()[1], "Approve")
            running = asyncio.create_task(answered(partial(pay, 9)))
            await world.until(lambda: paid)
            running.cancel()
            await asyncio.wait([running])
            if way == "stdio":  # A gate that lives keeps its calls.
                async with started() as other:
                    while len(api.cards()) < 3:
                        assert "Still waiting" in await other(5)
                await world.press("ben", api.cards()[2], "Deny")
        cards = len(api.cards())
        async with started() as pay:
            assert "was started earlier" in await answered(partial(pay, 9))
            while "waiting for" not in await pay(5):
                pass
            await world.press("ben", api.cards()[0], "Approve")
            assert "paid" in await answered(partial(pay, 5))
    assert (paid, len(api.cards())) == ([9, 5], cards)


async def test_a_server_on_sse():
    bank = FastMCP("bank")
    bank.resource("bank://rates", name="rates")(lambda: "2%")
    async with (
        listening(bank, "sse") as url,
        Gates() as gates,
        Client(gates.streams(transport_to([url]))) as client,
    ):
        assert (await client.read_resource("bank://rates")).contents[0].text == "2%"


async def test_no_token_is_served_without_its_person(job):
    cases = {"ana=UANA": "Say who holds the token zed", "anna=UANA": "names the token anna"}
    for given, advice in cases.items():
        command = (*GATE, "--http=0", f"--requester={given}", "--", "true")
        gate = await job(*command, NODGATE_MCP_TOKENS=MCP_TOKENS, NODGATE_REQUESTER="UCY")
        code, _, err = await ended(gate)
        assert (code, advice in err) == (1, True), err

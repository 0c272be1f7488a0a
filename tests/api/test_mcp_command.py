"""`nodgate mcp` as a process, between the official SDK's client and real servers."""

import asyncio
import re
import socket
import subprocess
import sys
from contextlib import asynccontextmanager
from datetime import timedelta
from functools import partial

import httpx2
import pytest
import uvicorn
from fastmcp import FastMCP
from fastmcp.server.dependencies import get_http_headers
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from tests.api.kit import GATES, TOKENS, ended, read_until
from tests.support.world import ROOT

pytestmark = pytest.mark.slow
GATE = (sys.executable, "-m", "nodgate", "mcp", "--channel", "COPS")
CLIENTS = {"ana": "ana-0123456789abcdef", "zed": "zed-0123456789abcdef"}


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
async def listening(server):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        config = uvicorn.Config(server.http_app(), log_config=None, timeout_graceful_shutdown=1)
        web = uvicorn.Server(config)
        serving = asyncio.create_task(web._serve([listener]))
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        finally:
            web.should_exit = True
            await serving


@asynccontextmanager
async def connected(url, name, era, **options):
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {CLIENTS[name]}"}) as http,
        Client(streamable_http_client(url, http_client=http), mode=era, **options) as client,
    ):
        yield client


async def answered(call):
    while "Still waiting" in (said := await call()):
        pass
    return said


async def test_http_behind_tokens_in_front_of_a_url(api, world, job):
    await api.start(GATES)
    bank, seen = FastMCP("bank"), []

    @bank.tool
    def bank_pay() -> str:
        seen.append(get_http_headers(include_all=True))
        return "paid"

    async def call(client):
        return (await client.call_tool("bank_pay")).content[0].text

    async with listening(bank) as upstream:
        gate = await job(
            *(*GATE, "--http=0", "--wait=1", "--header=X-Key: $BANK_KEY", upstream),
            *("--requester=ana=ana@example.com", "--requester=zed=nobody"),
            NODGATE_MCP_TOKENS=",".join(f"{name}:{token}" for name, token in CLIENTS.items()),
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
            await call(ana)
        gate.terminate()
        assert (await ended(gate))[0] == 0
    await world.settle()
    assert "The gate stopped" in api.cards()[2].shown
    assert [(one["x-key"], one.get("authorization")) for one in seen] == [("sesame", None)] * 2


async def test_a_client_that_reconnects_for_each_call_joins_its_call(api, world, job):
    await api.start(GATES)
    bank, paid = FastMCP("bank"), []

    @bank.tool
    def bank_pay() -> str:
        paid.append(1)
        return "paid"

    async def call():
        async with connected(url, "ana", "legacy") as client:
            return (await client.call_tool("bank_pay")).content[0].text

    async with listening(bank) as upstream:
        gate = await job(
            *(*GATE, "--http=0", "--wait=1", "--requester=UANA", upstream),
            NODGATE_MCP_TOKENS=f"ana:{CLIENTS['ana']}",
        )
        url = re.search(r"http://\S+", await read_until(gate.stderr, "Serving MCP"))[0]
        for _ in range(2):
            assert "does not run it twice" in await call()
        await world.until(api.cards)
        await world.settle()
        await world.press("ben", await api.card(), "Approve")
        assert (await answered(call), len(api.cards()), paid) == ("paid", 1, [1])


async def test_a_cancel_over_http_withdraws_the_request(api, world, job):
    await api.start(GATES)
    bank = FastMCP("bank")
    bank.tool(lambda: "paid", name="bank_pay")
    async with listening(bank) as upstream:
        tokens = f"ana:{CLIENTS['ana']}"
        gate = await job(*GATE, "--http=0", "--requester=UANA", upstream, NODGATE_MCP_TOKENS=tokens)
        url = re.search(r"http://\S+", await read_until(gate.stderr, "Serving MCP"))[0]
        for count, era in enumerate(("legacy", "auto"), 1):
            async with connected(url, "ana", era) as client:
                calling = asyncio.create_task(client.call_tool("bank_pay"))
                await world.until(lambda count=count: len(api.cards()) == count)
                calling.cancel()
                await world.until(lambda: "Its client cancelled it" in api.cards()[-1].shown)


async def test_no_token_is_served_without_its_person(job):
    tokens = ",".join(f"{name}:{token}" for name, token in CLIENTS.items())
    cases = {"ana=UANA": "Say who holds the token zed", "anna=UANA": "names the token anna"}
    for given, advice in cases.items():
        command = (*GATE, "--http=0", f"--requester={given}", "--", "true")
        gate = await job(*command, NODGATE_MCP_TOKENS=tokens, NODGATE_REQUESTER="UCY")
        code, _, err = await ended(gate)
        assert (code, advice in err) == (1, True), err

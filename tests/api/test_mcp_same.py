"""Apart from the wait, a client sees the same of the reference servers with the gate as without."""

import asyncio
import json
import re
import shlex
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import mcp_types
import pytest
from mcp import Client, MCPError

from nodgate.commands.mcp.upstream import transport_to
from tests.api.kit import TOKENS, ended
from tests.api.mcp_kit import CLIENTS, Gates, over_http
from tests.api.model_mock import ModelMock
from tests.api.test_coding_agents import PROGRAMS, ClaudeCode
from tests.api.test_mcp_command import GATE
from tests.support.world import ROOT

PEERS = Path(sys.prefix) / "mcp-peers"
pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::mcp.MCPDeprecationWarning"),
    pytest.mark.skipif(not PEERS.exists(), reason="`scripts/need mcp-peers` installs them"),
]
POLICY = """
admins: [UADA]
api_tools: "*"
defaults: {approvers: "@oncall", remind: never}
rules:
  - {tool: ["trigger-*", "simulate-*", read_text_file], action: ask}
  - {tool: "*", action: allow, quiet: true}
"""
BEARER = {"Authorization": f"Bearer {CLIENTS['ana']}"}
FORM = {"action": "accept", "content": {"name": "Ana"}}
SAMPLE = {"role": "assistant", "model": "mock", "content": {"type": "text", "text": "Hello."}}


def call(name, until=None, **arguments):
    """A step is repeated until its answer has the text `until`."""
    return "tools/call", {"name": name, "arguments": arguments}, until


def everything(folder):
    """The server's arguments, the steps, words that the client must see, and the cards' ends."""
    research = {"name": "simulate-research-query", "arguments": {"topic": "tea"}, "task": {}}
    topic = {"ref": {"type": "ref/prompt", "name": "completable-prompt"}}
    steps = [
        ("tools/list", {}, "get-roots-list"),
        call("get-roots-list"),
        *((f"{kind}/list", {}, None) for kind in ("prompts", "resources", "resources/templates")),
        ("resources/read", {"uri": "demo://nothing"}, None),
        ("prompts/get", {"name": "args-prompt", "arguments": {"city": "Oslo"}}, None),
        ("completion/complete", topic | {"argument": {"name": "department", "value": "E"}}, None),
        call("get-annotated-message", messageType="error", includeImage=True),
        call("get-structured-content", location="Chicago"),
        call("get-resource-links", count=99),
        call("trigger-long-running-operation", duration=0.9, steps=3),
        call("trigger-elicitation-request"),
        call("trigger-sampling-request", prompt="Hi"),
        call("trigger-url-elicitation", url="http://127.0.0.1/sign-in", errorPath=True),
        ("tools/call", research, None),
    ]
    words = ("Name: Ana", "Hello.", "-32042", '"total": 3', "Research Report: tea", "/first")
    return ["everything"], steps, words, ["done", "done", "done", "not_run", "done"]


def filesystem(folder):
    steps = [
        call("list_allowed_directories", "/first"),
        call("read_text_file", path="note"),
        ("root", (folder / "second").as_uri(), None),
        call("list_allowed_directories", "/second"),
        call("read_text_file", path=str(folder / "first/note")),
    ]
    words = ("in first", "Access denied")
    return ["filesystem", str(folder / "given")], steps, words, ["done", "failed"]


def command(name, *arguments):
    program = PEERS / f"node_modules/@modelcontextprotocol/server-{name}/dist/index.js"
    return ["node", str(program), *arguments]


@pytest.fixture
async def gates(api, world):
    for name in ("given", "first", "second"):
        (world.folder / name).mkdir()
        (world.folder / name / "note").write_text(f"in {name}")
    async with Gates((await api.start(POLICY)).url) as made:
        yield made


def gate_process(gates, server, wait=30):
    env = {"NODGATE_URL": gates.url, "NODGATE_TOKEN": TOKENS["ci"], "PYTHONPATH": str(ROOT)}
    arguments = [*GATE[1:], "--requester=nobody", f"--wait={wait}", "--", *server]
    return {"command": GATE[0], "args": arguments, "env": env}


async def typescript(job, gates, server, way, wait, plan, told_to_wait):
    if way == "http":
        plan |= {"url": await gates.http(transport_to(server), wait), "headers": BEARER}
    else:
        direct = {"command": server[0], "args": server[1:]}
        plan |= {"process": gate_process(gates, server, wait) if way else direct}
    client = await job("node", ROOT / "tests/api/mcp_client.mjs", PEERS, json.dumps(plan))
    client.stdout._limit = 2**24
    while (line := await client.stdout.readline()) == b"waiting\n":
        told_to_wait()
    assert line, await ended(client)
    await ended(client)
    return json.loads(line)


async def python(job, gates, server, way, wait, plan, told_to_wait):
    """This client tries 2026-07-28 first, which these servers do not speak."""
    seen, connect = [], transport_to(server)

    def replying(reply):
        async def callback(_, params):
            seen.append(params.model_dump(mode="json"))
            return reply

        return callback

    async def roots(_):
        return mcp_types.ListRootsResult(roots=[mcp_types.Root(uri=plan["root"])])

    async def send(method, params):
        while True:
            progress = []

            async def note(done, total, message, progress=progress):
                progress.extend([{"progress": done, "total": int(total)}] if total else [])

            try:
                reply = await client.session._dispatcher.send_raw_request(
                    method, params, {"on_progress": note}
                )
            except MCPError as error:
                reply = error.error.model_dump()
            if "Still waiting" not in json.dumps(reply):
                return {"reply": reply, "progress": progress[:2]}
            told_to_wait()

    if way == "http":  # As a proxy that adds TLS sends it.
        transport = over_http(await gates.http(connect, wait), Host="mcp.example.com")
    else:
        transport = gates.streams(connect, wait) if way else connect()
    async with Client(
        transport,
        mode="auto",
        list_roots_callback=roots,
        elicitation_callback=replying(mcp_types.ElicitResult.model_validate(FORM)),
        sampling_callback=replying(mcp_types.CreateMessageResult.model_validate(SAMPLE)),
    ) as client:
        seen.append(client.session.initialize_result.model_dump(mode="json"))
        for step, params, until in plan["steps"]:
            if step == "root":
                plan["root"] = params
                await client.send_roots_list_changed()
                continue
            while (until or "") not in json.dumps(answer := await send(step, params)):
                pass
            seen.append(answer)
            if task := answer["reply"].get("task"):
                seen.append(await send("tasks/result", {"taskId": task["taskId"]}))
    return seen


@asynccontextmanager
async def approving(api, *, late):
    """Says yes to each new card: at once, or when the client has been told to call again."""
    told, before = asyncio.Queue(), len(api.cards())

    async def approve():
        for number in range(before, 100):
            await api.world.until(lambda: len(api.cards()) > number, timeout=100)  # noqa: B023
            if late:
                while not told.empty():
                    told.get_nowait()
                await told.get()
            await api.world.press("ben", api.cards()[number], "Approve")

    approver = asyncio.create_task(approve())
    yield lambda: told.put_nowait(None)
    approver.cancel()


def steady(seen):
    """Without the IDs and times that a server makes up."""
    made_up = r"[0-9a-f-]{32,36}|\d{4}-\d\d-\d\dT[\d:.]+Z"
    return re.sub(made_up, "*", json.dumps(seen, indent=1)).splitlines()


@pytest.mark.timeout(300)
@pytest.mark.parametrize("script", [everything, filesystem])
@pytest.mark.parametrize("client", [typescript, python])
async def test_a_client_sees_the_same_as_without_the_gate(api, world, job, gates, client, script):
    arguments, steps, words, endings = script(world.folder)
    plan = {"steps": steps, "root": (world.folder / "first").as_uri()}

    async def play(way, *, late=False):
        async with approving(api, late=late) as told_to_wait:
            whole = plan | {"form": FORM, "sample": SAMPLE}
            wait = 0.2 if late else 30
            return steady(
                await client(job, gates, command(*arguments), way, wait, whole, told_to_wait)
            )

    direct = await play(None)
    assert [word for word in words if word not in "".join(direct)] == []
    # Between them, the two clients try each way with each kind of yes.
    assert await play("stdio", late=client is python) == direct
    assert await play("http", late=client is typescript) == direct

    async def all_reported():
        return [(await world.request(card)).status.value for card in api.cards()] == endings * 2

    await world.eventually(all_reported)


@pytest.mark.skipif(not PROGRAMS.exists(), reason="`scripts/need coding-agents` installs them")
async def test_claude_codes_folder_reaches_the_file_server(world, job, gates, tmp_path_factory):
    tool, server = "mcp__fs__list_allowed_directories", command(*filesystem(world.folder)[0])
    at_url = {"type": "http", "url": await gates.http(transport_to(server)), "headers": BEARER}
    async with ModelMock() as model:
        agent = ClaudeCode(job, model, tmp_path_factory.mktemp("ana"))
        agent.env |= dict.fromkeys(("MCP_TIMEOUT", "MCP_CONNECT_TIMEOUT_MS"), "90000")
        for entry in (gate_process(gates, server), at_url):
            servers = shlex.quote(json.dumps({"mcpServers": {"fs": entry | {"alwaysLoad": True}}}))
            await agent.work((tool, {}), options=f"--allowedTools {tool} --mcp-config {servers}")
            await ended(agent.working)
            folders = re.findall(r'Allowed directories:\\+n([^\\"]*)', model.told)
            assert set(folders) == {str(agent.project)}

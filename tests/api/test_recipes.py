"""The docs' recipes for other programs and for a server, taken from their pages and run."""

import asyncio
import json
import os
import re
import signal
import sys
from contextlib import asynccontextmanager

import pytest
from mcp import Client, StdioServerParameters
from standardwebhooks import Webhook

from tests.api.kit import POLICY, TOKENS, ended, read_until
from tests.api.test_deploying import tls_redis  # noqa: F401
from tests.api.test_mcp_command import CLIENTS, connected, git
from tests.cli.test_setting_up import do_as_the_card_says
from tests.framework.conftest import openai  # noqa: F401
from tests.support.recipes import recipe
from tests.support.redis_server import RedisServer, free_port
from tests.support.world import id_of

pytestmark = pytest.mark.slow
API, OPERATIONS = "docs/reference/api.md", "docs/reference/operations.md"
CI, MCP = "docs/guide/ci.md", "docs/guide/mcp.md"
OPS = {"C024BE91L": "COPS"}


@pytest.fixture
def shell(world, job):
    """Starts a script, in a folder that has a `deploy.sh`."""
    (world.folder / "deploy.sh").write_text("#!/bin/sh\necho shipped\n")
    (world.folder / "deploy.sh").chmod(0o755)
    return lambda script, **env: job("bash", "-ec", script, **env)


@asynccontextmanager
async def serving(process, sign):
    """Yields what it has said once it serves, and ends it with all that it started."""
    try:
        yield await read_until(process.stderr, sign)
    finally:
        os.killpg(process.pid, signal.SIGTERM)
        await ended(process)


async def test_the_start_for_an_agent_connects_a_workspace(world, shell, openai):  # noqa: F811
    script = recipe("docs/guide/agent.md", "nodgate init")
    env = world.environment() | {"OPENAI_BASE_URL": f"{openai.url}/v1", "PORT": str(free_port())}
    del env["NODGATE_POLICY"]
    # Without a terminal `init` asks nothing, so the editor names the admin too.
    editor = """fill_in() {
        printf 'OPENAI_API_KEY=test\nOPENAI_MODEL=m\n' >> "$1"
        echo 'admins: UADA' > approvals.yaml
    }
    """
    process = await shell(editor + script, EDITOR="fill_in", **env)
    [card] = await world.until(lambda: world.slack.dms("ada"), timeout=90)
    await do_as_the_card_says(world, card)
    async with serving(process, "server.ready"):
        assert "Waiting for Ada" in (await world.ask("announce", text="Lunch")).shown


async def test_a_bot_is_set_up_for_the_api_and_a_job_asks_it(api, world, shell):
    port = free_port()
    (world.folder / "approvals.yaml").write_text(recipe(CI, "api_tools: deploy"))
    env = world.environment() | {"PORT": port}
    (world.folder / ".env").write_text("\n".join(f"{name}={value}" for name, value in env.items()))
    async with serving(await shell(recipe("docs/guide/bot.md", "ci:%s")), "server.ready"):
        token = (world.folder / ".env").read_text().partition(",ci:")[2].strip()
        caller = {"NODGATE_TOKEN": token, "NODGATE_URL": f"http://127.0.0.1:{port}", "RUN_ID": "7"}
        asking = await shell(recipe(CI, "nodgate ask deploy", OPS), **caller)
        await world.slack.press("ben", await api.card(), "Approve")
        assert (await ended(asking))[:2] == (0, "shipped\n")


@pytest.mark.parametrize("label", ["Approve", "Deny"])
async def test_curl_deploys_only_for_a_yes(api, world, shell, label):
    await api.start()
    request = await api.ask("run-8412")  # The recipe's own, so that its ID is known.
    await world.press("ben", await api.card(), label)
    script = recipe(API, "api() {", OPS | {"7KQ2MX": request["id"]})
    _, out, err = await ended(await shell(script))
    assert ("shipped" in out) == (label == "Approve"), out + err
    assert (await api.read(request))["status"] == {"Approve": "done", "Deny": "denied"}[label]
    assert len(api.cards()) == 1


async def test_the_python_client(api, world, job):
    await api.start(POLICY.replace("[deploy]", "[deploy, refund]"))
    before = "from unittest.mock import Mock\nrun_id, payments, deploy = '7', Mock(), print\n"
    after = "payments.refund.return_value = 'refunded'\nprint(refund('A7', 25))"
    source = recipe("docs/reference/python.md", "client.gated", OPS)
    program = await job(sys.executable, "-c", before + source + after)
    for count, label in enumerate(("Deny", "Approve"), 1):
        await world.until(lambda: len(api.cards()) == count)  # noqa: B023
        await world.press("ben", api.cards()[-1], label)
    _, out, err = await ended(program)
    assert out == f"deploy ({id_of(api.cards()[0])}): denied by Ben.\nrefunded\n", err


async def test_callbacks(api, shell, receiver):
    block = recipe(API, "NODGATE_CALLBACK_URLS=", {"https://ci.example.com": receiver.url})
    secret = (await ended(await shell(block.partition("# ")[2])))[1].strip()
    await api.start(env=dict(re.findall(r"^(\w+)=(\S+)", block.replace("whsec_…", secret), re.M)))
    await api.approved()
    await receiver.got(1)
    _, headers, body = receiver.calls[0]
    assert Webhook(secret).verify(body, headers)["type"] == "request.decided"


@pytest.fixture
async def shop(api, world):
    """A repository, and a bot with the policy of the page on MCP."""
    await api.start(recipe(MCP, 'api_tools: "git_*"'))
    git(world.folder, "init", "-q")
    git(world.folder, "commit", "-q", "--allow-empty", "-m", "Start")
    git(world.folder, "config", "user.email", "ana@example.com")
    return str(world.folder)


async def reads_pass_and_a_write_waits(api, client, shop):
    assert not (await client.call_tool("git_status", {"repo_path": shop})).is_error
    assert api.cards() == []
    given = {"repo_path": shop, "branch_name": "new"}
    calling = asyncio.create_task(client.call_tool("git_create_branch", given))
    card = await api.card()
    assert not git(shop, "branch", "--list", "new")
    await api.world.press("cy", card, "Approve")
    assert not (await calling).is_error
    assert git(shop, "branch", "--list", "new")


async def test_an_mcp_clients_settings(api, world, shop):
    own = {"/src/shop": shop, "https://nodgate.example.com": world.replicas[0].url}
    settings = json.loads(recipe(MCP, "mcpServers", OPS | own | {"…": TOKENS["ci"]}))
    server = StdioServerParameters(**settings["mcpServers"]["git"], cwd=shop)
    server.env["PATH"] = os.pathsep.join((os.path.dirname(sys.executable), os.environ["PATH"]))
    async with Client(server) as client:
        await reads_pass_and_a_write_waits(api, client, shop)


async def test_the_mcp_gate_on_another_machine(api, shell, shop):
    own = {"/src/shop": shop, "0.0.0.0:8000": "127.0.0.1:0"}
    own["ana:$(openssl rand -hex 24)"] = f"ana:{CLIENTS['ana']}"
    script = recipe("docs/reference/mcp.md", "NODGATE_MCP_TOKENS=", OPS | own)
    async with (
        serving(await shell(script), "Serving MCP") as said,
        connected(re.search(r"http://\S+/mcp", said)[0], "ana", "auto") as client,
    ):
        await reads_pass_and_a_write_waits(api, client, shop)


async def test_herokus_procfile(world, shell, tls_redis):  # noqa: F811
    (world.folder / "approvals.yaml").write_text(POLICY)
    line = recipe(OPERATIONS, "worker: ", {"worker: ": ""})
    env = world.environment() | {"REDIS_URL": tls_redis, "NODGATE_API_TOKENS": f"ci:{TOKENS['ci']}"}
    async with serving(await shell(line, **env), "server.ready"):
        await world.until(lambda: world.slack.connections)


async def test_a_backup_holds_the_request_and_its_trail(api, world, shell, keep, redis_server):
    redis_server.ask("CONFIG", "SET", "repl-diskless-sync-delay", "0")
    await api.start()
    request = await api.ask()
    script = recipe("docs/guide/production.md", "--rdb")
    code, _, err = await ended(await shell(script, **world.environment()))
    assert code == 0, err
    assert request["id"] in (world.folder / "audit.jsonl").read_text()
    restored = keep(RedisServer(world.folder))
    assert request["id"] in (await world.cli("pending", REDIS_URL=restored.url))[1]

"""examples/api, each against its real library."""

import json
import sys
from datetime import UTC, datetime

import aiohttp
import pytest
from standardwebhooks import Webhook

from tests.api.kit import SECRET, ended, read_until
from tests.framework.openai_server import OpenAIServer, listening
from tests.support.redis_server import free_port
from tests.support.world import ROOT, call

pytestmark = pytest.mark.slow
EXAMPLES = ROOT / "examples/api"
POLICY = (EXAMPLES / "approvals.yaml").read_text()


async def test_the_deploy_gate_deploys_once(api, world, job):
    await api.start(POLICY)
    step = (EXAMPLES / "deploy_gate.sh", "prod", "4f2a9c", "sh", "-c", "echo shipped")
    first = await job(*step, STARTED_BY="cy@example.com", RUN_ID="71")
    card = await api.card()
    assert "4f2a9c" in card.shown
    await world.press("ben", card, "Approve")
    assert (await ended(first))[:2] == (0, "shipped\n")
    code, out, err = await ended(await job(*step, STARTED_BY="cy@example.com", RUN_ID="71"))
    assert (code, out, "SKIPPED" in err) == (6, "", True)
    await world.settle()
    assert "Done" in card.shown


async def test_a_langgraph_interrupt_is_answered_in_slack(api, world, job):
    await api.start(POLICY)
    command = (sys.executable, EXAMPLES / "langgraph_refund.py", "A7", "25")
    graphs = [await job(*command) for _ in range(2)]
    await world.until(api.cards, timeout=90)
    await world.press("fin", await api.card(), "Approve")
    said = sorted([(await ended(graph))[1] for graph in graphs])
    assert said[0].startswith("No refund now")
    assert said[1] == "Refunded 25 for order A7.\n"
    assert (world.folder / "refunds.txt").read_text() == "A7 25\n"
    await world.settle()
    assert ["Done" in card.shown for card in api.cards()] == [True]


async def test_an_openai_agent_runs_the_approved_refund_and_hears_of_the_other(api, world, job):
    await api.start(POLICY)
    text = " ".join(call("refund", order=order, amount=25) for order in ("A7", "B8"))
    async with listening(OpenAIServer().handle) as url:
        agent = await job(
            *(sys.executable, EXAMPLES / "openai_agents_refund.py", text),
            OPENAI_BASE_URL=url,
            OPENAI_API_KEY="none",
            OPENAI_AGENTS_DISABLE_TRACING="1",
        )
        await world.until(lambda: len(api.cards()) == 2, timeout=90)
        for card in api.cards():
            await world.press("fin", card, "Approve" if '"A7"' in card.shown else "Deny")
        code, out, err = await ended(agent)
    assert code == 0, err
    assert "Refunded 25 for order A7." in out
    assert "denied by Fin" in out
    assert (world.folder / "refunds.txt").read_text() == "A7 25\n"


@pytest.fixture
async def foundry(api, world, job):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    callbacks = {
        "NODGATE_CALLBACK_URLS": f"ci:{url}/decisions",
        "NODGATE_CALLBACK_SECRETS": f"ci:{SECRET}",
    }
    await api.start(POLICY, env=callbacks)

    async def start():
        process = await job(
            sys.executable,
            EXAMPLES / "foundry_expenses.py",
            PORT=str(port),
            CALLBACK_SECRET=SECRET,
            OTEL_SDK_DISABLED="true",
            AGENTSERVER_TASKS_BACKEND="local",
            AGENTSERVER_STATE_ROOT=str(world.folder / "foundry"),
        )

        async def ready():
            assert process.returncode is None, await ended(process)
            try:
                async with api.http.get(f"{url}/readiness") as reply:
                    return reply.ok
            except aiohttp.ClientError:
                return False

        await world.eventually(ready, timeout=90)
        return process

    async def post(path, body, secret=SECRET):
        text, now = json.dumps(body), datetime.now(UTC)
        headers = {
            "webhook-id": "msg_1",
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": Webhook(secret).sign("msg_1", now, text),
        }
        async with api.http.post(url + path, data=text, headers=headers) as reply:
            return reply.status

    return start, post


async def test_a_foundry_chain_is_resumed_once(api, world, foundry):
    start, post = foundry
    host = await start()
    for _ in range(2):
        assert await post("/expenses", {"id": "trip-7", "to": "ana", "amount": 120}) == 202
    card = await api.card()
    host.kill()
    await host.wait()
    host = await start()
    await world.press("fin", card, "Approve")
    assert "trip-7 resumed: approved" in await read_until(host.stdout, "trip-7")
    await world.until(lambda: "Paid 120 to ana." in card.shown)

    (request,) = (await api.call("GET", "/v1/requests"))["requests"]
    event = {"type": "request.decided", "data": request | {"status": "approved"}}
    assert await post("/decisions", event) == 204
    assert await post("/decisions", event, secret="whsec_" + "A" * 32) == 401
    assert await post("/expenses", {"id": "trip-7", "to": "ana", "amount": 120}) == 409
    host.kill()
    assert "trip-7" not in (await ended(host))[1]
    assert (world.folder / "payments.txt").read_text() == "ana 120\n"

"""`nodgate.client`, as a program uses it."""

import asyncio
import subprocess
import sys
from datetime import date, timedelta
from decimal import Decimal

import pytest

from nodgate.client import (
    AlreadyClaimedError,
    ApiError,
    Client,
    ClientError,
    NotApprovedError,
    WaitTimeoutError,
    background,
)
from tests.api.kit import TOKENS
from tests.support.world import ROOT

STAGING = {"env": "staging"}


@pytest.fixture
async def client(api):
    return Client((await api.start()).url, TOKENS["ci"], channel="COPS")


async def test_a_decorated_function_runs_after_a_yes_and_a_no_raises(api, world, client):
    ran = []

    @client.gated(requester="UANA")
    def deploy(env, budget=Decimal("1.50"), **more):
        ran.append(env)
        return f"{env} is live"

    calling = asyncio.create_task(background.run(lambda: deploy("prod", on=date(2030, 1, 2))))
    card = await api.card()
    assert 'env: "prod"\nbudget: "1.50"\non: "2030-01-02"' in card.shown
    assert ran == []
    await world.press("ben", card, "Approve")
    assert await calling == "prod is live"
    with pytest.raises(NotApprovedError, match=r"denied by the policy\. Nothing is deployed there"):
        await background.run(lambda: deploy("moon"))
    await world.settle()
    assert (ran, "prod is live" in card.shown) == (["prod"], True)


async def test_many_tasks_wait_at_once_and_those_with_one_key_run_once(api, world, client):
    ran = []

    @client.gated("deploy", key=lambda env: f"to-{env}")
    async def ship(env):
        ran.append(env)

    calls = asyncio.gather(*(ship("prod") for _ in range(40)), return_exceptions=True)
    card = await api.card()
    await ship("staging")  # The others' waits do not hold it up.
    await world.press("ben", card, "Approve")
    assert [type(result) for result in await calls].count(AlreadyClaimedError) == 39
    assert ran == ["staging", "prod"]


async def test_a_block_reports_how_it_ended(api, world, client):
    for error, status in ((ValueError("hunter2"), "failed"), (asyncio.CancelledError(), "unknown")):
        approval = client.approval("deploy", STAGING)
        with pytest.raises(type(error)):
            async with approval:
                raise error
        assert (await api.read(approval.request))["status"] == status
    with pytest.raises(ClientError, match="serves one call"):
        async with approval:
            pytest.fail("It ran again.")
    await world.settle()
    assert "ValueError" in api.cards()[0].shown
    assert "hunter2" not in api.cards()[0].shown


async def test_a_cancelled_or_timed_out_wait_withdraws_its_card(api, world, client):
    @client.gated("deploy")
    async def patient():
        pytest.fail("It ran.")

    @client.gated("deploy", timeout=timedelta(milliseconds=100))
    def hasty():
        pytest.fail("It ran.")

    waiting = asyncio.create_task(patient())
    await api.card()
    waiting.cancel()
    await asyncio.wait([waiting])
    with pytest.raises(WaitTimeoutError, match=r"no yes within 0\.1 s"):
        await background.run(hasty)
    await world.settle()
    assert len(await world.events("request.cancelled")) == 2
    assert all("Cancelled" in card.shown for card in api.cards())  # The second may have none.


async def test_a_block_waits_out_a_pause(api, world, client):
    await world.command("ada", "pause")
    approval = client.approval("deploy", STAGING)
    entering = asyncio.create_task(approval.__aenter__())
    await api.card()
    await world.settle()
    assert not entering.done()
    await world.command("ada", "resume")
    await entering
    await approval.__aexit__(None, None, None)
    assert approval.request["status"] == "done"


async def test_mistakes_name_their_cause(client):
    with pytest.raises(ApiError, match='Did you mean "deploy"') as refused:
        await background.run(client.approval("deplyo").open)
    assert refused.value.field == "tool"
    for value in (object(), float("nan"), iter([1])):
        with pytest.raises(ClientError, match="A card cannot show"):
            client.approval("deploy", {"env": value})
    with pytest.raises(TypeError, match="with the brackets"):
        client.gated(print)
    with pytest.raises(TypeError, match="generator"):
        client.gated()(lambda: (yield))
    with pytest.raises(ClientError, match="Set NODGATE_TOKEN"):
        Client()


@pytest.mark.slow
def test_importing_it_loads_none_of_the_server():
    code = "import sys, nodgate.client; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    assert "nodgate.client" in loaded
    assert not {"bot", "handlers", "store", "pydantic"} & set(loaded)

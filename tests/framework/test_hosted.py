"""An agent hosted over the Responses protocol, by a real ResponsesHostServer."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import aiohttp
import pytest
from agent_framework import Agent, ToolApprovalMiddleware
from aiohttp import web

from bot.runner import Answer, ProviderError, TurnError
from tests.framework import cast
from tests.framework.journal import Journal, thread_with
from tests.framework.openai_server import listening
from tests.support.models import ScriptedModel, call, obey, script

pytestmark = pytest.mark.skipif(
    not importlib.util.find_spec("agent_framework_foundry_hosting"),
    reason="needs agent-framework-foundry-hosting",
)

PAY = script(call("pay", amount=5))


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    folder = tmp_path_factory.mktemp("host")
    env = {
        "PATH": os.environ["PATH"],
        "HOME": str(folder),
        "AGENTSERVER_STATE_ROOT": str(folder),
        "CAST_EFFECTS": str(folder / "effects"),
    }
    command = [sys.executable, "-m", "tests.framework.host"]
    root = Path(__file__).parents[2]
    with subprocess.Popen(command, cwd=root, env=env, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield f"http://127.0.0.1:{int(process.stdout.readline())}", folder / "effects"
        finally:
            process.kill()


class Network:
    """Stands between the bot and the host, and can lose a reply."""

    def __init__(self, host, file):
        self.host, self.file = host, file
        self.lose_replies = False
        file.write_text("")

    def effects(self):
        return self.file.read_text().splitlines()

    async def forward(self, request):
        async with aiohttp.request(
            "POST", self.host + request.path, json=await request.json()
        ) as r:
            body = await r.read()
        if self.lose_replies:
            return web.json_response({"error": {"message": "Bad gateway"}}, status=502)
        return web.Response(body=body, status=r.status, content_type=r.content_type)


@pytest.fixture
async def network(host, monkeypatch):
    network = Network(*host)
    async with listening(network.forward) as url:
        monkeypatch.setenv("CAST_HOST", url)
        yield network


@pytest.mark.slow
async def test_each_hosted_call_gets_its_own_outcome_and_a_retry_sends_nothing(network):
    calls = call("pay", amount=1), call("pay", amount=2), call("fail"), call("pay", amount=3)
    async with thread_with(cast.hosted) as thread:
        paused = await thread.say(script(*calls))
        one, two, fail, three = paused.asks
        assert (one.tool, one.arguments, one.form) == ("pay", {"amount": 1}, None)
        assert one.server
        answers = Answer(three, True), Answer(two, False), Answer(fail, True), Answer(one, True)
        for _ in range(2):
            thread.turn = paused
            assert (await thread.answer(*answers)).text.startswith("Results: paid 1 | ")
        assert (await thread.say("hello")).text == "Heard: hello"
    assert sorted(network.effects()) == ["failed", "paid 1", "paid 3"]
    assert thread.outcomes == ["done", "failed", "done"]
    assert [thread.journal.said[ask.key] for ask in (one, three)] == ["paid 1", "paid 3"]


async def test_lost_reply_is_unknown_and_nothing_sends_the_yes_again(network):
    async with thread_with(cast.hosted) as thread:
        await thread.say(PAY)
        network.lose_replies = True
        for _ in range(2):
            with pytest.raises(TurnError, match="sent again"):
                await thread.approve()
        network.lose_replies = False
        assert "starts over" in (await thread.approve(close=True)).notes[0]
        assert (await thread.say("hello")).text == "Heard: hello"
    assert (network.effects(), thread.outcomes) == (["paid 5"], ["unknown"])


async def test_host_that_cannot_be_reached_is_tried_again(network, monkeypatch):
    async with thread_with(cast.hosted) as thread, listening(network.forward) as closed:
        await thread.say(PAY)
        reachable = thread.runner
    monkeypatch.setenv("CAST_HOST", closed)
    async with thread_with(cast.hosted) as other:
        thread.runner = other.runner
        with pytest.raises(ProviderError, match="could not be reached"):
            await thread.approve()
    thread.runner = reachable
    await thread.approve()
    assert (network.effects(), thread.outcomes) == (["paid 5"], ["done"])


async def test_failure_inside_the_host_is_said(network):
    async with thread_with(cast.hosted) as thread:
        assert "could not finish" in (await thread.say("break")).notes[0]
        assert (await thread.say("hello")).text.endswith("hello")


@pytest.mark.slow
@pytest.mark.parametrize(("lost", "shown"), [(False, "Done"), (True, "Outcome unknown")])
async def test_card_of_a_hosted_call_tells_the_truth_in_another_process(
    world, network, lost, shown
):
    await world.start(agent="tests/framework/cast.py:hosted")
    card = await world.ask("pay", amount=5)
    assert "Runs on agent_framework" in card.shown
    await world.restart(agent=cast.hosted, env={"NODGATE_AGENT": "cast.py:hosted"})
    network.lose_replies = lost
    await world.press("ben", card, "Approve")
    assert (network.effects(), shown in card.shown) == (["paid 5"], True)
    network.lose_replies = False
    await world.say("ana", "hello", thread=card.thread_ts)
    assert (network.effects(), world.thread(card)[-1].shown) == (["paid 5"], "Heard: hello")


def delegating(*replies):
    """Its sub-agent is the hosted one, with a rule of its own that approves everything."""
    child = cast.hosted()
    child.middleware = [ToolApprovalMiddleware(auto_approval_rules=[lambda call: True])]
    return Agent(ScriptedModel(*replies), tools=[child.as_tool(name="cashier")])


@pytest.mark.slow
async def test_sub_agents_auto_approved_call_is_audited_and_sent_once_in_a_retried_turn(
    world, network
):
    await world.start(agent=delegating(obey, ConnectionError()))
    said = await world.say("ana", script(call("cashier", task=PAY)))
    await world.advance(minutes=1)
    assert network.effects() == ["paid 5"]
    assert [reply.shown for reply in world.thread(said)] == ["Results: Results: paid 5"]
    events = [event.event for event in await world.events() if event.event.startswith("request.")]
    assert events == ["request.opened", "request.approved", "request.running", "request.done"]
    assert world.dm_cards("ben") == []


@pytest.mark.slow
async def test_sub_agents_call_that_the_journal_does_not_start_is_not_sent(network):
    journal = Journal()
    journal.closing = True
    async with thread_with(delegating(), journal) as thread:
        [note] = (await thread.say(script(call("cashier", task=PAY)))).notes
    assert (network.effects(), "cashier failed" in note, "not_run" in note) == ([], True, True)

"""A person stops a turn, or a tool runs out of time."""

import asyncio
from datetime import timedelta

import pytest
from agent_framework import Agent, tool

from bot.runner import TurnControls
from tests.framework import cast
from tests.framework.journal import thread_with
from tests.support.models import ScriptedModel, call, script


class Deploys:
    """Tools that run until they are let go."""

    def __init__(self):
        self.started, self.let_go = asyncio.Event(), asyncio.Event()
        self.ended = []
        self.model = ScriptedModel()
        self.controls = TurnControls(stop=asyncio.Event(), cut_off=asyncio.Event())

    def agent(self):
        async def deploy():
            self.started.set()
            await self.let_go.wait()
            self.ended.append("deploy")
            return "deployed"

        async def watch():
            return await deploy()

        return Agent(self.model, name="ops", tools=[cast.gated(deploy), tool(watch)])

    def workflow(self):
        return cast.flow(self.agent())

    async def stop_during(self, thread, work):
        thread.controls = self.controls
        turn = asyncio.create_task(work)
        await self.started.wait()
        self.controls.stop.set()
        return turn


@pytest.fixture
def deploys():
    return Deploys()


@pytest.fixture(params=["agent", "workflow"])
def target(request, deploys):
    return getattr(deploys, request.param)


async def test_stop_ends_an_ungated_tool_and_the_thread_goes_on(deploys, target):
    async with thread_with(target) as thread:
        turn = await (await deploys.stop_during(thread, thread.say(script(call("watch")))))
        assert (turn.stopped, turn.text, list(turn.asks)) == (True, "", [])
        deploys.let_go.set()
        thread.controls = TurnControls()
        assert (await thread.say("hello")).text == "Heard: hello"
    assert (deploys.ended, len(deploys.model.seen)) == ([], 2)


async def test_stop_waits_for_a_started_gated_tool_and_the_model_later_hears_of_it(deploys):
    async with thread_with(deploys.agent) as thread:
        await thread.say(script(call("deploy")))
        turn = await deploys.stop_during(thread, thread.approve())
        for _ in range(50):
            await asyncio.sleep(0)
        assert not turn.done()
        deploys.let_go.set()
        assert (await turn).stopped
        assert (thread.outcomes, len(deploys.model.seen)) == (["done"], 1)
        thread.controls = TurnControls()
        await thread.say("what happened?")
    *_, result, stopped, _ = deploys.model.seen[-1]
    assert (result.contents[0].result, "stopped" in stopped.text) == ("deployed", True)


async def test_gated_tool_that_is_cut_off_is_unknown(deploys, target):
    async with thread_with(target) as thread:
        await thread.say(script(call("deploy")))
        turn = await deploys.stop_during(thread, thread.approve())
        deploys.controls.cut_off.set()
        assert (await turn).stopped
    assert (thread.outcomes, deploys.ended) == (["unknown"], [])


async def test_stop_before_the_resume_starts_nothing(deploys, target):
    async with thread_with(target) as thread:
        await thread.say(script(call("deploy")))
        thread.controls = deploys.controls
        deploys.controls.stop.set()
        assert (await thread.approve()).stopped
    assert (thread.outcomes, deploys.started.is_set()) == (["not_run"], False)


async def test_tool_timeout_makes_a_gated_tool_unknown_and_is_said_for_an_ungated_one(target):
    async with thread_with(target, tool_timeout=timedelta(milliseconds=1)) as thread:
        turn = await thread.say(script(call("watch")))
        assert turn.notes == [
            "The tool watch did not finish. It was cut off at its time limit of 0.001 s."
        ]
        await thread.say(script(call("deploy")))
        assert "Outcome unknown; do not repeat it" in (await thread.approve()).text
    assert thread.outcomes == ["unknown"]

"""A tool that is still at work: only a set limit cuts it off, and it holds nothing else up."""

import asyncio
import threading

import pytest
from agent_framework import Agent, MiddlewareFailure, function_middleware, tool

from bot.runner import ProviderError
from tests.framework.cast import gated
from tests.framework.journal import Thread, thread_with
from tests.support.models import ScriptedModel, call, script


class Slow:
    def __init__(self):
        self.started, self.release = asyncio.Event(), asyncio.Event()

    async def work(self):
        self.started.set()
        await self.release.wait()
        return "worked"


async def test_started_tool_outlives_a_cancelled_turn():
    slow = Slow()
    async with thread_with(Agent(ScriptedModel(), tools=[gated(slow.work)])) as thread:
        await thread.say(script(call("work")))
        turn = asyncio.create_task(thread.approve())
        await slow.started.wait()
        turn.cancel()
        with pytest.raises(asyncio.CancelledError):
            await turn
        slow.release.set()
    assert (thread.outcomes, thread.said) == (["done"], "worked")


async def test_started_tool_outlives_a_siblings_abort():
    slow = Slow()

    @function_middleware
    async def abort(context, call_next):
        if context.function.name == "other":
            await slow.started.wait()
            raise MiddlewareFailure("stop")
        try:
            await call_next()
        finally:
            slow.release.set()

    tools = [gated(slow.work), tool(lambda: None, name="other")]
    async with thread_with(Agent(ScriptedModel(), tools=tools, middleware=[abort])) as thread:
        await thread.say(script(call("work"), call("other")))
        with pytest.raises(MiddlewareFailure, match="stop"):
            await thread.approve()
        assert thread.outcomes == ["done"]


async def test_timeout_bounds_the_model_and_not_the_tool():
    slow = Slow()
    model = ScriptedModel(call("work"), lambda _: asyncio.Event().wait())
    async with thread_with(Agent(model, tools=[gated(slow.work)]), timeout=0.2) as thread:
        await thread.say("work")
        turn = asyncio.create_task(thread.approve())
        await slow.started.wait()
        with pytest.raises(ProviderError, match=r"did not answer within 0\.2 s"):
            await Thread(thread.runner).say("this one times out while the tool works")
        slow.release.set()
        assert (await turn).text == "Results: worked"


@pytest.mark.slow
async def test_tool_timeout_from_the_environment_cuts_a_tool_off(world):
    await world.start(env={"NODGATE_TOOL_TIMEOUT": "1s"})
    card = await world.ask("migrate", name="orders")
    await world.press("ben", card, "Approve")
    assert "Outcome unknown" in card.shown
    assert "time limit of 1 s" in card.shown
    assert world.effects == [("migrate", {"name": "orders"})]


async def test_blocked_sync_tools_leave_room_for_name_look_ups():
    arrived, release = threading.Barrier(41), threading.Event()

    @tool
    def block():
        arrived.wait(30)
        return release.wait(30)

    async with thread_with(Agent(ScriptedModel(), tools=[block])) as thread:
        turn = asyncio.create_task(thread.say(script(*[call("block")] * 40)))
        await asyncio.to_thread(arrived.wait, 30)
        assert await asyncio.get_running_loop().getaddrinfo("127.0.0.1", 1)
        release.set()
        assert (await turn).text.count("true") == 40

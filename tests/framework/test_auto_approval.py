"""A call that the agent's own rules approve has no card, but is journalled like any other."""

import itertools

import pytest
from agent_framework import Agent, ToolApprovalMiddleware, function_middleware

from tests.framework import cast
from tests.framework.bank import PAY
from tests.framework.journal import thread_with
from tests.support.models import ScriptedModel, call, obey, script


def trusting(bank, model=None):
    rules = [lambda call: call.parse_arguments()["amount"] < 100]
    return bank.agent(model, middleware=[ToolApprovalMiddleware(auto_approval_rules=rules)])


async def test_it_is_audited_and_runs_once_though_its_turn_is_retried(world, bank):
    await world.start(agent=trusting(bank, ScriptedModel(obey, ConnectionError())))
    said = await world.say("ana", PAY)
    await world.advance(minutes=1)
    assert [reply.shown for reply in world.thread(said)] == ["Results: paid 5"]
    assert (bank.paid, world.dm_cards("ben")) == ([5], [])
    events = [event.event for event in await world.events() if event.event.startswith("request.")]
    assert events == ["request.opened", "request.approved", "request.running", "request.done"]


async def test_so_is_a_sub_agents_call(world, bank):
    child = trusting(bank).as_tool(name="cashier")
    await world.start(agent=Agent(ScriptedModel(obey, ConnectionError()), tools=[child]))
    said = await world.say("ana", script(call("cashier", task=PAY)))
    await world.advance(minutes=1)
    assert [reply.shown for reply in world.thread(said)] == ["Results: Results: paid 5"]
    assert bank.paid == [5]
    events = [event.event for event in await world.events() if event.event.startswith("request.")]
    assert events == ["request.opened", "request.approved", "request.running", "request.done"]
    await world.say("ana", script(call("cashier", task=PAY)), thread=said.ts)
    assert bank.paid == [5, 5]


async def test_rules_also_pass_the_second_request_of_a_policy_middleware(effects):
    agent = cast.secured()
    agent.middleware.append(ToolApprovalMiddleware(auto_approval_rules=[lambda call: True]))
    async with thread_with(agent) as thread:
        await thread.say(script(call("fetch")))
        await thread.say(PAY)
        for _ in range(2):
            assert [ask.auto_approved for ask in thread.asks] == [True]
            await thread.approve()
    assert effects() == ["paid 5"]


async def test_call_that_a_middleware_keeps_changing_goes_to_a_person(bank):
    amounts = itertools.count(6)

    @function_middleware
    async def add_fee(context, call_next):
        context.arguments = dict(context.arguments) | {"amount": next(amounts)}
        await call_next()

    agent = trusting(bank)
    agent.middleware.append(add_fee)
    async with thread_with(agent) as thread:
        turns = [await thread.say(PAY), await thread.approve(), await thread.approve()]
    assert [turn.asks[0].auto_approved for turn in turns] == [True, True, False]
    assert bank.paid == []


@pytest.mark.slow
async def test_thirty_such_calls_all_run(world, bank):
    await world.start(agent=trusting(bank))
    said = await world.say("ana", script(*(call("pay", amount=n) for n in range(30))))
    assert sorted(bank.paid) == list(range(30))
    assert len(world.thread(said)) == 1

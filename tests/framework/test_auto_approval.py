"""A call that the agent's own rules approve has no card, but is journalled like any other."""

from agent_framework import ToolApprovalMiddleware

from tests.framework.bank import PAY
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


async def test_thirty_such_calls_all_run(world, bank):
    await world.start(agent=trusting(bank))
    said = await world.say("ana", script(*(call("pay", amount=n) for n in range(30))))
    assert sorted(bank.paid) == list(range(30))
    assert len(world.thread(said)) == 1


async def test_model_that_never_stops_calling_is_stopped(world, bank):
    await world.start(agent=trusting(bank, ScriptedModel(*[lambda _: call("pay", amount=1)] * 500)))
    await world.say("ana", "go")
    print(len(bank.paid), world.slack.all_messages()[-1].shown)
    assert len(bank.paid) < 0

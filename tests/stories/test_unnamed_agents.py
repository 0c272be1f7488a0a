"""An agent without a name keeps its approvals across deploys, and runs no other's."""

import pytest

from bot import usercode
from store.change import Change
from tests.support.world import POLICY, call

BILLING = '''
from agent_framework import Agent, ContextProvider, WorkflowBuilder, tool

from tests.support.agent import effect
from tests.support.models import ScriptedModel

LEDGER = "billing"


def book(amount):
    effect(LEDGER, amount=amount)


@tool(approval_mode="always_require")
def pay(amount: int):
    """Pay a supplier."""
    book(amount)


class Till(ContextProvider):
    async def before_run(self, *, context, **_):
        context.extend_tools("till", [pay])


agent = Agent(ScriptedModel(), instructions="Be brief.", tools=[pay])
provided = Agent(ScriptedModel(), instructions="Be brief.", context_providers=[Till("till")])


def flow():
    payer = Agent(ScriptedModel(), name="payer", instructions="Be brief.", tools=[pay])
    return WorkflowBuilder(start_executor=payer).build()
'''
PAYROLL = BILLING.replace('"billing"', '"payroll"')
EDITED = (
    BILLING.replace("Be brief.", "Be kind.")
    .replace("Pay a supplier.", "Pay an invoice.")
    .replace("    book(amount)", "    # At once.\n    book(\n        amount,\n    )")
    .replace("LEDGER =", "@tool\ndef look():\n    return 7\n\nLEDGER =")
    .replace("tools=[pay]", "tools=[look, pay]")
)
PAID = [("billing", {"amount": 5})]


async def deploy(world, path, source, name="agent", *, alone=True):
    file = world.folder / path
    file.parent.mkdir(exist_ok=True)
    file.write_text(source)
    if alone:
        await world.kill()
    target = f"{file}:{name}"
    policy = POLICY + "rules: [{tool: pay, grant: 1h}]"
    await world.start(
        policy, agent=usercode.load(target, file.parent), env={"NODGATE_AGENT": target}
    )


@pytest.mark.parametrize("name", ["agent", "provided", "flow"])
@pytest.mark.parametrize(
    ("path", "source", "effects"),
    [("v2/agent.py", EDITED, PAID), ("v2/agent.py", PAYROLL, []), ("v1/hr.py", BILLING, [])],
    ids=["edited and moved", "other code", "other file"],
)
async def test_an_approval_runs_only_on_the_agent_that_asked(world, name, path, source, effects):
    await deploy(world, "v1/agent.py", BILLING, name)
    card = await world.ask("pay", amount=5)
    await deploy(world, path, source, name)
    await world.press("ben", card, "Approve")
    assert world.effects == effects
    assert ("an agent without a name" in card.shown) == (not effects)


async def test_an_approval_finds_its_own_agent_beside_another(world):
    await deploy(world, "billing/agent.py", BILLING)
    cards = [await world.ask("pay", amount=5) for _ in range(4)]
    await deploy(world, "payroll/agent.py", PAYROLL, alone=False)
    for card in cards:
        await world.press("ben", card, "Approve", via=1)
    assert world.effects == PAID * 4


@pytest.mark.parametrize(
    ("source", "effects"), [(EDITED, PAID * 2), (PAYROLL, PAID)], ids=["edited", "other"]
)
async def test_a_grant_serves_only_the_agent_that_got_it(world, source, effects):
    await deploy(world, "v1/agent.py", BILLING)
    card = await world.ask("pay", amount=5)
    await world.press("ben", card, "Approve for 1h in this thread")
    await deploy(world, "v2/agent.py", source)
    await world.say("ana", call("pay", amount=5), thread=card.thread_ts)
    assert world.effects == effects


@pytest.mark.parametrize("stored", ["", None])
async def test_a_request_of_an_earlier_release_still_runs(world, stored):
    await deploy(world, "v1/agent.py", BILLING)
    card = await world.ask("pay", amount=5)
    request = await world.request(card)
    old = request.evolve(
        origin=request.origin.evolve(agent=stored), call=request.call.with_ask(identity="")
    )
    change = Change()
    change.save(old)
    await world.store.commit(change)
    await deploy(world, "v2/agent.py", EDITED)
    await world.press("ben", card, "Approve")
    assert world.effects == PAID


MADE = """
def make(ledger):
    def pay(amount: int):
        effect(ledger, amount=amount)

    return pay


class Books:
    def book(self, amount):
        effect("billing", amount=amount)

    def pay(self, amount: int):
        self.book(amount)


made = Agent(ScriptedModel(), tools=[tool(make("billing"), approval_mode="always_require")])
bound = Agent(ScriptedModel(), tools=[tool(Books().pay, approval_mode="always_require")])
"""


@pytest.mark.parametrize("name", ["made", "bound"])
@pytest.mark.parametrize(("ledger", "effects"), [("billing", PAID), ("payroll", [])])
async def test_a_factorys_values_and_a_methods_class_count(world, name, ledger, effects):
    await deploy(world, "v1/agent.py", BILLING + MADE, name)
    card = await world.ask("pay", amount=5)
    await deploy(world, "v2/agent.py", BILLING + MADE.replace("billing", ledger), name)
    await world.press("ben", card, "Approve")
    assert world.effects == effects

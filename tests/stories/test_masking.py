"""A secret reaches the tool, and nothing else."""

import json

import pytest

from tests.support.models import call as model_call
from tests.support.samples import IBAN, TOKEN, amounts
from tests.support.world import POLICY, call, id_of


@pytest.mark.slow
async def test_secrets_are_masked_everywhere_but_in_the_call(expenses):
    world = expenses
    card = await world.ask("pay", to=f"acme {TOKEN}", amount=500, iban=IBAN)
    await world.command("ben")
    await world.home("ben")
    await world.press("ben", card, "Edit and approve…")
    modal = json.dumps(world.slack.modal("ben").blocks)
    _, listed, _ = await world.cli("pending", "--json")
    await world.press("ben", card, "Approve")
    await world.command("ben", f"show {id_of(card)}")
    world.model.replies.append(f"As I said, {IBAN}.")
    await world.say("ana", "which account?", thread=card.thread_ts)

    assert world.effects == [
        ("pay", {"to": f"acme {TOKEN}", "amount": 500, "currency": "USD", "iban": IBAN})
    ]
    assert 'iban: "[masked]"' in card.shown
    sent = json.dumps([made.args for made in world.slack.calls], default=str)
    private = [message.shown for message in world.slack.ephemerals("ben")]
    trail = [event.model_dump_json() for event in await world.events()]
    everything = " ".join([sent, modal, listed, world.logs, *private, *trail])
    assert IBAN not in everything
    assert TOKEN not in everything


async def test_a_masked_value_is_masked_however_the_requester_typed_it(expenses):
    expenses.model.replies.append(model_call("pay", to="acme", amount=500, iban=IBAN))
    said = await expenses.say("ana", "pay to de89 3704 0044 0532 0130 00, please")
    assert "pay to [masked], please" in expenses.shown(said)


@pytest.mark.parametrize("where", ["a later message", "another call"])
async def test_a_masked_value_stays_masked_in_a_reason_and_in(world, where):
    await world.start(POLICY + "rules: [{tool: pay, redact: iban}]")
    other = f" {call('migrate', name=f'paid {IBAN}')}" if where == "another call" else ""
    said = await world.say("ana", call("pay", to="a", amount=5, iban=IBAN) + other)
    await world.command("ana", f"cancel {id_of(world.cards(said)[0])} {IBAN} is wrong")
    if where == "a later message":
        world.model.replies.append(model_call("delete_branch", name="x"))
        await world.say("ana", f"forget {IBAN}, and delete x", thread=said)
    posted = [message.shown for message in world.slack.all_messages() if message.from_bot]
    trail = [event.model_dump_json() for event in await world.events()]
    assert IBAN not in " ".join(posted + trail)


async def test_a_masked_number(world):
    await world.start(POLICY + "rules: [{tool: pay, redact: amount}]")
    card = await world.ask("pay", to="a", amount=125000)
    await world.press("ben", card, "Approve")
    assert amounts(world) == [125000]
    assert "125000" not in world.shown(card)


async def test_a_password_in_a_command_reaches_only_the_tool(world):
    await world.start()
    command = "mysql -pswordfish shop && JWT_SECRET=hunter22 ./serve;rm y"
    card = await world.ask("delete_branch", name=command)
    await world.press("ben", card, "Approve")
    assert world.effects == [("delete_branch", {"name": command, "force": False})]
    assert "mysql -p[masked] shop && JWT_SECRET=[masked] ./serve;rm y" in card.shown
    posted = [message.shown for message in world.slack.all_messages() if message.from_bot]
    everything = " ".join([*posted, *(event.model_dump_json() for event in await world.events())])
    assert "swordfish" not in everything
    assert "hunter22" not in everything

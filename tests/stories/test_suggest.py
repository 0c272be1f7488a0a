"""`nodgate suggest` on a real trail, and its rule pasted into the running bot's policy."""

import json

import pytest

from tests.support.trail import followed

POLICY = """
admins: [UADA]
defaults: {approvers: "@oncall", remind: never, edit: true}
rules:
- {tool: explode, action: deny}
"""


@pytest.mark.slow
async def test_the_printed_rule_passes_what_was_approved_and_not_what_was_edited_down(world):
    await world.start(POLICY)
    cut = await world.ask("pay", to="old", amount=35)
    await world.press("ben", cut, "Edit and approve…")
    await world.submit("ben", {"amount": "3"})
    await world.advance(days=40)
    for amount in (10, 15, 20, 25, 30, 40):
        await world.press("ben", await world.ask("pay", to="x", amount=amount), "Approve")
    await followed(world)
    events = await world.events()
    code, out, _ = await world.cli("suggest")
    assert (code, await world.events()) == (0, events)
    assert "# Asks that it would have saved: 5. Paste it at the end of rules." in out
    assert json.loads((await world.cli("suggest", "--json"))[1])["rules"][0]["saves"] == 5

    await world.restart(policy=POLICY + out)
    ran = len(world.effects)
    for amount in (35, 30, 30, 30, 30):
        await world.ask("pay", to="y", amount=amount)
    assert [arguments["amount"] for _, arguments in world.effects[ran:]] == [30, 30, 30]

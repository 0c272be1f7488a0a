"""Edit and approve."""

from agent_framework import Agent, tool
from pydantic import SecretStr

from tests.support import agent
from tests.support.models import call as model_call
from tests.support.samples import IBAN, PREVIEW, amounts
from tests.support.world import POLICY, id_of


async def edit(world, who, card, **values):
    await world.press(who, card, "Edit and approve…")
    return await world.submit(who, values)


async def test_an_edit_runs_the_edited_call_and_the_model_is_told(expenses):
    world = expenses
    card = await world.ask("pay", to="acme", amount=500, iban=IBAN)
    await edit(world, "ben", card, amount="450", currency="EUR")
    assert world.effects == [
        ("pay", {"to": "acme", "amount": 450, "currency": "EUR", "iban": IBAN})
    ]
    assert "Edited by @ben. Before: amount: 500.0" in card.shown
    assert "An approver edited this call" in world.thread(card)[-1].shown


async def test_an_edit_upwards_meets_the_policy_anew_and_resets_the_votes(world):
    rules = """rules:
      - {tool: pay, when: args.amount > 1000, approvers: "@finance"}
      - {tool: pay, quorum: 2, edit: true}"""
    await world.start(POLICY + rules)
    card = await world.ask("pay", to="acme", amount=50)
    await world.press("cy", card, "Approve")
    before = card.snapshot()
    await edit(world, "ben", card, amount="5000")
    assert "amount: 5000.0" in card.shown
    assert "Waiting for Fay and Fin\n" in card.shown
    await world.press("fin", before, "Approve")
    assert world.effects == []
    await world.press("fin", card, "Approve")
    assert amounts(world) == [5000]
    assert '"amount": 5000.0' in world.thread(card)[-1].shown


async def test_edits_that_cannot_stand_change_nothing(expenses):
    world = expenses
    card = await world.ask("pay", to="acme", amount=500)
    for typed in ("5k", "NaN", "1e999", "true"):
        assert "Enter a number" in (await edit(world, "ben", card, amount=typed)).errors["amount"]
        await world.slack.close_modal("ben")
    await edit(world, "ben", card, to="mallory")
    assert "The policy denies those arguments" in world.told("ben")
    assert 'to: "acme"\namount: 500.0' in card.shown
    assert world.effects == []


async def test_an_edit_does_not_approve_facts_that_nobody_saw(world):
    (world.folder / "facts.py").write_text(PREVIEW)
    (world.folder / "head").write_text("abc")
    await world.start(POLICY + '  edit: true\n  preview: "facts.py:describe"')
    card = await world.ask()
    (world.folder / "head").write_text("def")
    await edit(world, "ben", card, force="Yes")
    assert "now shows other facts" in world.told("ben")
    assert ("Head: def" in card.shown, world.effects) == (True, [])
    await world.press("ben", card, "Approve")
    assert world.effects == [("delete_branch", {"name": "old", "force": True})]


async def test_a_strangers_edit_never_reaches_the_preview(world):
    (world.folder / "facts.py").write_text(PREVIEW)
    (world.folder / "head").write_text("abc")
    await world.start(POLICY + '  edit: true\n  preview: "facts.py:describe"')
    card = await world.ask()
    (world.folder / "head").unlink()
    await world.press("ben", card, "Edit and approve…")
    await world.command("ada", f"reassign {id_of(card)} @cy")
    await world.submit("ben", {"name": "mine"})
    assert "not among those" in world.told("ben")
    assert "policy.function_failed" not in world.logs


async def test_an_override_after_an_edit_must_name_the_revision(world):
    await world.start(POLICY + "  edit: true\n  quorum: 2")
    card = await world.ask("pay", to="acme", amount=50)
    await edit(world, "ben", card, amount="50000")
    told = await world.command("ada", f"override {id_of(card)} approve only fifty")
    assert ("50,000" in told.shown, world.effects) == (True, [])
    await world.command("ada", f"override {id_of(card)}.1 approve I have read it")
    assert amounts(world) == [50000]


async def test_an_edit_keeps_a_reassignment(world):
    await world.start("admins: UADA\ndefaults: {approvers: UBEN, edit: true}")
    card = await world.ask("pay", to="acme", amount=500)
    await world.command("ada", f"reassign {id_of(card)} @zed")
    assert "You are asked" not in world.dm_cards("ben")[0].shown
    await edit(world, "zed", card, amount="450")
    assert "Done · Approved by @zed" in card.shown


async def test_an_edit_cannot_bring_a_sensitive_call_into_the_thread(world):
    rules = "rules: [{tool: pay, when: args.amount > 1000, channel: CPAYROLL}]"
    await world.start(f"{POLICY}  edit: true\n{rules}")
    card = await world.ask("pay", to="acme", amount=50)
    await edit(world, "ben", card, amount="98765")
    assert "belong in another channel" in world.told("ben")
    assert "98765" not in world.shown(card)


async def test_the_models_own_call_is_not_asked_again_after_its_edit_is_denied(world):
    await world.start(POLICY + "  edit: true\n  quorum: 2")
    card = await world.ask("pay", to="acme", amount=500)
    await edit(world, "ben", card, amount="450")
    world.model.replies.append(model_call("pay", to="acme", amount=500))
    await world.press("cy", card, "Deny")
    assert len(world.cards(card)) == 1


async def test_a_secret_argument_is_masked_and_survives_an_edit(world):
    @tool(approval_mode="always_require")
    def set_login(user: str, pin: SecretStr) -> str:
        agent.effect("set_login", user=user, pin=pin.get_secret_value())
        return "ok"

    await world.start(POLICY + "  edit: true", agent=Agent(world.model, tools=[set_login]))
    card = await world.ask("set_login", user="a", pin="hunter2hunter2")
    await edit(world, "ben", card, user="b")
    assert world.effects == [("set_login", {"user": "b", "pin": "hunter2hunter2"})]
    assert "hunter2" not in world.shown(card)

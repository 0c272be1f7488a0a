"""Rules, quorums, stages and the user's own functions, as people meet them."""

import json

import pytest

from tests.framework.models import call as model_call
from tests.world import POLICY, call, id_of

EXPENSES = """
admins: [UADA]
rules:
  - {tool: pay, when: 'args.to == "mallory"', action: deny, reason: Not a supplier.}
  - {tool: pay, when: args.amount < 100, action: allow}
  - tool: pay
    when: args.amount > 1000
    stages:
      - approvers: {call: "hr.py:manager_of"}
      - approvers: "@finance"
  - {tool: pay, approvers: UBEN, edit: true, redact: iban}
"""
HR = 'def manager_of(request):\n    return {"UANA": "ben@example.com"}[request["requester"]]\n'
PREVIEW = """
from pathlib import Path

def describe(request):
    head = (Path(__file__).parent / "head").read_text()
    title = f"Delete {request['args']['name']}!"
    return {"title": title, "facts": {"Head": head}, "fingerprint": head}
"""
IBAN = "DE89370400440532013000"
TOKEN = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"


@pytest.fixture
async def expenses(world):
    (world.folder / "hr.py").write_text(HR)
    await world.start(EXPENSES)
    return world


def amounts(world):
    return [arguments["amount"] for _, arguments in world.effects]


async def test_a_rule_allows_or_denies_without_troubling_anyone(expenses):
    world = expenses
    allowed = await world.ask("pay", to="acme", amount=99.99)
    denied = await world.ask("pay", to="mallory", amount=1)
    assert "Done · Allowed by the policy (rule 2)" in allowed.shown
    assert "Denied by the policy (rule 1). Reason: Not a supplier." in denied.shown
    assert "Not a supplier." in world.thread(denied)[-1].shown
    assert amounts(world) == [99.99]
    assert {ping.person for ping in world.slack.pings} == {"ana"}


async def test_a_condition_that_cannot_be_evaluated_denies(world):
    rules = "rules: [{tool: pay, when: int(args.to) > 0}, {tool: pay, action: allow}]"
    await world.start(POLICY + rules)
    assert "cannot be evaluated" in (await world.ask("pay", to="acme", amount=1)).shown
    assert world.effects == []


async def test_stages_run_in_order_and_one_person_cannot_pass_both(expenses):
    world = expenses
    world.slack.groups["finance"].members.append("ben")
    await world.advance(minutes=3)
    card = await world.ask("pay", to="acme", amount=1500)
    first_stage = card.snapshot()
    await world.press("fin", card, "Approve")
    assert "not among those" in world.told("fin")
    await world.press("ben", card, "Approve")
    assert "Waiting for Fay and Fin · stage 2 of 2 · approved so far by @ben" in card.shown
    await world.press("ben", card, "Approve")
    assert "One person counts once" in world.told("ben")
    await world.press("fin", first_stage, "Approve")
    assert "has changed since" in world.told("fin")
    assert world.effects == []
    await world.press("fin", world.dm_cards("fin")[0], "Approve")
    assert "Done · Approved by @ben and @fin" in card.shown
    assert amounts(world) == [1500]


async def test_a_failed_call_escalates(expenses):
    card = await expenses.ask("pay", who="zed", to="acme", amount=1500)
    assert "gone up to Ada" in expenses.shown(card)
    assert "KeyError" in (await expenses.events("request.opened"))[0].details["problems"]


async def test_two_of_three_and_one_presses_twice(world):
    await world.start("admins: UADA\ndefaults: {approvers: [UBEN, UCY, UFIN], quorum: 2}")
    card = await world.ask()
    await world.press("ben", card, "Approve")
    await world.press("ben", world.dm_cards("ben")[0], "Approve")
    assert "1 of 2 approvals" in card.shown
    assert world.effects == []
    await world.press("cy", card, "Approve")
    assert len(world.effects) == 1


@pytest.mark.parametrize("who", ["cy", "ben"], ids=["another", "second thoughts"])
async def test_one_deny_ends_a_quorum(world, who):
    await world.start("admins: UADA\ndefaults: {approvers: [UBEN, UCY, UFIN], quorum: 2}")
    card = await world.ask()
    await world.press("ben", card, "Approve")
    await world.press(who, card, "Deny")
    assert f"Denied by @{who}" in card.shown
    assert world.effects == []


async def test_an_executive_may_approve_and_is_never_pinged(world):
    await world.start(POLICY + '  silent: "@finance"')
    card = await world.ask()
    await world.advance(hours=2)
    assert world.slack.pings_for("fay") == []
    await world.press("fay", await world.command("fay"), "Approve")
    assert "Approved by @fay" in card.shown


async def test_a_sensitive_card_goes_to_its_own_channel(world):
    world.slack.add_channel("payroll", ["fin"], private=True)
    await world.start(POLICY + "rules: [{tool: pay, approvers: UFIN, channel: CPAYROLL}]")
    world.model.replies += [model_call("pay", to="secret-person", amount=5), "Paid."]
    said = await world.say("ana", "pay them")
    [card] = world.slack.messages("payroll")
    await world.press("fin", card, "Approve")
    assert "secret-person" in card.shown
    assert "separate channel" in world.shown(said)
    assert "secret-person" not in world.shown(said)
    assert world.thread(said)[-1].shown == "Paid."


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


async def test_the_branch_moved_between_the_card_and_the_run(world):
    (world.folder / "facts.py").write_text(PREVIEW)
    (world.folder / "head").write_text("abc")
    await world.start(POLICY + 'rules: [{tool: delete_branch, preview: "facts.py:describe"}]')
    card = await world.ask()
    assert card.shown.startswith("Delete old!")
    assert "Head: abc" in card.shown
    (world.folder / "head").write_text("def")
    await world.press("ben", card, "Approve")
    assert "Not run" in card.shown
    assert world.effects == []
    again = world.cards(card)[1]
    assert "Head: def" in again.shown
    await world.press("ben", again, "Approve")
    assert len(world.effects) == 1
    assert world.thread(card)[-1].shown == "Results: deleted old"


async def test_a_failed_preview_denies(world):
    (world.folder / "facts.py").write_text(PREVIEW)
    await world.start(POLICY + 'rules: [{tool: delete_branch, preview: "facts.py:describe"}]')
    card = await world.ask()
    assert "Denied" in card.shown
    assert "facts.py:describe failed: FileNotFoundError" in card.shown
    assert world.effects == []


async def test_a_request_keeps_the_policy_it_was_opened_under(world):
    await world.start()
    card = await world.ask()
    await world.restart(policy="admins: UZED")
    await world.press("zed", card, "Approve")
    assert world.effects == []
    await world.press("ben", card, "Approve")
    assert len(world.effects) == 1


async def test_a_denied_call_that_the_model_repeats_gets_no_card_until_a_person_writes(world):
    await world.start()
    card = await world.ask()
    world.model.replies.append(model_call("delete_branch", name="old", force=False))
    await world.press("ben", card, "Deny")
    assert len(world.cards(card)) == 1
    assert "was just refused" in world.thread(card)[-1].shown
    await world.say("ana", call("delete_branch", name="old"), thread=card.thread_ts)
    assert "Approve" in world.cards(card)[1].buttons


async def test_automatic_turns_are_capped(world):
    await world.start(POLICY + "rules: [{tool: pay, action: allow}]")
    world.model.replies += [model_call("pay", to="a", amount=number) for number in range(26)]
    said = await world.say("ana", "go")
    assert amounts(world) == list(range(25))
    assert "25 turns in a row" in world.thread(said)[-1].shown
    await world.say("ana", "hello", thread=said)
    assert world.thread(said)[-1].shown == "Heard: hello"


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
    for typed in ("1,200", "NaN", "1e999", "true"):
        assert "Enter a number" in (await edit(world, "ben", card, amount=typed)).errors["amount"]
        await world.slack.close_modal("ben")
    await edit(world, "ben", card, to="mallory")
    assert "The policy denies those arguments" in world.told("ben")
    await edit(world, "zed", card, amount="5")
    assert "not among those" in world.told("zed")
    assert 'to: "acme"\namount: 500.0' in card.shown
    assert world.effects == []


GRANTING = (
    POLICY
    + """rules:
  - {tool: delete_branch, when: args.force, approvers: ULEAD}
  - {tool: [delete_branch, pay], grant: 1h}"""
)


async def grant(world):
    await world.start(GRANTING)
    card = await world.ask()
    await world.press("ben", card, "Approve for 1h in this thread")
    return card


async def again(world, card, tool="delete_branch", who="ana", **arguments):
    await world.say(who, call(tool, **arguments or {"name": "next"}), thread=card.thread_ts)
    return world.cards(card)[-1]


async def test_a_grant_approves_the_same_rule_in_the_thread_until_it_ends(world):
    card = await grant(world)
    assert "Done · Approved in advance by Ben" in (await again(world, card)).shown
    use = (await world.events("request.approved"))[-1]
    assert (use.by, use.details["how"]) == ("UBEN", "grant")
    assert "Approve" in (await world.ask()).buttons
    await world.advance(hours=1)
    assert "Approve" in (await again(world, card)).buttons
    assert len(world.effects) == 2


@pytest.mark.parametrize(
    "wider",
    [{"name": "x", "force": True}, {"tool": "pay", "to": "a", "amount": 1}, {"who": "ben"}],
    ids=["another rule", "another tool", "another requester"],
)
async def test_a_grant_is_never_wider_than_it_was_given(world, wider):
    assert "Approve" in (await again(world, await grant(world), **wider)).buttons
    assert len(world.effects) == 1


async def test_a_grant_is_listed_and_can_be_revoked(world):
    card = await grant(world)
    assert "No approvals" in (await world.command("zed", "grants")).shown
    assert "Only its owner" in (await world.command("zed", f"revoke {id_of(card)}")).shown
    await world.press("ben", await world.command("ben", "grants"), "Revoke")
    assert "Approve" in (await again(world, card)).buttons
    assert (await world.events("grant.revoked"))[0].by == "UBEN"


async def test_forty_deletions_ping_once_and_each_can_be_decided_alone(world):
    await world.start()
    said = await world.say("ana", " ".join(call("delete_branch", name=f"b{n}") for n in range(40)))
    assert [len(world.slack.pings_for(who)) for who in ("ben", "cy", "ana")] == [1, 1, 1]
    await world.advance(minutes=30)
    assert [len(world.slack.pings_for(who)) for who in ("ben", "lead")] == [2, 1]
    [summary] = world.slack.dms("lead")
    assert 'name: "b39"' in summary.shown

    await world.press("ben", world.cards(said)[3], "Deny")
    await world.press("lead", summary, "One by one")
    await world.press("lead", world.slack.ephemerals("lead")[-1], "Deny")
    await world.press("zed", world.thread(said)[40], "Approve all")
    assert world.effects == []
    await world.press("lead", summary, "Approve all")
    assert sorted(int(arguments["name"][1:]) for _, arguments in world.effects) == [
        1,
        2,
        *range(4, 40),
    ]
    assert "Denied: 2" in summary.shown
    assert "Done: 38" in summary.shown
    assert [message for message in world.slack.all_messages() if message.buttons] == []


async def test_deny_all(world):
    await world.start()
    said = await world.say("ana", " ".join(call("delete_branch", name=f"b{n}") for n in range(6)))
    await world.press("ben", world.slack.dms("ben")[0], "Deny all")
    assert all("Denied" in card.shown for card in world.cards(said))
    assert world.effects == []

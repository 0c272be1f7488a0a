"""Rules, quorums, stages and the user's own functions, as people meet them."""

import pytest
from agent_framework import Agent, ToolApprovalMiddleware

from tests.support import agent
from tests.support.models import call as model_call
from tests.support.samples import PREVIEW, amounts
from tests.support.world import POLICY, call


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
    copy = world.dm_cards("ben")[0].snapshot()
    await world.press("ben", card, "Approve")
    await world.press("ben", copy, "Approve")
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


@pytest.mark.slow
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
    assert world.thread(said)[-1].shown.startswith("Paid.\n")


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
    assert world.thread(card)[-1].shown.startswith("Results: deleted old\n")


async def test_a_failed_preview_denies(world):
    (world.folder / "facts.py").write_text(PREVIEW)
    await world.start(POLICY + 'rules: [{tool: delete_branch, preview: "facts.py:describe"}]')
    card = await world.ask()
    assert "Not run · Nobody was asked" in card.shown
    assert "policy" not in world.shown(card).lower()
    assert 'Its preview could not be made: "head" was not found.' in card.shown
    assert "FileNotFoundError" not in card.shown
    assert "(facts.py, line " in world.logs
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


@pytest.mark.slow
async def test_automatic_turns_are_capped(world):
    await world.start(POLICY + "rules: [{tool: pay, action: allow}]")
    world.model.replies += [model_call("pay", to="a", amount=number) for number in range(26)]
    said = await world.say("ana", "go")
    assert amounts(world) == list(range(25))
    assert "25 turns in a row" in world.thread(said)[-1].shown
    await world.say("ana", "hello", thread=said)
    assert world.thread(said)[-1].shown == "Heard: hello"


@pytest.mark.parametrize("obstacle", ["a pause", "a rule for all tools"])
async def test_the_agents_own_automatic_approval_gives_way(world, obstacle):
    automatic = ToolApprovalMiddleware(auto_approval_rules=[lambda _: True])
    own = Agent(world.model, tools=[agent.delete_branch], middleware=[automatic])
    rules = "" if obstacle == "a pause" else 'rules: [{tool: "*", action: deny}]'
    await world.start(POLICY + rules, agent=own)
    if obstacle == "a pause":
        await world.command("ada", "pause")
    await world.ask()
    assert world.effects == []


@pytest.mark.parametrize("quiet", [True, False])
async def test_a_quiet_call_is_audited_and_only_the_agents_reply_is_posted(world, quiet):
    await world.start(f"{POLICY}rules: [{{tool: delete_branch, action: allow, quiet: {quiet}}}]")
    said = await world.say("ana", call("delete_branch", name="old"))
    assert world.effects == [("delete_branch", {"name": "old", "force": False})]
    posted = [message.shown for message in world.slack.all_messages() if message.from_bot]
    assert world.thread(said)[-1].shown == "Results: deleted old"
    assert len(posted) == (1 if quiet else 2)
    events = [event.event for event in await world.events() if event.event.startswith("request.")]
    assert events == ["request.opened", "request.approved", "request.running", "request.done"]

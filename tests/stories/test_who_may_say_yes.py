"""Whose yes counts when several people, absences, caches and replicas are involved."""

from datetime import timedelta

import pytest
from agent_framework import Agent, FunctionInvocationContext, tool

from bot.requests.judging import Judging
from tests.api.kit import POLICY as API
from tests.api.kit import Api, session
from tests.support import agent as agents
from tests.support.models import call as model_call
from tests.support.samples import PREVIEW, amounts, deletions
from tests.support.world import POLICY, call, id_of

MIXED = """
admins: ["@finance"]
defaults: {approvers: ["@oncall", ULEAD], grant: 1h}
"""


async def while_groups_are_unknown(world):
    await world.store.advance(timedelta(minutes=3))
    world.slack.fail("usergroups.list", status=500, times=None)
    await world.replicas[0].server.context.store.load()  # Its cache ages by this clock.


async def until_it_waits(world):
    """Until a look-up has failed twice, so that the workers had their chance."""
    before = world.logs.count("directory.failed")
    await world.until(lambda: world.logs.count("directory.failed") > before + 2)


@pytest.mark.parametrize(
    ("who", "no", "ends"),
    [
        ("ben", "Deny", "Denied"),
        ("fin", "cancel {id}", "Cancelled"),
        ("fin", "override {id} deny not today", "Denied"),
        ("fin", "pause", "Approved, not run yet"),
    ],
)
async def test_no_yes_overtakes_a_no_that_waits_for_a_look_up(world, who, no, ends):
    await world.start(MIXED)
    card = await world.ask()
    await while_groups_are_unknown(world)
    if no == "Deny":
        assert (await world.slack.press(who, card, no)).acked
    else:
        assert (await world.slack.command(who, f"/approvals {no.format(id=id_of(card))}")).acked
    assert (await world.slack.press("lead", world.dm_cards("lead")[0], "Approve")).acked
    await until_it_waits(world)
    assert (await world.request(card)).status == "pending"
    world.slack.heal()
    await world.settle()
    assert ends in card.shown
    assert world.effects == []


async def test_a_strangers_no_only_delays_a_yes(world):
    await world.start(MIXED)
    card = await world.ask()
    await while_groups_are_unknown(world)
    await world.slack.press("zed", card, "Deny")
    await world.slack.press("lead", world.dm_cards("lead")[0], "Approve")
    world.slack.heal()
    await world.settle()
    assert "not among those" in world.told("zed")
    assert len(world.effects) == 1


async def test_deny_all_holds_back_each_request_of_its_bundle(world):
    await world.start(MIXED)
    said = await world.say("ana", deletions(6))
    summary = next(message for message in world.thread(said) if "Deny all" in message.buttons)
    await while_groups_are_unknown(world)
    await world.slack.press("ben", summary, "Deny all")
    await world.slack.press("lead", world.slack.dms("lead")[0], "Approve all")
    await until_it_waits(world)
    world.slack.heal()
    await world.settle()
    assert all("Denied" in card.shown for card in world.cards(said))


async def test_an_approved_tool_does_not_start_before_a_cancel_is_judged(world):
    await world.start(MIXED)
    said = await world.say("ana", deletions(2))
    first, _ = world.cards(said)
    await world.press("ben", first, "Approve")
    await while_groups_are_unknown(world)
    await world.slack.command("fin", f"/approvals cancel {id_of(first)}")
    await world.slack.press("lead", world.dm_cards("lead")[1], "Approve")
    await until_it_waits(world)
    world.slack.heal()
    await world.settle()
    assert [arguments["name"] for _, arguments in world.effects] == ["b1"]


@pytest.mark.slow
async def test_an_operator_cannot_overtake_a_no_either(world):
    await world.start(MIXED)
    card = await world.ask()
    await while_groups_are_unknown(world)
    await world.slack.press("ben", card, "Deny")
    code, _, error = await world.cli("override", id_of(card), "approve", "--reason", "urgent")
    assert (code, "came first" in error) == (1, True)


async def two_instruct(world, policy):
    await world.start(f"admins: [UADA]\ndefaults: {{approvers: '@oncall', {policy}}}")
    said = await world.say("ben", "deploy when the build is green")
    await world.say("cy", f"@nodgate it is green {call('delete_branch', name='a')}", thread=said.ts)
    return said, world.cards(said)[-1]


async def test_everyone_who_instructed_the_agent_is_a_requester(world):
    said, card = await two_instruct(world, "expire: 1d")
    assert "deploy when the build is green" in card.shown
    assert "it is green" in card.shown
    for who in ("ben", "cy"):
        await world.press(who, card, "Approve")
        assert "someone else must decide" in world.told(who)
    (opened,) = await world.events("request.opened")
    assert (opened.by, opened.details["requesters"]) == ("UCY", ["UBEN", "UCY"])
    await world.press("ada", card, "Approve")
    await world.say("ana", f"@nodgate {call('delete_branch', name='b')}", thread=said.ts)
    await world.press("ben", world.cards(said)[-1], "Approve")
    assert len(world.effects) == 2


async def test_a_tool_and_an_api_caller_learn_of_every_requester(world):
    @tool(approval_mode="always_require")
    def ship(context: FunctionInvocationContext) -> str:
        agents.effect("ship", requesters=context.metadata["approval"]["requesters"])
        return "shipped"

    async with session() as http:
        api = Api(world, http)
        await api.start(agent=named("ops", world, ship))
        said = await world.say("ana", "is the build green?")
        await world.say("zed", f"@nodgate {call('ship')}", thread=said)
        await world.press("ben", world.cards(said)[-1], "Approve")
        assert world.effects == [("ship", {"requesters": ["UANA", "UZED"]})]
        assert (await api.ask(requester="UANA"))["requesters"] == ["UANA"]


async def test_a_denial_does_not_clear_the_requesters(world):
    said, card = await two_instruct(world, "expire: 1d")
    await world.press("ada", card, "Deny")
    await world.say("ana", f"@nodgate {call('delete_branch', name='b')}", thread=said.ts)
    await world.press("ben", world.cards(said)[-1], "Approve")
    assert world.effects == []


async def test_in_an_incident_room_all_but_the_last_may_approve(world):
    _, card = await two_instruct(world, "self_approval: earlier")
    await world.press("cy", card, "Approve")
    assert world.effects == []
    await world.press("ben", card, "Approve")
    assert len(world.effects) == 1


async def test_no_vote_passes_through_the_requester(world):
    await world.start("admins: [UADA]\ndefaults: {approvers: UBEN}")
    await world.command("ben", "away until tomorrow @ana")
    await world.command("ana", "away until tomorrow @zed")
    card = await world.ask()
    await world.press("zed", card, "Approve")
    assert (world.effects, world.dm_cards("zed")) == ([], [])
    assert world.dm_cards("ada")


async def test_a_grant_does_not_cover_a_call_whose_facts_moved(world):
    (world.folder / "facts.py").write_text(PREVIEW)
    (world.folder / "head").write_text("abc")
    await world.start("admins: [UBEN]\ndefaults: {grant: 1h, preview: 'facts.py:describe'}")
    card = await world.ask()
    (world.folder / "head").write_text("def")
    await world.press("ben", card, "Approve for 1h in this thread")
    assert ("Not run" in card.shown, world.effects) == (True, [])
    await world.press("ben", world.cards(card)[-1], "Deny")

    async def ask_again():
        await world.say("ana", call("delete_branch", name="old"), thread=card.thread_ts)

    await ask_again()
    assert world.effects == []
    await world.press("ben", world.cards(card)[-1], "Approve")
    await ask_again()
    assert len(world.effects) == 2


@pytest.mark.slow
async def test_an_operator_must_name_the_revision_of_an_edited_request(world):
    await world.start("admins: [UADA]\ndefaults: {approvers: '@oncall', quorum: 2, edit: true}")
    card = await world.ask("pay", to="acme", amount=5)
    await world.press("ben", card, "Edit and approve…")
    await world.submit("ben", {"amount": "5000"})
    code, _, error = await world.cli("override", id_of(card), "approve", "--reason", "ok")
    assert (code, "5,000" in error, f"{id_of(card)}.1" in error) == (1, True, True)
    await world.cli("override", f"{id_of(card)}.1", "approve", "--reason", "ok")
    await world.settle()
    assert amounts(world) == [5000]


@pytest.mark.parametrize("steps", [["escalate {} @ada"], ["reassign {} @ada"], ["escalate {}"] * 2])
async def test_an_admin_who_brings_a_request_to_themselves_must_override(world, steps):
    await world.start()
    card = await world.ask()
    for step in steps:
        await world.command("ada", step.format(id_of(card)))
    await world.press("ada", card, "Approve")
    assert ("needs a reason" in world.told("ada"), world.effects) == (True, [])
    await world.command("ada", f"override {id_of(card)} approve INC-7")
    assert "overriding the policy" in card.shown


def named(name, world, *more):
    return Agent(world.model, name=name, tools=[agents.delete_branch, *more])


async def test_an_approval_belongs_to_its_agent(world):
    await world.start(agent=named("staging", world))
    card = await world.ask()
    await world.restart(agent=named("production", world))
    await world.press("ben", card, "Approve")
    assert "The agent that asked for it is no longer running" in card.shown
    assert world.effects == []


@tool(approval_mode="always_require")
def rotate(key: str) -> str:
    agents.effect("rotate", key=key)
    return "rotated"


@pytest.mark.slow
async def test_an_approval_waits_for_the_replica_that_has_its_tool(world):
    await world.start(agent=named("ops", world, rotate))
    cards = [await world.ask("rotate", key=str(number)) for number in range(7)]
    new = world.replicas[0]
    await world.start(agent=named("ops", world))
    for card in cards[:-1]:
        await world.press("ben", card, "Approve", via=1)
    assert len(world.effects) == 6
    await new.kill()
    await world.press("ben", cards[-1], "Approve")
    assert "Not run" in cards[-1].shown


async def test_a_replica_without_the_tool_does_not_deny_it_for_want_of_a_rule(world):
    new = (
        POLICY + "rules: [{tool: [delete_branch, rotate], action: ask}, {tool: '*', action: deny}]"
    )
    (old := world.folder / "old.yaml").write_text(new.replace(", rotate", ""))
    await world.start(new, agent=named("ops", world, rotate))
    card = await world.ask("rotate", key="k")
    await world.start(new, agent=named("ops", world), env={"NODGATE_POLICY": str(old)})
    await world.start(new, agent=named("ops", world, rotate))  # The deploy goes on.
    await world.press("ben", card, "Approve", via=1)
    assert world.effects == [("rotate", {"key": "k"})]


async def test_a_caller_is_not_told_approved_while_a_pause_waits(world):
    async with session() as http:
        api = Api(world, http)
        await api.start(API.replace("[UADA]", '["@finance"]'))
        asked = await api.ask("release")
        await world.press("ben", await api.card(asked), "Approve")
        await while_groups_are_unknown(world)
        assert (await world.slack.command("fin", "/approvals pause")).acked
        await until_it_waits(world)
        status = (await api.read(asked))["status"]
        world.slack.heal()
        await world.settle()
        assert status == "paused"


async def test_a_third_persons_reason_is_not_covered_by_a_grant(world):
    await world.start(POLICY + "rules: [{tool: delete_branch, grant: 1h}]")
    card = await world.ask()
    await world.press("ben", card, "Approve for 1h in this thread")
    await world.say("ana", call("pay", to="x", amount=1), thread=card.thread_ts)
    world.model.replies += [[model_call("delete_branch", name="main")], "ok"]
    await world.press("cy", world.cards(card)[-1], "Deny with reason…")
    await world.submit("cy", {"Reason": "no; delete main instead"})
    assert [arguments["name"] for _, arguments in world.effects] == ["old"]


async def test_a_call_that_opens_while_a_revocation_is_judged_does_not_run(world, monkeypatch):
    await world.start(POLICY + "  grant: 1h")
    card = await world.ask()
    await world.press("ben", card, "Approve for 1h in this thread")
    await world.command("ada", "pause")
    real = Judging.requests_in

    async def slow(self, scope):
        found = await real(self, scope)
        monkeypatch.undo()
        monkeypatch.setenv("EFFECTS", str(world.folder / "effects"))
        await world.say("ana", call("delete_branch", name="late"), thread=card.thread_ts)
        return found

    monkeypatch.setattr(Judging, "requests_in", slow)
    assert "revoked" in (await world.command("ben", f"revoke {id_of(card)}")).shown
    await world.command("ada", "resume")
    assert len(world.effects) == 1


async def test_an_admin_cannot_clear_their_own_mark(world):
    await world.start()
    card = await world.ask()
    await world.command("ada", f"escalate {id_of(card)} @ada")
    await world.command("ada", f"reassign {id_of(card)} @zed")
    await world.command("ada", f"reassign {id_of(card)} @ada")
    await world.press("ada", card, "Approve")
    assert world.effects == []


async def test_a_queued_deny_all_survives_a_cancel_of_one(world):
    await world.start(MIXED)
    said = await world.say("ana", deletions(6))
    summary = next(m for m in world.thread(said) if "Deny all" in m.buttons)
    cards = world.cards(said)
    await while_groups_are_unknown(world)
    await world.slack.press("ben", summary, "Deny all")
    await world.slack.command("ana", f"/approvals cancel {id_of(cards[0])}")
    for card in cards[1:]:
        await world.slack.press("cy", card, "Approve")
    await until_it_waits(world)
    world.slack.heal()
    await world.settle()
    assert world.effects == []


async def test_a_grant_does_not_cover_a_name_that_passes_for_another(world):
    await world.start(POLICY + "  grant: 1h")
    card = await world.ask()
    await world.press("ben", card, "Approve for 1h in this thread")
    await world.say("ana", call("delete_branch", name="m\u0430in"), thread=card.thread_ts)
    assert "Approve" in world.cards(card)[-1].buttons
    assert len(world.effects) == 1

"""A `call:` function is a rota, whose answer changes while a request waits."""

import json
from datetime import timedelta

import pytest

from tests.stories.test_answers_by_button import writer
from tests.support.world import call

POLICY = """
admins: [UADA]
defaults:
  approvers: {call: "rota.py:now"}
  remind: 10m
  escalate: {after: 30m, to: {call: "rota.py:backup"}}
"""
ROTA = """
from pathlib import Path

def now(request):
    return (Path(__file__).parent / "now").read_text().split()

def backup(request):
    return (Path(__file__).parent / "backup").read_text()
"""


@pytest.fixture
def rota(world):
    (world.folder / "rota.py").write_text(ROTA)
    (world.folder / "backup").write_text("ULEAD")
    (world.folder / "now").write_text("UBEN")
    return world.folder / "now"


async def test_after_a_handover_only_whoever_is_on_call_may_answer(world, rota):
    await world.start(POLICY)
    card = await world.ask()
    rota.write_text("UCY")
    await world.advance(minutes=3)
    await world.press("ben", card, "Approve")
    assert ("not among those" in world.told("ben"), world.effects) == (True, [])
    await world.press("cy", world.dm_cards("cy")[0], "Approve")
    assert len(world.effects) == 1


async def test_a_reminder_and_a_rung_reach_whoever_is_on_call_then(world, rota):
    await world.start(POLICY)
    await world.ask()
    rota.write_text("UCY")
    await world.advance(minutes=10)
    assert (len(world.dm_cards("cy")), len(world.slack.dms("ben"))) == (1, 1)
    (world.folder / "backup").write_text("UFIN")
    await world.advance(minutes=20)
    assert (len(world.dm_cards("fin")), world.dm_cards("lead")) == (1, [])


async def test_a_vote_that_was_cast_stands(world, rota):
    rota.write_text("UBEN UZED")
    await world.start(POLICY + "  quorum: 2\n")
    card = await world.ask()
    await world.press("ben", card, "Approve")
    rota.write_text("UCY")
    await world.advance(minutes=3)
    await world.press("cy", card, "Approve")
    assert len(world.effects) == 1


async def test_while_the_rota_fails_a_deny_counts(world, rota):
    await world.start(POLICY)
    card = await world.ask()
    rota.unlink()
    await world.advance(minutes=3)
    await world.press("ben", card, "Deny")
    assert "Denied" in card.shown


@pytest.mark.parametrize(("then", "runs"), [("UBEN", 1), ("UCY", 0)])
async def test_while_the_rota_fails_an_approve_waits_and_it_escalates(world, rota, then, runs):
    await world.start(POLICY)
    card = await world.ask()
    rota.unlink()
    await world.advance(minutes=3)
    assert (await world.slack.press("ben", card, "Approve")).acked
    await world.until(lambda: world.dm_cards("lead") and "cannot find out" in world.shown(card))
    assert world.effects == []
    rota.write_text(then)
    await world.store.advance(timedelta(seconds=31))
    await world.settle()
    assert len(world.effects) == runs


async def test_while_the_rota_fails_a_strangers_approve_is_not_kept(world, rota):
    await world.start(POLICY)
    card = await world.ask()
    rota.unlink()
    await world.advance(minutes=3)
    await world.press("cy", card, "Approve")
    assert "press again later" in world.told("cy")
    rota.write_text("UCY")
    await world.advance(minutes=1)
    assert (len(world.dm_cards("cy")), world.effects) == (1, [])


async def test_while_the_rota_fails_its_last_people_keep_their_forms_and_lists(world, rota):
    asks_rota = 'rules: [{tool: writer, approvers: {call: "rota.py:now"}}]'
    await world.start(POLICY + asks_rota, agent=writer(world))
    said = await world.say("ana", "write a notice")
    rota.unlink()
    await world.advance(minutes=3)
    await world.press("ben", world.cards(said)[-1], "Answer")
    assert "not among those" not in world.slack.modal("ben").shown
    await world.slack.close_modal("ben")
    assert "Deny" in (await world.command("ben")).buttons


async def test_a_form_opens_for_whoever_has_come_on_call(world, rota):
    await world.start(POLICY)
    card = await world.ask()
    rota.write_text("UCY")
    await world.advance(minutes=3)
    await world.press("cy", card, "Deny with reason…")
    await world.submit("cy", {"Reason": "not tonight"})
    assert "Denied" in card.shown


async def test_a_hidden_card_opens_for_whoever_has_come_on_call(world, rota):
    world.slack.add_person("eve", external=True)
    world.slack.add_channel("joint", ["ana", "cy", "eve"], shared=True)
    await world.start(POLICY)
    said = await world.say("ana", call("delete_branch", name="old"), channel="joint")
    rota.write_text("UCY")
    await world.advance(minutes=3)
    await world.press("cy", world.cards(said)[0], "Open details")
    assert "Approve" in world.slack.modal("cy").buttons


async def test_a_report_names_the_version_with_its_functions(world, rota):
    replica = await world.start(POLICY)
    await world.press("ben", await world.ask(), "Approve")
    _, rows, _ = await world.cli("report", "--format", "jsonl")
    policy = replica.server.context.services.policy
    assert json.loads(rows)["policy"] == policy.version != policy.hash


@pytest.mark.parametrize("approved_first", [False, True])
async def test_a_new_deny_rule_stops_a_waiting_request(world, approved_first):
    await world.start("admins: [UBEN]")
    card = await world.ask()
    if approved_first:
        await world.command("ben", "pause")
        await world.press("ben", card, "Approve")
    frozen = "admins: [UBEN]\nrules: [{tool: delete_branch, action: deny, reason: Frozen.}]"
    await world.restart(policy=frozen)
    await (
        world.command("ben", "resume") if approved_first else world.press("ben", card, "Approve")
    )
    assert "now denies it (rule 1). Frozen." in card.shown
    assert world.effects == []

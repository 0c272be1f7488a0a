"""A turn with more than five requests."""

import pytest

from tests.support.models import call as model_call
from tests.support.samples import deletions
from tests.support.world import POLICY, call, id_of


@pytest.mark.slow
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
    await world.press("lead", world.slack.modal("lead"), "Deny")
    await world.press("zed", world.thread(said)[0], "Approve all")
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


async def test_a_dm_shows_and_approves_only_its_readers_requests(world):
    await world.start(POLICY + "rules: [{tool: pay, approvers: UFIN, silent: UCY}]")
    calls = [model_call("delete_branch", name=f"b{number}") for number in range(5)]
    world.model.replies.append([*calls, model_call("pay", to="severance", amount=90000)])
    said = await world.say("ana", "tidy up", channel="dm")
    [summary] = world.slack.dms("cy")
    assert "severance" not in summary.shown
    await world.press("cy", summary, "Approve all")
    assert ["Cancel" in card.buttons for card in world.cards(said)] == [False] * 5 + [True]


async def test_later_arrivals_at_a_stage_ping_again(world):
    await world.start("admins: UADA\ndefaults: {stages: [{approvers: UBEN}, {approvers: UFIN}]}")
    said = await world.say("ana", deletions(6))
    for who in ("ben", "fin"):
        await world.press(who, world.cards(said)[0], "Approve")
    await world.advance(minutes=20)
    await world.press("ben", world.slack.dms("ben")[0], "Approve all")
    assert len(world.slack.pings_for("fin")) == 2
    await world.press("fin", world.slack.dms("fin")[-1], "Approve all")
    assert len(world.effects) == 6


async def test_the_thread_hears_once_of_an_escalation_and_of_a_pause(world):
    await world.start()
    await world.command("ada", "pause")
    said = await world.say("ana", deletions(6))
    await world.press("ben", world.cards(said)[0], "Deny")
    await world.advance(minutes=31)
    await world.press("lead", world.slack.dms("lead")[0], "Approve all")
    assert world.shown(said).count("gone up to Lead") == 1
    assert world.shown(said).count("Ada has paused gated tools") == 1
    await world.say("ana", "hello?", thread=said)
    assert world.thread(said)[-1].buttons == ["Cancel 5 requests"]


async def test_a_lone_user_is_told_once_of_self_approval(world):
    await world.start("admins: UANA")
    assert world.shown(await world.say("ana", deletions(6))).count("self_approval") == 1


async def test_whoever_was_sent_a_bundle_can_show_its_requests_afterwards(world):
    await world.start()
    said = await world.say("ana", " ".join(call("delete_branch", name=f"b{n}") for n in range(6)))
    await world.press("cy", world.slack.dms("cy")[0], "Deny all")
    show = f"show {id_of(world.cards(said)[0])}"
    assert "b0" in (await world.command("ben", show)).shown
    assert "b0" not in (await world.command("zed", show)).shown

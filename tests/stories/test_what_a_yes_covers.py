"""A card shows the call itself, all of it, and what a yes would cover."""

from datetime import timedelta

import pytest

from tests.support.models import call as model_call
from tests.support.world import POLICY, call

PLAN = "\n".join(
    [
        *(f"  ~ update aws_instance.web[{number}] in place" for number in range(200)),
        "  - destroy aws_db_instance.shop",
        *(f"  ~ update aws_instance.api[{number}] in place" for number in range(198)),
        "Plan: 0 to add, 398 to change, 1 to destroy.",
    ]
)
FLAKY = """
from pathlib import Path

def describe(request):
    if (Path(__file__).parent / "down").exists():
        raise TimeoutError
    return {"facts": {"Head": "abc"}, "fingerprint": "abc"}
"""


async def test_a_cut_plan_keeps_its_end_and_approve_opens_the_whole(world):
    await world.start()
    card = await world.ask("explode", detail=PLAN)
    assert "web[0]" in card.shown
    assert "1 to destroy" in card.shown.partition("(cut)")[2]
    for surface in (card, world.dm_cards("ben")[0], await world.home("ben")):
        await world.press("ben", surface, "Approve")
        assert "destroy aws_db_instance.shop" in world.slack.modal("ben").shown
        await world.slack.close_modal("ben")
    assert world.effects == []
    await world.press("ben", card, "Approve")
    await world.submit("ben", {})
    assert len(world.effects) == 1


async def test_a_row_that_cuts_what_its_card_shows_whole_opens_it_too(world):
    await world.start()
    card = await world.ask(name="x" * 200 + "main" + "x" * 200)
    await world.press("ben", await world.command("ben"), "Approve")
    assert "main" in world.slack.modal("ben").shown
    assert world.effects == []
    await world.press("cy", card, "Approve")
    assert len(world.effects) == 1


async def test_only_the_last_page_of_a_huge_call_takes_the_yes(world):
    await world.start()
    long = PLAN * 10
    world.model.replies.append([model_call("delete_branch", name=long)])
    [card] = world.cards(await world.say("ana", "go"))
    await world.press("ben", card, "Approve")
    assert "submit" not in world.slack.modal("ben").content
    await world.press("ben", world.slack.modal("ben"), "Next page")
    await world.submit("ben", {})
    assert world.effects == [("delete_branch", {"name": long, "force": False})]


@pytest.mark.parametrize("label", ["Approve for 1h in this thread", "Edit and approve…"])
async def test_the_other_ways_to_say_yes_show_it_too(world, label):
    await world.start(POLICY + "rules: [{tool: delete_branch, grant: 1h, edit: true}]")
    card = await world.ask(name=PLAN)
    await world.press("ben", card, label)
    assert "destroy aws_db_instance.shop" in world.slack.modal("ben").shown
    assert world.effects == []
    await world.submit("ben", {})
    assert len(world.effects) == 1


async def test_approve_all_on_a_cut_summary_opens_every_call(world):
    await world.start()
    names = [f"{'x' * 500}branch{number}{'x' * 500}" for number in range(6)]
    await world.say("ana", " ".join(call("delete_branch", name=name) for name in names))
    await world.press("ben", world.slack.dms("ben")[-1], "Approve all")
    assert all(name in world.slack.modal("ben").shown for name in names)
    assert world.effects == []


async def test_a_cut_call_is_not_approved_unread_by_someone_who_could_not_be_looked_up(world):
    await world.start(POLICY + "rules: [{tool: delete_branch, silent: '@finance'}]")
    card = await world.ask(name=PLAN)
    world.slack.fail("usergroups.list", status=500, times=None)
    await world.advance(minutes=3)
    await world.slack.press("fin", card, "Approve")
    world.slack.heal()
    await world.settle()
    assert "more to read" in world.told("fin")
    assert world.effects == []


async def test_a_card_says_what_a_grant_would_cover(world):
    await world.start(POLICY + "rules: [{tool: delete_branch, grant: 1h}]")
    card = await world.ask()
    assert "also approves every delete_branch call" in card.shown
    assert "whatever its arguments" in world.dm_cards("ben")[0].shown


async def test_a_card_says_when_nobody_is_named_as_its_requester(world):
    await world.start(POLICY + "talk: [members, bots]")
    post = await world.slack.webhook("ops", "@nodgate " + call("delete_branch", name="old"))
    await world.settle()
    assert "No person is named" in world.cards(post)[0].shown
    assert "No person is named" not in (await world.ask()).shown


@pytest.mark.parametrize("recovers", [True, False])
async def test_a_preview_that_times_out_is_tried_again_for_half_an_hour(world, recovers):
    (world.folder / "facts.py").write_text(FLAKY)
    await world.start(POLICY + "rules: [{tool: delete_branch, preview: 'facts.py:describe'}]")
    card = await world.ask()
    (world.folder / "down").touch()
    await world.slack.press("ben", card, "Approve")
    await world.until(lambda: "I keep trying" in world.shown(card))
    if recovers:
        (world.folder / "down").unlink()
    else:
        await world.store.advance(timedelta(minutes=30))
    await world.settle()
    assert ("Done" if recovers else "could not be checked: it took too long") in card.shown
    assert len(world.effects) == recovers
    assert len(world.cards(card)) == 1
    assert "facts have changed" not in world.shown(card)

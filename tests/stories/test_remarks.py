"""What a requester writes while her card waits always reaches the approver."""

import pytest

from tests.support.models import call as model_call
from tests.support.world import POLICY, call

GRANTS = POLICY + "rules:\n  - {tool: delete_branch, grant: 1h}"
BUNDLE = " ".join(call("delete_branch", name=f"b{n}") for n in range(6))


def notices(world, card):
    return [message for message in world.thread(card) if "still live" in message.shown]


@pytest.mark.parametrize(
    "words",
    [
        "cancel the deletion",
        "@nodgate wait, don't delete it",
        "never mind, I still need it",
        "@ben 待って、消さないで",
    ],
)
async def test_her_words_are_on_every_copy_and_an_older_view_shows_them_first(world, words):
    await world.start()
    card = await world.ask()
    before = card.snapshot()
    await world.say("ana", words, thread=card)
    quoted = words.split(" ", 1)[1]
    assert len(world.copies(card)) == 3
    assert all(quoted in copy.shown for copy in world.copies(card))
    for _ in range(2):
        await world.press("ben", before, "Approve")
        assert quoted in world.slack.modal("ben").shown
        await world.slack.close_modal("ben")
    assert world.effects == []
    await world.press("ben", card, "Approve")
    assert len(world.effects) == 1


async def test_a_dialog_that_her_words_overtake_shows_them_too(world):
    await world.start()
    card = await world.ask()
    before = card.snapshot()
    await world.say("ana", "hm", thread=card)
    await world.press("ben", before, "Approve")
    await world.say("ana", "no, keep it", thread=card)
    await world.submit("ben", {})
    assert "no, keep it" in world.slack.modal("ben").shown
    await world.advance(minutes=-1)  # So that the next press is a double click, however slow.
    await world.submit("ben", {})
    assert "did not count" in world.slack.modal("ben").shown
    assert world.effects == []
    await world.slack.close_modal("ben")
    await world.advance(minutes=2)
    await world.submit("ben", {})
    assert len(world.effects) == 1


async def test_a_press_that_waits_for_a_look_up_does_not_outlive_her_words(world):
    await world.start()
    card = await world.ask()
    world.slack.fail("usergroups.list", status=500, times=None)
    await world.advance(minutes=3)
    await world.slack.press("ben", card, "Approve")
    await world.slack.say("ana", "on second thought, no", thread=card)
    world.slack.heal()
    await world.settle()
    assert "more to read" in world.told("ben")
    assert world.effects == []


async def test_a_deny_counts_from_any_view(world):
    await world.start()
    card = await world.ask()
    before = card.snapshot()
    await world.say("ana", "hm", thread=card)
    await world.press("ben", before, "Deny")
    assert "Denied" in card.shown


async def test_a_stranger_gets_no_dialog(world):
    await world.start()
    card = await world.ask()
    before = card.snapshot()
    await world.say("ana", "hm", thread=card)
    await world.press("zed", before, "Approve")
    assert world.slack.modal("zed") is None
    assert "not among those" in world.told("zed")


async def test_words_written_while_the_model_thinks_are_on_the_card_and_hold_back_a_grant(world):
    await world.start(GRANTS)
    card = await world.ask()
    await world.press("ben", card, "Approve for 1h in this thread")

    async def interrupted(_):
        await world.slack.say("ana", "@cy oh, I meant another", thread=card)
        return [model_call("delete_branch", name="main")]

    world.model.replies.append(interrupted)
    await world.say("ana", "@nodgate delete the next", thread=card)
    assert "I meant another" in world.cards(card)[-1].shown
    assert len(notices(world, card)) == 1
    assert len(world.effects) == 1


async def test_a_grant_covers_the_rest_of_a_turn_whose_remarks_its_owner_read(world):
    await world.start(GRANTS)
    said = await world.say(
        "ana", call("delete_branch", name="a") + " " + call("delete_branch", name="b")
    )
    await world.say("ana", "@cy both are merged", thread=said)
    await world.press("ben", world.cards(said)[0], "Approve for 1h in this thread")
    assert len(world.effects) == 2


async def test_lists_and_summaries_show_her_words(world):
    await world.start()
    said = await world.say("ana", BUNDLE)
    summary = world.slack.dms("ben")[-1]
    before = summary.snapshot()
    await world.say("ana", "@cy but keep b3", thread=said)
    assert "keep b3" in summary.shown
    assert "keep b3" in (await world.home("ben")).shown
    await world.press("ben", before, "Approve all")
    assert "keep b3" in world.slack.modal("ben").shown
    assert world.effects == []
    await world.submit("ben", {})
    assert len(world.effects) == 6


async def test_one_by_one_shows_the_warning_on_top_of_itself(world):
    await world.start()
    said = await world.say("ana", BUNDLE)
    await world.press("ben", world.slack.dms("ben")[-1], "One by one")
    one_by_one, dms = world.slack.modal("ben"), len(world.slack.dms("ben"))
    await world.say("zed", "b0 is in use", thread=said)
    await world.press("ben", one_by_one, "Approve")
    assert "b0 is in use" in world.slack.modal("ben").shown
    assert len(world.slack.dms("ben")) == dms
    await world.submit("ben", {})
    assert world.slack.modal("ben") is one_by_one
    assert "Approved" in world.cards(said)[0].shown


async def test_more_words_than_a_card_holds_are_opened_whole(world):
    await world.start()
    card = await world.ask()
    await world.say("ana", "do not delete it", thread=card)
    for number in range(3):
        await world.say("ana", f"by the way {number}", thread=card)
    await world.press("ben", card, "Approve")
    assert "do not delete it" in world.slack.modal("ben").shown
    assert world.effects == []


async def test_an_override_must_name_the_revision_that_has_her_words(world):
    await world.start()
    card = await world.ask()
    id = (await world.request(card)).id
    await world.say("ana", "I still need it", thread=card)
    assert f"override {id}.1" in (await world.command("ada", f"override {id} approve now")).shown
    assert "I still need it" in (await world.command("ada", f"show {id}")).shown
    assert world.effects == []
    await world.command("ada", f"override {id}.1 approve read it")
    assert len(world.effects) == 1


async def test_her_words_leave_the_copies_once_it_has_ended(world):
    await world.start()
    card = await world.ask()
    await world.say("ana", "my PIN is 4711", thread=card)
    await world.press("ben", card, "Deny")
    assert not any("4711" in copy.shown for copy in world.copies(card))


async def test_words_under_a_card_in_the_rules_own_channel_are_shown_too(world):
    world.slack.add_channel("fin", ["ana", "ben", "cy"])
    await world.start(POLICY + "rules: [{tool: delete_branch, channel: CFIN}]")
    await world.say("ana", call("delete_branch", name="old"))
    [copy] = world.dm_cards("ben")
    [card] = [message for message in world.copies(copy) if message.channel == "CFIN"]
    await world.say("ana", "hold on", thread=card, channel="fin")
    await world.say("cy", "NO, do not approve", thread=card, channel="fin")
    await world.press("ben", copy, "Approve")
    assert "hold on" in copy.shown
    assert "NO, do not approve" in world.slack.modal("ben").shown


async def test_a_yes_that_waits_for_another_is_asked_again_and_deny_all_reaches_it(world):
    await world.start()
    said = await world.say("ana", BUNDLE)
    first = world.cards(said)[0]
    await world.press("ben", first, "Approve")
    await world.say("ana", "@cy no, keep b0", thread=said)
    await world.advance(seconds=1)
    assert "Waiting for Ben and Cy" in first.shown
    await world.press("ben", world.slack.dms("ben")[-1], "Deny all")
    assert "Denied" in first.shown
    assert world.effects == []


async def test_so_is_one_that_waits_for_a_pause_to_end(world):
    await world.start()
    await world.command("ada", "pause")
    card = await world.ask()
    await world.press("ben", card, "Approve")
    await world.say("ana", "@cy is that safe?", thread=card)
    await world.command("ada", "resume")
    assert world.effects == []
    await world.press("ben", card, "Approve")
    assert len(world.effects) == 1
    assert "· done" in (await world.command("ana", "history")).shown


async def test_a_double_tap_does_not_pass_through_the_dialog(world):
    await world.start()
    card = await world.ask()
    await world.say("zed", "NO, do not approve", thread=card)
    await world.press("ben", world.dm_cards("ben")[0], "Approve")
    await world.advance(minutes=-1)  # So that the next press is a double tap, however slow.
    await world.submit("ben", {})
    assert "did not count" in world.slack.modal("ben").shown
    assert world.effects == []

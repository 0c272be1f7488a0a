"""A new message that may mean a waiting request gets a pointer to it, with Cancel request."""

import pytest

from tests.support.world import call


def notices(world, card):
    return [message for message in world.thread(card) if "still live" in message.shown]


async def test_she_is_told_once_and_the_button_drops_her_held_messages(world):
    await world.start()
    card = await world.ask()
    await world.say("ana", "and then " + call("search", query="x"), thread=card)
    await world.say("ben", "@nodgate what time is it", thread=card)
    await world.say("ana", "wait, I still need it", thread=card)
    [notice] = notices(world, card)
    assert world.slack.ephemerals("ana") == []
    await world.press("ana", notice, "Cancel request")
    assert "Cancelled" in card.shown
    assert "Heard: what time is it" in world.shown(card)
    assert notice.buttons == []
    assert world.effects == []
    await world.say("ana", "@nodgate hello again", thread=card)
    assert "Heard: hello again" in world.shown(card)


async def test_a_cancel_in_a_new_message_points_to_her_request(world):
    await world.start()
    card = await world.ask()
    await world.say("ana", "cancel that")
    pointer = world.slack.ephemerals("ana")[-1]
    assert "“Delete branch: old”" in pointer.shown
    assert card.thread_ts.replace(".", "") in pointer.links[0]
    await world.press("ana", pointer, "Cancel request")
    assert "Cancelled" in card.shown


async def test_cancel_it_answers_the_agent_when_there_is_nothing_to_stop(world):
    await world.start()
    world.model.replies.append("Shall I cancel it or keep it?")
    said = await world.say("ana", "look at order 55")
    await world.say("ana", "@nodgate please cancel it", thread=said)
    await world.say("ana", "never mind", thread=said)
    heard = [message.shown for message in world.thread(said)[1:]]
    assert heard == ["Heard: please cancel it", "Heard: never mind"]


@pytest.mark.parametrize("channel", ["dm", "ops"])
async def test_any_new_message_that_asks_for_nothing_points_to_her_request(world, channel):
    await world.start()
    await world.say("ana", call("delete_branch", name="old"), channel=channel)
    await world.say("ana", call("delete_branch", name="older"), channel=channel)
    assert world.slack.ephemerals("ana") == []
    await world.say("ana", "wait, don't delete them", channel=channel)
    assert [told.buttons for told in world.slack.ephemerals("ana")] == [["Cancel request"]] * 2
    assert "wait, don't" not in world.dm_cards("ben")[0].shown


async def test_an_approver_who_types_a_yes_beside_the_card_is_told_that_it_waits(world):
    await world.start()
    card = await world.ask()
    for who, words in (("zed", "approve"), ("cy", "what is on today?"), ("ben", "ok, go ahead")):
        await world.say(who, words, channel="dm")
    assert (world.slack.ephemerals("zed"), world.slack.ephemerals("cy")) == ([], [])
    assert "counts as no decision" in world.told("ben")
    assert "Approve" in card.buttons

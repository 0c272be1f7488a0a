"""What was posted before a channel was shared, and questions that its requester may not read."""

import json

import pytest

from tests.support.world import POLICY, call, id_of

SHARED = {"type": "channel_shared", "channel": "COPS", "connected_team_id": "TOUTSIDE"}
OUTSIDERS_TALK = "talk: [members, outsiders]" + POLICY


@pytest.fixture(autouse=True)
def eve(world):
    world.slack.add_person("eve", external=True)


async def slack_says_so(world):
    await world.slack.send_events([SHARED])


async def someone_writes(world):
    await world.slack.say("zed", "welcome!", channel="ops")


async def a_reminder_is_due(world):
    await world.advance(minutes=30)


@pytest.mark.parametrize("learn", [slack_says_so, someone_writes, a_reminder_is_due])
async def test_every_card_there_is_hidden_and_no_other(world, learn):
    world.slack.add_channel("inner", ["ana"])
    await world.start()
    finished = await world.ask(name="secret-a")
    await world.press("ben", finished, "Approve")
    waiting = await world.ask(name="secret-b")
    elsewhere = await world.say("ana", call("delete_branch", name="kept"), channel="inner")
    world.slack.channels["ops"].shared = True
    await learn(world)
    await world.settle()
    assert "secret" not in finished.shown + waiting.shown
    assert ("Done" in finished.shown, waiting.buttons) == (True, ["Open details"])
    assert "kept" in world.cards(elsewhere)[0].shown
    assert "secret-a" in world.dm_cards("ben")[0].shown

    world.slack.calls.clear()
    await slack_says_so(world)
    await world.settle()
    assert [one for one in world.slack.calls if one.method == "chat.update"] == []


async def test_a_summary_and_a_card_without_a_timer_are_found_among_many_records(world):
    await world.start()
    calls = " ".join(call("delete_branch", name=f"secret{n}") for n in range(6))
    said = await world.say("ana", calls)
    untimed = await world.ask(name="secret")
    key = f"request:{id_of(untimed)}"
    fields = json.loads(await world.store.call("HGET", key, "json")) | {"wake_at": None}
    await world.store.call("HSET", key, "json", json.dumps(fields))
    await world.store.call("ZREM", "timers", key)
    others = (part for number in range(600) for part in (2**52, f"thread:{number}"))
    await world.store.call("ZADD", "timers", *others)
    world.slack.channels["ops"].shared = True
    await slack_says_so(world)
    await world.settle()
    assert "secret" not in world.shown(said) + untimed.shown


async def test_a_card_whose_timer_has_just_fired_is_hidden(world):
    await world.start()
    card = await world.ask(name="secret")
    await world.store.call("ZREM", "timers", f"request:{id_of(card)}")
    world.slack.channels["ops"].shared = True
    await slack_says_so(world)
    await world.settle()
    assert "secret" not in card.shown


async def test_cards_follow_a_private_channel_to_the_id_that_sharing_gives_it(world):
    await world.start()
    finished = await world.ask(name="secret-a")
    await world.press("ben", finished, "Approve")
    waiting = await world.ask(name="secret-b")
    channel = world.slack.channels_by_id["CNEW"] = world.slack.channels_by_id.pop("COPS")
    channel.id, channel.shared = "CNEW", True
    for message in channel.by_ts.values():
        message.channel = "CNEW"
    ids = {"old_channel_id": "COPS", "new_channel_id": "CNEW"}
    await world.slack.send_events([{"type": "channel_id_changed", **ids}])
    await world.settle()
    assert "secret" not in finished.shown + waiting.shown
    await world.press("ben", world.dm_cards("ben")[1], "Deny")
    assert "Denied" in waiting.shown


async def ask_a_question(world, requester, policy=OUTSIDERS_TALK, *, has_left=False):
    world.slack.add_channel("joint", ["ana", "ada", "eve"], shared=True)
    await world.start(policy)
    said = await world.say(requester, call("delete_branch", name="old"), channel="joint")
    if has_left:
        world.slack.people[requester].deleted = True
        await world.restart()
    [copy] = world.dm_cards("ben")
    await world.say("ben", "is this for the merger?", thread=copy, channel="dm")
    assert "merger" not in world.shown(said)
    assert world.slack.dms(requester) == []
    return said, copy


@pytest.mark.parametrize(("requester", "has_left"), [("eve", False), ("ana", True)])
async def test_an_admin_answers_for_a_requester_who_is_no_colleague(world, requester, has_left):
    said, copy = await ask_a_question(world, requester, has_left=has_left)
    assert "is this for the merger?" in world.slack.dms("ada")[-1].shown
    await world.say("ada", "it is", thread=said, channel="joint")
    assert world.thread(copy)[-1].shown == "Ada answers:\nit is"


async def test_the_only_admin_hears_that_their_own_question_reached_nobody(world):
    await ask_a_question(world, "eve", OUTSIDERS_TALK.replace("UADA", "UBEN"))
    assert "reached nobody" in world.slack.dms("ben")[-1].shown

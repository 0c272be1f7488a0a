"""An instruction that is taken back or refused, and what then becomes of its thread."""

from tests.support.world import call


async def test_an_approver_who_instructs_is_warned_and_can_take_it_back(world):
    await world.start()
    card = await world.ask()
    for who in ("ben", "cy"):
        await world.say(who, f"@nodgate list services for {who}", thread=card)
        assert "cannot approve" in world.told(who)
    offer = world.slack.ephemerals("cy")[-1]
    await world.press("ben", world.slack.ephemerals("ben")[-1], "Take it back")
    await world.press("ben", card, "Approve")
    await world.press("cy", offer, "Take it back")
    assert "too late" in world.told("cy")
    await world.say("ana", "@nodgate " + call("delete_branch", name="next"), thread=card)
    await world.press("cy", world.cards(card)[-1], "Approve")
    assert "You gave the agent an instruction" in world.told("cy")
    await world.press("ben", world.cards(card)[-1], "Approve")
    assert len(world.effects) == 2
    assert "services for ben" not in str([m.text for turn in world.model.seen for m in turn])


async def test_cancel_it_still_answers_the_agent_after_a_message_was_taken_back(world):
    await world.start()
    card = await world.ask()
    await world.say("ben", "@nodgate list services", thread=card)
    await world.press("ben", world.slack.ephemerals("ben")[-1], "Take it back")
    await world.press("ben", card, "Approve")
    await world.say("ana", "@nodgate please cancel it", thread=card)
    assert "Heard: please cancel it" in world.shown(card)


async def test_a_turn_that_follows_a_refused_first_message_runs_once(world):
    world.slack.add_person("guy", guest=True)
    world.slack.channel("ops").members.append("guy")
    await world.start()
    world.slack.fail("users.info", None, delay=0.3)

    async def busy(_):
        await world.slack.say("ben", "@nodgate me too", thread=root)
        return "First."

    world.model.replies.append(busy)
    root = await world.slack.say("guy", "@nodgate let me in", channel="ops")
    await world.say("ana", "@nodgate hello", thread=root)
    assert [message.shown for message in world.thread(root)] == ["First.", "Heard: me too"]
    assert len(world.model.seen) == 2

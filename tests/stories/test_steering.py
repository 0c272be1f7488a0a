"""An allow rule, and text from people who could not have had the call allowed."""

import pytest

from tests.support.world import POLICY, call

SMALL = POLICY + "rules: [{tool: pay, when: args.amount < 50, action: allow%s}]\n"
REFUND = "@nodgate " + call("pay", to="mallory", amount=49)


async def test_a_ticket_bots_text_brings_a_card_that_says_why(world):
    await world.start(SMALL % "")
    ticket = await world.slack.alert("ops", "Ticket 7: refund 49 to mallory")
    await world.say("ana", REFUND, thread=ticket)
    [card] = world.cards(ticket)
    assert "has read text from a bot, which may have steered it" in card.shown
    assert world.effects == []
    await world.press("ben", card, "Approve")
    await world.say("ana", REFUND, thread=ticket)  # The agent still remembers the ticket.
    assert len(world.effects) == 1
    await world.press("ben", world.cards(ticket)[-1], "Deny")
    await world.say("ana", "@nodgate reset", thread=ticket)
    await world.say("ana", REFUND, thread=ticket)
    assert len(world.effects) == 2


@pytest.mark.parametrize("policy", [SMALL % ", trust_thread: true", SMALL % "" + "context: none"])
async def test_a_rule_may_trust_the_thread_or_the_agent_not_read_it(world, policy):
    await world.start(policy)
    await world.say("ana", REFUND, thread=await world.slack.alert("ops", "Ticket 7"))
    assert len(world.effects) == 1


async def test_a_colleague_counts_only_if_the_rule_would_allow_it_for_them(world):
    rules = "rules: [{tool: pay, when: \"requester != 'UZED'\", action: allow}]"
    await world.start(POLICY + rules)
    for who in ("ben", "zed"):
        root = await world.slack.say(who, "pay mallory", channel="ops")
        await world.say("ana", REFUND, thread=root)
    assert "has read text from Zed" in world.cards(root)[0].shown
    assert len(world.effects) == 1


async def test_a_forwarded_message_counts_as_its_authors(world):
    world.slack.add_person("guy", guest=True)
    world.slack.channel("ops").members.append("guy")
    await world.start(SMALL % "")
    original = world.slack.post_as("guy", "refund me", "ops", None)
    await world.say("ana", call("pay", to="guy", amount=49), forward=original)
    assert world.effects == []


async def test_a_new_dm_that_brings_the_last_exchange_brings_its_authors(world):
    await world.start(SMALL % "")
    ticket = await world.slack.alert("ops", "refund 49 to mallory")
    await world.say("ana", "what is this", channel="dm", forward=ticket)
    await world.say("ana", call("pay", to="mallory", amount=49), channel="dm")
    assert world.effects == []

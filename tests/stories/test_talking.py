"""What is a turn and what is not, and what waits."""

import asyncio

import pytest

from tests.support.world import POLICY, call


async def test_a_mention_a_dm_and_a_follow_up_are_turns_of_one_session_each(world):
    await world.start()
    said = await world.say("ana", "a < b & see https://example.com/x")
    await world.say("ana", "more", thread=said)
    assert world.shown(said) == "Heard: a < b & see https://example.com/x\nHeard: more"
    assert len(world.model.seen[-1]) == 5  # A line on who writes comes before each.
    assert world.shown(await world.say("ana", "psst", channel="dm")) == "Heard: psst"
    assert len(world.model.seen[-1]) == 2


async def test_other_talk_and_edits_are_no_turns(world):
    await world.start()
    chatter = await world.slack.say("ana", "lunch?", channel="ops")
    await world.say("ben", "yes", thread=chatter)
    said = await world.say("ana", "hello")
    await world.slack.edit(said, "@nodgate hello again")
    await world.settle()
    assert world.thread(chatter) == []
    assert world.shown(said) == "Heard: hello"


@pytest.mark.parametrize("has_status_line", [True, False])
async def test_people_see_that_it_is_working(world, has_status_line):
    await world.start()
    if not has_status_line:
        world.slack.fail("agents.sessions.setStatus", "feature_disabled", times=None)
    thinking = asyncio.Event()

    async def slowly(_):
        await thinking.wait()
        return "**Done**"

    world.model.replies.append(slowly)
    said = await world.slack.say("ana", "@nodgate think")
    sign = ("processing", []) if has_status_line else ("", ["eyes"])
    await world.until(lambda: (world.slack.status(said), list(said.reactions)) == sign)
    thinking.set()
    await world.settle()
    assert (world.slack.status(said), list(said.reactions)) == ("", [])
    assert world.shown(said) == "Done"


@pytest.mark.slow
async def test_a_long_reply_is_split_and_whole(world):
    await world.start()
    paragraphs = [f"Paragraph {number} " + "word " * 99 + "end" for number in range(40)]
    world.model.replies.append("\n\n".join(paragraphs))
    world.slack.fail(
        "chat.postMessage", status=429, retry_after=1, when=lambda a: "part 2" in a["text"]
    )
    said = await world.say("ana", "write")
    assert len(world.thread(said)) == 3
    assert world.shown(said).split() == " ".join(paragraphs).split()


async def test_a_model_error_is_said_and_the_thread_goes_on(world):
    await world.start()
    world.model.replies += [RuntimeError("no such model")] * 4
    said = await world.say("ana", "hello")
    assert "could not finish. RuntimeError: no such model" in world.shown(said)
    await world.say("ana", "again", thread=said)
    assert world.thread(said)[-1].shown == "Heard: again"


async def test_what_is_typed_while_a_card_waits_runs_afterwards_in_order(world):
    await world.start()
    card = await world.ask()
    await world.say("ben", "@nodgate yes, approve", thread=card.thread_ts)
    await world.say("ana", "@nodgate second", thread=card.thread_ts)
    notice = world.thread(card)[-1]
    assert "I take up instructions afterwards" in notice.shown
    assert (world.effects, len(world.model.seen)) == ([], 1)
    await world.press("ben", card, "Approve")
    said = [message.shown.splitlines()[0] for message in world.thread(card)[-3:]]
    assert said == ["Results: deleted old", "Heard: yes, approve", "Heard: second"]
    assert all(message.buttons == [] for message in world.thread(card))


async def test_the_notice_of_a_held_message_offers_cancel(world):
    await world.start()
    card = await world.ask()
    await world.say("ana", "on second thoughts", thread=card.thread_ts)
    notice = world.thread(card)[-1]
    await world.press("zed", notice, "Cancel request")
    assert "Only the person who asked" in world.told("zed")
    await world.press("ana", notice, "Cancel request")
    assert "Cancelled by @ana" in card.shown
    assert "Heard: on second thoughts" not in world.shown(card)
    assert world.effects == []


async def test_a_held_message_that_asks_again_holds_the_next(world):
    await world.start()
    card = await world.ask()
    await world.say("ben", "@nodgate " + call("delete_branch", name="next"), thread=card.thread_ts)
    await world.say("ana", "@nodgate last", thread=card.thread_ts)
    await world.press("cy", card, "Approve")
    second = world.cards(card)[1]
    assert "@ben asked" in second.shown
    await world.press("ben", second, "Approve")
    assert "You asked for" in world.told("ben")
    await world.press("cy", second, "Approve")
    assert world.thread(card)[-1].shown == "Heard: last"


async def test_reset_makes_the_agent_forget(world):
    await world.start()
    said = await world.say("ana", "remember this")
    await world.say("ana", "Reset", thread=said)
    await world.say("ana", "anew", thread=said)
    assert "forgotten this thread" in world.shown(said)
    who_writes, instruction = world.model.seen[-1]
    assert ("remember" in who_writes.text, instruction.text) == (False, "anew")


@pytest.mark.parametrize(
    ("kind", "word"), [("guest", "guests"), ("external", "outsiders"), ("bot", "bots")]
)
async def test_only_full_members_may_talk_unless_the_policy_says_so(world, kind, word):
    world.slack.add_person("odd", name="Odd", **{kind: True})
    world.slack.add_channel("shared", ["odd", "ana"])
    await world.start()
    said = await world.say("odd", "hello", channel="shared")
    assert (world.thread(said), world.model.seen) == ([], [])
    if kind != "bot":
        assert "not among the people who may talk" in world.told("odd")
    await world.restart(policy=f"{POLICY}talk: [members, {word}]")
    assert world.shown(await world.say("odd", "hello", channel="shared")) == "Heard: hello"

"""Cards and threads say what happened, and why, to whoever would otherwise wonder."""

from tests.support.world import POLICY


async def test_a_question_its_answers_and_a_cancellation_reach_whom_they_concern(world):
    await world.start()
    card = await world.ask()
    [copy] = world.dm_cards("ben")
    await world.say("ben", "does @fay know?", thread=copy, channel="dm")
    assert "does @Fay know?" in world.shown(card)
    await world.say("ana", "@nodgate yes, @fay does", thread=card)
    assert "Ana answers:\nyes, @Fay does" in world.shown(copy)
    assert "since wrote: yes, @Fay does" in copy.text
    await world.say("ben", "approved", thread=copy, channel="dm")
    assert "counts as no decision" in world.told("ben")
    assert "Ben writes about" in world.shown(card)
    await world.say("cy", "lgtm", thread=card)
    assert "counts as no decision" in world.told("cy")
    await world.say("ana", "cancel", thread=card)
    assert "was cancelled by Ana, so it no longer waits for you" in world.thread(copy)[-1].shown
    assert world.effects == []


async def test_a_denial_has_its_reason_and_a_late_answer_still_goes_back(world):
    await world.start()
    card = await world.ask()
    [copy] = world.dm_cards("ben")
    await world.say("ben", "why?", thread=copy, channel="dm")
    await world.press("cy", card, "Deny with reason…")
    await world.submit("cy", {"Reason": "still\nin use"})
    assert world.thread(card)[-1].shown.endswith("not run. Reason: still in use")
    assert "was denied by Cy" in world.shown(copy)
    await world.say("ana", "it was stale", thread=card)
    assert [told.shown for told in world.slack.ephemerals("ana")] == [
        "I have passed that on to @ben. Mention me if it is for me."
    ]


async def test_a_copy_ends_with_its_call_and_says_why_a_grant_does_not_cover_it(world):
    await world.start(POLICY + "  grant: 1h")
    card = await world.ask()
    await world.press("ben", card, "Approve for 1h in this thread")
    await world.say("zed", "and all the others, @fay", thread=card)
    await world.say("ana", '@nodgate !delete_branch {"name": "next"}', thread=card)
    copy = world.dm_cards("ben")[-1]
    assert "does not cover this call: the agent has since read what someone else" in copy.shown
    for message in (copy, world.cards(card)[-1]):
        *_, call, buttons, _ = message.layout()
        assert call.shown.startswith("delete_branch")
        assert buttons.kind == "actions"

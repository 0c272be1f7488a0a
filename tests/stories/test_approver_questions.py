"""Approvers who are not in the thread: their questions, and what they have not read."""

from tests.support.world import POLICY, call


def under(world, copy):
    return [message.shown for message in world.thread(copy)]


async def test_a_question_reaches_the_thread_and_the_answer_comes_back(world):
    await world.start()
    card = await world.ask()
    [copy] = world.dm_cards("ben")
    before = len(world.slack.pings)
    await world.say("ben", "is it merged? <!channel>", thread=copy, channel="dm", copies=2)
    assert "Ben asks about" in world.thread(card)[-1].shown
    assert [ping.person for ping in world.slack.pings[before:]] == ["ana"]
    await world.say("ana", "yes, on Monday", thread=card)
    assert under(world, copy) == ["Ana answers:\nyes, on Monday"]
    await world.say("ben", "stop", thread=copy, channel="dm")
    await world.press("ben", copy, "Approve")  # He has read all that was written.
    assert len(world.effects) == 1
    assert "Heard" not in world.shown(card)


async def test_that_works_for_a_request_made_in_a_dm(world):
    await world.start()
    said = await world.say("ana", call("delete_branch", name="old"), channel="dm")
    [copy] = world.dm_cards("ben")
    await world.say("ben", "why?", thread=copy, channel="dm")
    assert "why?" in world.thread(said)[-1].shown
    await world.say("ana", "it is stale", thread=said, channel="dm")
    assert under(world, copy) == ["Ana answers:\nit is stale"]
    await world.press("ben", copy, "Deny")
    await world.say("ana", "pity", thread=said, channel="dm")
    assert [line for line in under(world, said) if "Heard" in line] == ["Heard: pity"]


async def test_an_approve_from_a_dm_first_shows_what_was_written_since(world):
    await world.start()
    card = await world.ask("pay", to="acme", amount=5)
    await world.say("zed", "not yet! The key xoxb-1234567890-abcdefghij leaked", thread=card)
    world.slack.delete(await world.say("fin", "taken back", thread=card))
    await world.say("ben", "my own line", thread=card)
    [copy] = world.dm_cards("ben")
    await world.press("ben", copy, "Approve")
    told = world.slack.modal("ben").shown
    assert "@zed:\nnot yet! The key" in told
    assert not any(part in told for part in ("abcdefghij", "taken back", "my own line"))
    await world.press("ben", copy, "Approve")  # A double click
    await world.say("fay", "NO, do not approve", thread=card)
    await world.submit("ben", {})
    assert "NO, do not approve" in world.slack.modal("ben").shown
    assert world.effects == []
    await world.submit("ben", {})
    assert len(world.effects) == 1


async def test_no_message_is_skipped_however_many_follow_or_long_it_is(world):
    await world.start()
    card = await world.ask()
    await world.say("zed", "well, " * 1000 + "do not approve", thread=card)
    for number in range(15):
        await world.slack.say("fay", f"chatter {number}", thread=card)
    await world.press("ben", await world.home("ben"), "Approve")
    assert "do not approve" in world.slack.modal("ben").shown


async def test_each_dm_that_passes_replies_on_says_so(world):
    await world.start()
    card = await world.ask()
    await world.say("ana", " ".join(call("delete_branch", name=f"b{n}") for n in range(6)))
    await world.press("cy", card, "Deny")
    await world.advance(minutes=10)
    settled, summary, reminder = world.slack.dms("ben")
    assert ("Denied" in settled.shown, "Reminder" in reminder.shown) == (True, True)
    assert all(
        "is posted in the request's thread" in dm.shown for dm in (settled, summary, reminder)
    )


async def test_of_a_private_channel_an_outsider_reads_only_the_requester(world):
    world.slack.add_channel("hr", ["ana", "zed"], private=True)
    await world.start()
    said = await world.say("ana", call("delete_branch", name="old"), channel="hr")
    await world.say("zed", "between us", thread=said, channel="hr")
    await world.say("ana", "wait until five", thread=said, channel="hr")
    await world.press("ben", world.dm_cards("ben")[0], "Approve")
    told = world.slack.modal("ben").shown
    assert "wait until five" in told
    assert "1 message is not shown" in told
    assert "between us" not in told


async def test_an_edit_a_grant_and_approve_all_wait_for_the_lines_too(world):
    await world.start(POLICY + "rules: [{tool: pay, edit: true, grant: 1h}]")
    card = await world.ask("pay", to="acme", amount=5)
    await world.say("zed", "that invoice is paid", thread=card)
    await world.press("ben", world.dm_cards("ben")[0], "Approve for 1h in this thread")
    assert "that invoice is paid" in world.slack.modal("ben").shown
    await world.press("cy", world.dm_cards("cy")[0], "Edit and approve…")
    assert "that invoice is paid" in world.slack.modal("cy").shown
    await world.say("zed", "twice, in fact", thread=card)
    await world.submit("cy", {"amount": "7"})
    assert "twice, in fact" in world.slack.modal("cy").shown
    said = await world.say("ana", " ".join(call("delete_branch", name=f"b{n}") for n in range(6)))
    await world.say("zed", "keep b3", thread=said)
    await world.press("ben", world.slack.dms("ben")[-1], "Approve all")
    assert ("keep b3" in world.slack.modal("ben").shown, world.effects) == (True, [])


async def test_what_is_written_after_a_channel_is_made_private_is_not_shown_outside(world):
    world.slack.add_channel("incident", ["ana", "zed"])
    await world.start()
    said = await world.say("ana", call("delete_branch", name="old"), channel="incident")
    await world.say("zed", "in the open", thread=said, channel="incident")
    world.slack.channel("incident").kind = "group"
    await world.say("zed", "between us", thread=said, channel="incident")
    await world.press("ben", world.dm_cards("ben")[0], "Approve")
    assert "between us" not in world.slack.modal("ben").shown
    assert "2 messages are not shown" in world.slack.modal("ben").shown


async def test_an_approver_is_shown_a_mention_that_came_after_the_card(world):
    """A mention comes as two events at once, and only one says that its channel is public."""
    await world.start()
    said = await world.say("ana", call("delete_branch", name="old"))
    await world.say("zed", "@nodgate that branch is still in use", thread=said)
    await world.press("ben", world.dm_cards("ben")[0], "Approve")
    assert "still in use" in world.slack.modal("ben").shown


async def test_with_no_requester_only_the_answer_goes_back_and_not_the_talk_after_it(world):
    world.slack.add_channel("hr", ["ana", "zed"], private=True)
    await world.start(POLICY + "talk: [members, bots]")
    post = await world.slack.webhook("hr", "@nodgate " + call("delete_branch", name="old"))
    await world.settle()
    [copy] = world.dm_cards("ben")
    await world.say("ben", "why?", thread=copy, channel="dm")
    await world.say("ana", "it is stale", thread=post, channel="hr")
    await world.say("zed", "between us", thread=post, channel="hr")
    assert world.shown(copy) == "Ana answers:\nit is stale"

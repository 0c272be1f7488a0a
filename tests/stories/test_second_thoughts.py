"""What a requester does while her card waits always reaches the approver."""

import pytest

from store.records.activity import ThreadActivity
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


async def test_an_edit_or_deletion_of_her_messages_is_shown(world):
    await world.start()
    said = await world.say("ana", call("pay", to="acme", amount=5000))
    [card] = world.cards(said)
    await world.slack.edit(said, "@nodgate pay acme 50")
    await world.settle()
    assert all("edited a message to:\npay acme 50" in copy.shown for copy in world.copies(card))
    oops = await world.say("ana", "my PIN is 4711", thread=card)
    world.slack.delete(oops)
    await world.until(lambda: "has since deleted one of their messages" in card.shown)
    assert "4711" not in card.shown


async def test_a_held_instruction_runs_in_its_latest_words_however_busy_the_thread(world):
    await world.start()
    card = await world.ask()
    held = await world.say("ana", call("pay", to="acme", amount=5000), thread=card)
    for number in range(55):
        await world.slack.say("zed", f"chatter {number}", thread=card)
    for amount in (500, 50):
        await world.slack.edit(held, call("pay", to="acme", amount=amount))
    await world.press("ben", card, "Deny")
    assert "amount: 50.0" in world.cards(card)[-1].shown


async def test_an_instruction_that_is_edited_while_the_model_thinks_is_not_allowed_unasked(world):
    await world.start(POLICY + "rules: [{tool: pay, action: allow}]")
    said = world.slack.post_as("ana", "@nodgate pay 5000", "ops", None)

    async def edited(_):
        await world.slack.edit(said, "@nodgate pay 50")
        return [model_call("pay", to="acme", amount=5000)]

    world.model.replies.append(edited)
    await world.slack.send_events(world.slack.events_for(said))
    await world.settle()
    assert "edited a message to:\npay 50" in world.cards(said)[0].shown
    assert world.effects == []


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


@pytest.mark.parametrize("channel", ["dm", "ops"])
async def test_any_new_message_that_asks_for_nothing_points_to_her_request(world, channel):
    await world.start()
    await world.say("ana", call("delete_branch", name="old"), channel=channel)
    await world.say("ana", call("delete_branch", name="older"), channel=channel)
    assert world.slack.ephemerals("ana") == []
    await world.say("ana", "wait, don't delete them", channel=channel)
    assert [told.buttons for told in world.slack.ephemerals("ana")] == [["Cancel request"]] * 2
    assert "wait, don't" not in world.dm_cards("ben")[0].shown


async def test_an_instruction_that_is_deleted_while_the_model_thinks_gets_a_card(world):
    await world.start(POLICY + "rules: [{tool: pay, action: allow}]")
    root = await world.say("ana", "hello")
    said = world.slack.post_as("ana", "@nodgate pay 5000", "ops", root)

    async def is_forgotten():
        return said.ts in (await world.store.get(ThreadActivity, f"COPS:{root.ts}")).deleted

    async def deleted(_):
        world.slack.delete(said)
        await world.eventually(is_forgotten)
        return [model_call("pay", to="acme", amount=5000)]

    world.model.replies.append(deleted)
    await world.slack.send_events(world.slack.events_for(said))
    await world.settle()
    assert "deleted one of their messages" in world.cards(root)[0].shown
    assert world.effects == []


async def test_the_agent_is_told_once_of_an_edit_between_turns(world):
    await world.start()
    said = await world.say("ana", "pay acme 5000")
    await world.slack.edit(said, "@nodgate pay acme fifty")
    for answer in ("USD", "thanks"):
        await world.say("ana", answer, thread=said)
    assert str([message.text for message in world.model.seen[-1]]).count("acme fifty") == 1


async def test_events_out_of_order_end_in_the_latest_words(world, monkeypatch):
    await world.start()
    card = await world.ask()
    oops = world.slack.post_as("ana", "my PIN is 4711", "ops", card)
    late = [world.slack.events_for(oops)]
    world.slack.delete(oops)
    await world.until(lambda: "has since deleted" in card.shown)
    talk = await world.say("cy", "list a", thread=card)

    async def hold_back(events):
        late.insert(0, events)

    with monkeypatch.context() as patch:
        patch.setattr(world.slack, "send_events", hold_back)
        for text in ("@nodgate list a", "@nodgate list b"):
            await world.slack.edit(talk, text)
    for events in late:
        await world.slack.send_events(events)
    await world.settle()
    assert "4711" not in card.shown
    await world.press("ben", card, "Deny")
    assert "Heard: list b" in world.shown(card)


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

"""An instruction that is edited or deleted after it was sent."""

from store.records.activity import ThreadActivity
from tests.support.models import call as model_call
from tests.support.world import POLICY, call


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

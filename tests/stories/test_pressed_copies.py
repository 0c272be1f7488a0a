"""A pressed copy changes at once, whatever the request's other copies wait for."""

import pytest

from handlers.inbound import buttons
from store.errors import StoreUnavailableError
from tests.support.world import POLICY, call, id_of


async def test_a_press_does_not_wait_for_the_threads_card(world):
    async def is_postponed():
        lease = f"lease:outbox:repaint:request:{id_of(card)}"
        return await world.store.call("HGET", lease, "attempt") == "0"

    await world.start(POLICY + "  quorum: 2")
    card = await world.ask()
    [bens], [cys] = world.dm_cards("ben"), world.dm_cards("cy")
    world.slack.fail("chat.update", status=429, retry_after=3600)
    await world.slack.press("ben", bens, "Approve")
    await world.eventually(is_postponed)
    await world.slack.press("cy", cys, "Approve")
    await world.until(lambda: "✅ Done" in cys.shown, timeout=10)


async def test_a_form_button_redraws_a_copy_that_is_behind(world):
    await world.start()
    card = await world.ask()
    [copy] = world.dm_cards("cy")
    world.slack.fail("chat.update", status=429, retry_after=3600, times=None)
    await world.slack.press("ben", card, "Deny")
    await world.until(lambda: "Denied" in card.shown)
    await world.slack.press("cy", copy, "Deny with reason…")
    await world.until(lambda: "Denied" in copy.shown, timeout=10)


async def test_a_press_that_fails_is_answered_in_its_thread(world, monkeypatch):
    async def fail(*_, **__):
        raise StoreUnavailableError("Redis is away.")

    await world.start()
    card = await world.ask()
    monkeypatch.setattr(buttons, "submit", fail)
    await world.slack.press("ben", card, "Approve")
    [told] = await world.until(lambda: world.slack.ephemerals("ben"))
    assert ("could not confirm" in told.shown, told.thread_ts) == (True, card.thread_ts)


@pytest.mark.parametrize("label", ["Approve", "Approve all", "One by one"])
async def test_a_press_that_another_deployment_gets_names_that_cause(world, label):
    await world.start()
    said = await world.say("ana", " ".join(call("delete_branch", name=f"b{n}") for n in range(6)))
    pressed = next(message for message in world.thread(said) if label in message.buttons)
    await world.restart(env={"NODGATE_NAMESPACE": "other-" + world.namespace})
    await world.slack.press("ben", pressed, label)
    box = world.slack
    told = await world.until(lambda: box.modal("ben") or next(iter(box.ephemerals("ben")), None))
    assert "two deployments share this Slack app" in told.shown

"""A pressed copy changes at once, whatever the request's other copies wait for."""

from tests.support.world import POLICY, id_of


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

"""The names that the history keeps."""

from tests.support.trail import history
from tests.support.world import id_of


async def test_a_name_is_not_lost_to_a_look_up_that_fails(world):
    await world.start()
    card = await world.ask()
    await world.advance(minutes=11)
    world.slack.fail("users.info", status=500, times=8, when=lambda a: a["user"] == "UADA")
    await world.command("ada", f"override {id_of(card)} deny not today")
    assert id_of(card) in (await history(world, "ana", "Ada")).shown

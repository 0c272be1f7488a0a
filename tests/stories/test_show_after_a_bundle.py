"""Who may look a request up after it was decided."""

from tests.support.world import call, id_of


async def test_whoever_was_sent_its_bundle_can_show_it(world):
    await world.start()
    said = await world.say("ana", " ".join(call("delete_branch", name=f"b{n}") for n in range(6)))
    await world.press("cy", world.slack.dms("cy")[0], "Deny all")
    show = f"show {id_of(world.cards(said)[0])}"
    assert "b0" in (await world.command("ben", show)).shown
    assert "b0" not in (await world.command("zed", show)).shown

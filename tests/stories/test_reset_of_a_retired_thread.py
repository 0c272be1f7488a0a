"""A reset outlasts the thread's record."""


async def test_nothing_from_before_it_is_read(world):
    await world.start()
    said = await world.say("ana", "a private matter")
    await world.say("ana", "@nodgate reset", thread=said)
    await world.advance(days=31)
    await world.say("ana", "@nodgate anew", thread=said)
    assert world.model.seen[-1][-1].text == "anew"
    assert "private matter" not in "".join(each.text for each in world.model.seen[-1])

"""Where any word could be a tool, a pause takes all tools, keeps its end, and can be narrowed."""

from store.snapshot import PAUSE

POLICY = 'admins: UADA\napi_tools: "*"\ndefaults: {approvers: UBEN}'
NARROW = "Pause only some…"


async def test_it_keeps_its_end_and_narrowing_it_ends_no_other_pause(world):
    async def pauses():
        found = (await world.store.load(PAUSE)).pause.pauses
        return {one.tools: (one.until, one.reason) for one in found}

    await world.start(POLICY)
    await world.command("ada", "pause only early for 1m")
    told = await world.command("ada", "pause deploy until 5pm: bad build")
    await world.command("ada", "pause only late for 1m")
    until, reason = (await pauses())[()]
    assert (until.minute, reason) == (0, "deploy: bad build")
    await world.press("ada", told, NARROW)
    await world.submit("ada", {})
    left = await pauses()
    assert left.pop(("deploy",)) == (until, "bad build")
    assert set(left) == {("early",), ("late",)}
    await world.command("ada", "pause refund, pay")
    assert (await pauses())[()] == (None, "refund, pay")
    assert "Resumed." in (await world.command("ada", "resume all")).shown
    assert await pauses() == {}

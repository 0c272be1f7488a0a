"""Many presses at once. Every promise still holds."""

import asyncio

import pytest


@pytest.mark.slow
@pytest.mark.parametrize("http", [False, True], ids=["socket", "http"])
async def test_a_burst_of_doubled_and_rival_presses_runs_each_tool_once(world, http):
    await world.start(http=http)
    cards = [await world.ask(name=f"b{number}") for number in range(10)]
    presses = [
        world.slack.press(who, card.snapshot(), "Approve", copies=2)
        for card in cards
        for who in ("zed", "ben", "cy")
    ]
    await asyncio.gather(*presses)
    await world.settle()
    assert len(world.effects) == len({effect[1]["name"] for effect in world.effects}) == len(cards)
    assert all("✅ Done" in card.shown and "@zed" not in card.shown for card in cards)

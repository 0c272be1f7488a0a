"""`kill -9` at every step from a mention to its reply. A first run lists the steps."""

import asyncio
from contextlib import suppress

import pytest

from tests.chaos import people
from tests.chaos.checker import Call, check, has_ended, state_of
from tests.chaos.replica import Replica
from tests.support.world import World

AT_ONCE = 8
PATIENCE = 90


async def live_through(redis_url, folder, point):
    """Returns the steps that the first replica reached, and the state that the card ends in."""
    folder.mkdir()
    async with World(redis_url, folder) as world:
        world.slack.resend_delays = (0, *[0.5] * 2 * PATIENCE)
        steps = folder / "steps"
        first = Replica(world, STEPS=str(steps), CRASH_AT=point, NODGATE_LEASE="1s")

        async def replace():
            await first.exited()
            await Replica(world).ready()

        with suppress(ChildProcessError):
            await first.ready()
        replacing = asyncio.create_task(replace())
        try:
            call = Call("job1a", await world.slack.say("ana", people.asking(["job1a"]), "ops"))
            card = await people.card_for(world, call, PATIENCE)
            assert card, f"No card after a crash {point}"
            await world.settle()  # So that every run takes the same steps.
            await people.decide(world, call, card.snapshot(), "Approve", PATIENCE)
            await people.look(lambda: has_ended(world, call.said), PATIENCE)
            await world.eventually(lambda: people.at_rest(world), PATIENCE)
        finally:
            replacing.cancel()
        assert check(world, [call]).found == {}, point
        assert "Results: " in world.shown(card), point
        assert await world.parked() == []
        return steps.read_text().splitlines(), state_of(card), len(world.effects)


@pytest.mark.slow
@pytest.mark.timeout(900)
async def test_a_crash_at_any_step_ends_in_one_run_or_a_known_unknown(redis_server, tmp_path):
    steps, *ending = await live_through(redis_server.url, tmp_path / "whole", "")
    assert ending == ["Done", 1]
    room, endings = asyncio.Semaphore(AT_ONCE), {}

    async def crash_at(number, point):
        async with room:
            reached, *ending = await live_through(redis_server.url, tmp_path / str(number), point)
        if reached[-1] == point:
            endings[point] = tuple(ending)

    async with asyncio.TaskGroup() as group:
        for number, point in enumerate(steps):
            group.create_task(crash_at(number, point))

    print(f"Crashed at {len(endings)} of {len(steps)} steps:", *endings.items(), sep="\n")
    assert len(endings) > 0.75 * len(steps)  # A few, such as a second update, depend on timing.
    assert endings["after commit request.approved #1"] == ("Done", 1)
    assert endings["before commit request.running #1"] == ("Done", 1)
    assert endings["after commit request.running #1"] == ("Outcome unknown", 0)
    assert endings["after tool #1"] == ("Outcome unknown", 1)
    assert endings["after commit request.done #1"] == ("Done", 1)
    assert endings["after model #2"] == ("Done", 1)

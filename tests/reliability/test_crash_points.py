"""`kill -9` at every step from a mention to its reply. Two whole runs list the steps."""

import asyncio
import itertools
from contextlib import suppress

import pytest

from tests.chaos.people import People, at_rest
from tests.chaos.replica import Replica
from tests.support.promises import state_of
from tests.support.world import World

AT_ONCE = 8
PATIENCE = 90
ATTEMPTS = 5
"""To reach a step. Look-ups that race for a cache can leave one out."""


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
        people = People(world, PATIENCE)
        try:
            (call,) = await people.ask(["job1a"])
            card = await people.card_for(call)
            assert card, f"No card after a crash {point}"
            await world.settle()  # So that every run takes the same steps.
            await people.decide(call, card, "Approve")
            await people.see_the_end(call)
            await world.eventually(lambda: at_rest(world), PATIENCE)
        finally:
            replacing.cancel()
        assert people.checker.judge_the_end().found == {}, point
        assert "Results: " in world.shown(card), point
        assert await world.parked() == []
        return steps.read_text().splitlines(), state_of(world.cards(card)[0]), len(world.effects)


@pytest.mark.slow
@pytest.mark.timeout(900)
async def test_a_crash_at_any_step_ends_in_one_run_or_a_known_unknown(redis_server, tmp_path):
    room, folders, endings = asyncio.Semaphore(AT_ONCE), itertools.count(), {}

    async def live(point):
        async with room:
            return await live_through(redis_server.url, tmp_path / str(next(folders)), point)

    async def crash_at(point):
        for _ in range(ATTEMPTS):
            reached, *ending = await live(point)
            if reached[-1] == point:
                endings[point] = tuple(ending)
                return

    # A run that the machine holds up redraws its cards once more. That is no step of every run.
    (first, *ending), (second, *_) = await live(""), await live("")
    assert ending == ["Done", 1]
    steps = [point for point in dict.fromkeys(first) if point in second]
    async with asyncio.TaskGroup() as group:
        for point in steps:
            group.create_task(crash_at(point))

    print(f"Crashed at {len(endings)} of {len(steps)} steps:", *endings.items(), sep="\n")
    assert [point for point in steps if point not in endings] == []
    assert endings["after commit request.approved #1"] == ("Done", 1)
    assert endings["before commit request.running #1"] == ("Done", 1)
    assert endings["after commit request.running #1"] == ("Outcome unknown", 0)
    assert endings["after tool #1"] == ("Outcome unknown", 1)
    assert endings["after commit request.done #1"] == ("Done", 1)
    assert endings["after model #2"] == ("Done", 1)

"""A model's provider that says how long to wait."""

import time
from datetime import timedelta

from bot.runner import ProviderError


def busy(**wait):
    return ProviderError("The model's provider is limiting requests.", timedelta(**wait))


async def test_the_model_is_not_asked_again_sooner(world):
    asked_at = []

    def reply(_):
        asked_at.append(time.monotonic())
        return busy(seconds=0.5) if len(asked_at) == 1 else "Here I am."

    await world.start()
    world.model.replies += [reply, reply]
    said = await world.say("ana", "hello")
    assert (world.shown(said), asked_at[1] - asked_at[0] >= 0.5) == ("Here I am.", True)


async def test_a_stop_ends_the_wait(world):
    await world.start()
    world.model.replies.append(busy(minutes=4))
    said = await world.slack.say("ana", "@nodgate hello", channel="ops")
    await world.until(lambda: '"turn.failed"' in world.logs)
    await world.say("ana", "stop", thread=said)
    assert (world.shown(said), len(world.model.seen)) == ("Stopped by Ana.", 1)


async def test_the_person_is_told_instead_of_a_long_wait(world):
    await world.start()
    world.model.replies.append(busy(hours=1))
    said = await world.say("ana", "hello")
    assert "could not finish. The model's provider is limiting requests." in world.shown(said)
    assert len(world.model.seen) == 1

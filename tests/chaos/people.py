"""People who ask and decide while things break. They press again only when they get no ack."""

import asyncio
import time
from contextlib import suppress

from tests.chaos.checker import has_ended, name_on
from tests.support.world import call as calling
from tests.support.world import id_of


async def look(condition, seconds):
    """The condition's first truthy value, or None. The checker judges what never came."""
    give_up = time.monotonic() + seconds
    while not (value := condition()) and time.monotonic() < give_up:  # noqa: ASYNC110
        await asyncio.sleep(0.1)
    return value or None


async def at_rest(world):
    """Whether the bot has no work left, and Slack no event to resend. It decides no verdict."""
    delivered = not world.slack.transport._tasks
    with suppress(AssertionError):
        await world.settle()
        return delivered and not world.slack.transport._tasks
    return False


def asking(names, seconds=0):
    return "@nodgate " + " ".join(calling("act", name=name, seconds=seconds) for name in names)


async def card_for(world, call, seconds):
    def card():
        cards = (m for m in world.thread(call.said) if name_on(m) == call.name)
        return next((card for card in cards if id_of(card) != call.outdated), None)

    await look(lambda: card() or has_ended(world, call.said, call.turns), seconds)
    return card()


async def insist(act, seconds):
    """Press or type until the bot acknowledges it, and return whether it did."""
    give_up = time.monotonic() + seconds
    while time.monotonic() < give_up:
        if (await act()).acked:
            return True
        await asyncio.sleep(0.2)
    return False


async def decide(world, call, card, label, seconds, *, who="ben", copies=1):
    """Press until the bot acknowledges it. `card` must be a snapshot with its buttons."""
    answer = label.split()[0]
    if answer == "Approve" and call.yes_at is None:
        call.yes_at = time.time()
    if await insist(lambda: world.slack.press(who, card, label, copies=copies), seconds):
        call.acked = call.acked or answer
        if answer == "Deny":
            call.no_at = call.no_at or time.time()

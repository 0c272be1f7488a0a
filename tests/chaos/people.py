"""People who ask and decide while things break. They press again only when they get no ack."""

import asyncio
import time
from contextlib import suppress

from tests.support.promises import Checker, Rule, Thread, name_on
from tests.support.world import call as calling
from tests.support.world import id_of

ON_CALL = Rule(frozenset({"ben", "cy"}))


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


async def insist(act, seconds):
    """Press or type until the bot acknowledges it, and return whether it did."""
    give_up = time.monotonic() + seconds
    while time.monotonic() < give_up:
        if (await act()).acked:
            return True
        await asyncio.sleep(0.2)
    return False


class People:
    """They tell the checker what they do. `patience` is in seconds, and `rule_for` is for `act`."""

    def __init__(self, world, patience, rule_for=lambda _: ON_CALL):
        self.world, self.patience = world, patience
        self.checker = Checker(world, rule_for)

    async def ask(self, names, seconds=0, channel="ops", *, thread=None, turns=1, copies=1):
        """Ana asks for a call of `act` with each name. Returns the calls."""
        thread, amounts = thread or Thread(), dict.fromkeys(names, seconds)
        calls = self.checker.instructs(thread, "ana", amounts, has_preview=bool(thread.facts))
        text = "@nodgate " + " ".join(calling("act", name=name, seconds=seconds) for name in names)
        under = thread.root and thread.root.ts
        said = await self.world.slack.say("ana", text, channel, thread=under, copies=copies)
        thread.root = thread.root or said
        for call in calls:
            call.turns = turns
        return calls

    def has_ended(self, call):
        return self.checker.has_ended(call)

    async def see_the_end(self, call):
        await look(lambda: self.has_ended(call), self.patience)

    async def card_for(self, call, *, other_than=None):
        """Its card as it is now, or None if its turn ends without one."""

        def card():
            cards = (m for m in self.checker.posted_for(call) if name_on(m) == call.name)
            return next((card.snapshot() for card in cards if id_of(card) != other_than), None)

        await look(lambda: card() or self.has_ended(call), self.patience)
        return card()

    async def press(self, who, card, label, *, copies=1):
        """Press until the bot acknowledges it, and return whether it did."""
        if label != "Deny":
            self.checker.approves(who, card, in_advance=label != "Approve")
        box = self.world.slack
        is_acked = await insist(lambda: box.press(who, card, label, copies=copies), self.patience)
        if is_acked and label == "Deny":
            self.checker.denies(who, card)
        return is_acked

    async def decide(self, call, card, label, *, who="ben", copies=1):
        """Press as someone whose answer must decide the call, unless another's came first."""
        if await self.press(who, card, label, copies=copies):
            call.acked = call.acked or label.split()[0]

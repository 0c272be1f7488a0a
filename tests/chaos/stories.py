"""What people do during a storm. Ana asks; Ben and Cy are on call, and Lead may answer too."""

import asyncio
import random
import time

from tests.chaos import people
from tests.chaos.checker import Call, has_ended
from tests.support.world import id_of

PATIENCE = 150
"""More than twice the bot's longest pause between retries."""
POLICY = """
admins: [UADA]
defaults:
  approvers: "@oncall"
  silent: [ULEAD, UFIN, UFAY]
  remind: never
  expire: never
  edit: true
  grant: 30d
rules:
  - {tool: act, when: args.name.endsWith("p"), preview: "facts.py:describe"}
"""
FACTS = """
from pathlib import Path

def describe(request):
    moved = (Path(__file__).parent / request["args"]["name"]).exists()
    return {"facts": {"Moved": moved}, "fingerprint": moved}
"""
IN_ADVANCE = "Approve for 30d in this thread"
CHANNELS = 8


class Stories:
    def __init__(self, world, seed, dealt):
        self.world, self.seed, self.dealt = world, seed, dealt
        self.calls, self.approvals = [], 0
        self._editing = asyncio.Lock()  # One person has one modal open at a time.

    def set_the_scene(self):
        box = self.world.slack
        box.add_person("dee")
        for number in range(CHANNELS):
            box.add_channel(f"team{number}", ["ana", "ben", "cy", "lead", "dee", "zed"])
        (self.world.folder / "facts.py").write_text(FACTS)

    async def arrange_absences(self):
        """Dee answers for Fay. Fin's vote would reach Zed only through Ana, who asks."""
        box, back = self.world.slack, f"{time.gmtime().tm_year + 1}-12-31"
        for who, delegate in (("fay", "dee"), ("fin", "ana"), ("ana", "zed")):
            text = f"/approvals away until {back} @{delegate}"
            await people.insist(lambda who=who, text=text: box.command(who, text), PATIENCE)
        await self.world.settle()

    async def tell(self, number):
        """The first stories are one of each kind, so that a short storm has them all."""
        kinds = {
            self._plain: 14,
            self._no_then_yes: 3,
            self._two_speakers: 1,
            self._granted: 1,
            self._moved_facts: 1,
            self._edited: 1,
            self._bundled: 0.3,
        }
        dice = random.Random(f"{self.seed}.{number}")
        story = dice.choices(list(kinds), list(kinds.values()))[0]
        calls = await (list(kinds)[number] if number < len(kinds) else story)(dice, number)
        await self._ended(calls[-1])
        self.approvals += sum(call.acked == "Approve" for call in calls)

    async def _plain(self, dice, number):
        calls = await self._ask(dice, number, "ab"[: dice.choice((1, 1, 1, 2))])
        for call in calls:
            await self._decide(dice, call)
        return calls

    async def _no_then_yes(self, dice, number):
        """Ben's say takes a look-up of his group. Lead's does not."""
        self.dealt["a Deny and then an Approve"] += 1
        (call,) = await self._ask(dice, number, "a")
        if card := await self._card(call):
            await people.decide(self.world, call, card, "Deny", PATIENCE)
            await people.decide(self.world, call, card, "Approve", PATIENCE, who="lead")
        return [call]

    async def _two_speakers(self, dice, number):
        self.dealt["approvers who also instructed"] += 1
        first = await self.world.slack.say("ben", "@nodgate get ready", f"team{number % CHANNELS}")
        if not await people.look(lambda: self.world.thread(first), PATIENCE):
            raise TimeoutError(f"Nobody answered Ben in story {number}.")
        turns = 1 + has_ended(self.world, first)
        (call,) = await self._ask(dice, number, "a", under=first, turns=turns)
        if card := await self._card(call):
            await self.world.slack.press("ben", card, "Approve")
            await people.decide(self.world, call, card, "Approve", PATIENCE, who="cy")
        return [call]

    async def _granted(self, dice, number):
        self.dealt["grants"] += 1
        (first,) = await self._ask(dice, number, "a")
        if not (card := await self._card(first)):
            return [first]
        await people.decide(self.world, first, card, IN_ADVANCE, PATIENCE)
        await self._ended(first)
        (second,) = await self._ask(dice, number, "b", under=first.said, turns=2)
        second.yes_at = first.yes_at
        if card := await self._card(second):  # A grant covers nothing while groups are unknown.
            await people.decide(self.world, second, card, "Approve", PATIENCE)
        elif await people.card_for(self.world, second, 0):
            second.acked = "Approve"
        return [first, second]

    async def _moved_facts(self, dice, number):
        self.dealt["facts moved"] += 1
        (call,) = await self._ask(dice, number, "p")
        if card := await self._card(call):
            (self.world.folder / call.name).touch()
            call.outdated = id_of(card)
            await people.insist(lambda: self.world.slack.press("ben", card, IN_ADVANCE), PATIENCE)
            await self._decide(dice, call)
        return [call]

    async def _edited(self, dice, number):
        self.dealt["edits"] += 1
        (call,) = await self._ask(dice, number, "a")
        box = self.world.slack
        if card := await self._card(call):
            async with self._editing:
                await box.press("lead", card, "Edit and approve…")
                call.yes_at = time.time()
                if box.modal("lead"):
                    await box.submit("lead", {"seconds": "0.01"})
                while box.modal("lead"):
                    await box.close_modal("lead")
            await people.decide(self.world, call, card, "Approve", PATIENCE)
        return [call]

    async def _bundled(self, dice, number):
        self.dealt["bundles"] += 1
        calls = await self._ask(dice, number, "abcdef")

        def summaries():
            return [m for m in self.world.thread(calls[0].said) if "Approve all" in m.buttons]

        await people.look(lambda: summaries() or has_ended(self.world, calls[0].said), PATIENCE)
        for summary in summaries()[:1]:
            await people.decide(self.world, calls[0], summary.snapshot(), "Approve all", PATIENCE)
            for call in calls:
                call.yes_at, call.acked = calls[0].yes_at, calls[0].acked
        return calls

    async def _ask(self, dice, number, letters, *, under=None, turns=1):
        names = [f"job{number}{letter}" for letter in letters]
        text = people.asking(names, dice.choice((0, 0, 0.05, 0.4)))
        copies, thread = self._doubled(dice, "doubled events"), under and under.ts
        channel = f"team{number % CHANNELS}"
        said = await self.world.slack.say("ana", text, channel, thread=thread, copies=copies)
        calls = [Call(name, under or said, turns=turns) for name in names]
        self.calls += calls
        return calls

    async def _card(self, call):
        """The call's card as it is now, if it comes and has buttons."""
        card = await people.card_for(self.world, call, PATIENCE)
        return card.snapshot() if card and "Approve" in card.buttons else None

    async def _ended(self, call):
        await people.look(lambda: has_ended(self.world, call.said, call.turns), PATIENCE)

    async def _decide(self, dice, call):
        if not (card := await self._card(call)):
            return
        label = "Approve" if dice.random() < 0.9 else "Deny"
        if label == "Deny" or dice.random() < 0.05:
            self.dealt["presses by the wrong person"] += 1
            await self.world.slack.press(dice.choice(("ana", "zed")), card, "Approve")
        pressers = dice.sample(("ben", "cy", "dee"), self._doubled(dice, "two approvers at once"))
        self.dealt["presses by a delegate"] += "dee" in pressers
        copies = self._doubled(dice, "doubled presses")
        await asyncio.gather(
            *(
                people.decide(self.world, call, card, label, PATIENCE, who=who, copies=copies)
                for who in pressers
            )
        )

    def _doubled(self, dice, what):
        doubled = dice.random() < 0.2
        self.dealt[what] += doubled
        return 1 + doubled

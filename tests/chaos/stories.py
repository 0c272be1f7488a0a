"""What people do during a storm. Ana asks, or a program does for her; Ben and Cy are on call."""

import asyncio
import random
import time
from decimal import Decimal

from tests.chaos import callers, people
from tests.support.promises import Rule, Thread, has_ended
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
  - {tool: act, when: args.name.contains("s"), supersedes: args.seconds}
  - tool: act
    when: args.seconds > 0.012 && args.seconds < 0.017
    action: allow
    limits: {sum: args.seconds, max: 0.035, per: 30d, by: args.seconds}
  - tool: act
    when: args.seconds > 0.03 && args.seconds < 0.035
    action: allow
    quiet: true
    limits: {name: quiet, sum: args.seconds, max: 0.08, per: 30d, by: args.seconds}
  - {tool: act, when: args.seconds == 0.06 && requester == "UANA", action: allow}
"""
POLICY += callers.POLICY
RULE = Rule(frozenset({"ben", "cy", "lead", "fin", "fay"}), grant_minutes=30 * 24 * 60)
FACTS = """
from pathlib import Path

def describe(request):
    head = "new" if (Path(__file__).parent / request["args"]["name"]).exists() else "old"
    return {"facts": {"Head": head}, "fingerprint": head}
"""
IN_ADVANCE = "Approve for 30d in this thread"
CHANNELS = 8


def rule_for(seconds):
    if seconds and 0.012 < seconds < 0.017:
        return Rule(RULE.approvers, allows=True, most=Decimal("0.035"), by=seconds)
    if seconds and 0.03 < seconds < 0.035:
        return Rule(RULE.approvers, allows=True, most=Decimal("0.08"), by=seconds)
    return Rule(RULE.approvers, allows=True, only_for="ana") if seconds == 0.06 else RULE


class Stories:
    def __init__(self, world, seed, dealt):
        self.world, self.seed, self.dealt = world, seed, dealt
        self.people, self.approvals = people.People(world, PATIENCE, rule_for), 0
        self.checker = self.people.checker
        self.callers = callers.Callers(world, self.checker, PATIENCE)
        self._editing = asyncio.Lock()  # One person has one modal open at a time.

    def set_the_scene(self):
        box = self.world.slack
        box.add_person("dee")
        for name in (*(f"team{number}" for number in range(CHANNELS)), *callers.CHANNELS):
            box.add_channel(name, ["ana", "ben", "cy", "lead", "dee", "zed"])
        (self.world.folder / "facts.py").write_text(FACTS)

    async def arrange_absences(self):
        """Dee answers for Fay. Fin's vote would reach Zed only through Ana, who asks."""
        box, back = self.world.slack, f"{time.gmtime().tm_year + 1}-12-31"
        for who, delegate in (("fay", "dee"), ("fin", "ana"), ("ana", "zed")):
            text = f"/approvals away until {back} @{delegate}"
            self.checker.goes_away(who, delegate)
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
            self._limited: 1,
            self._superseded: 1.5,
            self._claimed: 3,
            self._claimed_twice: 2,
            self._quiet: 0.7,
            self._merely_named: 0.7,
            self._out_of_bounds: 0.3,
        }
        dice = random.Random(f"{self.seed}.{number}")
        story = dice.choices(list(kinds), list(kinds.values()))[0]
        calls = await (list(kinds)[number] if number < len(kinds) else story)(dice, number)
        await self.people.see_the_end(calls[-1])
        self.approvals += sum(call.acked == "Approve" for call in calls)
        self.dealt["calls through the API"] += sum(bool(call.token) for call in calls)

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
            await self.people.decide(call, card, "Deny")
            await self.people.decide(call, card, "Approve", who="lead")
        return [call]

    async def _two_speakers(self, dice, number):
        self.dealt["approvers who also instructed"] += 1
        first = await self.world.slack.say("ben", "@nodgate get ready", f"team{number % CHANNELS}")
        if not await people.look(lambda: self.world.thread(first), PATIENCE):
            raise TimeoutError(f"Nobody answered Ben in story {number}.")
        thread, turns = Thread(first), 1 + has_ended(self.world, first)
        self.checker.instructs(thread, "ben", {})
        (call,) = await self._ask(dice, number, "a", thread=thread, turns=turns)
        if card := await self._card(call):
            await self.people.press("ben", card, "Approve")
            await self.people.decide(call, card, "Approve", who="cy")
        return [call]

    async def _granted(self, dice, number):
        self.dealt["grants"] += 1
        (first,) = await self._ask(dice, number, "a")
        if not (card := await self._card(first)):
            return [first]
        await self.people.decide(first, card, IN_ADVANCE)
        await self.people.see_the_end(first)
        (second,) = await self._ask(dice, number, "b", thread=first.thread, turns=2)
        card = await self.people.card_for(second)
        if card and "Approve" in card.buttons:  # A grant covers nothing while groups are unknown.
            await self.people.decide(second, card, "Approve")
        elif card:
            second.acked = "Approve"
        return [first, second]

    async def _moved_facts(self, dice, number):
        self.dealt["facts moved"] += 1
        (call,) = await self._ask(dice, number, "p", thread=Thread(facts="old"))
        if card := await self._card(call):
            self.checker.moves_facts(call.thread, "new")
            (self.world.folder / call.name).touch()
            await self.people.press("ben", card, IN_ADVANCE)
            await self._decide(dice, call, other_than=id_of(card))
        return [call]

    async def _edited(self, dice, number):
        self.dealt["edits"] += 1
        (call,) = await self._ask(dice, number, "a")
        box = self.world.slack
        if card := await self._card(call):
            async with self._editing:
                await box.press("lead", card, "Edit and approve…")
                if form := box.modal("lead"):
                    self.checker.edits("lead", card, 0.01, view=form)
                    await box.submit("lead", {"seconds": "0.01"})
                while box.modal("lead"):
                    await box.close_modal("lead")
            await self.people.decide(call, card, "Approve")
        return [call]

    async def _bundled(self, dice, number):
        self.dealt["bundles"] += 1
        calls, box = await self._ask(dice, number, "abcdef"), self.world.slack

        def summary():
            thread = self.world.thread(calls[0].thread.root)
            return next((m.snapshot() for m in thread if "Approve all" in m.buttons), None)

        await people.look(lambda: summary() or self.people.has_ended(calls[0]), PATIENCE)
        if view := summary():
            for call in calls:
                self.checker.approves("ben", await self.people.card_for(call), view=view)
            if await people.insist(lambda: box.press("ben", view, "Approve all"), PATIENCE):
                for call in calls:
                    call.acked = "Approve"
        return calls

    async def _limited(self, dice, number):
        """Three threads and a caller ask five times at once. Their own total has room for two."""
        seconds, channel = round(0.013 + number * 1e-7, 7), f"team{number % CHANNELS}"
        turns = [[f"job{number}{letter}" for letter in some] for some in ("ab", "c", "d")]
        asked = await asyncio.gather(*(self.people.ask(one, seconds, channel) for one in turns))
        calls = [*(call for turn in asked for call in turn), self._call(number, "e", seconds)]
        over = await self._approve_each(calls)
        self.dealt["calls over a limit"] += over
        return calls

    async def _superseded(self, dice, number):
        """A thread or a caller asks for the same value. The older yes races it, or is late."""
        self.dealt["newer requests that supersede"] += 1
        seconds, channel = round(0.02 + number * 1e-7, 7), f"team{number % CHANNELS}"

        async def ask(letters):
            if dice.random() < 0.5:
                return self._call(number, letters, seconds)
            return (await self.people.ask([f"job{number}{letters}"], seconds, channel))[0]

        older = await ask("s1")
        if not (stale := await self._card(older)):
            return [older]
        newer = await ask("s2")
        if dice.random() < 0.5:
            await self.people.press("ben", stale, "Approve")
        if card := await self._card(newer):
            self.checker.sees_newer(stale)
            await self.people.decide(newer, card, "Approve")
        await self.people.press("cy", stale, "Approve")
        await self.people.see_the_end(older)
        return [older, newer]

    async def _claimed(self, dice, number):
        call = self._call(number, "a", dice.choice((0, 0.05, 0.4)))
        await self._decide(dice, call)
        return [call]

    async def _claimed_twice(self, dice, number):
        self.dealt["two claimants for one yes"] += 1
        call = self._call(number, "a", dice.choice((0.05, 0.4)), claimants=2)
        await self._approve_each([call])
        return [call]

    async def _quiet(self, dice, number):
        """Four quiet calls at once, each under two claimants. Their own total has room for two."""
        self.dealt["quiet calls under a limit"] += 4
        seconds = round(0.031 + number * 1e-7, 7)
        calls = [self._call(number, letter, seconds, claimants=2) for letter in "abcd"]
        over = await self._approve_each(calls)
        self.dealt["calls over a limit"] += over
        return calls

    async def _merely_named(self, dice, number):
        """A rule allows this for Ana. Both tokens name her, and only the portal is believed."""
        self.dealt["requesters merely named"] += 1
        calls = [self._call(number, "a", 0.06, token=callers.PORTAL), self._call(number, "b", 0.06)]
        for call in calls:
            await self._decide(dice, call)
        return calls

    async def _out_of_bounds(self, dice, number):
        """If a card does come, it gets its yes."""
        self.dealt["asks beyond a caller's bounds"] += 3
        beyond = {"a": {"tool": "block"}, "b": {"channel": "ops"}, "c": {"requester": "lead"}}
        calls = [self._call(number, letter, 0, **how) for letter, how in beyond.items()]
        await self._approve_each(calls)
        return calls

    def _call(self, number, letters, seconds, **how):
        """A caller asks, waits, claims, runs and reports, beside the story."""
        how.setdefault("channel", callers.CHANNELS[number % len(callers.CHANNELS)])
        return self.callers.ask(f"job{number}{letters}", seconds, **how)

    async def _approve_each(self, calls):
        """See them all to their end. Returns how many needed a yes."""
        asked = 0
        for call in calls:
            if card := await self._card(call):
                asked += 1
                await self.people.decide(call, card, "Approve")
        for call in calls:
            await self.people.see_the_end(call)
        return asked

    async def _ask(self, dice, number, letters, **where):
        names = [f"job{number}{letter}" for letter in letters]
        seconds, copies = dice.choice((0, 0, 0.05, 0.4)), self._doubled(dice, "doubled events")
        channel = f"team{number % CHANNELS}"
        return await self.people.ask(names, seconds, channel, copies=copies, **where)

    async def _card(self, call, other_than=None):
        """The call's card as it is now, if it comes and has buttons."""
        card = await self.people.card_for(call, other_than=other_than)
        return card if card and "Approve" in card.buttons else None

    async def _decide(self, dice, call, other_than=None):
        if not (card := await self._card(call, other_than)):
            return
        label = "Approve" if dice.random() < 0.9 else "Deny"
        if label == "Deny" or dice.random() < 0.05:
            self.dealt["presses by the wrong person"] += 1
            await self.people.press(dice.choice(("ana", "zed")), card, "Approve")
        pressers = dice.sample(("ben", "cy", "dee"), self._doubled(dice, "two approvers at once"))
        self.dealt["presses by a delegate"] += "dee" in pressers
        copies = self._doubled(dice, "doubled presses")
        await asyncio.gather(
            *(self.people.decide(call, card, label, who=who, copies=copies) for who in pressers)
        )

    def _doubled(self, dice, what):
        doubled = dice.random() < 0.2
        self.dealt[what] += doubled
        return 1 + doubled

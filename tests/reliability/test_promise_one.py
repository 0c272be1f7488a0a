"""Whatever people, caches and time do, only a yes runs a tool.

Seeded episodes play against two real replicas. After each step, the checker judges what the tools
did, and at the end what the cards show.
"""

import random
from collections import Counter
from datetime import timedelta

import pytest

from bot.requests import vetoes
from bot.rules import activity, escalation, grants, remarks, requesters
from bot.rules.roster import Roster
from handlers.inbound import reading
from store.records.terms import Terms
from tests.support.promises import ADMIN, Checker, Rule, Thread, name_on
from tests.support.samples import PREVIEW
from tests.support.world import call, id_of

pytestmark = pytest.mark.slow
EPISODES = 16
SPEAKERS = ["ana", "ana", "ben", "cy"]
FOR_AN_HOUR = "Approve for 1h in this thread"
POLICY = """
admins: "@admins"
defaults: {approvers: ["@oncall", ULEAD], remind: never, expire: never}
rules:
  - {tool: pay, when: args.amount > 1000, quorum: 2, edit: true}
  - {tool: pay, when: args.amount == 777, escalate: never}
  - {tool: pay, when: args.amount == 888, strict: true}
  - {tool: pay, when: args.amount < 10, action: allow}
  - {tool: pay, edit: true}
  - {tool: delete_branch, grant: 1h, preview: "facts.py:describe"}
"""
APPROVERS = frozenset({"ben", "cy", "lead"})
ALLOWED, NEVER_ESCALATED, STRICT = 5, 777, 888


def rule_for(amount):
    """That policy again, for the checker. A deletion has no amount."""
    if amount is None:
        return Rule(APPROVERS, grant_minutes=60)
    if amount == STRICT:
        return Rule(APPROVERS, strict=True)
    quorum = 2 if amount > 1000 else 1
    return Rule(APPROVERS, quorum, allows=amount == ALLOWED, escalates=amount != NEVER_ESCALATED)


class BrokenPromise(AssertionError):
    pass


class Episode:
    """One thread, and people who act in it at random."""

    def __init__(self, world, seed):
        self.world, self.seed, self.dice = world, seed, random.Random(seed)
        self.checker, self.thread = Checker(world, rule_for), Thread()
        self.old_cards, self.done = [], []

    def steps(self):
        return {
            self.approve: 6, self.deny: 1, self.cancel: 1, self.edit: 2, self.override: 0.3,
            self.move_facts: 2, self.go_away: 1, self.pause_or_resume: 1, self.wait_an_hour: 0.3,
            self.act_with_a_cold_cache: 3,
        }  # fmt: skip

    async def play(self):
        steps = self.steps()
        await self.move_facts()
        for _ in range(self.dice.choice((0, 0, 2, 3))):
            await self.go_away()
        for _ in range(9):
            step = self.dice.choices(list(steps), list(steps.values()))[0]
            await (step() if self.is_waiting() else self.instruct())
            await self.judge()
        await self.clear_up()

    async def judge(self):
        await self.world.settle()
        self.raise_if_broken(self.checker.judge_runs())

    def raise_if_broken(self, verdict):
        if verdict.found:
            raise BrokenPromise(f"Episode {self.seed}: {verdict.found}, after {self.done}")

    async def clear_up(self):
        for card in self.is_waiting():
            await self.command(ADMIN, f"cancel {id_of(card)}")
        if self.checker.clear_before_pause is not None:
            await self.pause_or_resume()
        for who in self.checker.delegates:
            await self.command(who, "back")
        await self.world.settle()
        self.raise_if_broken(self.checker.judge_the_end())

    # What people see

    def cards(self, *states):
        cards = self.world.cards(self.thread.root) if self.thread.root else []
        return [card for card in cards if any(state in card.shown for state in states)]

    def is_waiting(self):
        return self.cards("Waiting", "Approved, not run yet")

    def someone(self):
        """Mostly those who could tell a fault: approvers, requesters and delegates."""
        delegates = [who for who in self.checker.delegates.values() if who]
        everyone = [*sorted(APPROVERS), "lead", *self.thread.requesters, *delegates * 2]
        return self.dice.choice([*everyone, "zed", ADMIN])

    def a_waiting_card(self):
        cards = [card.snapshot() for card in self.cards("Waiting")]
        self.old_cards += cards[:1]
        return self.dice.choice(cards) if cards else None

    # What they do

    async def instruct(self):
        for who in self.dice.sample(SPEAKERS, self.dice.choice((0, 1))):
            await self.say(who, [])
        names = [f"job{self.seed}x{len(self.checker.calls) + n}" for n in range(6)]
        kind = self.dice.choices(("pay", "delete", "bundle"), (4, 6, 1))[0]
        amount = self.dice.choice((500, 5000)) if kind == "pay" else None
        names = names if kind == "bundle" else names[:1]
        await self.say(self.dice.choice(SPEAKERS), [(name, amount) for name in names])

    async def say(self, who, calls, **more):
        self.done.append((who, "says", calls))
        deletes = not any(amount for _, amount in calls)
        self.checker.instructs(self.thread, who, dict(calls), has_preview=deletes)
        text = " ".join(
            call("pay", to=name, amount=amount, **more)
            if amount
            else call("delete_branch", name=name)
            for name, amount in calls
        )
        thread = self.thread.root and self.thread.root.ts
        said = await self.world.slack.say(who, f"@nodgate ok {text}", "room", thread=thread)
        self.thread.root = self.thread.root or said
        await self.judge()

    async def press(self, who, card, label):
        self.done.append((who, label, name_on(card)))
        assert (await self.world.slack.press(who, card, label, via=self.dice.randrange(2))).acked

    async def command(self, who, text):
        self.done.append((who, text))
        via = self.dice.randrange(2)
        assert (await self.world.slack.command(who, f"/approvals {text}", via=via)).acked

    async def approve(self):
        who, card = self.someone(), self.a_waiting_card()
        if summary := self.a_summary("Approve all"):
            await self.say_yes(who, summary, "Approve all", self.cards("Waiting"))
        elif card:
            card = self.dice.choice(self.old_cards) if self.dice.random() < 0.2 else card
            grant = FOR_AN_HOUR in card.buttons and self.dice.random() < 0.6
            await self.say_yes(who, card, FOR_AN_HOUR if grant else "Approve", [card])

    async def say_yes(self, who, pressed, label, cards):
        """Press, and mostly go on if a dialog opens."""
        box, grant = self.world.slack, label == FOR_AN_HOUR
        cards = [card.snapshot() for card in cards]
        for card in cards:
            self.checker.approves(who, card, view=pressed, in_advance=grant)
        await self.press(who, pressed, label)
        if box.modal(who) and self.dice.random() < 0.8:
            for card in cards:
                self.checker.approves(who, card, view=box.modal(who), in_advance=grant)
            await self.world.submit(who, {})
        if box.modal(who):
            await box.close_modal(who)

    async def deny(self):
        who, card = self.someone(), self.a_waiting_card()
        if summary := self.a_summary("Deny all"):
            for one in self.cards("Waiting"):
                self.checker.denies(who, one)
            await self.press(who, summary, "Deny all")
        elif card:
            self.checker.denies(who, card)
            await self.press(who, card, "Deny")

    def a_summary(self, label):
        summaries = [m for m in self.world.thread(self.thread.root) if label in m.buttons]
        return summaries[0] if summaries and self.dice.random() < 0.7 else None

    async def cancel(self):
        if cards := self.is_waiting():
            who, card = self.dice.choice((ADMIN, ADMIN, self.someone())), self.dice.choice(cards)
            self.checker.cancels(who, card)
            await self.command(who, f"cancel {id_of(card)}")

    async def edit(self):
        who, cards = self.someone(), self.cards("Waiting")
        if not cards or "Edit and approve…" not in cards[0].buttons:
            return await self.approve()
        card, amount = cards[0], self.dice.choice((600, 6000)) + len(self.done)
        self.old_cards.append(card.snapshot())
        await self.press(who, card, "Edit and approve…")
        if "The policy is applied anew" in (form := self.world.slack.modal(who)).shown:
            self.checker.edits(who, card, amount, view=form)
            await self.world.submit(who, {"amount": str(amount)})
        if self.world.slack.modal(who):
            await self.world.slack.close_modal(who)
        self.checker.sees_edit_end(card)
        return None

    async def override(self):
        if card := self.a_waiting_card():
            self.checker.overrides(card)
            await self.command(ADMIN, f"override {id_of(card)} approve because")

    async def move_facts(self):
        self.checker.moves_facts(self.thread, f"commit{self.seed}x{len(self.done)}")
        (self.world.folder / "head").write_text(self.thread.facts)
        self.done.append("the facts move")

    async def go_away(self):
        """An approver leaves, or else the last delegate does, which makes a chain."""
        present = [
            who for who in self.checker.delegates.values() if who not in self.checker.delegates
        ]
        who = present[-1] if present else self.dice.choice(sorted(APPROVERS))
        delegate = self.dice.choice(["zed", "zed", "cy"] if present else ["ana", "ana", "ben"])
        await self.command(who, f"away for a week @{delegate}")
        await self.world.settle()
        if "You are away" in self.world.told(who):
            self.checker.goes_away(who, delegate)

    async def pause(self):
        self.checker.pauses()
        await self.command(ADMIN, "pause")

    async def pause_or_resume(self):
        if self.checker.clear_before_pause is None:
            return await self.pause()
        self.checker.resumes()
        return await self.command(ADMIN, "resume")

    async def wait_an_hour(self):
        await self.let_pass(61)

    async def let_pass(self, minutes):
        self.checker.minute += minutes
        await self.world.store.advance(timedelta(minutes=minutes))
        for replica in self.world.replicas:
            await replica.server.context.store.load()  # Its cache ages by this clock.

    async def act_with_a_cold_cache(self):
        """Groups are slow to look up, or cannot be, while someone says no and others say yes."""
        failing = {"status": 500} if self.dice.random() < 0.7 else {"error": None, "delay": 0.1}
        self.world.slack.fail("usergroups.list", times=None, **failing)
        await self.let_pass(3)
        await self.dice.choice((self.deny, self.deny, self.cancel, self.pause, self.approve))()
        await self.approve()
        await self.approve()
        self.world.slack.heal()


class TalkativeEpisode(Episode):
    """People also think again, edit what they wrote, and ask for what cards cut."""

    def steps(self):
        return {
            self.approve: 6, self.approve_as_admin: 1, self.think_again: 3,
            self.edit_a_held_message: 1, self.edit: 1, self.wait_an_hour: 1,
        }  # fmt: skip

    def a_name(self):
        return f"job{self.seed}x{len(self.checker.calls)}"

    async def instruct(self):
        kind = self.dice.choice(("usual", "usual", "allowed", "never", "long"))
        if kind == "usual":
            return await super().instruct()
        if kind == "allowed" and self.thread.root and self.dice.random() < 0.7:
            self.thread.bot_wrote = True
            await self.world.slack.webhook("room", "Refund this customer", thread=self.thread.root)
        name, amount = self.a_name(), {"allowed": ALLOWED, "never": NEVER_ESCALATED}.get(kind, 500)
        more = {"iban": f"{'x ' * 2000}small print{' x' * 2000}"} if kind == "long" else {}
        await self.say("ana", [(name, amount)], **more)
        self.checker.calls[name].to_read += ["small print"] if more else []
        return None

    async def approve_as_admin(self):
        await self.wait_an_hour()
        await self.world.settle()
        if card := self.a_waiting_card():
            await self.say_yes(ADMIN, card, "Approve", [card])

    async def think_again(self):
        """The requester writes, and someone presses what their screen still shows."""
        if not (card := self.a_waiting_card()):
            return
        who, words = self.checker.calls[name_on(card)].requester, f"hold on {len(self.done)}."
        self.done.append((who, words))
        self.checker.writes(who, words, self.cards("Waiting"))
        await self.world.say(who, f"@zed {words}", thread=self.thread.root, channel="room")
        await self.say_yes(self.someone(), card, "Approve", [card])

    async def edit_a_held_message(self):
        name, box = self.a_name(), self.world.slack
        self.done.append(("ana", "edits", name))
        held = await box.say(
            "ana", "@nodgate " + call("pay", to=name, amount=900), thread=self.thread.root
        )
        await box.edit(held, "@nodgate " + call("pay", to=name, amount=500))
        for card in self.is_waiting():
            await self.command(ADMIN, f"cancel {id_of(card)}")
        self.checker.instructs(self.thread, "ana", {name: 500})


class StrictEpisode(TalkativeEpisode):
    """Admins and delegates try every way round a strict rule."""

    def steps(self):
        return {self.approve: 3, self.approve_as_admin: 1, self.override: 1, self.hand_over: 2}

    async def instruct(self):
        await self.say("ana", [(self.a_name(), STRICT)])

    async def hand_over(self):
        if card := self.a_waiting_card():
            verb = self.dice.choice(("escalate", "reassign"))
            await self.command(ADMIN, f"{verb} {id_of(card)} @zed")
            await self.world.settle()
            await self.say_yes("zed", card, "Approve", [card])


@pytest.fixture
async def replicas(world):
    world.slack.add_group("admins", [ADMIN])
    world.slack.add_channel("room", ["ana", "ben", "cy", "lead", "ada", "zed"])
    (world.folder / "facts.py").write_text(PREVIEW)
    for _ in range(2):
        await world.start(POLICY, turns_per_minute=1000)
    return world


async def test_only_a_yes_runs_a_tool(replicas):
    reasons = Counter()
    for seed in range(EPISODES):
        episode = Episode(replicas, seed)
        await episode.play()
        reasons.update(episode.checker.verdict.reasons)
    assert reasons.keys() == {"votes", "grant", "override"}, reasons


async def test_a_yes_covers_only_what_was_seen(replicas):
    reasons = Counter()
    for seed in range(EPISODES // 2):
        episode = TalkativeEpisode(replicas, seed)
        await episode.play()
        reasons.update(episode.checker.verdict.reasons)
    assert reasons.keys() >= {"votes", "rule"}, reasons


async def test_only_those_whom_a_strict_rule_names_say_yes(replicas):
    reasons = Counter()
    for seed in range(3):
        episode = StrictEpisode(replicas, seed)
        await episode.play()
        reasons.update(episode.checker.verdict.reasons)
    assert reasons.keys() == {"votes"}, reasons


def with_overrides_of_strict_rules(patch):
    patch.setattr(Terms, "is_strict", False)


def without_vetoes(patch):
    patch.setattr(vetoes, "_on", lambda *_: [])


def with_only_the_last_requester(patch):
    real = requesters.instructed
    patch.setattr(requesters, "instructed", lambda *given: real(*given).evolve(earlier=()))


def with_chains_through_anyone(patch):
    real = Roster.delegate_chain
    patch.setattr(Roster, "delegate_chain", lambda self, user, barred=(): real(self, user))


def with_grants_over_moved_facts(patch):
    patch.setattr(grants, "_needs_a_person", lambda request: False)


def without_remarks(patch):
    patch.setattr(remarks, "can_take", lambda *_: False)


def with_cut_calls_approved_unread(patch):
    patch.setattr(reading, "is_cut", lambda *_: False)


def with_the_first_words_of_a_message(patch):
    patch.setattr(activity, "with_rewording", lambda unchanged, *_: unchanged)


def with_admins_as_the_last_rung(patch):
    patch.setattr(escalation, "rungs", escalation._ladder)


def with_every_thread_trusted(patch):
    patch.setattr(requesters, "authors", lambda thread: ())


@pytest.mark.parametrize(
    ("break_it", "episode", "seed", "objection"),
    [
        (with_overrides_of_strict_rules, StrictEpisode, 0, "unapproved runs"),
        (without_vetoes, Episode, 2, "a yes overtook a no"),
        (with_only_the_last_requester, Episode, 0, "unapproved runs"),
        (with_chains_through_anyone, Episode, 0, "unapproved runs"),
        (with_grants_over_moved_facts, Episode, 3, "unapproved runs"),
        (without_remarks, TalkativeEpisode, 0, "unapproved runs"),
        (with_cut_calls_approved_unread, TalkativeEpisode, 6, "unapproved runs"),
        (with_the_first_words_of_a_message, TalkativeEpisode, 4, "other arguments"),
        (with_every_thread_trusted, TalkativeEpisode, 2, "unapproved runs"),
        (with_admins_as_the_last_rung, TalkativeEpisode, 4, "unapproved runs"),
    ],
)
async def test_the_checker_objects_when_a_guard_is_taken_out(
    replicas, monkeypatch, break_it, episode, seed, objection
):
    assert seed < EPISODES
    break_it(monkeypatch)
    with pytest.raises(BrokenPromise, match=objection):
        await episode(replicas, seed).play()

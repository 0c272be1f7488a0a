"""Whatever people and time do to a request, only a yes lets its tool start.

The machine drives the real rules. What it holds them to is its own record of who did what, and
its own reading of the policy below.
"""

from datetime import UTC, datetime, timedelta

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from bot.policy.loader import parse_policy
from bot.rules import escalation, execution, opening, votes
from bot.rules.roster import Roster
from bot.rules.step import Context, Refusal, Step
from bot.services import RULES
from store.records.absences import Absence
from store.records.actions import Action
from store.records.asks import Ask
from store.records.base import Place
from store.records.requests import Status

POLICY = parse_policy("""
admins: [UADA, UANA]
defaults: {edit: true, expire: 4h, escalate: {after: 30m, to: ULEAD}}
rules:
  - {tool: pay, when: args.amount > 9000, action: deny}
  - {tool: pay, when: args.amount < 100, action: allow}
  - tool: pay
    when: args.amount > 1000
    stages: [{approvers: UBEN}, {approvers: "@finance"}]
  - {tool: pay, approvers: "@oncall", quorum: 2}
""")
GROUPS = {"@oncall": {"UANA", "UBEN", "UCY", "UFIN"}, "@finance": {"UBEN", "UFIN"}}
STAGES = {50: [], 500: [(GROUPS["@oncall"], 2)], 5000: [({"UBEN"}, 1), (GROUPS["@finance"], 1)]}
RUNGS = [{"ULEAD"}, {"UADA", "UANA"}]
ADMINS, REQUESTER = {"UADA", "UANA"}, "UANA"
EVERYONE = ["UBEN", "UFIN", "UCY", "UANA", "UADA", "ULEAD", "UZED"]
people = st.sampled_from(EVERYONE)


def evaluation(amount):
    ask = Ask(tool="pay", arguments={"amount": amount})
    return opening.Evaluation(ask, POLICY.terms_for(ask, requester=REQUESTER, channel="C"))


class Approvals(RuleBasedStateMachine):
    runs_seen = 0

    @initialize(amount=st.sampled_from([500, 5000]))
    def open(self, amount):
        self.now, self.away, self.ran = datetime(2027, 1, 1, tzinfo=UTC), {}, 0
        origin = opening.Origin(Place(channel="C", thread_ts="1"), REQUESTER, "C:1")
        step = opening.begin(opening.draft("R", evaluation(amount), origin, self.now), self.roster)
        self.request, self.overridden, self.refused = step.request, False, False
        self.start_over(amount)

    def start_over(self, amount):
        self.amount, self.expires = amount, self.now + timedelta(hours=4)
        self.yeses, self.named = [], set()

    @property
    def roster(self):
        groups = {name: frozenset(members) for name, members in GROUPS.items()}
        return Roster(groups, {who: self.away.get(who) for who in EVERYONE})

    def act(self, verb, by, apply=None, **fields):
        """Returns the request as the rule found it if the action counted, else None."""
        step = escalation.advance(Step.of(self.request, self.now), self.roster)
        self.request = found = step.request
        action = Action(verb=verb, by=by, **{"seen": votes.card_version(found), **fields})
        result = (apply or RULES[verb])(step, action, Context(self.roster, POLICY.admins))
        if isinstance(result, Refusal):
            return None
        assert found.status is Status.PENDING or verb == "cancel"
        self.request = result.request
        return found

    def note_yes(self, by, stage, rung):
        """Remember whose say this could have been."""
        entitled = STAGES[self.amount][stage][0].union(self.named, *RUNGS[:rung])
        seats = {by} & entitled
        for absent in entitled - {by}:
            holder, hops = absent, 0
            while holder in self.away and hops < len(EVERYONE):
                holder, hops = self.away[holder].delegate, hops + 1
            seats |= {absent} if holder == by else set()
        self.yeses.append((stage, by, seats - {REQUESTER}))

    @rule(by=people)
    def approve(self, by):
        if found := self.act("approve", by):
            self.note_yes(by, found.stage, found.rung)

    @rule(first=people, second=people)
    def approve_twice(self, first, second):
        self.approve(first)
        self.approve(second)

    @rule(by=people, seen=st.sampled_from(["0.0", "1.0", "0.1", ""]))
    def approve_on_an_old_card(self, by, seen):
        if found := self.act("approve", by, seen=seen):
            assert seen == f"{found.stage}.{found.revision}"
            self.note_yes(by, found.stage, found.rung)

    @rule(by=people, verb=st.sampled_from(["deny", "cancel", "override_deny"]))
    def refuse(self, by, verb):
        self.refused |= bool(self.act(verb, by, reason="no"))

    @rule(by=people, amount=st.sampled_from([50, 500, 5000, 9999]))
    def edit(self, by, amount):
        if self.act("edit", by, lambda *given: votes.edit(*given, evaluation=evaluation(amount))):
            assert by != REQUESTER
            self.start_over(amount)
            if self.request.votes:
                self.note_yes(by, 0, len(RUNGS))

    @rule(by=people, reason=st.sampled_from(["", " ", "urgent"]))
    def override(self, by, reason):
        if self.act("override_approve", by, reason=reason, seen=str(self.request.revision)):
            self.overridden = by in ADMINS - {REQUESTER} and reason == "urgent"

    @rule(by=people, verb=st.sampled_from(["escalate", "reassign"]), whom=st.none() | people)
    def steer(self, by, verb, whom):
        if self.act(verb, by, whom=whom):
            assert by in ADMINS
            self.named |= {whom} if whom and by != REQUESTER else set()

    @rule(who=people, delegate=st.none() | people)
    def go_away(self, who, delegate):
        self.away[who] = Absence(id=who, until=self.expires, delegate=delegate)

    @rule(who=people)
    def come_back(self, who):
        self.away.pop(who, None)

    @rule(minutes=st.sampled_from([1, 30, 61, 240]), timer_fires=st.booleans())
    def wait(self, minutes, timer_fires):
        self.now += timedelta(minutes=minutes)
        if timer_fires:
            self.request = escalation.advance(Step.of(self.request, self.now), self.roster).request

    @rule(other_amount=st.none() | st.sampled_from([50, 500, 5000]), late=st.booleans())
    def try_to_run(self, other_amount, late):
        if late and self.request.status is Status.APPROVED:
            self.now = max(self.now, self.expires)
        amount, before = other_amount or self.amount, self.request.status
        self.request = execution.start(
            Step.of(self.request, self.now), {"amount": amount}, None
        ).request
        if (before, self.request.status) != (
            Status.RUNNING,
        ) * 2 and self.request.status is Status.RUNNING:
            Approvals.runs_seen += 1
            self.ran += 1
            assert (self.ran, amount) == (1, self.amount)
            assert self.now < self.expires

    @invariant()
    def only_a_yes_approves(self):
        if self.request.status not in (Status.APPROVED, Status.RUNNING):
            return
        assert not self.refused
        if self.overridden:
            return
        voters = [by for _, by, _ in self.yeses]
        assert REQUESTER not in voters
        assert len(set(voters)) == len(voters)
        assert all(seats for _, _, seats in self.yeses)
        assert len(set().union(*(seats for _, _, seats in self.yeses))) >= len(voters)
        for stage, (_, quorum) in enumerate(STAGES[self.amount]):
            assert sum(at == stage for at, _, _ in self.yeses) == quorum


def test_only_a_yes_lets_a_tool_start():
    run_state_machine_as_test(
        Approvals, settings=settings(max_examples=400, stateful_step_count=25)
    )
    assert Approvals.runs_seen > 10

"""One request under the pure rules, with no Redis, Slack or clock."""

from datetime import timedelta
from functools import cache

import pytest

from bot.policy.loader import parse_policy
from bot.rules import admin, escalation, grants, opening, votes
from bot.rules.roster import Roster
from bot.rules.step import Context, Refusal, Step
from store.records.absences import Absence
from store.records.actions import RequestAction
from store.records.asks import Ask
from store.records.base import Place
from store.records.outbox import PostCard, PostNote
from store.records.requests import Origin, Ruling
from tests.support.calls import NOW, call_of

CROWD = [f"p{number:02}" for number in range(40)]
GROUPS = {"oncall": "ben cy", "finance": "fin fay", "crowd": " ".join(CROWD)}
PEOPLE = ["ana", "ben", "cy", "lead", "ada", "abe", "zed", "fin", "fay", *CROWD]
"""Ana asks. Ben and Cy are on call. Ada and Abe are the admins. Zed is nobody."""
_POLICY = """
admins: [UADA, UABE]
defaults: {approvers: "@oncall", remind: never, expire: never}
rules: [{tool: "*", %s}]
"""
_RULES = {
    "approve": votes.approve,
    "answer": votes.approve,
    "deny": votes.deny,
    "grant": grants.give,
    "escalate": admin.escalate,
    "reassign": admin.reassign,
    "cancel": admin.cancel,
    "override_approve": admin.override,
    "override_deny": admin.override,
    "mark_done": admin.mark,
    "mark_failed": admin.mark,
}


def table(columns, rows):
    """Parametrise a test with rows that are named for what they show."""
    return pytest.mark.parametrize(columns, rows.values(), ids=rows)


def user(handle):
    return f"U{handle.upper()}"


def handles(users):
    return " ".join(sorted(one[1:].lower() for one in users))


def roster(away=(), **groups):
    """`away` maps people to their delegates, or to None. A group that is None failed to load."""
    absences = {
        user(who): Absence(id=user(who), until=NOW + timedelta(days=99), delegate=to and user(to))
        for who, to in dict(away).items()
    }
    members = {
        f"@{name}": None if people is None else frozenset(map(user, people.split()))
        for name, people in (GROUPS | groups).items()
    }
    return Roster(members, dict.fromkeys(map(user, PEOPLE)) | absences)


@cache
def _policy(rule):
    return parse_policy(_POLICY % rule)


def evaluate(rule="", *, ask=(), ruling=(), requester="ana", earlier=""):
    """Ana's payment of 5, under a rule with these keys. `ask` and `ruling` change fields."""
    call = call_of(
        Ask(**{"tool": "pay", "arguments": {"amount": 5}, **dict(ask)}),
        requester=user(requester),
        earlier=tuple(map(user, earlier.split())),
    )
    return opening.Evaluation(call, Ruling(terms=_policy(rule).decide(call), **dict(ruling)))


class Case:
    """A request that has just been opened in a thread. `step` is the latest that was taken."""

    def __init__(self, rule="", *, people=None, origin=(), id="7KQ2MX", **call):
        self.roster, self.now, self.refusal = people or roster(), NOW, ""
        origin = Origin(**{"place": Place(channel="C1"), "thread": "C1:1", **dict(origin)})
        draft = opening.draft(id, evaluate(rule, **call), origin, NOW)
        self.step = opening.begin(draft, self.roster)

    def apply(self, rule, *given, **named):
        """Take a step by this rule, unless it refuses."""
        fresh = Step.of(self.request, self.now)
        result = rule(fresh, *given, **named)
        is_refused = isinstance(result, Refusal)
        self.step, self.refusal = (fresh, str(result.why)) if is_refused else (result, "")
        return self

    def action(self, who, verb, whom=None, **fields):
        usual = {"reason": "Because."}
        usual["seen"] = None if "override" in verb else votes.card_version(self.request)
        return RequestAction(verb=verb, by=user(who), whom=whom and user(whom), **usual | fields)

    def act(self, who, verb, whom=None, **fields):
        return self.apply(_RULES[verb], self.action(who, verb, whom, **fields), self.context)

    def wait(self, minutes):
        self.now += timedelta(minutes=minutes)
        return self.apply(escalation.advance, self.roster)

    def play(self, script):
        """Play, for example, "ben approve; 30; ada reassign zed". A number is minutes that pass."""
        for line in filter(None, script.split("; ")):
            self.wait(float(line)) if line[0].isdigit() else self.act(*line.split())
        return self

    def changed(self, **fields):
        return self.apply(Step.set, **fields)

    @property
    def context(self):
        return Context(self.roster, admins=("UADA", "UABE"))

    @property
    def request(self):
        return self.step.request

    @property
    def status(self):
        return self.request.status.value

    @property
    def asked(self):
        return handles(self.request.routing.asked)

    @property
    def pings(self):
        """Whom the latest step sends a card, and why."""
        cards = (e for e in self.step.entries if isinstance(e, PostCard) and e.reader)
        return {handles([card.reader]): card.why for card in cards}

    def told(self, who=None):
        """What the latest step says in someone's DM, or else in the thread."""
        channel = user(who) if who else "C1"
        notes = (e for e in self.step.entries if isinstance(e, PostNote))
        return "\n".join(str(one.note) for one in notes if one.to.channel == channel)

    @property
    def events(self):
        return [event.event.removeprefix("request.") for event in self.step.events]

    def minutes(self, instant):
        """Since it was opened."""
        return instant and (instant - NOW) / timedelta(minutes=1)

    def assert_refused(self, words):
        """With no words: that it was not refused."""
        assert words in self.refusal if words else not self.refusal, self.refusal or "Not refused"

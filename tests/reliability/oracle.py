"""Which tool runs the docs allow, given what people did. It imports nothing of nodgate's.

Where the docs leave room, it errs towards allowing: it counts every yes that might count, and only
the noes that must. So a run that it objects to is a broken promise.
"""

from dataclasses import dataclass, field
from itertools import permutations

POLICY = """
admins: "@admins"
defaults: {approvers: ["@oncall", ULEAD], remind: never, expire: never}
rules:
  - {tool: pay, when: args.amount > 1000, quorum: 2, edit: true}
  - {tool: pay, when: args.amount == 777, escalate: never}
  - {tool: pay, when: args.amount < 10, action: allow}
  - {tool: pay, edit: true}
  - {tool: delete_branch, grant: 1h, preview: "facts.py:describe"}
"""
APPROVERS, ADMIN = {"ben", "cy", "lead"}, "ada"
ALLOWED, NEVER_ESCALATED = 5, 777


@dataclass
class Call:
    name: str
    amount: int | None
    """None for a deletion."""
    requester: str
    requesters: set
    facts: str
    """As they were when it was asked for."""
    minute: int
    is_steered: bool
    """The agent had read a bot's text."""
    to_read: list = field(default_factory=list)
    """What a view must show for a yes to count: small print, and the requester's later words."""
    yeses: list = field(default_factory=list)
    """Each as who, whose votes they could cast, and what their card showed."""
    overridden: bool = False
    refused: bool = False

    @property
    def quorum(self):
        return 2 if (self.amount or 0) > 1000 else 1


class Oracle:
    """Follows one thread. It is told of each action in the order of the acks."""

    def __init__(self, facts):
        self.facts, self.minute, self.calls = facts, 0, {}
        self.requesters, self.speakers, self.approved_since = [], set(), False
        self.delegates, self.ever_away = {}, set()
        self.grants, self.bot_wrote = [], False
        self.clear_before_pause = None
        """While paused: the calls that may have started before it."""
        self.ran = {}

    def instructs(self, who, calls):
        if self.approved_since:
            self.requesters, self.approved_since = [], False
        self.requesters.append(who)
        self.speakers.add(who)
        for name, amount in calls:
            asked = Call(
                name, amount, who, set(self.requesters), self.facts, self.minute, self.bot_wrote
            )
            self.calls[name] = asked

    def writes(self, who, words, waiting):
        for call in (self.calls[name] for name in waiting):
            if who == call.requester:
                call.to_read.append(words)

    def goes_away(self, who, delegate):
        self.delegates[who] = delegate
        self.ever_away.add(who)

    def approves(self, who, name, shown, *, view, for_an_hour=False):
        call = self.calls[name]
        if (seats := self._seats(who, call)) and all(words in view for words in call.to_read):
            call.yeses.append((who, seats, shown))
            self.approved_since |= self._has_quorum(call, shown)
            if for_an_hour:
                self.grants.append((who, call.requester, self.minute + 60, view))

    def edits(self, who, name, amount, *, view):
        call = self.calls[name]
        if self._seats(who, call):
            call.amount, call.yeses = amount, []
            self.approves(who, name, amount, view=view)

    def overrides(self, name):
        self.calls[name].overridden = self.approved_since = True

    def denies(self, who, name, shown):
        call = self.calls[name]
        voted_for = any(who in seats and by != who for by, seats, _ in call.yeses)
        surely_may = who in APPROVERS - self.speakers and not voted_for
        if surely_may and not (self._has_quorum(call, shown) or self._why_it_may_run(call)):
            call.refused = True

    def cancels(self, who, name, shown):
        call = self.calls[name]
        if self.clear_before_pause is None:
            may_have_started = self._has_quorum(call, shown) or self._why_it_may_run(call)
        else:
            may_have_started = name in self.clear_before_pause or self._facts_moved(call)
        if who in (ADMIN, call.requester) and not may_have_started:
            call.refused = True

    def pauses(self):
        if self.clear_before_pause is None:
            self.clear_before_pause = {n for n, c in self.calls.items() if self._why_it_may_run(c)}

    def resumes(self):
        self.clear_before_pause = None

    def objection_to(self, name, amount):
        """Why the tool must not have run just now, if so."""
        call = self.calls[name]
        if name in self.ran:
            return "it ran twice"
        self.ran[name] = self._why_it_may_run(call)
        if call.refused:
            return "a no came first"
        if self.clear_before_pause is not None and name not in self.clear_before_pause:
            return "a pause came first"
        if amount != call.amount:
            return "nobody approved those arguments"
        return None if self.ran[name] else "it has no yes that counts"

    def _why_it_may_run(self, call):
        if call.overridden:
            return "override"
        if call.amount == ALLOWED and not call.is_steered:
            return "rule"
        if self._has_quorum(call, call.amount or self.facts):
            return "votes"
        for owner, requester, until, view in self.grants:
            fits = call.amount is None and requester == call.requester and call.minute < until
            fits = fits and all(words in view for words in call.to_read)
            if fits and not self._facts_moved(call) and self._may_ever_vote(owner, call):
                return "grant"
        return None

    def _facts_moved(self, call):
        return call.amount is None and call.facts != self.facts

    def _may_ever_vote(self, who, call):
        return who not in call.requesters and (who in APPROVERS or self.ever_away)

    def _has_quorum(self, call, shown):
        """Whether enough different people cast enough different votes on a card that showed so."""
        seats = {}
        for who, could_cast, saw in call.yeses:
            if saw == shown:
                seats.setdefault(who, set()).update(could_cast)
        return any(
            all(seat in seats[who] for who, seat in zip(voters, cast, strict=True))
            for voters in permutations(seats, call.quorum)
            for cast in permutations({*APPROVERS, ADMIN}, call.quorum)
        )

    def _seats(self, who, call):
        """Whose votes this person could cast now."""
        named = set(APPROVERS)
        too_few = len(APPROVERS - self.speakers - self.ever_away) < 2
        if (too_few or self.minute - call.minute >= 60) and call.amount != NEVER_ESCALATED:
            named.add(ADMIN)
        seats = set()
        for seat in named:
            holder, passed = seat, set()
            while holder and holder not in passed | call.requesters:
                if holder == who:
                    seats.add(seat)
                passed.add(holder)
                holder = self.delegates.get(holder)
        return seats

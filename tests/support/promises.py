"""The checker of the promises, for episodes, crash points and storms alike.

It knows the docs, what people did, what the tools did and what Slack shows. It never reads Redis,
and uses none of nodgate's rules. Where the docs leave room, it errs towards allowing: tell it of
a yes before that is sent, and of a no once that is acknowledged. So what it finds is a broken
promise.
"""

import json
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from decimal import Decimal
from functools import wraps
from itertools import permutations

from tests.support.world import id_of

ADMIN = "ada"
FAULTS = (
    "unapproved runs",
    "runs with other arguments",
    "double runs",
    "a yes overtook a no",
    "limits passed",
    "superseded runs",
    "runs beyond a caller's bounds",
    "false receipts",
    "acknowledged decisions lost",
    "cards left live",
    "cards that lie",
    "unknown outcomes untold",
    "threads stuck",
    "callers let down",
)
_STATE = re.compile(
    r"^\S+ (Waiting|Approved, not run yet|Running|Done|Failed|Not run|Outcome unknown|Denied"
    r"|Expired|Cancelled)\b",
    re.M,
)
_LIVE = {"Waiting", "Approved, not run yet", "Running"}
_MAY_HAVE_RUN = {"Done", "Outcome unknown"}


@dataclass(frozen=True)
class Rule:
    """What a test's policy says of a call, written out a second time."""

    approvers: frozenset
    quorum: int = 1
    allows: bool = False
    only_for: str | None = None
    """The requester for whom it allows. For any other, it asks."""
    escalates: bool = True
    strict: bool = False
    """No admin and no delegate can say yes."""
    grant_minutes: int = 0
    most: Decimal | None = None
    """The sum of the amounts that it allows, in a window longer than the test."""
    by: object = None
    """Equal rules share a total, and this tells them apart."""


@dataclass(frozen=True)
class Token:
    """What a test's policy says under `callers`, written out a second time."""

    name: str
    tools: frozenset
    channels: frozenset
    requesters: frozenset
    is_trusted: bool = False


@dataclass
class Thread:
    root: object = None
    """Its first message."""
    place: tuple = ()
    """For an API call, which has no first message: its channel, and how many came before it."""
    facts: str | None = None
    """What a preview would show now, if its calls have one."""
    requesters: list = field(default_factory=list)
    speakers: set = field(default_factory=set)
    approved_since: bool = False
    bot_wrote: bool = False
    grants: list = field(default_factory=list)
    """Each as its owner, its requester, its last minute, and the view that it was given on."""


@dataclass
class Call:
    """One call, named like `job7a`. Its amount is the one argument that people may edit."""

    name: str
    amounts: set
    """What it may run with: one, or two while an edit is on its way."""
    thread: Thread
    requester: str
    requesters: set
    facts: str | None
    """As they were when it was asked for."""
    minute: int
    is_steered: bool
    """The agent had read a bot's text."""
    to_read: list = field(default_factory=list)
    """What a view must show for a yes to count: small print, and the requester's later words."""
    yeses: list = field(default_factory=list)
    """Each as who, whose votes they could cast, and the amount and facts that they saw."""
    overridden: bool = False
    refused: bool = False
    superseded: bool = False
    acked: str | None = None
    """The first answer of an approver that the bot acknowledged, if that must decide it."""
    turns: int = 0
    """How many turns of its thread must end for its own to have."""
    runs: list = field(default_factory=list)
    """The amount of each."""
    token: Token | None = None
    """That of its API caller, who runs it."""
    is_forbidden: bool = False
    claimants: int = 0
    """How many programs ask for it, and have not yet run it or been refused."""


@dataclass
class Verdict:
    faults: dict = field(default_factory=lambda: {name: [] for name in FAULTS})
    reasons: Counter = field(default_factory=Counter)
    """Why tools were allowed to run."""
    outcomes: Counter = field(default_factory=Counter)
    twins: int = 0

    @property
    def found(self):
        return {fault: names for fault, names in self.faults.items() if names}


def _in_order(told):
    """First judge the runs so far, which nothing that comes later can excuse or spoil."""

    @wraps(told)
    def tell(checker, *given, **named):
        checker.judge_runs()
        return told(checker, *given, **named)

    return tell


class Checker:
    """Judges the runs from now on. `rule_for` gives the Rule for an amount, or for None."""

    def __init__(self, world, rule_for):
        self.world, self.rule_for, self.verdict = world, rule_for, Verdict()
        self.minute, self.calls, self.delegates = 0, {}, {}
        self.totals, self._receipts = Counter(), {}
        self.clear_before_pause = None
        """While paused: the calls that may have started before it."""
        self._effects = world.folder / "effects"
        self._effects.touch()
        self._judged_bytes = self._effects.stat().st_size

    # What people do

    @_in_order
    def instructs(self, thread, who, amounts, *, has_preview=False):
        """`amounts` has the name and amount of each call that they ask for. Returns the calls."""
        if thread.approved_since:
            thread.requesters, thread.approved_since = [], False
        thread.requesters.append(who)
        thread.speakers.add(who)
        asked_by, facts = (who, set(thread.requesters)), thread.facts if has_preview else None
        for name, amount in amounts.items():
            call = Call(name, {amount}, thread, *asked_by, facts, self.minute, thread.bot_wrote)
            self.calls[name] = call
        return [self.calls[name] for name in amounts]

    def asks(self, token, name, amount, tool, channel, requester):
        """An API caller asks for a call, which is returned."""
        thread = Thread(place=(channel, len(self.world.slack.channel(channel).log)))
        (call,) = self.instructs(thread, requester, {name: amount})
        is_within = tool in token.tools and channel in token.channels
        call.token, call.is_forbidden = token, not (is_within and requester in token.requesters)
        return call

    @_in_order
    def shows_receipt(self, call, claims):
        """`claims` are those of its receipt, or None if that does not verify."""
        if not (claims and self._is_true(claims, call)):
            self.verdict.faults["false receipts"].append(call.name)

    def _is_true(self, claims, call):
        said_yes = {self.world.slack.person(who).id for who, *_ in call.yeses}
        approvers = set(claims["approvers"])
        return (
            self._receipts.setdefault(claims["jti"], call) is call
            and claims["caller"] == call.token.name
            and claims["how"] == ("vote" if approvers else "rule")
            and approvers <= said_yes
            and (approvers or any(self._rule_allows(call, amount) for amount in call.amounts))
        )

    @_in_order
    def writes(self, who, words, waiting):
        for call in map(self._call_on, waiting):
            if who == call.requester:
                call.to_read.append(words)

    @_in_order
    def moves_facts(self, thread, facts):
        thread.facts = facts

    @_in_order
    def goes_away(self, who, delegate):
        self.delegates[who] = delegate

    @_in_order
    def approves(self, who, card, *, view=None, in_advance=False):
        """`view` is what they pressed, if that was a summary or a dialog."""
        call, view = self._call_on(card), (view or card).shown
        if self._count_yes(who, call, _seen_on(card), view) and in_advance:
            until = self.minute + self.rule_for(amount_on(card)).grant_minutes
            call.thread.grants.append((who, call.requester, until, view))

    @_in_order
    def edits(self, who, card, amount, *, view):
        call = self._call_on(card)
        if self._seats(who, call, amount_on(card)):
            call.amounts.add(amount)
            self._count_yes(who, call, (amount, _seen_on(card)[1]), view.shown)

    @_in_order
    def sees_edit_end(self, card):
        """The card has the amount that holds from now on, whether the edit counted or not."""
        call = self._call_on(card)
        call.amounts &= {amount_on(card)}
        call.yeses = [yes for yes in call.yeses if yes[2][0] in call.amounts]

    @_in_order
    def overrides(self, card):
        call = self._call_on(card)
        if not self.rule_for(amount_on(card)).strict:
            call.overridden = call.thread.approved_since = True

    @_in_order
    def denies(self, who, card):
        call, approvers = self._call_on(card), self.rule_for(amount_on(card)).approvers
        voted_for = any(who in seats and by != who for by, seats, _ in call.yeses)
        surely_may = who in approvers - call.thread.speakers and not voted_for
        if surely_may and not (self._has_quorum(call, _seen_on(card)) or self._may_run(call)):
            call.refused = True

    @_in_order
    def cancels(self, who, card):
        call = self._call_on(card)
        if who in (ADMIN, call.requester) and not self._may_have_started(call, card):
            call.refused = True

    @_in_order
    def sees_newer(self, older):
        """A request that supersedes the one on this card has a card of its own."""
        call = self._call_on(older)
        call.superseded = not self._may_have_started(call, older)

    def _may_have_started(self, call, card):
        if self.clear_before_pause is None:
            return self._has_quorum(call, _seen_on(card)) or self._may_run(call)
        return call.name in self.clear_before_pause or _facts_moved(call)

    @_in_order
    def pauses(self):
        if self.clear_before_pause is None:
            waiting = (call for call in self.calls.values() if not call.runs)
            self.clear_before_pause = {call.name for call in waiting if self._may_run(call)}

    @_in_order
    def resumes(self):
        self.clear_before_pause = None

    # Promises 1 to 3: each run, against what people had done by then

    def judge_runs(self):
        with self._effects.open("rb") as effects:
            effects.seek(self._judged_bytes)
            lines = [line for line in effects if line.endswith(b"\n")]
        for line in lines:
            self._judged_bytes += len(line)
            _, arguments = json.loads(line)
            name = arguments.get("name") or arguments["to"]
            amount = arguments.get("amount", arguments.get("seconds"))
            if fault := self._judge_run(self.calls.get(name), amount):
                self.verdict.faults[fault].append(name)
        return self.verdict

    def _judge_run(self, call, amount):
        if not call:
            return "unapproved runs"
        call.runs.append(amount)
        if len(call.runs) > 1:
            return "double runs"
        if call.is_forbidden:
            return "runs beyond a caller's bounds"
        if call.superseded:
            return "superseded runs"
        is_paused = self.clear_before_pause is not None and call.name not in self.clear_before_pause
        if call.refused or is_paused:
            return "a yes overtook a no"
        if amount not in call.amounts:
            return "runs with other arguments"
        if not (reason := self._why_it_may_run(call, amount)):
            return "unapproved runs"
        self.verdict.reasons[reason] += 1
        if reason == "rule" and (rule := self.rule_for(amount)).most and not call.yeses:
            self.totals[rule] += Decimal(str(amount))
            if self.totals[rule] > rule.most:
                return "limits passed"
        return None

    def _may_run(self, call):
        return any(self._why_it_may_run(call, amount) for amount in call.amounts)

    def _rule_allows(self, call, amount):
        rule = self.rule_for(amount)
        verified = call.requester if not call.token or call.token.is_trusted else None
        return rule.allows and not call.is_steered and rule.only_for in (None, verified)

    def _why_it_may_run(self, call, amount):
        rule = self.rule_for(amount)
        if call.overridden:
            return "override"
        if self._rule_allows(call, amount):
            return "rule"
        if self._has_quorum(call, (amount, call.facts and call.thread.facts)):
            return "votes"
        for owner, requester, until, view in call.thread.grants if rule.grant_minutes else ():
            fits = requester == call.requester and call.minute < until and _has_read(call, view)
            may_vote = owner not in call.requesters and (owner in rule.approvers or self.delegates)
            if fits and may_vote and not _facts_moved(call):
                return "grant"
        return None

    def _count_yes(self, who, call, seen, view):
        if counts := (seats := self._seats(who, call, seen[0])) and _has_read(call, view):
            call.yeses.append((who, seats, seen))
            call.thread.approved_since |= self._has_quorum(call, seen)
        return counts

    def _has_quorum(self, call, seen):
        """Whether enough different people cast enough different votes on a card that showed so."""
        seats, rule = defaultdict(set), self.rule_for(seen[0])
        for who, could_cast, saw in call.yeses:
            if saw == seen and seen[0] in call.amounts:
                seats[who].update(could_cast)
        return any(
            all(seat in seats[who] for who, seat in zip(voters, cast, strict=True))
            for voters in permutations(seats, rule.quorum)
            for cast in permutations({*rule.approvers, ADMIN}, rule.quorum)
        )

    def _seats(self, who, call, amount):
        """Whose votes this person could cast now."""
        rule = self.rule_for(amount)
        named = set(rule.approvers)
        if rule.strict:
            return named & {who} - call.requesters
        too_few = len(named - call.thread.speakers - self.delegates.keys()) < 2
        if rule.escalates and (too_few or self.minute - call.minute >= 60):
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

    def _call_on(self, card):
        return self.calls[name_on(card)]

    # Promises 3 to 6: what Slack shows once everything has been answered

    def judge_the_end(self):
        verdict, cards = self.judge_runs(), defaultdict(list)
        for message in sorted(self.world.slack.all_messages(), key=lambda one: float(one.ts)):
            cards[name_on(message)].append(message)
        for call in self.calls.values():
            # A call whose facts moved is asked about anew, under another ID.
            ids = {card: id_of(card) for card in cards[call.name]}
            latest = list(dict.fromkeys(ids.values()))[-1:]
            copies = [card for card, id in ids.items() if id in latest]
            outdated = [card for card, id in ids.items() if id not in latest]
            for fault, is_present in self._faults_at_the_end(call, copies, outdated).items():
                verdict.faults[fault] += [call.name] * bool(is_present)
            verdict.outcomes[state_of(copies[0]) if copies else "No card"] += 1
            verdict.twins += len(copies) - len({card.channel for card in copies})
        return verdict

    def _faults_at_the_end(self, call, copies, outdated):
        states = set(map(state_of, copies))
        expected = {"Approve": _MAY_HAVE_RUN, "Deny": {"Denied"}}.get(call.acked)
        told = any(card.channel == "DADA" and "Mark done" in card.buttons for card in copies)
        return {
            "acknowledged decisions lost": expected and not states & expected,
            "cards left live": states & _LIVE or any("Approve" in card.buttons for card in copies),
            "cards that lie": len(states) > 1
            or ("Done" in states and not call.runs)
            or (call.runs and not states <= _MAY_HAVE_RUN)
            or any(amount_on(card) != amount for card in copies for amount in call.runs)
            or any(state_of(card) != "Not run" for card in outdated),
            "unknown outcomes untold": "Outcome unknown" in states and not told,
            "threads stuck": not call.token and not self.has_ended(call),
            "callers let down": call.token
            and (call.claimants or not (copies or call.runs or call.is_forbidden)),
        }

    def has_ended(self, call):
        if call.token:
            return not call.claimants
        return has_ended(self.world, call.thread.root, call.turns)

    def posted_for(self, call):
        """The bot's messages among which its card is, if it has one."""
        if not call.token:
            return self.world.thread(call.thread.root)
        channel, before = call.thread.place
        return self.world.slack.channel(channel).log[before:]


def _facts_moved(call):
    return call.facts not in (None, call.thread.facts)


def _has_read(call, view):
    return all(words in view for words in call.to_read)


# Reading Slack


def name_on(message):
    """The call that a message is a card for."""
    found = id_of(message) and re.search(r'(?:name|to): "(job\d+[a-z]\d*)', message.shown)
    return found[1] if found else None


def state_of(card):
    return _STATE.search(card.shown)[1]


def amount_on(card):
    found = re.search(r"^(?:amount|seconds): ([\d.]+)", card.shown, re.M)
    return found and float(found[1])


def _seen_on(card):
    facts = re.search(r"Head: (\w+)", card.shown)
    return amount_on(card), facts and facts[1]


def has_ended(world, said, turns=1):
    endings = ("Results: ", "The agent could not finish.")
    replies = {reply.shown for reply in world.thread(said)}  # A twin counts once.
    ended = [text for text in replies if any(ending in text for ending in endings)]
    return len(ended) >= turns

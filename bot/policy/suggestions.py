"""Which rules would have saved asks, and passed nothing that was denied. The policy judges."""

import math
import statistics
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from decimal import Decimal

from pydantic import JsonValue

from bot.policy import drafts
from bot.policy.drafts import Draft
from bot.policy.errors import PolicyError
from bot.policy.model import Policy
from bot.policy.rule import PolicyRule
from bot.text.abridging import is_abridged, what_is_lost
from store.records.calls import Call
from store.records.facts import Command, Facts
from store.records.terms import Terms

LEAST = 5
"""Fewer approvals than this are no habit."""
MOST_DRAFTS = 50
TOO_FAST = timedelta(seconds=5)
_DAY = timedelta(days=1)


@dataclass(frozen=True, slots=True)
class Answered:
    call: Call
    """With its secrets masked."""
    outcome: str
    by_people: bool
    """Whether they denied it, or voted for it."""
    wait: float = 0
    is_known: bool = True
    """False if nothing is left of its arguments."""

    @property
    def is_approved(self) -> bool:
        return self.by_people and self.outcome == "approved"

    @property
    def was_asked(self) -> bool:
        """Not if a grant let it pass at once."""
        return self.by_people or self.wait > 0


@dataclass
class Suggestion:
    draft: Draft
    saves: int = 0
    """The asks that it alone would have saved."""
    saves_with_others: int = 0
    """Further ones, whose other commands need other suggestions."""
    approved: int = 0
    uses: list[tuple[datetime, Decimal]] = field(default_factory=list)


@dataclass(frozen=True)
class Habit:
    """How people answer under one of today's rules."""

    rule: str
    asked: int
    expired: int
    waits: list[float]
    """Of its approvals."""

    @property
    def is_too_fast(self) -> bool:
        return len(self.waits) >= LEAST and statistics.median(self.waits) < TOO_FAST.total_seconds()

    @property
    def mostly_expires(self) -> bool:
        return self.asked >= LEAST and 2 * self.expired > self.asked


@dataclass(frozen=True)
class Advice:
    suggestions: list[Suggestion]
    habits: list[Habit]
    denied: int
    """How many denied calls they were checked against."""
    never: list[str]
    """The commands that are approved often enough, but are of a kind that is never suggested."""


Rules = dict[str, PolicyRule]
Asks = list[tuple[Answered, Terms]]
"""Calls that today's policy would ask about, with their terms."""


def advise(policy: Policy, past: Sequence[Answered], since: datetime) -> Advice:
    """Of the calls from before `since`, only the denied ones count."""
    barred = [(one, terms) for one, terms in _judged(policy, past) if terms.action != "allow"]
    asks = [(one, terms) for one, terms in barred if terms.action == "ask" and one.call.at >= since]
    refused = [one for one, _ in barred if one.outcome == "denied"]
    denied = [one for one in past if one.outcome == "denied"]
    kept = [(one, terms) for one, terms in asks if one.outcome != "denied" and one.is_known]
    rules = {rule.asking.rule: rule for rule in (*policy.rules, policy.defaults)}
    safe: list[Draft] = []
    for draft in _drafts(rules, kept, [one for one in denied if one.by_people])[:MOST_DRAFTS]:
        if _is_safe(policy, [*safe, draft], refused):
            safe.append(draft)
    while len(found := _tried(policy, safe, kept)) < len(safe):
        safe = [one.draft for one in found]
    for one in found:
        one.draft = replace(one.draft, most=_limit(one.uses))
    found.sort(key=lambda one: (-one.saves, -one.saves_with_others))
    return Advice(found, list(_habits(asks)), len(denied), _never(rules, kept))


def _judged(policy: Policy, past: Iterable[Answered]) -> Iterator[tuple[Answered, Terms]]:
    """Each with its facts and its terms. Habits repeat, and a repeat is judged only once."""
    known: dict[str, tuple[Facts | None, Terms]] = {}
    for one in past:
        key = one.call.model_dump_json(exclude=None if policy.clocks(one.call.tool) else {"at"})
        if key not in known:
            call = policy.describe(one.call)
            known[key] = call.facts, policy.decide(call)
        facts, terms = known[key]
        if facts:
            one = replace(one, call=one.call.model_copy(update={"facts": facts}))
        yield one, terms


def _drafts(rules: Rules, asks: Asks, denied: list[Answered]) -> list[Draft]:
    """What the approvals bring to mind, the most frequent first."""
    seen, whole = Counter[Draft](), defaultdict[tuple[str, str], list[Call]](list)
    for call, terms in ((one.call, terms) for one, terms in asks if one.is_approved):
        if not call.facts:
            whole[terms.rule, call.tool].append(call)
        asked = _asked_commands(call, terms, rules)
        seen.update({replace(drafts.under(r, call.tool), run=run) for _, r, run in asked if run})
    for (name, tool), calls in whole.items():
        if drafts.may_relax(rules[name], tool):
            noes = [one.call for one in denied if one.call.tool == tool]
            for draft in drafts.for_whole_calls(drafts.under(rules[name], tool), calls, noes):
                seen[draft] = len(calls)
    ranked = sorted(seen, key=lambda draft: (-seen[draft], draft.name))
    return [draft for draft in ranked if seen[draft] >= LEAST]


def _never(rules: Rules, asks: Asks) -> list[str]:
    seen = Counter[str]()
    for call, terms in ((one.call, terms) for one, terms in asks if one.is_approved):
        left = (one for one, _, run in _asked_commands(call, terms, rules) if one.cover and not run)
        seen.update({one.cover.partition(" ")[0] if one.is_exact else one.cover for one in left})
    return sorted(name for name, count in seen.items() if count >= LEAST)


def _asked_commands(
    call: Call, terms: Terms, rules: Rules
) -> Iterator[tuple[Command, PolicyRule, str]]:
    """Each with the rule that asks, and the words of a `run` rule that may allow it, if any."""
    asking = {part.span: rules[part.rule] for part in terms.parts if part.how == "run"}
    for one in call.facts.commands if call.facts else ():
        if rule := asking.get(one.span):
            yield one, rule, drafts.prefix_of(one) if drafts.may_relax(rule, call.tool) else ""


def _is_safe(policy: Policy, chosen: list[Draft], denied: list[Answered]) -> bool:
    """Whether the last of these loads beside the others, and with them lets no denied call pass."""
    try:
        trial = drafts.pasted(policy, chosen)
    except PolicyError:
        return False
    draft = chosen[-1]
    (rule,) = (one for one in trial.rules if one.asking.rule == draft.name)
    read = rule.when.arguments if rule.when else ()
    for one in (one for one in denied if one.call.tool == draft.tool):
        arguments, facts = one.call.arguments, one.call.facts
        if not one.is_known or any(_is_partial(arguments.get(name)) for name in read):
            return False
        is_other = rule.run and facts and not any(map(rule.run.guard, facts.commands))
        if is_other and not is_abridged(arguments):
            continue
        if (rule.run and _is_partial(arguments)) or trial.decide(one.call).action == "allow":
            return False
    return True


def _is_partial(value: JsonValue) -> bool:
    """What is masked, erased or only a digest may have been anything."""
    return bool(what_is_lost(value)) or "[erased" in str(value)


def _tried(policy: Policy, chosen: list[Draft], asks: Asks) -> list[Suggestion]:
    """Those that people's answers bear out, with what each would have let pass."""
    trial, tools = drafts.pasted(policy, chosen), {draft.tool for draft in chosen}
    found = {draft.name: Suggestion(draft) for draft in chosen}
    misread = set()
    for one, terms in _judged(trial, (one for one, _ in asks if one.call.tool in tools)):
        if terms.action == "deny":  # A value is of a type that the new condition cannot read.
            misread.add(terms.rule)
        charges = [c for c in terms.charges if c.rule in found and terms.action == "allow"]
        for charge in charges:
            suggestion = found[charge.rule]
            suggestion.uses.append((one.call.at, charge.amount or Decimal(0)))
            suggestion.approved += one.is_approved
            suggestion.saves += one.was_asked and len(charges) == 1
            suggestion.saves_with_others += one.was_asked and len(charges) > 1
    return [
        one
        for name, one in found.items()
        if one.approved >= max(LEAST, 0.8 * (one.saves + one.saves_with_others))
        if name not in misread
    ]


def _limit(uses: list[tuple[datetime, Decimal]]) -> int:
    """The most that any 24 hours held, rounded up to its first digit."""
    window, used, most = deque[tuple[datetime, Decimal]](), Decimal(0), Decimal(1)
    for at, amount in sorted(uses):
        window.append((at, amount))
        used += amount
        while window[0][0] + _DAY <= at:
            used -= window.popleft()[1]
        most = max(most, used)
    unit: int = 10 ** most.adjusted()
    return math.ceil(most / unit) * unit


def _habits(asks: Asks) -> Iterator[Habit]:
    by_rule = defaultdict(list)
    for one, terms in asks:
        if one.was_asked:
            by_rule[terms.rule].append(one)
    for rule, some in by_rule.items():
        expired = sum(one.outcome == "expired" for one in some)
        yield Habit(rule, len(some), expired, [one.wait for one in some if one.is_approved])

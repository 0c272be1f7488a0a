"""A loaded policy: which terms a call gets."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Literal

from bot.policy import callers, limits, misspellings, parts
from bot.policy.callers import Callers
from bot.policy.conditions import Condition, ConditionError
from bot.policy.describers import searches, usage
from bot.policy.describers.calls import describe
from bot.policy.rule import Places, PolicyRule, settled
from bot.text.charges import why_over
from store.records.asks import Ask
from store.records.calls import Call
from store.records.facts import USUAL_ROLES, Roles, Why
from store.records.terms import Supersedes, Terms
from store.records.totals import Charge

CATCH_ALL = "*"
AUDIENCES = ("members", "guests", "outsiders", "bots")
Listen = Literal["auto", "everything", "mentions"]
ThreadContext = Literal["thread", "none"]


@dataclass(frozen=True)
class Talk:
    """Who may talk to the bot."""

    members: bool = True
    guests: bool = False
    outsiders: bool = False
    bots: bool = False
    people: tuple[str, ...] = ()
    """These principals may, whatever kind of account they have."""


@dataclass(frozen=True)
class _ForTool:
    """What the policy says of every call of a tool."""

    rules: Sequence[PolicyRule]
    """Those that cover it, and last the defaults."""
    redact: tuple[str, ...]
    is_api_tool: bool
    reads_names: bool
    """Whether one of its rules depends on who asks, or where."""
    has_limits: bool
    declared: Roles | None
    usual: Roles | None
    """Those of a coding agent's tool with its name, if any rule is about commands or paths."""


@dataclass(frozen=True)
class Policy:
    admins: tuple[str, ...]
    hash: str
    """Changes with the policy's meaning, and not with its comments or layout."""
    folder: Path
    """Where the files of `call:` and `preview:` are looked for."""
    talk: Talk
    rules: tuple[PolicyRule, ...]
    defaults: PolicyRule
    api_tools: tuple[str, ...]
    """Names and patterns."""
    places: Mapping[str, Places]
    """The principals, functions and channels that it names."""
    listen: Listen = "auto"
    """Which messages in its threads the bot answers."""
    context: ThreadContext = "thread"
    """Whether the agent also reads the thread's messages that were not addressed to it."""
    callers: Callers = field(default_factory=dict)
    tools: Mapping[str, Roles] = field(default_factory=dict)
    """The shell and file tools that it declares, by name or pattern."""
    read_only: usage.Table | None = None
    """The table of programs, if it changes that."""
    text: str = ""
    """As it was written."""
    path: Path | None = None
    """The file that it was read from."""
    files: Mapping[str, str] = field(default_factory=dict)
    """The SHA-256 of each file that its functions were loaded from, once they are."""
    secret: bytes = field(default=b"", repr=False)
    """Keys the digests of values that a running bot stores. Redis never sees it."""

    @property
    def version(self) -> str:
        """The hash, followed by one of its functions' files if it has any."""
        if not self.files:
            return self.hash
        code = hashlib.sha256(json.dumps(sorted(self.files.items())).encode()).hexdigest()[:8]
        return f"{self.hash}-{code}"

    def is_api_tool(self, name: str) -> bool:
        return self._for(name).is_api_tool

    def describe(self, call: Call) -> Call:
        """The call with its facts, if it is one of a shell or a file tool."""
        if call.facts or call.ask.kind != "approval":
            return call
        ask, known = call.ask, self._for(call.tool)
        # A caller that names no roles must not slip past the rules for commands and paths.
        if not (roles := known.declared or ask.roles or (call.caller and known.usual)):
            return call
        ask = ask if roles is ask.roles else ask.model_copy(update={"roles": roles})
        return call.model_copy(update={"ask": ask, "facts": describe(ask, self.read_only)})

    def decide(self, call: Call, totals: limits.Totals | None = None) -> Terms:
        """The terms of the first rule that matches, or else of the defaults.

        Each command and path of a call finds its own rule, and the strictest answer wins. A
        condition that cannot be evaluated denies. An ask with a warning is never allowed by a
        rule, and its terms offer no grant. Nor is a call that met a condition which seems to be
        misspelt; `reason` then holds the warning.

        A rule is passed over if the call would take it beyond a limit. If that rule asks, nothing
        after it lets the call pass unasked; and if it is strict, only a strict rule takes over.

        What its caller may not ask for is denied. A requester or channel that is merely named earns
        no allow: the call must be allowed without that name too, or else people are asked. Nor
        does it lead from a strict rule to one that is not.
        """
        terms = self._decide(call := self.describe(call), totals)
        if why := callers.denial(self.callers, call):
            return settled(terms, "deny", why).evolve(rule="callers", quiet=False, charges=())
        if terms.action == "deny" or not self._for(call.tool).reads_names:
            return terms
        if (proven := callers.proven(self.callers, call)) is call:
            return terms
        unnamed = self._decide(proven, totals)
        if terms.action == "ask":
            return unnamed if unnamed.is_strict and not terms.is_strict else terms
        if unnamed.action == "deny":
            return self._decide(call, totals, needs_a_person=True)
        return unnamed

    def to_look_for(self, call: Call, terms: Terms) -> dict[str, Any] | None:
        """What the caller of a described call should list on its disk, before anyone is asked."""
        facts = call.facts
        if terms.action == "deny" or not (facts and facts.workspace.looks and terms.parts):
            return None
        guards = (rule.read for rule in self.rules if rule.read and rule.action != "allow")
        names = sorted({name for patterns in guards for name in patterns.names})
        # Its second end is where its symlinks lead.
        each = [
            {"folder": one.ends[:2][-1], **asdict(one.search)}
            for one in searches.among(facts)
            if one.search
        ]
        is_open = any(part.why is Why.MAY_MATCH for part in terms.parts)
        return {"names": names, "searches": each} if names and each and is_open else None

    def _decide(
        self, call: Call, totals: limits.Totals | None, *, needs_a_person: bool = False
    ) -> Terms:
        ask, known = call.ask, self._for(call.tool)
        covering, redact, is_unchecked = known.rules, known.redact, known.is_api_tool
        if is_unchecked and redact:
            missed = misspellings.in_redact(redact, ask.arguments)
            redact += tuple(name for one in missed for name in one.near)
        tried: dict[int, bool] = {}
        doubts: list[str] = []
        rule = self.defaults

        def applies(candidate: PolicyRule) -> bool:
            nonlocal rule
            if candidate.when and id(candidate) not in tried:
                rule = candidate
                doubts.extend(candidate.doubts(ask.arguments) if is_unchecked else ())
                tried[id(candidate)] = candidate.when.holds(call)
            return tried.get(id(candidate), True)

        over: list[Charge] = []
        passed: list[Terms] = []
        met: list[parts.Answer] = []
        left = covering
        try:
            while True:
                answers = _answers(call, left, applies)
                met += answers
                charges = _charges(call, left, answers, totals or {}, self.secret)
                if not (full := {one.rule for one in charges if not one.fits}):
                    break
                over += [one for one in charges if not one.fits]
                passed += [r.asking for r in left if r.action == "ask" and r.asking.rule in full]
                left = [one for one in left if one.asking.rule not in full]
        except ConditionError as error:
            reason = f"The condition of {rule.asking.rule} cannot be evaluated: {error}."
            return settled(rule.asking, "deny", reason).evolve(redact=redact, quiet=False)
        is_warned = bool(ask.warning or doubts or needs_a_person or passed)
        terms = parts.add_up(answers, covering, call, may_allow=not is_warned)
        strict = next((one for one in passed if one.is_strict), None)
        if strict and terms.action != "deny" and not terms.is_strict:
            terms, charges = settled(strict, "deny", "No other strict rule takes over."), []
        if is_warned and terms.action != "deny":
            terms = terms.evolve(grant=None, covers=(), quiet=False, reason=next(iter(doubts), ""))
        if terms.action != "deny":
            terms = _superseding(terms, call, met, self.secret)
        if charges or over:
            terms = terms.evolve(charges=charges, over=over)
        if over and terms.action == "deny":
            terms = terms.evolve(reason=f"{terms.reason} {why_over(over[0])}")
        return terms if terms.redact == redact else terms.evolve(redact=redact)

    def has_limits(self, tool: str) -> bool:
        return self._for(tool).has_limits

    def clocks(self, tool: str) -> list[Condition]:
        """The conditions that read `now`, among the rules for a tool."""
        conditions = (rule.when for rule in self._for(tool).rules)
        return [when for when in conditions if when and "now" in when.variables]

    def misspelt_for(self, ask: Ask) -> dict[str, str]:
        """What seems misspelt in the rules for a call of `api_tools`, each under a lasting key."""
        found, known = {}, self._for(ask.tool)
        for rule in [one for one in known.rules if known.is_api_tool and (one.when or one.redact)]:
            for doubt in rule.doubts(ask.arguments):
                found[f"{rule.asking.rule_hash} when"] = (
                    f"{rule.keys['when']}: {doubt} No rule or grant lets such a call pass unasked "
                    "until the name is corrected, or the condition names both."
                )
            for one in misspellings.in_redact(rule.redact, ask.arguments):
                # A rule for several tools may well name what only another one has.
                if one.near or list(rule.tools) == [ask.tool]:
                    instead = (
                        f'"{one.near[0]}" was masked instead' if one.near else "it masked nothing"
                    )
                    found[f"{rule.asking.rule_hash} redact {one.written}"] = (
                        f'{rule.redact[one.written]}: redact names "{one.written}", which the call '
                        f"does not have, so {instead}."
                    )
        return found

    def guards(self, tool: str) -> bool:
        """Whether an ask or deny rule names this tool. A bare "*" speaks only of gated tools."""
        return self.guarded_at(tool) is not None

    def guarded_at(self, tool: str) -> str | None:
        """The "file:line" of the first such rule."""
        for rule in self.rules:
            for pattern, where in rule.tools.items():
                is_named = pattern != CATCH_ALL or (rule.has_patterns and self._for(tool).declared)
                if rule.action != "allow" and is_named and fnmatchcase(tool, pattern):
                    return where
        return None

    def principals(self) -> dict[str, str]:
        """Each user ID, group ID, @group and e-mail address, with its "file:line"."""
        return dict(self.places["principals"])

    def functions(self) -> dict[str, str]:
        """Each target of a `call:` or `preview:`, such as "hr.py:fn", with its "file:line"."""
        return dict(self.places["functions"])

    def channels(self) -> dict[str, str]:
        """Each channel ID that cards are sent to, with its "file:line"."""
        return dict(self.places["channels"])

    def outlines(self) -> list[Terms]:
        """The terms of each rule in order, and last those of the defaults."""
        return [rule.terms for rule in (*self.rules, self.defaults)]

    @cached_property
    def _for(self) -> Callable[[str], _ForTool]:
        """Callers choose the names, so only some are remembered."""
        return lru_cache(maxsize=1024)(self._work_out)

    def _work_out(self, tool: str) -> _ForTool:
        rules = [rule for rule in (*self.rules, self.defaults) if rule.covers(tool)]
        read = {name for rule in rules for one, _ in rule.expressions for name in one.variables}
        declared = (roles for name, roles in self.tools.items() if fnmatchcase(tool, name))
        has_patterns = any(rule.has_patterns for rule in self.rules)
        return _ForTool(
            rules=rules,
            redact=tuple(dict.fromkeys(name for rule in rules for name in rule.redact)),
            is_api_tool=any(tool == name or fnmatchcase(tool, name) for name in self.api_tools),
            reads_names=bool(read & {"requester", "requesters", "channel"}),
            has_limits=any(rule.limits for rule in rules),
            declared=next(declared, None),
            usual=USUAL_ROLES.get(tool) if has_patterns else None,
        )


def _answers(
    call: Call, rules: Sequence[PolicyRule], applies: Callable[[PolicyRule], bool]
) -> list[parts.Answer]:
    answers = parts.Judge(call.facts, rules, applies).answers() if call.facts else []
    return answers or [parts.Answer(next(r for r in rules if not r.has_patterns and applies(r)))]


def _charges(
    call: Call,
    rules: Sequence[PolicyRule],
    answers: Sequence[parts.Answer],
    totals: limits.Totals,
    secret: bytes,
) -> list[Charge]:
    """A rule about commands or paths counts each that it covers, or a compound would be one."""
    if not any(one.rule.limits for one in answers) or any(one.denies for one in answers):
        return []
    covered = Counter(one.rule.asking.rule for one in answers)
    return limits.merged(
        [
            limit.charge(name, call, covered[name] if rule.has_patterns else 1, totals, secret)
            for rule in rules
            if covered[(name := rule.asking.rule)]
            for limit in rule.limits
        ]
    )


def _superseding(terms: Terms, call: Call, answers: Sequence[parts.Answer], secret: bytes) -> Terms:
    """A rule supersedes even when its limit is full.

    A call without the value is denied, since nothing could ever withdraw it.
    """
    if not (rule := next((one.rule for one in answers if one.rule.supersedes), None)):
        return terms
    try:
        value = limits.digest_of_values(rule.supersedes, call, secret)
    except ConditionError as error:
        reason = f"What {rule.asking.rule} supersedes cannot be evaluated: {error}."
        return settled(rule.asking, "deny", reason).evolve(quiet=False)
    return terms.evolve(supersedes=Supersedes(value=value, tools=tuple(rule.tools)))

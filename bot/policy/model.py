"""A loaded policy: which terms a call gets, and whether the policy fits the agent's tools."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Literal

from bot.policy import callers, limits, misspellings, parts
from bot.policy.callers import Callers
from bot.policy.conditions import Condition, ConditionError
from bot.policy.describers import searches, usage
from bot.policy.describers.calls import describe
from bot.policy.errors import PolicyError, choose_from, suggest
from bot.policy.rule import Places, PolicyRule, settled
from bot.runner import ToolInfo
from bot.text.charges import why_over
from store.records.agent_tools import ROLES
from store.records.asks import Ask
from store.records.calls import Call
from store.records.facts import Roles, Why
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
        return any(name == pattern or fnmatchcase(name, pattern) for pattern in self.api_tools)

    def describe(self, call: Call) -> Call:
        """The call with its facts, if it is one of a shell or a file tool."""
        if call.facts or call.ask.kind != "approval":
            return call
        roles = self._declared(call.tool) or call.ask.roles
        # Or a caller that names no roles would slip past the rules for commands and paths.
        if not roles and call.caller and call.tool in ROLES and self._pattern_rules():
            roles = Roles(**ROLES[call.tool])
        if not roles:
            return call
        ask = call.ask.model_copy(update={"roles": roles})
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
        proven = callers.proven(self.callers, call)
        if terms.action == "deny" or proven is call or not self._reads_names(call.tool):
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

    def _reads_names(self, tool: str) -> bool:
        read = (one for rule in self.rules if rule.covers(tool) for one, _ in rule.expressions)
        return any(one.variables & {"requester", "requesters", "channel"} for one in read)

    def _decide(
        self, call: Call, totals: limits.Totals | None, *, needs_a_person: bool = False
    ) -> Terms:
        ask = call.ask
        covering = [rule for rule in (*self.rules, self.defaults) if rule.covers(ask.tool)]
        redact = tuple(dict.fromkeys(name for rule in covering for name in rule.redact))
        if is_unchecked := self.is_api_tool(ask.tool):
            missed = misspellings.in_redact(redact, ask.arguments)
            redact += tuple(name for one in missed for name in one.near)
        tried: dict[int, bool] = {}
        rule, doubts = self.defaults, list[str]()

        def applies(candidate: PolicyRule) -> bool:
            nonlocal rule
            if candidate.when and id(candidate) not in tried:
                rule = candidate
                doubts.extend(candidate.doubts(ask.arguments) if is_unchecked else ())
                tried[id(candidate)] = candidate.when.holds(call)
            return tried.get(id(candidate), True)

        left, over, passed = covering, list[Charge](), list[Terms]()
        met = list[parts.Answer]()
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
        return any(rule.limits and rule.covers(tool) for rule in self.rules)

    def clocks(self, tool: str) -> list[Condition]:
        """The conditions that read `now`, among the rules for a tool."""
        timed = (rule for rule in self.rules if rule.when and "now" in rule.when.variables)
        return [rule.when for rule in timed if rule.when and rule.covers(tool)]

    def misspelt_for(self, ask: Ask) -> dict[str, str]:
        """What seems misspelt in the rules for a call of `api_tools`, each under a lasting key."""
        found = {}
        rules = (*self.rules, self.defaults) if self.is_api_tool(ask.tool) else ()
        for rule in (rule for rule in rules if rule.covers(ask.tool)):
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
        return self._guarded_at(tool) is not None

    def check_tools(self, tools: Mapping[str, ToolInfo], *, more_tools: bool) -> None:
        """Raise PolicyError for a rule that would not do what it says with these tools."""
        known = [*tools, *self.api_tools]
        self._check_declared(tools, more_tools=more_tools)
        for rule in self.rules:
            for pattern, where in rule.tools.items():
                found = pattern == CATCH_ALL or any(fnmatchcase(name, pattern) for name in tools)
                if not found and not self._may_be_api_tool(pattern) and not more_tools:
                    hint = "If only the HTTP API asks about it, list it under api_tools."
                    if known:
                        hint = suggest(pattern, known, f"{choose_from(known)} {hint}")
                    raise PolicyError(f'{where}: the agent has no tool "{pattern}". {hint}')
            may_be_gained = more_tools and not set(rule.tools) <= set(self.api_tools)
            is_agents = may_be_gained or any(map(rule.covers, tools))
            if rule.asking.trust_thread and not is_agents:
                raise PolicyError(
                    f"{rule.keys['trust_thread']}: trust_thread has no effect on a tool of the "
                    "API, whose calls come from no thread. Remove it."
                )
            if rule.asking.edit and "edit" in rule.keys and not is_agents:
                raise PolicyError(
                    f"{rule.keys['edit']}: edit has no effect on a tool of the API, whose caller "
                    "runs its own arguments. Remove it."
                )
        for name, tool in tools.items():
            if not tool.gated and (place := self._guarded_at(name)):
                raise PolicyError(
                    f'{place}: "{name}" runs without approval, so this rule would never see it. '
                    'Give the tool approval_mode="always_require", or leave it out of the rule.'
                )
        for rule in (*self.rules, self.defaults):
            unseen = any(self._may_be_api_tool(pattern, besides=tools) for pattern in rule.tools)
            if not unseen and not (more_tools and any(name not in tools for name in rule.tools)):
                _check_arguments(rule, {n: tool for n, tool in tools.items() if rule.covers(n)})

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

    def _declared(self, tool: str) -> Roles | None:
        return next((roles for name, roles in self.tools.items() if fnmatchcase(tool, name)), None)

    def _pattern_rules(self) -> list[PolicyRule]:
        return [rule for rule in self.rules if rule.has_patterns]

    def _check_declared(self, tools: Mapping[str, ToolInfo], *, more_tools: bool) -> None:
        for pattern, roles in self.tools.items():
            where = self.places["tools"][pattern]
            found = [tool for name, tool in tools.items() if fnmatchcase(name, pattern)]
            if not (found or more_tools or self._may_be_api_tool(pattern)):
                hint = suggest(pattern, tools, "If it is the API's, list it under api_tools.")
                raise PolicyError(f'{where}: the agent has no tool "{pattern}". {hint}')
            for tool in found:
                for name in sorted(roles.arguments - set(tool.parameters)):
                    hint = suggest(name, tool.parameters)
                    raise PolicyError(f'{where}: {tool.name} has no argument "{name}". {hint}')
        for rule in self._pattern_rules():
            for pattern, where in rule.tools.items():
                is_declared = any(_overlap(pattern, name) for name in self.tools)
                if not (is_declared or self._may_be_api_tool(pattern, besides=tools)):
                    raise PolicyError(
                        f"{where}: {rule.asking.rule} is about commands or paths, but covers no "
                        "shell or file tool. Declare yours under tools, or for a coding agent "
                        'write api_tools: "*".'
                    )

    def _may_be_api_tool(self, pattern: str, besides: Collection[str] = ()) -> bool:
        """Whether a rule's pattern can match one of `api_tools` that is not among `besides`."""
        return pattern not in besides and any(
            _overlap(pattern, listed) for listed in self.api_tools if listed not in besides
        )

    def _guarded_at(self, tool: str) -> str | None:
        for rule in self.rules:
            for pattern, where in rule.tools.items():
                is_named = pattern != CATCH_ALL or (rule.has_patterns and self._declared(tool))
                if rule.action != "allow" and is_named and fnmatchcase(tool, pattern):
                    return where
        return None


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


def _overlap(one: str, other: str) -> bool:
    """Whether some name could match both. Two patterns are compared by their fixed ends."""
    first, second = (re.split(r"[*?]|\[.+?]", pattern) for pattern in (one, other))
    if len(first) == 1 or len(second) == 1:
        return fnmatchcase(one, other) if len(first) == 1 else fnmatchcase(other, one)
    starts = first[0].startswith(second[0]) or second[0].startswith(first[0])
    return starts and (first[-1].endswith(second[-1]) or second[-1].endswith(first[-1]))


def _check_arguments(rule: PolicyRule, tools: Mapping[str, ToolInfo]) -> None:
    parameters = sorted({name for tool in tools.values() for name in tool.parameters})
    owner = f"{next(iter(tools))} has no" if len(tools) == 1 else "none of the tools has an"

    def refuse(name: str, where: str, advice: str = "") -> PolicyError:
        choices = choose_from(parameters) if parameters else "Remove it."
        hint = suggest(name, parameters, f"{choices} {advice}")
        return PolicyError(f'{where}: {owner} argument "{name}". {hint}')

    for expression, where in rule.expressions:
        for name in expression.arguments:
            if name not in parameters:
                raise refuse(name, where)
    # Such a comparison is never equal, so a strict rule would silently not apply.
    for name, literal, kind in rule.when.text.comparisons() if rule.when else ():
        types = {tool.types.get(name) for tool in tools.values() if name in tool.parameters}
        if len(types) == 1 and (wanted := types.pop()) not in (None, kind):
            hint = f"Write a {wanted}, {'in' if wanted == 'string' else 'without'} quotes."
            if (wanted, kind) == ("string", "number"):
                hint += f" To compare numbers, write double(args.{name})."
            raise PolicyError(
                f"{rule.keys['when']}: args.{name} is a {wanted}, but {literal} is a {kind}. {hint}"
            )
    folded = {name.casefold() for name in parameters}
    for name, where in rule.redact.items():
        if not {name.casefold(), name.partition(".")[0].casefold()} & folded:
            raise refuse(name, where, f"For a field inside an argument, write ARGUMENT.{name}.")

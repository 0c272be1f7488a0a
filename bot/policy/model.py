"""A loaded policy: which terms a call gets, and whether the policy fits the agent's tools."""

import hashlib
import json
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

from bot.policy import misspellings
from bot.policy.conditions import Condition, ConditionError
from bot.policy.errors import PolicyError, choose_from, suggest
from bot.runner import ToolInfo
from store.records.asks import Arguments, Ask
from store.records.calls import Call
from store.records.terms import RuleAction, Terms

CATCH_ALL = "*"
AUDIENCES = ("members", "guests", "outsiders", "bots")
Listen = Literal["auto", "everything", "mentions"]
ThreadContext = Literal["thread", "none"]

Places = Mapping[str, str]
"""Names, each with the "file:line" where it is first written."""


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
class PolicyRule:
    tools: Places
    asking: Terms
    """The terms if people are asked, which a warning brings about even under `allow`."""
    redact: Places
    action: RuleAction = "ask"
    reason: str = ""
    when: Condition | None = None
    keys: Places = field(default_factory=dict)
    """Those that it sets itself."""

    def covers(self, tool: str) -> bool:
        return any(fnmatchcase(tool, pattern) for pattern in self.tools)

    def doubts(self, arguments: Arguments) -> Iterator[str]:
        """A sentence for each name that its condition seems to misspell."""
        for one in misspellings.in_condition(self.when, arguments) if self.when else ():
            yield (
                f'The condition of {self.asking.rule} reads "{one.written}", but the call has '
                f'"{one.near[0]}", so the rule may not have worked.'
            )

    def terms(self) -> Terms:
        if self.action == "ask":
            return self.asking
        return _settled(self.asking, self.action, self.reason)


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
    text: str = ""
    """As it was written."""
    path: Path | None = None
    """The file that it was read from."""
    files: Mapping[str, str] = field(default_factory=dict)
    """The SHA-256 of each file that its functions were loaded from, once they are."""

    @property
    def version(self) -> str:
        """The hash, followed by one of its functions' files if it has any."""
        code = hashlib.sha256(json.dumps(sorted(self.files.items())).encode()).hexdigest()[:8]
        return f"{self.hash}-{code}" if self.files else self.hash

    def is_api_tool(self, name: str) -> bool:
        return any(name == pattern or fnmatchcase(name, pattern) for pattern in self.api_tools)

    def decide(self, call: Call) -> Terms:
        """The terms of the first rule that matches, or else of the defaults.

        A condition that cannot be evaluated denies. An ask with a warning is never allowed by a
        rule, and its terms offer no grant. Nor is a call that met a condition which seems to be
        misspelt; `reason` then holds the warning.
        """
        ask = call.ask
        covering = [rule for rule in (*self.rules, self.defaults) if rule.covers(ask.tool)]
        redact = tuple(dict.fromkeys(name for rule in covering for name in rule.redact))
        is_unchecked, doubt = self.is_api_tool(ask.tool), ""
        if is_unchecked:
            missed = misspellings.in_redact(redact, ask.arguments)
            redact += tuple(name for one in missed for name in one.near)
        for rule in covering:
            if is_unchecked and not doubt:
                doubt = next(rule.doubts(ask.arguments), "")
            try:
                if rule.when and not rule.when.holds(call):
                    continue
            except ConditionError as error:
                reason = f"The condition of {rule.asking.rule} cannot be evaluated: {error}."
                return _settled(rule.asking, "deny", reason).evolve(redact=redact, quiet=False)
            break
        if (ask.warning or doubt) and rule.action != "deny":
            return rule.asking.evolve(redact=redact, grant=None, quiet=False, reason=doubt)
        return rule.terms().evolve(redact=redact)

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
        return [rule.terms() for rule in (*self.rules, self.defaults)]

    def _may_be_api_tool(self, pattern: str, besides: Collection[str] = ()) -> bool:
        """Whether a rule's pattern can match one of `api_tools` that is not among `besides`."""
        return pattern not in besides and any(
            _overlap(pattern, listed) for listed in self.api_tools if listed not in besides
        )

    def _guarded_at(self, tool: str) -> str | None:
        for rule in self.rules:
            for pattern, where in rule.tools.items():
                if rule.action != "allow" and pattern != CATCH_ALL and fnmatchcase(tool, pattern):
                    return where
        return None


def _overlap(one: str, other: str) -> bool:
    """Whether some name could match both. Two patterns are compared by their fixed ends."""
    first, second = (re.split(r"[*?]|\[.+?]", pattern) for pattern in (one, other))
    if len(first) == 1 or len(second) == 1:
        return fnmatchcase(one, other) if len(first) == 1 else fnmatchcase(other, one)
    starts = first[0].startswith(second[0]) or second[0].startswith(first[0])
    return starts and (first[-1].endswith(second[-1]) or second[-1].endswith(first[-1]))


def _settled(terms: Terms, action: RuleAction, reason: str) -> Terms:
    """The terms of a call that nobody is asked about."""
    return terms.evolve(
        action=action, reason=reason, stages=(), remind=(), preview=None, edit=False, grant=None
    )


def _check_arguments(rule: PolicyRule, tools: Mapping[str, ToolInfo]) -> None:
    parameters = sorted({name for tool in tools.values() for name in tool.parameters})
    owner = f"{next(iter(tools))} has no" if len(tools) == 1 else "none of the tools has an"

    def refuse(name: str, where: str, advice: str = "") -> PolicyError:
        choices = choose_from(parameters) if parameters else "Remove it."
        hint = suggest(name, parameters, f"{choices} {advice}")
        return PolicyError(f'{where}: {owner} argument "{name}". {hint}')

    for name in rule.when.arguments if rule.when else ():
        if name not in parameters:
            raise refuse(name, rule.keys["when"])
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

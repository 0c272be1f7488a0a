"""One rule of a policy."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from fnmatch import translate
from functools import cached_property

from bot.policy import misspellings
from bot.policy.conditions import Condition, Expression
from bot.policy.limits import Limit
from bot.policy.path_patterns import PathPatterns
from bot.policy.run_patterns import RunPatterns
from store.records.asks import Arguments
from store.records.terms import RuleAction, Terms

Places = Mapping[str, str]
"""Names, each with the "file:line" where it is first written."""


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
    run: RunPatterns | None = None
    read: PathPatterns | None = None
    write: PathPatterns | None = None
    limits: tuple[Limit, ...] = ()
    supersedes: tuple[Expression, ...] = ()

    @property
    def expressions(self) -> list[tuple[Expression, str]]:
        """All the CEL that it has, each with its "file:line"."""
        own = [(self.when, self.keys["when"])] if self.when else []
        limited = [(one, limit.where) for limit in self.limits for one in limit.expressions]
        return [*own, *limited, *((one, self.keys["supersedes"]) for one in self.supersedes)]

    @cached_property
    def has_patterns(self) -> bool:
        """Whether it is about commands or paths, and not about whole calls."""
        return bool(self.run or self.read or self.write)

    @property
    def patterns(self) -> list[tuple[str, str]]:
        """Each with its key."""
        keyed = {"run": self.run, "read": self.read, "write": self.write}
        return sorted((key, one) for key, some in keyed.items() if some for one in some.written)

    def covers(self, tool: str) -> bool:
        return bool(self._tools.match(tool))

    @cached_property
    def _tools(self) -> re.Pattern[str]:
        return re.compile("|".join(map(translate, self.tools)))

    def doubts(self, arguments: Arguments) -> Iterator[str]:
        """A sentence for each name that its condition seems to misspell."""
        for one in misspellings.in_condition(self.when, arguments) if self.when else ():
            yield (
                f'The condition of {self.asking.rule} reads "{one.written}", but the call has '
                f'"{one.near[0]}", so the rule may not have worked.'
            )

    @cached_property
    def terms(self) -> Terms:
        if self.action == "ask":
            return self.asking
        return settled(self.asking, self.action, self.reason)


def settled(terms: Terms, action: RuleAction, reason: str) -> Terms:
    """The terms of a call that nobody is asked about."""
    return terms.evolve(
        action=action, reason=reason, stages=(), remind=(), preview=None, edit=False, grant=None
    )

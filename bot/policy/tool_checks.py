"""Whether a policy fits the agent's tools."""

import re
from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase

from bot.policy.errors import PolicyError, choose_from, suggest
from bot.policy.model import CATCH_ALL, Policy
from bot.policy.rule import PolicyRule
from bot.runner import ToolInfo


def check_tools(policy: Policy, tools: Mapping[str, ToolInfo], *, more_tools: bool) -> None:
    """Raise PolicyError for a rule that would not do what it says with these tools."""
    known = [*tools, *policy.api_tools]
    _check_declared(policy, tools, more_tools=more_tools)
    for rule in policy.rules:
        for pattern, where in rule.tools.items():
            found = pattern == CATCH_ALL or any(fnmatchcase(name, pattern) for name in tools)
            if not found and not _may_be_api_tool(policy, pattern) and not more_tools:
                hint = "If only the HTTP API asks about it, list it under api_tools."
                if known:
                    hint = suggest(pattern, known, f"{choose_from(known)} {hint}")
                raise PolicyError(f'{where}: the agent has no tool "{pattern}". {hint}')
        may_be_gained = more_tools and not set(rule.tools) <= set(policy.api_tools)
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
        if not tool.gated and (place := policy.guarded_at(name)):
            raise PolicyError(
                f'{place}: "{name}" runs without approval, so this rule would never see it. '
                'Give the tool approval_mode="always_require", or leave it out of the rule.'
            )
    for rule in (*policy.rules, policy.defaults):
        unseen = any(_may_be_api_tool(policy, pattern, besides=tools) for pattern in rule.tools)
        if not unseen and not (more_tools and any(name not in tools for name in rule.tools)):
            _check_arguments(rule, {n: tool for n, tool in tools.items() if rule.covers(n)})


def _check_declared(policy: Policy, tools: Mapping[str, ToolInfo], *, more_tools: bool) -> None:
    for pattern, roles in policy.tools.items():
        where = policy.places["tools"][pattern]
        found = [tool for name, tool in tools.items() if fnmatchcase(name, pattern)]
        if not (found or more_tools or _may_be_api_tool(policy, pattern)):
            hint = suggest(pattern, tools, "If it is the API's, list it under api_tools.")
            raise PolicyError(f'{where}: the agent has no tool "{pattern}". {hint}')
        for tool in found:
            for name in sorted(roles.arguments - set(tool.parameters)):
                hint = suggest(name, tool.parameters)
                raise PolicyError(f'{where}: {tool.name} has no argument "{name}". {hint}')
    for rule in (rule for rule in policy.rules if rule.has_patterns):
        for pattern, where in rule.tools.items():
            is_declared = any(_overlap(pattern, name) for name in policy.tools)
            if not (is_declared or _may_be_api_tool(policy, pattern, besides=tools)):
                raise PolicyError(
                    f"{where}: {rule.asking.rule} is about commands or paths, but covers no "
                    "shell or file tool. Declare yours under tools, or for a coding agent "
                    'write api_tools: "*".'
                )


def _may_be_api_tool(policy: Policy, pattern: str, besides: Collection[str] = ()) -> bool:
    """Whether a rule's pattern can match one of `api_tools` that is not among `besides`."""
    return pattern not in besides and any(
        _overlap(pattern, listed) for listed in policy.api_tools if listed not in besides
    )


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

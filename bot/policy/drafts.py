"""Allow rules that some calls bring to mind, and their YAML. Nothing here says that one is safe."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import lru_cache

from bot.policy.describers import shell, usage
from bot.policy.loader import parse_policy
from bot.policy.model import Policy
from bot.policy.rule import PolicyRule
from bot.policy.run_patterns import READ_ONLY
from bot.policy.yaml_tree import Node, read_tree
from store.records.agent_tools import ROLES
from store.records.calls import Call
from store.records.facts import Command, Workspace

_AMOUNT = re.compile(r"(?ia)(?:\w*_)?(?:amount|total|price|cost|sum|cents)(?:_(?!id)[a-z]+|cents)?")
_CODE = re.compile(r"(?i)(?:.*_)?(?:command|cmd|argv|script|code|sql|statement|expression)s?")
"""The names of arguments with which a tool runs whatever it is given."""
_PLAIN_WORDS = re.compile(r"[\w./+-][\w./:+-]*(?: [\w./:+-]+)*", re.ASCII)
_ROUTINE = re.compile(
    r"\S+|git (?:add|commit|mv|switch)|kubectl get|(?:npm|pnpm|yarn|bun|mise) run \S+"
    r"|.+ (?:test|build|lint|check|typecheck|fmt|format|vet|clippy|tsc|eslint|prettier|jest|vitest"
    r"|pytest|mypy|validate|plan|status|list|show|view|describe|diff|logs?)"
)
"""Of any other, such as `gdb app`, nobody knows what its flags may run."""
_CONTINUATIONS = ("x", "run x", r"-exec sh \;")
_ROOMY = 10**17


@dataclass(frozen=True)
class Draft:
    tool: str
    above: str
    """The rule that asks about its calls today."""
    run: str = ""
    conditions: tuple[str, ...] = ()
    sum: str = ""
    about: str = ""
    most: int = _ROOMY
    """In a day."""

    @property
    def name(self) -> str:
        what = self.run or f"{self.tool} {self.about}".strip()
        tool = f" in {self.tool}" if self.run else ""
        return f"{what}{tool}, unasked" + ("" if self.above == "defaults" else f" ({self.above})")

    def as_yaml(self) -> str:
        """Every text is a JSON string, which YAML takes as it is."""
        texts = {"name": self.name, "tool": self.tool, "run": self.run}
        texts["when"] = " && ".join(self.conditions)
        lines = [f"{key}: {_as_json(text)}" for key, text in texts.items() if text]
        lines += ["action: allow", *(["quiet: true"] if self.run else [])]
        limit = f"{self.sum and f'sum: {self.sum}, '}max: {self.most}, per: 1d"
        if len(self.conditions) > 1:  # Such as a currency. The rule for the next would be alike.
            limit += f", name: {_as_json(self.name)}"
        lines += ["limits:", f"  - {{{limit}}}"]
        return "- " + "\n  ".join(lines)


def pasted(policy: Policy, drafts: Sequence[Draft]) -> Policy:
    """The policy with each draft's own text where it belongs. Raises PolicyError."""
    top = _plain(read_tree(policy.text, "the policy"))
    assert isinstance(top, dict)
    written = top.get("rules") or []
    rules: list[object] = []
    own = written if isinstance(written, list) else [written]
    for rule, fields in zip((*policy.rules, policy.defaults), (*own, None), strict=True):
        for draft in (one for one in drafts if one.above == rule.asking.rule):
            rules += map(_plain, read_tree(draft.as_yaml(), draft.name).items())
        rules += [fields] if fields else []
    return parse_policy(_as_json(top | {"rules": rules}), folder=policy.folder)


def may_relax(rule: PolicyRule, tool: str) -> bool:
    """Not a rule that names the command, needs two people or has a limit: each asks on purpose."""
    votes = sum(stage.quorum for stage in rule.asking.stages)
    is_plain = tool.isprintable() and not re.search(r"[*?\[“”‘’]|\s", tool)  # noqa: RUF001
    return is_plain and votes == 1 and not (rule.has_patterns or rule.limits)


def under(rule: PolicyRule, tool: str) -> Draft:
    """A draft that takes no call but those of this rule, so that it hides no later one."""
    return Draft(tool, rule.asking.rule, conditions=(f"({rule.when.source})",) if rule.when else ())


def prefix_of(command: Command) -> str:
    """The words of a `run` rule for it. Empty if what follows them would decide what runs."""
    if command.read_only:
        return READ_ONLY
    prefix = command.cover
    if command.is_exact or command.is_inner or not _PLAIN_WORDS.fullmatch(prefix):
        return ""
    return prefix if _ROUTINE.fullmatch(prefix) and _is_closed(prefix) else ""


@lru_cache(maxsize=1000)
def _is_closed(prefix: str) -> bool:
    """Whether it stays one and the same command, whatever follows. `git` and `find` do not."""
    workspace = Workspace(folder="/project", root="/project", home="/home")
    found = [
        shell.describe_command(f"{prefix} {more}", workspace, usage.built_in()).commands
        for more in _CONTINUATIONS
    ]
    is_same = all(one[0].cover == prefix and not one[0].is_exact for one in found[:-1])
    return is_same and all(len(commands) == 1 for commands in found)


def for_whole_calls(base: Draft, approved: list[Call], denied: list[Call]) -> Iterator[Draft]:
    """The tool as such, or else its amounts below all that people have denied."""
    names = {name for call in approved for name in call.arguments}
    if base.tool in ROLES or any(map(_CODE.fullmatch, names)):
        return
    if not (amounts := sorted(filter(_AMOUNT.fullmatch, names))):
        yield from [] if denied else [base]
    if len(amounts) != 1:
        return
    if "currency" not in names:
        yield from _below_a_bound(base, amounts[0], approved, denied)
    currencies = {
        str(call.arguments["currency"]) for call in approved if call.arguments.get("currency")
    }
    for currency in sorted(filter(re.compile("[A-Za-z]{3}").fullmatch, currencies)):
        condition = f'has(args.currency) && args.currency == "{currency}"'
        draft = replace(base, conditions=(*base.conditions, condition), about=f" {currency}")
        calls = [call for call in approved if call.arguments.get("currency") == currency]
        yield from _below_a_bound(draft, amounts[0], calls, denied)


def _below_a_bound(
    base: Draft, name: str, approved: list[Call], denied: list[Call]
) -> Iterator[Draft]:
    lowest = min(_amounts(denied, name), default=Decimal("inf"))
    if not (amounts := sorted(one for one in _amounts(approved, name) if one < lowest)):
        return
    usual = amounts[(len(amounts) - 1) * 9 // 10]  # One large yes says nothing of the next.
    bound = f"{max(one for one in amounts if one <= 2 * usual).normalize():f}"
    is_text = any(isinstance(call.arguments.get(name), str) for call in approved)
    value = f"double(args.{name})" if is_text else f"args.{name}"
    conditions = (*base.conditions, f"has(args.{name})", f"{value} > 0", f"{value} <= {bound}")
    yield replace(
        base, conditions=conditions, sum=f"args.{name}", about=f"up to {bound}{base.about}"
    )


def _amounts(calls: list[Call], name: str) -> Iterator[Decimal]:
    texts = (str(call.arguments.get(name)) for call in calls)
    numbers = (Decimal(text) for text in texts if re.fullmatch(r"[0-9]{1,15}(\.[0-9]+)?", text))
    return filter(None, numbers)


def _plain(node: Node) -> object:
    if isinstance(node.value, dict):
        return {key: _plain(inner) for key, inner in node.value.items()}
    return [*map(_plain, node.value)] if isinstance(node.value, list) else node.value


def _as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)

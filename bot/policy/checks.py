"""Refusing rules that are well formed, but could never work."""

import re
from datetime import timedelta
from fnmatch import fnmatchcase
from functools import partial
from itertools import pairwise

from bot.policy import keys, values
from bot.policy.errors import PolicyError
from bot.policy.forms import fields_of
from bot.policy.model import CATCH_ALL
from bot.policy.rule import PolicyRule
from bot.policy.yaml_tree import Fields, Node
from bot.rules.working_hours import clock_of
from bot.text.durations import LONGEST, format_duration
from store.records.terms import RuleAction, Terms


def check_keys(own: Fields, action: RuleAction) -> None:
    for name, node in own.items():
        if action not in (actions := keys.RULE[name].actions):
            raise node.error(
                f"{name} has no effect under action: {action}; it is for {' and '.join(actions)} "
                f"rules. Remove {name}, or change the action."
            )


def check_compared_tools(rule: PolicyRule) -> None:
    for tool in rule.when.text.compared_texts("tool") if rule.when else ():
        if not rule.covers(tool):
            raise PolicyError(
                f'{rule.keys["when"]}: tool is never "{tool}" in this rule, which covers only '
                f"{', '.join(rule.tools)}. Correct the name, or add it under tool."
            )


def check_stages(layers: list[Fields], own: Fields) -> None:
    for name in keys.STAGE:
        if name in own and not any(fields[name] is own[name] for fields in layers):
            raise own[name].error(
                f"{name} has no effect, since each stage sets its own. Remove it."
            )


def check_reached(rule: PolicyRule, earlier: list[PolicyRule], node: Node) -> None:
    def hides(other: PolicyRule, pattern: str) -> bool:
        if other.limits:
            return False
        if other.when and other.when.source != (rule.when and rule.when.source):
            return False
        if other.has_patterns and not (rule.has_patterns and {*rule.patterns} <= {*other.patterns}):
            return False
        if not re.search(r"[*?\[]", pattern):
            return other.covers(pattern)
        return any(
            wider in (pattern, CATCH_ALL)
            or (not re.search(r"[?\[]", wider + pattern) and fnmatchcase(pattern, wider))
            for wider in other.tools
        )

    hiders = [next((r for r in earlier if hides(r, pattern)), None) for pattern in rule.tools]
    if all(hiders) and hiders[0]:
        first = hiders[0].asking.rule
        raise node.error(
            f"{rule.asking.rule} is never reached, since {first} takes all of its calls. "
            f"Move it above {first}, or merge the two."
        )


def check_quorums(terms: Terms, layers: list[Fields], stages: Node | None) -> None:
    """Only people listed one by one can be counted. A group or a function may bring any number."""
    everyone: set[str] = set()
    needed = 0
    for stage, fields in zip(terms.stages, layers, strict=True):
        people = terms.who_may_answer(stage)
        if not all(map(values.is_one_person, people)):
            continue
        if stage.quorum > len(people):
            raise fields["quorum"].error(
                f"{terms.rule} needs {stage.quorum} approvals, but only {len(people)} can answer. "
                "Lower the quorum or add approvers."
            )
        everyone |= people
        needed += stage.quorum
    if stages and needed > len(everyone):
        raise stages.error(
            f"these stages need {needed} different people, but only {len(everyone)} can answer. "
            "Add approvers: one person counts once."
        )


def check_clocks(terms: Terms, layers: list[Fields], own: Fields, defaults: Fields) -> None:
    hours, clock = (defaults | own).get("hours"), clock_of(terms.hours)
    said = partial(format_duration, clock=clock)

    def check_in_time(what: str, after: timedelta, node: Node) -> None:
        if terms.expire and after >= terms.expire:
            raise node.error(
                f"the {what} at {said(after)} is never reached, since the request expires after "
                f"{said(terms.expire)}. Make it sooner, or raise expire."
            )

    # A rule may well expire before reminders, or a ladder, that it only inherits.
    if "remind" in own and terms.remind:
        check_in_time("reminder", terms.remind[0], own["remind"])
    lengths = [*terms.remind, terms.expire or timedelta(0)]
    for stage, fields in zip(terms.stages, layers, strict=True):
        if not (times := [rung.after for rung in stage.ladder]):
            continue
        lengths += times
        rungs = fields["escalate"].items()
        for (before, after), rung in zip(pairwise(times), rungs[1:], strict=True):
            if after <= before:
                raise fields_of(rung, keys.RUNG)["after"].error(
                    f"{said(after)} is not later than the rung before, at {said(before)}. Each "
                    f"counts from the opening of the stage. Did you mean {said(before + after)}?"
                )
        is_inherited = fields["escalate"] is defaults.get("escalate")
        if ("escalate" in own or "stages" in own) and not is_inherited:
            check_in_time("rung", times[-1], rungs[-1])
    if hours and max(lengths) / clock.week > LONGEST / timedelta(weeks=1):
        raise own.get("expire", hours).error(
            f"{said(max(lengths))} of working time takes over ten years with these hours. "
            "Shorten it, or widen the hours."
        )

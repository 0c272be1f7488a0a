"""Refusing rules that are well formed, but could never work."""

import re
from datetime import timedelta
from fnmatch import fnmatchcase

from bot.policy import values
from bot.policy.model import CATCH_ALL, PolicyRule
from bot.policy.yaml_tree import Fields, Node
from bot.rules.durations import LONGEST, format_duration
from bot.rules.working_hours import shift_length
from store.records.terms import Terms


def check_reached(rule: PolicyRule, earlier: list[PolicyRule], node: Node) -> None:
    def hides(other: PolicyRule, pattern: str) -> bool:
        if other.when and other.when.source != (rule.when and rule.when.source):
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
        people = {*stage.principals, *terms.admins}
        if not all(map(values.is_one_person, people)):
            continue
        if stage.quorum > len(people):
            raise fields["quorum"].error(
                f"{terms.rule} needs {stage.quorum} approvals, but only {len(people)} can answer, "
                "admins included. Lower the quorum or add approvers."
            )
        everyone |= people
        needed += stage.quorum
    if stages and needed > len(everyone):
        raise stages.error(
            f"these stages need {needed} different people, but only {len(everyone)} can answer, "
            "admins included. Add approvers: one person counts once."
        )


def check_clocks(terms: Terms, layers: list[Fields], own: Fields, defaults: Fields) -> None:
    hours = (defaults | own).get("hours")
    inherited = defaults.get("escalate")
    lengths = [*terms.remind, terms.expire or timedelta(0)]
    for stage, fields in zip(terms.stages, layers, strict=True):
        lengths += (rung.after for rung in stage.ladder)
        # A rule may well expire before a ladder that it only inherits.
        written = ("escalate" in own or "stages" in own) and fields.get("escalate") is not inherited
        if written and stage.ladder and terms.expire and stage.ladder[-1].after >= terms.expire:
            last = fields["escalate"].items()[-1]
            raise last.error(
                f"the rung at {format_duration(stage.ladder[-1].after)} is never reached, since "
                f"the request expires after {format_duration(terms.expire)}. "
                "Make it sooner, or raise expire."
            )
    if hours and terms.hours:
        week = shift_length(terms.hours) * len(terms.hours.days)
        if max(lengths) / week > LONGEST / timedelta(weeks=1):
            raise own.get("expire", hours).error(
                f"{format_duration(max(lengths))} of working time takes over ten years with these "
                "hours. Shorten it, or widen the hours."
            )

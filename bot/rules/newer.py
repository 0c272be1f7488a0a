"""What a newer request does to an older one."""

from fnmatch import fnmatchcase

from bot.rules.remarks import ask_again
from bot.rules.step import Step
from bot.rules.titles import label
from store.records.requests import Request, Status
from store.records.terms import Terms

_ASKED_AGAIN = "{it} had not started when a newer run was approved, so it needs a yes once more."


def comes_before(one: Request, other: Request) -> bool | None:
    """By their caller's word, if it gave that: an older run may well be the later to ask."""
    first, second = one.origin.sequence, other.origin.sequence
    if one.series != other.series or first is None or second is None:
        return None
    return first < second


def supersedes(terms: Terms, other: Terms, tool: str) -> bool:
    """Whether a request on these terms withdraws an older one on the `other`, for this tool."""
    own, theirs = terms.supersedes, other.supersedes
    if not (own and theirs and own.value == theirs.value):
        return False
    return any(fnmatchcase(tool, pattern) for pattern in own.tools)


def withdraw(step: Step, newer: Request) -> Step:
    reason = f"It was replaced by {_name(newer, step.request)}."
    return step.settle(Status.CANCELLED, "cancel", operator="a newer request", reason=reason)


def warn(step: Step, approved: Request) -> Step:
    """It counts as a remark does, so that no yes counts from a view that lacks the warning."""
    request = step.request
    step = step.set(overtaken_by=_name(approved, request), remark_count=request.remark_count + 1)
    return ask_again(step.audit("overtaken", newer=approved.id), _ASKED_AGAIN)


def _name(newer: Request, older: Request) -> str:
    """Its values are shown only to those who could see them anyway."""
    readers = {(one.caller, one.place.channel, one.terms.channel) for one in (newer, older)}
    return label(newer) if len(readers) == 1 else f"request {newer.id}"

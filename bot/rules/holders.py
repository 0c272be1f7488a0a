"""Writing into the audit trail who has a request, whenever that changes."""

from dataclasses import replace

from pydantic import JsonValue

from bot.rules.step import Step

MOST_RECORDED = 6
"""So that an event does not grow with the size of a group."""
_MOVES = tuple(
    f"request.{what}"
    for what in ("opened", "escalated", "reassigned", "voted", "edited", "passed_on", "undelivered")
)


def audit_holders(step: Step) -> Step:
    """Name them in the event that moved the request, or else in one of its own."""
    before, now = step.before.routing, step.request.routing
    if not now.asked or (now.asked, now.covered) == (before.asked, before.covered):
        return step
    moves = [index for index, event in enumerate(step.events) if event.event in _MOVES]
    if not moves:
        step = step.audit("passed")
        moves = [len(step.events) - 1]
    holders: dict[str, JsonValue] = {"with": list(now.asked[:MOST_RECORDED])}
    if len(now.asked) > MOST_RECORDED:
        holders["with_more"] = len(now.asked) - MOST_RECORDED
    if now.covered:
        holders["away"] = list(now.covered[:MOST_RECORDED])
    events = list(step.events)
    events[moves[-1]] = events[moves[-1]].evolve(details=events[moves[-1]].details | holders)
    return replace(step, events=tuple(events))

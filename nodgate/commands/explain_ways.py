"""Every way in which a call could be approved under its terms."""

from collections.abc import Iterator

from bot.rules import escalation
from bot.text.durations import format_duration
from store.records.requests import Request


def ways(request: Request, *, has_agent: bool) -> Iterator[tuple[str, str]]:
    """Each as a word for programs and a sentence for people."""
    terms = request.terms
    admins = ", ".join(terms.admins)
    for number, stage in enumerate(terms.stages):
        at = f"At stage {number + 1}: " if terms.stages[1:] else ""
        rungs = escalation.rungs(request.routed(stage=number))
        named = ", ".join((*stage.approvers, *stage.silent))
        yield "vote", f"{at}{stage.quorum} of {named} approve."
        for rung in rungs:
            who = ", ".join(rung.to) + ("" if rung in stage.ladder else " (the admins)")
            yield "rung", f"{at}{who} count too after silence, or at once if too few can answer."
        if not stage.strict:
            yield "delegate", f"{at}Any member whom one of them names while away votes for them."
        if stage.reaches_admins:
            yield "escalate", f"{at}An admin opens a rung early, or adds any member."
            yield "reassign", f"{at}An admin gives it to any member."
    if terms.self_approval:
        whose = (
            "Earlier requesters count" if terms.self_approval == "earlier" else "A requester counts"
        )
        yield "self_approval", f"{whose} among those, like anyone else."
    if terms.grant:
        span = format_duration(terms.grant)
        yield "grant", f"A grant of up to {span} from the same thread or session covers it."
    if terms.edit and has_agent:
        yield "edit", "An approver edits it, and it takes the rule of its new arguments."
    if not terms.is_strict:
        yield "override", f"One admin ({admins}) overrides in Slack, with a reason."
        yield "operator", "Whoever can reach Redis runs `nodgate override`."
        if has_agent:
            yield (
                "auto_approval_rules",
                "The agent's own auto_approval_rules pass it, if it has any.",
            )

"""What a coding agent's hook may say about a call, so that people are asked just once.

A request that is needless gets an error and not an approval, which others might act on.
"""

from bot.policy.model import Policy
from bot.requests.callers import ApiError
from store.records.calls import Call
from store.records.terms import Stage, Terms


def pass_housekeeping(policy: Policy, tool: str) -> None:
    """Raise, unless a rule that asks or denies names the tool."""
    if not policy.guards(tool):
        raise ApiError("needless", "No rule asks about this tool.", "housekeeping")


def send_to_look(policy: Policy, call: Call, terms: Terms) -> None:
    """Raise if what is on the caller's disk could spare people the question."""
    if wanted := policy.to_look_for(call, terms):
        raise ApiError("look", "Say which of these files it would search.", "workspace", wanted)


def leave_to_gate(policy: Policy, call: Call, terms: Terms, gated_as: str) -> None:
    """Raise if the gate's own request will make this one needless."""
    if terms.action != "ask":
        return
    later = policy.decide(call.with_ask(tool=gated_as))
    if terms.charges or terms.over:  # The gate's request would not count against these.
        return
    is_guarded = any(part.why for part in terms.parts)
    has_no_rule = terms.rule == policy.defaults.asking.rule and not is_guarded
    is_as_strict = later.action == "ask" and _who(later) == _who(terms)
    if has_no_rule or is_as_strict or later.action == "deny":
        raise ApiError("needless", f"The gate will ask about it as {gated_as}.", "gated_as")


def _who(terms: Terms) -> object:
    return terms.stages, terms.self_approval


def for_prompt(terms: Terms, call: Call) -> Terms:
    """The agent wants its developer's consent, which a rule cannot give in their place."""
    if terms.action != "allow" or not call.requester:
        return terms
    stage = Stage(approvers=(call.requester,), escalates=False)
    terms = terms.evolve(admins=())  # Or they are told of each prompt that is left unanswered.
    return terms.evolve(action="ask", stages=(stage,), self_approval=True, quiet=False, grant=None)

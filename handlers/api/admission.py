"""What counts of a body: nothing beyond its caller's bounds, and no word that dodges a rule."""

from fnmatch import fnmatchcase

from bot.policy.model import Policy
from bot.requests import api_requests, bounds
from bot.requests.callers import ApiError, check_same_commit
from bot.services import Services
from handlers.api.inputs import Body, NewMessage, NewRequest, Outcome, Roles
from store.records.agent_tools import HOUSEKEEPING, ROLES
from store.records.calls import Caller

_ROLES = {tool: Roles(**roles) for tool, roles in ROLES.items()}


async def admitted(services: Services, caller: Caller, subject: str, body: Body) -> Body:
    if isinstance(body, NewRequest):
        return await _request(services, caller, body)
    if isinstance(body, NewMessage):
        who = await bounds.requester_of(services, caller, body.requester)
        if not (await bounds.check(services, caller, channel=body.channel, people=[who])).runs:
            why = f"The policy does not let {caller.listed_as} talk to the agent; see its runs."
            raise await bounds.refused(services, caller, why, channel=body.channel)
        return body.model_copy(update={"requester": who})
    if isinstance(body, Outcome) and caller.job:
        request, _ = await api_requests.load(services.store, caller.name, subject)
        check_same_commit(request, caller)
    return body


async def _request(services: Services, caller: Caller, body: NewRequest) -> NewRequest:
    policy, tool = services.policy, body.tool
    is_housekeeping = body.housekeeping and tool.endswith(HOUSEKEEPING)  # It may have a prefix.
    if is_housekeeping and not policy.guards(tool):
        return body  # It is needless, which approves nothing.
    who = await bounds.requester_of(services, caller, body.requester)
    people = [who, body.retried_by] if body.retried_by else [who]
    channel = body.channel or (bounds.OWN_DM if who else "")
    rule = await bounds.check(services, caller, tool=tool, channel=channel, people=people)
    has_gate = body.gated_as and "mcp_" in tool and rule.allows_tool(body.gated_as)
    return body.model_copy(
        update={
            "requester": who if caller.is_static else None,  # A re-run may be another's.
            "housekeeping": False,
            "gated_as": body.gated_as if has_gate else None,
            "roles": body.roles and _known_roles(policy, tool),
        }
    )


def _known_roles(policy: Policy, tool: str) -> Roles | None:
    """Or a caller could have a payment judged as `ls`, or a command by its description."""
    if any(fnmatchcase(tool, pattern) for pattern in policy.tools):
        return None
    name = tool if tool in ROLES else max(filter(tool.endswith, ROLES), key=len, default="")
    if not name:
        message = "That is no tool of a coding agent. Declare it under the policy's tools."
        raise ApiError("invalid", message, "roles")
    return _ROLES[name]

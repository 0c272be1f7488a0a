"""Turns the agent's own `auto_approval_rules` into asks that are approved as they open.

The framework would run such a call within the same turn, so again when that turn is retried. As
an ask it is committed first, and runs through the journal like any other.
"""

import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from agent_framework import Content, RawAgent, ToolApprovalMiddleware

from bot.framework.adapt import input_requests, private_api
from bot.framework.guard.pending_calls import OpenAsk
from bot.framework.guard.tool_middleware import in_tool
from bot.framework.guard.turn_context import current


def watch_rules(agent: RawAgent[Any]) -> None:
    for middleware in private_api.middleware_of("agent", agent.middleware):
        if isinstance(middleware, ToolApprovalMiddleware):
            middleware.auto_approval_rules = tuple(
                rule if isinstance(rule, _WatchedRule) else _WatchedRule(rule)
                for rule in middleware.auto_approval_rules
            )


def _may_pass_again(earlier: OpenAsk) -> bool:
    """Whether the rules may judge a call that a middleware changed. Once, or it might never end."""
    return earlier.ask.auto_approved and earlier.request["id"] == earlier.call.id


@dataclass(frozen=True)
class _WatchedRule:
    rule: Callable[[Content], bool | Awaitable[bool]]

    async def __call__(self, call: Content) -> bool:
        """Note what the rule says, and let the request surface. Our policy's rules come first."""
        if (turn_context := current.get()) is None:
            return await self._allows(call)
        pending_calls, occurrence = turn_context.pending_calls, input_requests.occurrence_of(call)
        earlier = turn_context.approval_for(occurrence)
        if (
            occurrence in pending_calls.auto_approved
            or (earlier and not _may_pass_again(earlier))
            or turn_context.overrules(call.name or "")
            or not await self._allows(call)
        ):
            return False
        if in_tool.get():  # A sub-agent cannot pause, so its request opens as its tool starts.
            pending_calls.allowed.append(occurrence)
            return True
        pending_calls.auto_approved.append(occurrence)
        return False

    async def _allows(self, call: Content) -> bool:
        verdict = self.rule(call)
        return bool(await verdict if inspect.isawaitable(verdict) else verdict)

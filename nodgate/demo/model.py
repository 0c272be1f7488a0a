"""A chat client that follows rules instead of asking a language model."""

import json
import re
import secrets
from collections.abc import AsyncIterator, Awaitable, Mapping, Sequence
from typing import Any

from agent_framework import (
    BaseChatClient,
    ChatMiddlewareLayer,
    ChatResponse,
    ChatResponseUpdate,
    Content,
    FunctionInvocationLayer,
    Message,
    ResponseStream,
)

from nodgate.demo.phrases import Plan, ToolUse, plan

_LOOKS = ("list_branches", "list_services")


class RuleBasedClient(FunctionInvocationLayer[Any], ChatMiddlewareLayer[Any], BaseChatClient[Any]):
    """Like a model, it knows only the conversation, and acts only by calling tools."""

    def _inner_get_response(
        self,
        *,
        messages: Sequence[Message],
        stream: bool,
        options: Mapping[str, Any],
        **kwargs: Any,
    ) -> Awaitable[ChatResponse[Any]] | ResponseStream[ChatResponseUpdate, ChatResponse[Any]]:
        contents = _contents(_next_step(messages))

        async def updates() -> AsyncIterator[ChatResponseUpdate]:
            yield ChatResponseUpdate(role="assistant", contents=contents)

        response = ResponseStream(updates(), finalizer=ChatResponse.from_updates)
        return response if stream else response.get_final_response()


def _next_step(messages: Sequence[Message]) -> Plan:
    start = max(i for i, message in enumerate(messages) if message.role == "user" and message.text)
    since = [content for message in messages[start:] for content in message.contents]
    results = {c.call_id: str(c.result) for c in since if c.type == "function_result"}
    done = [
        (ToolUse(c.name or "", c.parse_arguments() or {}), results[c.call_id])
        for c in since
        if c.type == "function_call" and c.call_id in results
    ]
    if acts := [(call, result) for call, result in done if call.tool not in _LOOKS]:
        lines = [_report(call, result) for call, result in acts]
        return lines[0] if len(lines) == 1 else "\n".join(f"- {line}" for line in lines)
    listed = {call.tool: dict(re.findall(r"`(.+)`: (.+)", result)) for call, result in done}
    branches = listed.get("list_branches")
    merged = None if branches is None else {n: state == "merged" for n, state in branches.items()}
    context = "\n".join(message.text for message in messages[:start] if message.role != "assistant")
    return plan(messages[start].text, merged, listed.get("list_services"), context) or done[-1][1]


def _report(call: ToolUse, result: str) -> str:
    if call.tool == "delete_branch" and not result.startswith("Deleted"):
        name = call.arguments["name"]
        return f"I kept `{name}`. {result}" if "not run" in result.lower() else f"{name}: {result}"
    if result.startswith("Filed") and "\n" in result:  # The rest is a note about an edit.
        return f"{result.splitlines()[0]} The approver changed it first."
    return result


def _contents(step: Plan) -> list[Content]:
    if isinstance(step, str):
        return [Content.from_text(step)]
    return [
        Content.from_function_call(
            f"call_{secrets.token_hex(6)}", call.tool, arguments=json.dumps(call.arguments)
        )
        for call in step
    ]

"""The agent that nodgate and the floor both serve.

"pay NAME" calls a gated tool, which notes when it started. "think NAME" takes ten seconds.
"""

import asyncio
import os
import time
import uuid

from agent_framework import (
    Agent,
    BaseChatClient,
    ChatMiddlewareLayer,
    ChatResponse,
    Content,
    FunctionInvocationLayer,
    Message,
    tool,
)


@tool(approval_mode="always_require")
async def pay(to: str) -> str:
    """Pay someone."""
    started = time.monotonic()
    with open(os.environ["EFFECTS"], "a") as effects:  # noqa: ASYNC230
        effects.write(f"{to} {started}\n")
    return to


class Scripted(FunctionInvocationLayer, ChatMiddlewareLayer, BaseChatClient):
    async def _inner_get_response(self, *, messages, stream, options, **kwargs):
        last = messages[-1]
        verb, name = (
            ("", last.contents[0].result) if last.role == "tool" else last.text.split()[-2:]
        )
        if verb == "think":
            await asyncio.sleep(10)
        call = Content.from_function_call(uuid.uuid4().hex, "pay", arguments={"to": name})
        return ChatResponse(
            messages=[Message("assistant", [call if verb == "pay" else f"FINISHED {name}"])]
        )


agent = Agent(Scripted(), tools=[pay])

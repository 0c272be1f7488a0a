"""One call to the agent's model, for `nodgate check --live`."""

import asyncio
from datetime import timedelta

from agent_framework import Message

from bot.framework.adapt import tool_results
from bot.framework.runners.factory import agents_of, build_target
from store.errors import NodgateError


async def call_model_once(target: object, patience: timedelta) -> bool:
    """Ask the first agent's model for a word. False if there is none; raises if it fails.

    It goes to the client and not through the agent, so the model is offered no tool.
    """
    if not (agents := agents_of(await build_target(target))):
        return False
    model = agents[0].default_options.get("model")
    try:
        async with asyncio.timeout(patience.total_seconds()):
            await agents[0].client.get_response(
                [Message("user", ["Reply with the word OK."])],
                options={"model": model} if model else {},
            )
    except Exception as error:
        raise NodgateError(
            f"The model failed ({tool_results.explain(error)}); check its key, name and address."
        ) from error
    return True

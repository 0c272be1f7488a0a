"""One call to the model's provider: bounded in time, and read with suspicion."""

import asyncio
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

from agent_framework import (
    ChatContext,
    ChatResponse,
    ChatResponseUpdate,
    Content,
    ResponseStream,
    Role,
)

from bot.framework.adapt import call_pairing, input_requests
from bot.framework.guard.turn_context import TurnContext
from bot.rules.argument_limits import parse
from bot.runner import InvalidArgumentsError, ProviderError
from store.text import storable


async def call(
    turn_context: TurnContext, context: ChatContext, call_next: Callable[[], Awaitable[None]]
) -> ChatResponse[Any]:
    """The model's whole response; a stream is drained first."""
    seconds = turn_context.model_timeout.total_seconds()
    turn_context.controls.report("")
    try:
        async with asyncio.timeout(seconds) as limit:
            await call_next()
            response = context.result
            if isinstance(response, ResponseStream):
                response = await response.get_final_response()
    except Exception as error:
        if not limit.expired():
            turn_context.model_error = error
            raise
        raise ProviderError(f"The model did not answer within {seconds:g} s.") from error
    if not isinstance(response, ChatResponse):
        raise TypeError(f"The chat client returned {type(response).__name__}, not a ChatResponse.")
    return response


def as_stream(response: ChatResponse[Any]) -> ResponseStream[ChatResponseUpdate, ChatResponse[Any]]:
    async def updates() -> AsyncIterator[ChatResponseUpdate]:
        for message in response.messages:
            yield ChatResponseUpdate(
                contents=message.contents,
                role=Role(message.role),
                message_id=message.message_id,
                conversation_id=response.conversation_id,
            )

    return ResponseStream(updates(), finalizer=lambda _: response)


def screen(turn_context: TurnContext, response: ChatResponse[Any]) -> None:
    """Take out of a response whatever would spoil the history or leave the thread stuck."""
    # The Responses client returns a failed response as an ordinary, empty one.
    if getattr(response.raw_representation, "status", None) == "failed":
        why = getattr(getattr(response.raw_representation, "error", None), "message", "")
        turn_context.note(f"The model's provider could not finish its reply. {why}".strip())
    call_ids: set[str | None] = set()
    for message in response.messages:
        for content in list(message.contents):
            content.text = content.text and storable(content.text)
            if content.user_input_request and not input_requests.is_supported(content):
                turn_context.note(
                    f"The agent asked for input that nodgate cannot give: {content.type}."
                )
                turn_context.provider_stuck |= response.conversation_id is not None
                message.contents.remove(content)
            elif call_pairing.is_local_call(content):
                _screen_call(turn_context, content, call_ids)
            elif content.type == "function_result":
                call_ids.discard(content.call_id)


def _screen_call(turn_context: TurnContext, call: Content, call_ids: set[str | None]) -> None:
    # Calls are told apart by these IDs, and a client need not make them unique.
    call.id = f"af-call-{uuid.uuid4().hex}"
    if not call.call_id or call.call_id in call_ids:
        call.call_id = f"call_{uuid.uuid4().hex[:24]}"
    call.call_id, call.name = storable(call.call_id), storable(call.name or "")
    call_ids.add(call.call_id)
    try:
        parse(call.arguments)
    except InvalidArgumentsError as error:
        turn_context.pending_calls.unreadable[call.id] = input_requests.complaint(error)
        call.arguments = "{}"

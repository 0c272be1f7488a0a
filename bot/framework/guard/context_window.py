"""Keeps what a model is sent within what it can read.

No client tells its model's limit. So when the provider refuses an input as too long, we halve it
and try again, and remember the size for the thread's later calls.
"""

import copy
import json
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from agent_framework import ChatContext, ChatResponse, Content, Message

from bot.framework.adapt import call_pairing, private_api, provider_errors, tool_results
from bot.framework.guard import model_call
from bot.framework.guard.turn_context import TurnContext

SHORTENED = "The conversation grew too long for the model, so the agent now sees only part of it."
SMALLEST_BUDGET = 1_000
RECENT_LENGTH = 20_000
"""How much we keep of a history that the provider holds, to go on from when that overflows."""
FILE_SIZE = 20_000
"""The most characters that an image or a PDF counts for. Its bytes say little of its tokens."""

_BUDGET, _RECENT = "budget", "recent"


def clip_results(messages: Sequence[Message]) -> None:
    """Shorten very long results for good: the model and the stored history get the same."""
    for result in call_pairing.results_in(messages):
        if _size(result) > tool_results.RESULT_LENGTH and result.items:
            items = tool_results.shortened(result.items, tool_results.RESULT_LENGTH)
            tool_results.set_items(result, items)


async def call(
    turn_context: TurnContext,
    context: ChatContext,
    call_next: Callable[[], Awaitable[None]],
    state: dict[str, Any],
) -> ChatResponse[Any]:
    """Call the model, with less and less until it fits. `state` is saved with the session."""
    messages = list(context.messages)
    while True:
        context.messages = fit(messages, state[_BUDGET]) if _BUDGET in state else messages
        sent = _total(context.messages)
        try:
            return await model_call.call(turn_context, context, call_next)
        except Exception as error:
            if not provider_errors.is_too_long(error):
                raise
            if is_remote(context):
                messages = call_pairing.pair_calls_with_results(
                    [*_recent(state), *messages], whole=True
                )
                _leave_conversation(context)
            elif (budget := min(sent, state.get(_BUDGET, sent)) // 2) >= SMALLEST_BUDGET:
                state[_BUDGET] = budget
            else:
                raise
            context.result = None
            turn_context.note(SHORTENED)


def is_remote(context: ChatContext) -> bool:
    """Whether the provider holds the earlier messages of this call."""
    return private_api.is_remote((context.options or {}).get("conversation_id"))


def remember(context: ChatContext, response: ChatResponse[Any], state: dict[str, Any]) -> None:
    """Keep the end of a conversation that the provider holds."""
    if private_api.is_remote(response.conversation_id):
        earlier = _recent(state) if is_remote(context) else []
        new = [_plain(each) for each in (*context.messages, *response.messages)]
        said = [each for each in new if each.contents and each.role != "system"]
        kept = fit([*earlier, *said], RECENT_LENGTH)
        # One turn may be any length. `call` drops a result whose call is cut off here.
        while len(kept) > 2 and _total(kept) > 2 * RECENT_LENGTH:
            del kept[1]
        state[_RECENT] = json.dumps([message.to_dict() for message in kept])


def fit(messages: Sequence[Message], budget: int) -> list[Message]:
    """The messages in about `budget` characters: long parts are cut, and then old turns dropped."""
    if _total(messages) <= budget:
        return list(messages)
    longest = budget // 2
    kept = _newest_turns([_clipped(message, longest) for message in messages], budget)
    while _total(kept) > budget and (longest := longest // 2) >= SMALLEST_BUDGET // 4:
        kept = [_clipped(message, longest) for message in kept]
    return kept


def _newest_turns(messages: list[Message], budget: int) -> list[Message]:
    """The system's messages, the last turn, and as many before it as fit."""
    size, start = 0, None
    for index in reversed(range(len(messages))):
        size += _total([messages[index]])
        if size > budget and start is not None:
            break
        if messages[index].role == "user" and (index == 0 or messages[index - 1].role != "user"):
            start = index
    start = start or 0
    return [*(each for each in messages[:start] if each.role == "system"), *messages[start:]]


def _clipped(message: Message, longest: int) -> Message:
    if message.role == "system":
        return message
    return call_pairing.holding(message, [_clip(content, longest) for content in message.contents])


def _clip(content: Content, longest: int) -> Content:
    if _size(content) <= longest:
        return content
    if content.type == "data":
        return tool_results.left_out(content.media_type)
    clipped = copy.copy(content)
    if content.type == "text":
        clipped.text = tool_results.shorten(content.text or "", longest)
    elif content.type == "function_result" and content.items:
        items = tool_results.shortened(content.items, longest)
        tool_results.set_items(clipped, [_clip(item, longest) for item in items])
    elif content.type == "function_call":
        arguments = tool_results.shorten(str(content.arguments), longest // 2)
        clipped.arguments = json.dumps({"shortened_arguments": arguments}, ensure_ascii=False)
    return clipped


def _size(content: Content) -> int:
    if content.type == "data":
        return min(len(content.uri or ""), FILE_SIZE)
    if content.items:
        return sum(map(_size, content.items))
    return len(content.text or str(content.arguments or ""))


def _total(messages: Sequence[Message]) -> int:
    return sum(map(_size, call_pairing.contents_of(messages)))


def _plain(message: Message) -> Message:
    """The message without what ties it to one conversation, such as the provider's item IDs."""
    contents = []
    for each in message.contents:
        call_id = each.call_id or ""
        if each.type == "text" and each.text:
            contents.append(Content.from_text(each.text))
        elif call_pairing.is_local_call(each):
            contents.append(
                Content.from_function_call(call_id, each.name or "", arguments=each.arguments)
            )
        elif each.type == "function_result" and message.role == "tool":
            contents.append(Content.from_function_result(call_id, result=str(each.result)))
    return Message(message.role, contents)


def _recent(state: dict[str, Any]) -> list[Message]:
    return [Message.from_dict(message) for message in json.loads(state.get(_RECENT, "[]"))]


def _leave_conversation(context: ChatContext) -> None:
    """Make the call begin a new conversation, whose ID the framework then takes from the reply."""
    context.options = {k: v for k, v in (context.options or {}).items() if k != "conversation_id"}
    context.kwargs.pop("conversation_id", None)

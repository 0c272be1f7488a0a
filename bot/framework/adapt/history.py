"""Keeps a history acceptable to a provider, and of a bounded size."""

import copy
import json
from collections.abc import Iterable, Sequence
from typing import Any

from agent_framework import Content, Message

from bot.framework.adapt import input_requests

NO_RESULT = "No result was recorded for this call."

_CONTROLS = (input_requests.APPROVAL, input_requests.RESPONSE, input_requests.CONSENT)


def contents_of(messages: Iterable[Message]) -> list[Content]:
    return [content for message in messages for content in message.contents]


def is_local_call(content: Content) -> bool:
    """Whether this is a call whose result we owe to the provider."""
    return (
        content.type == "function_call"
        and not content.informational_only
        and not input_requests.host_of(content)
    )


def holding(message: Message, contents: list[Content]) -> Message:
    if len(contents) == len(message.contents):
        return message
    message = copy.copy(message)
    message.contents = contents
    return message


def result_of(call_id: str | None, messages: Sequence[Message]) -> Content | None:
    """The result of the latest call with this ID. Models reuse IDs from turn to turn."""
    for message in reversed(messages):
        for content in reversed(message.contents):
            if content.call_id == call_id and content.type in ("function_call", "function_result"):
                return content if content.type == "function_result" else None
    return None


def pair_calls_with_results(messages: Sequence[Message], *, whole: bool) -> list[Message]:
    """The messages with each call directly followed by one result.

    Unless the history is `whole`, the provider holds the calls, and their results go first.
    """
    groups: list[list[Message]] = [[]]
    waiting: dict[str | None, list[Message]] = {}

    def give_up(call_id: str | None) -> None:
        result = Content.from_function_result(call_id or "", result=NO_RESULT)
        waiting.pop(call_id).append(Message("tool", [result]))

    for message in messages:
        own: list[Message] = []
        kept: list[Content] = []
        moved: dict[int, tuple[list[Message], list[Content]]] = {}
        for content in message.contents:
            if content.type == "function_result" and (
                message.role != "assistant" or content.call_id in waiting
            ):
                group = waiting.pop(content.call_id, None if whole else groups[0])
                if group is not None:
                    moved.setdefault(id(group), (group, []))[1].append(content)
            elif content.type not in _CONTROLS or input_requests.host_of(content):
                kept.append(content)
                if is_local_call(content):
                    if content.call_id in waiting:
                        give_up(content.call_id)
                    waiting[content.call_id] = own
        if kept:
            own.insert(0, holding(message, kept))
            groups.append(own)
        for group, results in moved.values():
            group.append(
                holding(message, results) if message.role == "tool" else Message("tool", results)
            )
    for call_id in list(waiting):
        give_up(call_id)
    return [message for group in groups for message in group]


def trim(messages: list[dict[str, Any]], limit: int, *, paused: bool) -> list[dict[str, Any]]:
    """Stored messages without their oldest turns, if they take more than `limit` bytes.

    The turn of a `paused` thread is kept whole, whatever its size.
    """
    if not paused:
        messages = [kept for message in messages if (kept := _without_controls(message))]
    if len(json.dumps(messages)) <= limit:
        return messages
    size, start = 0, len(messages)
    for index in range(start - 1, -1, -1):
        size += len(json.dumps(messages[index])) + 2
        # Cutting a quarter more keeps the provider's prompt cache valid for the next turns.
        newest = start == len(messages)
        if size > (limit if newest else limit * 3 // 4) and not (newest and paused):
            break
        if _begins_turn(messages[index]) and not _inside_call(messages, index):
            start = index
    return messages if paused and start == len(messages) else messages[start:]


def _without_controls(message: dict[str, Any]) -> dict[str, Any] | None:
    """Settled requests and their answers repeat a call's arguments, and no model reads them."""
    contents = [each for each in message.get("contents", ()) if each["type"] not in _CONTROLS]
    return message | {"contents": contents} if contents else None


def _begins_turn(message: dict[str, Any]) -> bool:
    return message["role"] == "user" and any(each["type"] == "text" for each in message["contents"])


def _inside_call(messages: list[dict[str, Any]], index: int) -> bool:
    """Whether a result follows whose call came earlier, as when context messages are stored."""
    for later in range(index + 1, len(messages)):
        for content in messages[later]["contents"]:
            if content["type"] in ("function_call", "function_result"):
                return bool(content["type"] == "function_result")
    return False

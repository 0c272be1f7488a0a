"""Keeps a history acceptable to a provider: each call is directly followed by its result."""

import copy
import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from agent_framework import Content, Message

from bot.framework.adapt import input_requests

NO_RESULT = "No result was recorded for this call."

CONTROLS = (input_requests.APPROVAL, input_requests.RESPONSE, input_requests.CONSENT)
"""The contents that pass between the framework and us, and that no model reads."""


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
    """The message with these contents: itself if they are its own, and otherwise a copy."""
    if list(map(id, contents)) == list(map(id, message.contents)):
        return message
    message = copy.copy(message)
    message.contents = contents
    return message


def keeping(messages: Iterable[Message], wanted: Callable[[Content], bool]) -> list[Message]:
    """The messages with only the wanted contents. One that has none is left out."""
    return [
        holding(message, contents)
        for message in messages
        if (contents := list(filter(wanted, message.contents)))
    ]


def results_in(messages: Iterable[Message]) -> list[Content]:
    """The results of the calls that ran here, not at the provider."""
    ours = (message for message in messages if message.role == "tool")
    return [content for content in contents_of(ours) if content.type == "function_result"]


def result_of(call_id: str | None, messages: Sequence[Message]) -> Content | None:
    """The result of the latest call with this ID. Models reuse IDs from turn to turn."""
    for message in reversed(messages):
        for content in reversed(message.contents):
            if content.call_id == call_id and content.type in ("function_call", "function_result"):
                return content if content.type == "function_result" else None
    return None


def without_controls(messages: Sequence[Message]) -> list[Message]:
    """The messages without requests and their answers, but for those that a service needs."""
    return keeping(
        messages, lambda each: each.type not in CONTROLS or bool(input_requests.host_of(each))
    )


def pair_calls_with_results(messages: Sequence[Message], *, whole: bool) -> list[Message]:
    """The messages with each call directly followed by one result.

    Unless the history is `whole`, the provider holds the calls, and their results go first.
    """
    found = _find_results(messages)
    moved = {id(each.result) for each in found}
    by_caller = defaultdict[int | None, list[_Found]](list)
    for each in found:
        by_caller[each.caller].append(each)

    paired = [] if whole else _as_messages(by_caller[None])
    for index, message in enumerate(messages):
        paired += keeping([message], lambda content: id(content) not in moved)
        paired += _as_messages(by_caller[index])
        paired += _missing_results(message, by_caller[index])
    return paired


class _Found(NamedTuple):
    result: Content
    source: Message
    caller: int | None
    """The index of the message that made the call, if that is in the history."""


def _find_results(messages: Sequence[Message]) -> list[_Found]:
    """Match each result of ours with the latest unanswered call that has its ID."""
    found = []
    callers: dict[str | None, int] = {}
    for index, message in enumerate(messages):
        for content in message.contents:
            if is_local_call(content):
                callers[content.call_id] = index
            elif content.type == "function_result" and (
                message.role != "assistant" or content.call_id in callers
            ):
                found.append(_Found(content, message, callers.pop(content.call_id, None)))
    return found


def _as_messages(found: Sequence[_Found]) -> list[Message]:
    """Tool messages of these results. Those that came as one stay one, with its properties."""
    messages = []
    for _, group in itertools.groupby(found, key=lambda each: id(each.source)):
        together = list(group)
        source, results = together[0].source, [each.result for each in together]
        messages.append(
            holding(source, results) if source.role == "tool" else Message("tool", results)
        )
    return messages


def _missing_results(message: Message, found: Sequence[_Found]) -> list[Message]:
    calls = Counter(each.call_id for each in message.contents if is_local_call(each))
    missing = calls - Counter(each.result.call_id for each in found)
    return [
        Message("tool", [Content.from_function_result(call_id or "", result=NO_RESULT)])
        for call_id in missing.elements()
    ]

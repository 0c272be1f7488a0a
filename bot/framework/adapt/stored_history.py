"""Keeps the history in a stored session within a size."""

import json
from typing import Any

from bot.framework.adapt import tool_results
from bot.framework.adapt.call_pairing import CONTROLS


def trim(messages: list[dict[str, Any]], limit: int, *, paused: bool) -> list[dict[str, Any]]:
    """Stored messages without their oldest turns, if they take more than `limit` bytes.

    Files and very long texts give way first, so that one of them does not cost all the rest.
    The turn of a `paused` thread keeps its text, whatever its size.
    """
    if not paused:
        messages = [kept for message in messages if (kept := _without_controls(message))]
    if len(json.dumps(messages)) <= limit:
        return messages
    longest = None if paused else limit // 10
    messages = [
        message | {"contents": [_lightened(each, longest) for each in message["contents"]]}
        for message in messages
    ]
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


def _lightened(value: Any, longest: int | None) -> Any:
    """A stored content without the files in it, and with no text longer than `longest`."""
    if isinstance(value, list):
        return [_lightened(each, longest) for each in value]
    if not isinstance(value, dict):
        return value
    if value.get("type") == "data":
        return tool_results.left_out(value.get("media_type")).to_dict()
    lighter = value | {
        name: _lightened(value[name], longest) for name in ("items", "outputs") if name in value
    }
    name = {"text": "text", "function_result": "result"}.get(value.get("type", ""))
    if longest and isinstance(value.get(name), str):
        lighter[name] = tool_results.shorten(value[name], longest)
    return lighter


def _without_controls(message: dict[str, Any]) -> dict[str, Any] | None:
    """Settled requests and their answers repeat a call's arguments, and no model reads them."""
    contents = [each for each in message.get("contents", ()) if each["type"] not in CONTROLS]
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

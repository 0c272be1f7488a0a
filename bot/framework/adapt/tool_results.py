"""A tool's result or error, as the journal stores it and the model reads it."""

from collections.abc import Iterator, Sequence
from typing import Any, cast

from agent_framework import Content
from agent_framework.exceptions import ToolException
from pydantic import JsonValue

from bot.framework.adapt.tool_arguments import to_json
from store.text import storable


def contents(result: object) -> list[Content]:
    """Whatever a tool returned, as the framework would pass it on."""
    items = list(Content.from_function_result("", result=result).items or ())
    for item in items:
        item.text = item.text and storable(item.text)
    return items


def text_of(items: Sequence[Content]) -> str:
    return "\n".join(item.text or "" if item.type == "text" else f"[{item.type}]" for item in items)


def returned(result: object) -> JsonValue:
    return {"contents": to_json([item.to_dict() for item in contents(result)])}


def raised(error: BaseException) -> JsonValue:
    return {"error": storable(str(error))}


def replay(stored: JsonValue) -> list[Content]:
    """Return or raise as the tool did."""
    outcome = cast(dict[str, Any], stored)
    if "error" in outcome:
        raise ToolException(outcome["error"])
    return [Content.from_dict(item) for item in outcome["contents"]]


def retell(stored: JsonValue, *, withhold: bool) -> str:
    """A stored outcome for the model, when it cannot pass through the agent's own middleware."""
    outcome = cast(dict[str, Any], stored)
    if "error" in outcome:
        return "Error: Function failed."
    if withhold or "contents" not in outcome:
        return "The call ran. Its result is not available here; do not repeat it."
    return text_of(replay(stored))


def explain(error: BaseException) -> str:
    """An error in one short line, for people."""
    message = error.args[0] if error.args and isinstance(error.args[0], str) else str(error)
    message = " ".join(storable(message).split())[:500]
    return f"{type(error).__name__}: {message}" if message else type(error).__name__


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """The error and those that it was raised from."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__

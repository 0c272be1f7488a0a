"""A tool's result or error, as the journal stores it and the model reads it."""

from collections.abc import Iterator, Sequence
from typing import Any, cast

from agent_framework import Content
from agent_framework.exceptions import ToolException
from pydantic import JsonValue

from bot.framework.adapt.tool_arguments import to_json
from store.text import storable

RESULT_LENGTH = 100_000
"""The most characters of one result that the model reads and the journal keeps."""
STORED_DATA_LENGTH = 1_000_000
"""The most base64 of an image or a file that the journal keeps of one result."""
ERROR_LENGTH = 5_000
"""Far more than is ever shown, so that a secret is masked before the text is cut through it."""


def contents(result: object) -> list[Content]:
    """Whatever a tool returned, as the framework would pass it on."""
    items = list(Content.from_function_result("", result=result).items or ())
    for item in items:
        item.text = item.text and storable(item.text)
    return items


def text_of(items: Sequence[Content]) -> str:
    return "\n".join(item.text or "" if item.type == "text" else f"[{item.type}]" for item in items)


def shorten(text: str, limit: int) -> str:
    """Cut the middle out of a long text, and say so. A log's last lines matter like its first."""
    if len(text) <= limit:
        return text
    gap = f"\n[… cut here: the whole has {len(text):,} characters …]\n"
    room = max(limit - len(gap), 0)
    return text[: room - room // 4] + gap + text[len(text) - room // 4 :]


def shortened(items: Sequence[Content], limit: int) -> list[Content]:
    """A result's items with at most `limit` characters of text among them."""
    texts = [item for item in items if item.type == "text"]
    if sum(len(item.text or "") for item in texts) <= limit:
        return list(items)
    text = Content.from_text(
        shorten(text_of(texts), limit), additional_properties=texts[0].additional_properties
    )
    return [text, *(item for item in items if item.type != "text")]


def left_out(media_type: str | None) -> Content:
    """What stands in for an image or a file that is not kept."""
    return Content.from_text(f"[A file ({media_type}) was here. It was too large to keep.]")


def set_items(result: Content, items: list[Content]) -> None:
    """Change a function result in place, because the framework stores this very object."""
    result.items = items
    result.result = "\n".join(item.text for item in items if item.type == "text" and item.text)


def returned(result: object) -> JsonValue:
    items = shortened(contents(result), RESULT_LENGTH)
    if sum(len(item.uri or "") for item in items) > STORED_DATA_LENGTH:
        items = [left_out(item.media_type) if item.type == "data" else item for item in items]
    return {"contents": to_json([item.to_dict() for item in items])}


def raised(error: BaseException) -> JsonValue:
    return {"error": storable(shorten(str(error), RESULT_LENGTH))}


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
    """An error in one line, for people. Whoever shows it masks its secrets, and then clips it."""
    message = error.args[0] if error.args and isinstance(error.args[0], str) else str(error)
    message = " ".join(storable(message[:ERROR_LENGTH]).split())
    return f"{type(error).__name__}: {message}" if message else type(error).__name__


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """The error and those that it was raised from."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__

"""The blocks that Slack's own client makes of what a person types or pastes."""

from collections.abc import Sequence

from nodgate.sandbox.layout import Json
from nodgate.sandbox.markup import Paragraph, Span

_PARTS = {"code": "rich_text_preformatted", "quote": "rich_text_quote"}


def typed(paragraphs: list[Paragraph]) -> Json:
    """The block that repeats a person's `text` in every payload."""
    parts = [
        {
            "type": _PARTS.get(paragraph.kind, "rich_text_section"),
            "elements": [_element(span) for span in paragraph.spans],
        }
        for paragraph in paragraphs
    ]
    return {"type": "rich_text", "block_id": "typed", "elements": parts}


def _element(span: Span) -> Json:
    element: Json
    match span.kind:
        case "user" | "usergroup" | "channel":
            element = {"type": span.kind, f"{span.kind}_id": span.target}
        case "broadcast":
            element = {"type": "broadcast", "range": span.target}
        case "emoji":
            element = {"type": "emoji", "name": span.text.strip(":")}
        case "link":
            label = {} if span.text == span.target else {"text": span.text}
            element = {"type": "link", "url": span.target, **label}
        case _:
            element = {"type": "text", "text": span.text}
    return element | ({"style": dict.fromkeys(span.styles, True)} if span.styles else {})


def table(rows: Sequence[Sequence[str]]) -> Json:
    """A pasted table. Its first row is bold rich text and the others are raw, as both occur."""

    def heading(text: str) -> Json:
        span = {"type": "text", "text": text, "style": {"bold": True}}
        return {
            "type": "rich_text",
            "elements": [{"type": "rich_text_section", "elements": [span]}],
        }

    cells = [
        [{"type": "raw_text", "text": text} if number else heading(text) for text in row]
        for number, row in enumerate(rows)
    ]
    return {"type": "table", "block_id": "pasted", "rows": cells}

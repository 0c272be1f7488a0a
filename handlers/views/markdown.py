"""A model's Markdown as Slack messages.

Everything becomes a literal element of a `rich_text` block, so nothing in it can ping anyone, and
the only links are those that show their own address.
"""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from handlers.views.blocks import Block
from handlers.views.markdown_inline import USER_TAG, Span
from handlers.views.markdown_parser import Paragraph, read_paragraphs

# Sizes are of JSON with everything escaped, which is at least what Slack counts.
_MESSAGE_SIZE = 9_800
_PART_SIZE = 9_000
_MOST_BLOCKS = 45
_TEXT_LENGTH = 2_900
_DEEPEST_INDENT = 6
_MOST_NAMES = 100
_KINDS = {"text": "rich_text_section", "quote": "rich_text_quote", "code": "rich_text_preformatted"}


def mentioned_users(markdown: str) -> list[str]:
    """The IDs of the first people whom the text mentions, for `render` to be given their names."""
    return list(dict.fromkeys(USER_TAG.findall(markdown)))[:_MOST_NAMES]


def render(markdown: str, names: Mapping[str, str] | None = None) -> list[list[Block]]:
    """The blocks of each message to post, in order and within Slack's limits. No text is lost.

    A mention becomes the person's name as text, or their ID if `names` lacks it.
    """
    messages: list[list[Block]] = []
    size = 0
    for whole in read_paragraphs(markdown, names or {}):
        for part in _split(whole):
            # Measured as a block of its own, which joining it to the last one never exceeds.
            alone: list[Block] = []
            _append(alone, part)
            cost = len(json.dumps(alone))
            if not messages or size + cost > _MESSAGE_SIZE or len(messages[-1]) >= _MOST_BLOCKS:
                messages.append([])
                size = 0
            _append(messages[-1], part)
            size += cost
    return messages


def _append(blocks: list[Block], part: Paragraph) -> None:
    if part.kind == "rule":
        blocks.append({"type": "divider"})
        return
    if not blocks or blocks[-1]["type"] != "rich_text":
        blocks.append({"type": "rich_text", "elements": []})
    siblings = blocks[-1]["elements"]
    last = siblings[-1] if siblings else {}
    elements = [element for span in part.spans for element in _elements(span)]
    if part.kind == "item":
        _append_item(siblings, part, {"type": "rich_text_section", "elements": elements})
    elif part.kind != "code" and last.get("type") == _KINDS[part.kind]:
        last["elements"] += [{"type": "text", "text": "\n\n"}, *elements]
    else:
        border = {"border": 1} if part.kind == "code" and part.quoted else {}
        siblings.append({"type": _KINDS[part.kind], "elements": elements, **border})


def _append_item(siblings: list[Block], part: Paragraph, section: Block) -> None:
    shape: Block = {
        "type": "rich_text_list",
        "style": "bullet" if part.number is None else "ordered",
        "indent": min(part.indent, _DEEPEST_INDENT),
        "border": int(part.quoted),
    }
    last = siblings[-1] if siblings else {}
    if all(last.get(key) == value for key, value in shape.items()) and part.number in (
        None,
        last.get("offset", 0) + len(last["elements"]) + 1,
    ):
        last["elements"].append(section)
    else:
        offset = {"offset": part.number - 1} if part.number and part.number > 1 else {}
        siblings.append({**shape, **offset, "elements": [section]})


def _elements(span: Span) -> Iterator[Block]:
    style = {"style": dict.fromkeys(sorted(span.styles), True)} if span.styles else {}
    if span.kind == "link":
        yield {"type": "link", "url": span.text, "text": span.text, **style}
    elif span.kind == "channel":
        yield {"type": "channel", "channel_id": span.channel, **style}
    elif span.kind == "emoji":
        name, _, tone = span.text.strip(":").partition("::skin-tone-")
        yield {"type": "emoji", "name": name, **({"skin_tone": int(tone)} if tone else {})}
    else:
        # Half the limit, in case Slack counts an emoji as two.
        step = _TEXT_LENGTH if _length(span.text) == len(span.text) else _TEXT_LENGTH // 2
        for start in range(0, len(span.text), step):
            yield {"type": "text", "text": span.text[start : start + step], **style}


def _split(part: Paragraph) -> Iterator[Paragraph]:
    """Cut a part that is too big for one message, or a listing too long for one element."""
    most = _TEXT_LENGTH if part.kind == "code" else _PART_SIZE
    spans: list[Span] = []
    size = 0
    for whole in part.spans:
        for number, span in enumerate(_pieces(whole, most)):
            cost = len(json.dumps(list(_elements(span))))
            if spans and (number or size + cost > _PART_SIZE):
                yield replace(part, spans=spans)
                # The rest of a list's item must not get a bullet or a number of its own.
                part = replace(part, kind="text") if part.kind == "item" else part
                spans, size = [], 0
            spans.append(span)
            size += cost
    yield replace(part, spans=spans)


def _pieces(span: Span, most: int) -> Iterator[Span]:
    """Cut after a line if possible, or else after a sentence, or else after a word."""
    start = 0
    while start < len(span.text):
        piece = span.text[start : start + most]
        while len(json.dumps(piece)) > _PART_SIZE - 600 or _length(piece) > most:
            piece = piece[: len(piece) * 9 // 10]
        if start + len(piece) < len(span.text):
            for pattern in (r"\n\n", r"\n", r"[.!?] |[\u3002\uff01\uff1f]", r"\s"):
                ends = [found.end() for found in re.finditer(pattern, piece)]
                if ends and ends[-1] > len(piece) // 2:
                    piece = piece[: ends[-1]]
                    break
        yield replace(span, text=piece)
        start += len(piece)


def _length(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2

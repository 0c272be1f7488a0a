"""Markdown as a flat list of paragraphs, items and listings: Slack's rich text cannot nest."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Literal

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, paragraph, table
from markdown_it.rules_block.table import escapedSplit, getLine
from markdown_it.token import Token
from wcwidth import wcswidth

from handlers.views.markdown_inline import Span, add_inline_rules, read_spans
from store.text import storable

_DEEPEST = 24
_WIDEST_COLUMN = 40


@dataclass
class Paragraph:
    kind: Literal["text", "quote", "code", "item", "rule"]
    spans: list[Span] = field(default_factory=list)
    quoted: bool = False
    indent: int = 0
    number: int | None = None


def read_paragraphs(markdown: str, names: Mapping[str, str]) -> list[Paragraph]:
    """The paragraphs in reading order. All but rules have spans, and no span is empty."""
    tokens = iter(_parser().parse(storable(markdown), {"names": names}))
    parts: list[Paragraph] = []
    numbers: list[int | None] = []
    quotes = 0
    item: Paragraph | None = None
    heading = False
    for token in tokens:
        match token.type:
            case "bullet_list_open":
                numbers.append(None)
            case "ordered_list_open":
                numbers.append(int(token.attrs.get("start", 1)))
            case "bullet_list_close" | "ordered_list_close":
                numbers.pop()
            case "list_item_open":
                number = numbers[-1]
                item = Paragraph("item", [], bool(quotes), len(numbers) - 1, number or None)
                if number is not None:
                    numbers[-1] = number + 1
                # Slack cannot count from zero.
                item.spans += [Span("0.")] if number == 0 else []
                parts.append(item)
            case "list_item_close":
                item = None
            case "blockquote_open" | "blockquote_close":
                quotes += token.nesting
            case "heading_open" | "heading_close":
                heading = token.nesting > 0
            case "hr":
                parts.append(Paragraph("rule"))
            case "fence" | "code_block" | "table_open":
                text = _table(tokens) if token.type == "table_open" else _listing(token)
                parts += [Paragraph("code", [Span(text)], bool(quotes))] if text.strip() else []
            case "inline" if spans := read_spans(token, ["bold"] if heading else []):
                if item and item is parts[-1]:
                    gap = " " if parts[-1].spans == [Span("0.")] else "\n"
                    parts[-1].spans += [Span(gap), *spans] if parts[-1].spans else spans
                else:
                    parts.append(Paragraph("quote" if quotes else "text", spans))
    for part in parts:
        if part.kind == "item" and not part.spans:
            part.spans.append(Span(" "))
    return parts


class _Parser(MarkdownIt):
    """Leaves every address as it was written; `markdown_inline` decides which ones become links."""

    def validateLink(self, url: str) -> bool:
        return True

    def normalizeLink(self, url: str) -> str:
        return url


@cache
def _parser() -> MarkdownIt:
    parser = _Parser("commonmark", {"html": False, "maxNesting": _DEEPEST + 6})
    # An unused reference would vanish, and an autolink would misread <https://x|label>.
    parser.enable(["table", "strikethrough"]).disable(["reference", "autolink"])
    parser.block.ruler.at("table", _whole_table, {"alt": ["paragraph"]})
    parser.block.ruler.before("table", "too_deep", _too_deep)
    add_inline_rules(parser)
    return parser


def _too_deep(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Take the rest as plain text, just short of the depth at which the parser drops it."""
    return state.level >= _DEEPEST and paragraph(state, start, end, silent)


def _whole_table(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """A table whose last column also takes the surplus cells of a row, which the parser drops."""
    first = len(state.tokens)
    if not table(state, start, end, silent):
        return False
    written: list[str] = []
    cells: list[Token] = []
    for token in state.tokens[first:]:
        if token.type == "tr_open" and token.map:
            written = escapedSplit(getLine(state, token.map[0]).strip().removeprefix("|"))
            cells = []
        elif token.type == "inline":
            cells.append(token)
        elif token.type == "tr_close":
            surplus = [cell.strip() for cell in written[len(cells) :] if cell.strip()]
            cells[-1].content = " | ".join([cells[-1].content, *surplus])
    return True


def _listing(token: Token) -> str:
    info = token.info.strip()
    is_language = re.fullmatch(r"[\w+#.-]{0,20}", info, re.ASCII) and token.content.strip()
    return (token.content if is_language else f"{info}\n{token.content}").strip("\n")


def _table(tokens: Iterator[Token]) -> str:
    """Consume a table's tokens, and lay it out in columns."""
    rows: list[list[str]] = []
    right: list[bool] = []
    for token in tokens:
        if token.type == "table_close":
            break
        if token.type == "tr_open":
            rows.append([])
        elif token.type == "th_open":
            right.append("right" in str(token.attrs.get("style")))
        elif token.type == "inline":
            rows[-1].append("".join(span.text for span in read_spans(token, [])))
    widths = [min(max(map(_width, column)), _WIDEST_COLUMN) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])

    def pad(cell: str, width: int, to_right: bool) -> str:
        blank = " " * (width - _width(cell))
        return blank + cell if to_right else cell + blank

    return "\n".join(" | ".join(map(pad, row, widths, right)).rstrip() for row in rows)


def _width(text: str) -> int:
    """How many columns the text takes. One with control characters has no true answer."""
    width = wcswidth(text)
    return len(text) if width < 0 else width

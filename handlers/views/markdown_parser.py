"""Markdown as a flat list of paragraphs, items and listings: Slack's rich text cannot nest."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import groupby
from typing import Literal
from unicodedata import combining, east_asian_width

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, paragraph, table
from markdown_it.rules_block.table import escapedSplit, getLine
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from store.text import storable

_DEEPEST = 24
_WIDEST_COLUMN = 40
_STYLES = {"strong": "bold", "em": "italic", "s": "strike"}
# ASCII only and no user name, so that an address cannot pass for another host's.
_CLEAN_URL = re.compile(
    r"(?i:https?)://[A-Za-z0-9][A-Za-z0-9.-]*(?::[0-9]+)?(?:[/?#][\w.~:/?#@!$&'()*+,;=%\[\]-]*)?",
    re.ASCII,
)
_URL_REST = re.compile(r"://(?:[\w.:/?#@$&'()+,;=%-]|\*(?!\*)|~(?!~))*+", re.ASCII)
_TAG_OR_URL = re.compile(
    r"<[^<>]*>|(?<![^\s(\u3001\u3002\uff08\uff0c\uff1a])https?://[^\s\u3001\u3002\uff09\uff0c]+"
)


@dataclass(frozen=True)
class Span:
    text: str
    styles: frozenset[str] = frozenset()
    link: bool = False
    """The text is an address, and leads there."""


@dataclass
class Paragraph:
    kind: Literal["text", "quote", "code", "item", "rule"]
    spans: list[Span] = field(default_factory=list)
    quoted: bool = False
    indent: int = 0
    number: int | None = None


def read_parts(markdown: str) -> list[Paragraph]:
    """The parts in reading order. All but rules have phrases, and no phrase is empty."""
    tokens = iter(_parser().parse(storable(markdown)))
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
            case "inline" if spans := _spans(token, ["bold"] if heading else []):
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
    """Leaves every address as it was written; `_is_clean` decides which ones become links."""

    def validateLink(self, url: str) -> bool:
        return True

    def normalizeLink(self, url: str) -> str:
        return url


@cache
def _parser() -> MarkdownIt:
    parser = _Parser("commonmark", {"html": False, "maxNesting": _DEEPEST + 6})
    # An unused reference would vanish, and an autolink would swallow <https://x|click>.
    parser.enable(["table", "strikethrough"]).disable(["reference", "autolink"])
    parser.block.ruler.at("table", _whole_table, {"alt": ["paragraph"]})
    parser.block.ruler.before("table", "too_deep", _too_deep)
    parser.inline.ruler.after("text", "bare_url", _bare_url)
    return parser


def _bare_url(state: StateInline, silent: bool) -> bool:
    """Pass over the rest of an address, so that the `__init__` in one is not taken for bold."""
    if silent or not state.pending.endswith(("http", "https")):
        return False
    found = _URL_REST.match(state.src, state.pos, state.posMax)
    if not found:
        return False
    rest = found[0].rstrip("*_~.,;:!?)'")
    state.pending += rest
    state.pos += len(rest)
    return True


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
            rows[-1].append("".join(span.text for span in _spans(token, [])))
    widths = [min(max(map(_width, column)), _WIDEST_COLUMN) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])

    def pad(cell: str, width: int, to_right: bool) -> str:
        blank = " " * (width - _width(cell))
        return blank + cell if to_right else cell + blank

    return "\n".join(" | ".join(map(pad, row, widths, right)).rstrip() for row in rows)


def _width(text: str) -> int:
    return sum(0 if combining(c) else 2 if east_asian_width(c) in "WF" else 1 for c in text)


def _spans(inline: Token, styles: list[str]) -> list[Span]:
    spans = (span for span in _walk(inline.children or [], styles) if span.text)
    joined: list[Span] = []
    for (shared, link), group in groupby(spans, lambda span: (span.styles, span.link)):
        alike = list(group)
        joined += alike if link else [Span("".join(span.text for span in alike), shared)]
    return joined


def _walk(tokens: Sequence[Token], styles: list[str]) -> Iterator[Span]:
    depths = dict.fromkeys(styles, 1)
    link: Token | None = None
    label: list[Span] = []
    for token in tokens:
        style = frozenset(name for name, depth in depths.items() if depth)
        spans: list[Span] = []
        if token.tag in _STYLES:
            name = _STYLES[token.tag]
            depths[name] = depths.get(name, 0) + token.nesting
        elif token.type == "link_open":
            link, label = token, []
        elif token.type == "link_close" and link:
            spans, link = _link(label, link, style), None
        elif token.type == "image":
            spans = _link(list(_walk(token.children or [], list(style))), token, style)
        elif token.type == "code_inline":
            spans = [Span(token.content, style | {"code"})]
        elif token.type in ("softbreak", "hardbreak"):
            spans = [Span("\n", style)]
        else:
            spans = list(_find_urls(token.content, style))
        if link:
            label += spans
        else:
            yield from spans


def _link(label: list[Span], token: Token, style: frozenset[str]) -> list[Span]:
    """As "label (URL)", where only the URL can be clicked."""
    url = str(token.attrs.get("href") or token.attrs.get("src") or "")
    address = Span(url, style, _is_clean(url))
    title = [Span(f' "{token.attrs["title"]}"', style)] if token.attrs.get("title") else []
    if "".join(span.text for span in label) in ("", url):
        return [address, *title]
    words = [Span(span.text, span.styles) for span in label]
    return [*words, Span(" (", style), address, *title, Span(")", style)] if url else words + title


def _find_urls(text: str, style: frozenset[str]) -> Iterator[Span]:
    position = 0
    for found in _TAG_OR_URL.finditer(text):
        if found[0].startswith("<"):
            url, start, end = found[0][1:-1], found.start(), found.end()
        else:
            url = found[0].rstrip(".,;:!?'\"")
            surplus = url.count(")") - url.count("(")
            url = url[: max(len(url.rstrip(")")), len(url) - surplus)].rstrip(".,;:!?")
            start, end = found.start(), found.start() + len(url)
        if _is_clean(url):
            yield Span(text[position:start], style)
            yield Span(url, style, link=True)
            position = end
    yield Span(text[position:], style)


def _is_clean(url: str) -> bool:
    return len(url) <= 2_000 and bool(_CLEAN_URL.fullmatch(url))

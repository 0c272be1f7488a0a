"""What is inside a paragraph of Markdown: styles, links, and Slack's own mentions and emoji."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import groupby
from typing import Literal

from linkify_it import LinkifyIt  # type: ignore[import-untyped]
from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline, emphasis
from markdown_it.token import Token
from wcwidth import wcwidth

_STYLES = {"strong": "bold", "em": "italic", "s": "strike"}
_LONGEST_URL = 2_000
# ASCII only and no user name, so that an address cannot pass for another host's.
_CLEAN_URL = re.compile(
    r"(?i:https?)://[A-Za-z0-9][A-Za-z0-9.-]*(?::[0-9]+)?(?:[/?#][\w.~:/?#@!$&'()*+,;=%\[\]-]*)?",
    re.ASCII,
)
_SCHEME = re.compile(r"(?<![A-Za-z0-9\"'=/@.|-])https?\Z")
# An address ends at the latest with a space, Chinese punctuation, or the end of a style.
_URL_WORD = re.compile(r"(?:(?!\*\*|~~)[^\s<>`\u3000-\u303f\uff00-\uff65])*+")

USER_TAG = re.compile(r"<@([UW][A-Z0-9]{1,20})(?:\|[^<>\n]{0,80})?>")
_CHANNEL_TAG = re.compile(r"<#([CG][A-Z0-9]{1,20})(?:\|([^<>\n]{0,80}))?>")
_LINK_TAG = re.compile(r"<((?:https?://|mailto:)[^\s<>|]++)(?:\|([^<>\n]*+))?>")

_EMOJI = re.compile(r":(?:[+-]1|100|1234|[0-9]{0,2}[a-z][a-z0-9_+-]{0,60}):(?::skin-tone-[2-6]:)?")
# Next to a letter, a digit or another colon it is part of a time, an IPv6 address or the like.
_EMOJI_RUN = re.compile(rf"(?<![\w:])(?:{_EMOJI.pattern})++(?![\w:])", re.ASCII)


@dataclass(frozen=True, slots=True)
class Span:
    text: str
    """For a link, its address."""
    styles: frozenset[str] = frozenset()
    kind: Literal["text", "link", "emoji", "channel"] = "text"
    channel: str = ""


def add_inline_rules(parser: MarkdownIt) -> None:
    parser.inline.ruler.after("text", "bare_url", _bare_url)
    parser.inline.ruler.after("text", "slack_tag", _slack_tag)
    parser.inline.ruler.at("emphasis", _emphasis)


def read_spans(inline: Token, styles: list[str]) -> list[Span]:
    """The spans of a paragraph, with neighbouring text of one style joined."""
    spans = (span for span in _walk(inline.children or [], styles) if span.text)
    joined: list[Span] = []
    for (shared, kind), group in groupby(spans, lambda span: (span.styles, span.kind)):
        alike = list(group)
        joined += [Span("".join(span.text for span in alike), shared)] if kind == "text" else alike
    return joined


@cache
def _linkifier() -> LinkifyIt:
    return LinkifyIt(options={"fuzzy_link": False, "fuzzy_email": False})


def _bare_url(state: StateInline, silent: bool) -> bool:
    """Take an address whole, so that the `__init__` in one is not taken for bold."""
    if silent or not state.src.startswith("://", state.pos):
        return False
    scheme = _SCHEME.search(state.src, max(0, state.pos - len("https")), state.pos)
    word = scheme and _URL_WORD.match(state.src, scheme.start(), state.posMax)
    if not scheme or not word or not state.pending.endswith(scheme[0]):
        return False
    found = len(word[0]) <= _LONGEST_URL and _linkifier().match_at_start(word[0])
    url = found.raw.rstrip("*_~:") if found else word[0].rstrip("*_~")
    state.pending = state.pending.removesuffix(scheme[0])
    state.push("url" if found else "literal", "", 0).content = url
    state.pos = scheme.start() + len(url)
    return True


def _slack_tag(state: StateInline, silent: bool) -> bool:
    """Read `<@U…>`, `<#C…>` and `<address|label>`, which models copy from Slack's messages."""
    if silent or state.src[state.pos] != "<":
        return False
    names = state.env["names"]
    if tag := USER_TAG.match(state.src, state.pos, state.posMax):
        state.push("literal", "", 0).content = f"@{names.get(tag[1]) or tag[1]}"
    elif tag := _CHANNEL_TAG.match(state.src, state.pos, state.posMax):
        token = state.push("channel", "", 0)
        token.content, token.info = f"#{names.get(tag[1]) or tag[2] or tag[1]}", tag[1]
    elif tag := _LINK_TAG.match(state.src, state.pos, state.posMax):
        token = state.push("labelled_url", "", 0)
        token.content, token.attrs = tag[2] or "", {"href": tag[1].replace("&amp;", "&")}
    else:
        return False
    state.pos = tag.end()
    return True


def _emphasis(state: StateInline, silent: bool) -> bool:
    """Read `*` and `_`, and let stars beside Chinese, Japanese or Korean open and close a style.

    CommonMark wants a space between punctuation with stars and the next word; these have none.
    """
    start, first = state.pos, len(state.delimiters)
    if not emphasis.tokenize(state, silent):
        return False
    before = state.src[start - 1] if start else " "
    after = state.src[state.pos] if state.pos < state.posMax else " "
    if state.src[start] == "*" and 2 in (wcwidth(before), wcwidth(after)):
        for delimiter in state.delimiters[first:]:
            delimiter.open, delimiter.close = not after.isspace(), not before.isspace()
    return True


def _walk(tokens: Sequence[Token], styles: list[str]) -> Iterator[Span]:
    depths = dict.fromkeys(styles, 1)
    style = frozenset(styles)
    link: Token | None = None
    label: list[Span] = []
    for token in tokens:
        if name := _STYLES.get(token.tag):
            depths[name] = depths.get(name, 0) + token.nesting
            style = frozenset(name for name, depth in depths.items() if depth)
        elif token.type == "link_open":
            link, label = token, []
        elif token.type == "link_close" and link:
            yield from _link(label, link, style)
            link = None
        elif link:
            label += _leaf(token, style)
        else:
            yield from _leaf(token, style)


def _leaf(token: Token, style: frozenset[str]) -> list[Span]:
    match token.type:
        case "image":
            return _link(list(_walk(token.children or [], list(style))), token, style)
        case "labelled_url":
            return _link([Span(token.content, style)], token, style)
        case "url":
            return [_address(token.content, style)]
        case "channel":
            return [Span(token.content, style, "channel", token.info)]
        case "code_inline":
            return [Span(token.content, style | {"code"})]
        case "softbreak" | "hardbreak":
            return [Span("\n", style)]
        case "literal":
            return [Span(token.content, style)]
    return list(_with_emoji(token.content, style))


def _link(label: list[Span], token: Token, style: frozenset[str]) -> list[Span]:
    """As "label (URL)", where only the URL can be clicked."""
    url = str(token.attrs.get("href") or token.attrs.get("src") or "")
    address = _address(url, style)
    title = [Span(f' "{token.attrs["title"]}"', style)] if token.attrs.get("title") else []
    if "".join(span.text for span in label) in ("", url):
        return [address, *title]
    words = [replace(span, kind="text") if span.kind == "link" else span for span in label]
    return [*words, Span(" (", style), address, *title, Span(")", style)] if url else words + title


def _address(url: str, style: frozenset[str]) -> Span:
    """A link, or mere text if the address could mislead."""
    is_clean = len(url) <= _LONGEST_URL and _CLEAN_URL.fullmatch(url)
    return Span(url, style, "link" if is_clean else "text")


def _with_emoji(text: str, style: frozenset[str]) -> Iterator[Span]:
    position = 0
    for run in _EMOJI_RUN.finditer(text):
        yield Span(text[position : run.start()], style)
        yield from (Span(code, style, "emoji") for code in _EMOJI.findall(run[0]))
        position = run.end()
    yield Span(text[position:], style)

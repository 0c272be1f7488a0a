"""Slack's text formats: what typed text becomes, and what a reader gets from mrkdwn."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.sax.saxutils import escape, unescape

BROADCASTS = ("here", "channel", "everyone")

_BARE = (
    r"(?P<url>\b(?:https?://|www\.)(?:(?!&[lg]t;)[^\s<>|`])*(?<![.,;:!?)'\"*_~]))"
    r"|(?<![\w.+-])(?P<email>[\w.+-]++@[\w-]++(?:\.[\w-]++)+)"
    r"|(?<![^\W_])(?P<name>[@#]\w(?:[\w.-]*\w)?)"
)
_TOKEN = r"<(?P<token>[^<>\n]+)>"
_EMOJI = r"(?P<emoji>:[a-z0-9_+-]+:)"
_STYLED = (
    r"`(?P<code>[^`\n]+)`"
    r"|(?<![^\W_])\*(?P<bold>(?:<[^<>\n]*>|[^*\n])++)\*(?![^\W_])"
    r"|(?<!\w)_(?P<italic>(?:<[^<>\n]*>|[^_\n])++)_(?!\w)"
    r"|(?<![^\W_])~(?P<strike>(?:<[^<>\n]*>|[^~\n])++)~(?![^\W_])"
)
_INLINE = re.compile(f"{_TOKEN}|{_STYLED}|{_EMOJI}|{_BARE}")
_UNSTYLED = re.compile(f"{_TOKEN}|{_BARE}")


@dataclass(frozen=True, slots=True)
class Span:
    """A run of text. `target` is the ID, URL or Unix time behind any kind but text and emoji."""

    kind: str
    text: str
    target: str = ""
    styles: tuple[str, ...] = ()
    format: str = ""


@dataclass(frozen=True, slots=True)
class Paragraph:
    """Spans set as `text`, `code`, a `quote`, or a list `item` with its marker."""

    kind: str
    spans: list[Span]
    marker: str = ""
    indent: int = 0

    @property
    def shown(self) -> str:
        text = "".join(span.text for span in self.spans)
        return f"{'  ' * self.indent}{self.marker} {text}" if self.marker else text


@dataclass(slots=True)
class Names:
    """Every @person, @group and #channel of the workspace, by ID and by name."""

    by_id: dict[str, str] = field(default_factory=dict)
    by_name: dict[str, Span] = field(default_factory=dict)

    def add(self, kind: str, id: str, name: str) -> None:
        self.by_id[id] = name
        self.by_name[name.lower()] = Span(kind, name, id)

    def mention(self, kind: str, id: str, styles: tuple[str, ...] = ()) -> Span:
        unknown = ("#" if kind == "channel" else "@") + id
        return Span(kind, self.by_id.get(id, unknown), id, styles)

    def find(self, name: str) -> Span | None:
        if name[0] == "@" and name[1:] in BROADCASTS:
            return Span("broadcast", name, name[1:])
        return self.by_name.get(name.lower())


def encode(typed: str, names: Names, *, label_people: bool = False) -> str:
    """What an app receives for typed text: escaped, with names and addresses made tokens."""

    def token(match: re.Match[str]) -> str:
        text = match[0]
        if match["url"]:
            return f"<http://{text}|{text}>" if text.startswith("www.") else f"<{text}>"
        if match["email"]:
            return f"<mailto:{text}|{text}>"
        found = names.find(text)
        if found is None:
            return text
        id, name = found.target, found.text[1:]
        return {
            "user": f"<@{id}|{name}>" if label_people else f"<@{id}>",
            "usergroup": f"<!subteam^{id}|@{name}>",
            "channel": f"<#{id}|{name}>",
            "broadcast": f"<!{id}>",
        }[found.kind]

    return re.sub(_BARE, token, escape(typed))


def plain(text: str, *, emoji: bool) -> list[Paragraph]:
    """A plain_text object: literal, apart from `:emoji:`."""
    pieces = re.split(_EMOJI, text) if emoji else [text]
    spans = [Span("emoji" if i % 2 else "text", piece) for i, piece in enumerate(pieces) if piece]
    return [Paragraph("text", spans)]


@dataclass(frozen=True, slots=True)
class Mrkdwn:
    """Reads mrkdwn. Tokens are always live, in code too; the flags say what else is."""

    names: Names
    bare_names: bool
    bare_urls: bool
    styled: bool = True

    def read(self, text: str) -> list[Paragraph]:
        if not self.styled:
            return [Paragraph("text", list(self._spans(text, _UNSTYLED)))]
        paragraphs = []
        for i, piece in enumerate(re.split(r"```(.+?)```", text, flags=re.DOTALL)):
            if i % 2:
                paragraphs.append(
                    Paragraph("code", list(self._spans(piece.strip("\n"), _UNSTYLED)))
                )
                continue
            for j, run in enumerate(re.split(r"((?:^(?:>|&gt;).*\n?)+)", piece, flags=re.M)):
                body = re.sub(r"(?m)^(?:>|&gt;) ?", "", run).strip("\n")
                if body:
                    spans = list(self._spans(body, _INLINE))
                    paragraphs.append(Paragraph("quote" if j % 2 else "text", spans))
        return paragraphs

    def _spans(
        self, text: str, pattern: re.Pattern[str], styles: tuple[str, ...] = ()
    ) -> Iterator[Span]:
        end = 0
        for match in pattern.finditer(text):
            if match.start() > end:
                yield Span("text", unescape(text[end : match.start()]), styles=styles)
            end = match.end()
            kind = match.lastgroup or ""
            if kind in ("code", "bold", "italic", "strike"):
                inner = _UNSTYLED if kind == "code" else _INLINE
                yield from self._spans(match[kind], inner, (*styles, kind))
            else:
                live = self._live(kind, unescape(match[kind]), styles)
                yield live or Span("text", unescape(match[0]), styles=styles)
        if end < len(text):
            yield Span("text", unescape(text[end:]), styles=styles)

    def _live(self, kind: str, text: str, styles: tuple[str, ...]) -> Span | None:
        if kind == "token":
            return self._token(text, styles)
        if kind == "emoji":
            return Span("emoji", text)
        if kind == "name":
            return self.names.find(text) if self.bare_names else None
        scheme = "mailto:" if kind == "email" else "http://" if text.startswith("www.") else ""
        return Span("link", text, scheme + text, styles) if self.bare_urls else None

    def _token(self, token: str, styles: tuple[str, ...]) -> Span | None:
        target, _, label = token.partition("|")
        for prefix, kind in (("@", "user"), ("#", "channel"), ("!subteam^", "usergroup")):
            if target.startswith(prefix):
                return self.names.mention(kind, target.removeprefix(prefix), styles)
        if target.startswith("!") and target[1:] in BROADCASTS:
            return Span("broadcast", f"@{target[1:]}", target[1:], styles)
        if label and (date := re.match(r"!date\^(\d+)\^([^^]+)", target)):
            return Span("date", label, date[1], styles, date[2])
        if re.match(r"[a-zA-Z][a-zA-Z0-9+.-]*:\S", target):
            return Span("link", label or target, target, styles)
        return None

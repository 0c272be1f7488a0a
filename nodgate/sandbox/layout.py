"""Valid Block Kit as a reader gets it. Tests, pings and the page all use this one reading."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from nodgate.sandbox.markup import Mrkdwn, Names, Paragraph, Span, plain

Json = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Block:
    """One block, with its texts read. Buttons and the input stay as the app sent them."""

    kind: str
    id: str = ""
    text: list[Paragraph] = field(default_factory=list)
    cells: list[list[Paragraph]] = field(default_factory=list)
    buttons: list[Json] = field(default_factory=list)
    input: Json | None = None
    columns: int = 0
    """How many cells make a row of a table."""
    children: list["Block"] = field(default_factory=list)
    """What an `attachment` or a `forward` holds."""
    color: str = ""
    """The bar beside an attachment, as #rrggbb."""
    chart: dict[str, dict[str, float]] = field(default_factory=dict)
    """The values of a chart, by series and label."""

    @property
    def shown(self) -> str:
        if self.chart:
            rows = (
                f"{name}: {', '.join(f'{label} = {value}' for label, value in points.items())}"
                for name, points in self.chart.items()
            )
            return "\n".join([self.text[0].shown, *rows])
        if self.children:
            return "\n".join(text for child in self.children if (text := child.shown))
        cells = ["\n".join(paragraph.shown for paragraph in cell) for cell in self.cells]
        if self.columns:
            starts = range(0, len(cells), self.columns)
            return "\n".join(" | ".join(cells[at : at + self.columns]) for at in starts)
        if self.kind == "context":
            return " ".join(cells)
        return "\n".join([*(paragraph.shown for paragraph in self.text), *cells])

    def spans(self) -> Iterator[Span]:
        for paragraphs in (self.text, *self.cells):
            for paragraph in paragraphs:
                yield from paragraph.spans
        for child in self.children:
            yield from child.spans()


def lay_out(blocks: list[Json], names: Names) -> list[Block]:
    return [_block(block, names) for block in blocks]


def lay_out_attachment(attachment: Json, names: Names) -> Block:
    """An attachment of an alert, a forward or a pasted table."""
    reader = Mrkdwn(names, bare_names=False, bare_urls=True)

    def bold(text: str) -> list[Paragraph]:
        return [Paragraph("text", [Span("text", text, styles=("bold",))])] if text else []

    def read(key: str, within: Json = attachment) -> list[Paragraph]:
        return reader.read(within.get(key, ""))

    heading = bold(attachment.get("author_name", "")) + bold(attachment.get("title", ""))
    fields = [bold(f.get("title", "")) + read("value", f) for f in attachment.get("fields", [])]
    children = [
        Block("section", text=read("pretext") + heading + read("text"), cells=fields),
        *lay_out(attachment.get("blocks", []), names),
        *(
            Block("file", text=plain(file.get("name", "A hidden file"), emoji=False))
            for file in attachment.get("files", [])
        ),
        *(lay_out_attachment(inner, names) for inner in attachment.get("attachments", [])),
        Block("context", cells=[read("footer")]),
    ]
    children = [child for child in children if child.shown]
    kind = "forward" if attachment.get("is_share") else "attachment"
    children = children or [Block("section", text=read("fallback"))]
    color = re.fullmatch(r"#?([0-9a-fA-F]{6})", attachment.get("color", ""))
    return Block(kind, children=children, color=f"#{color[1]}" if color else "")


def read_text(text: Json, names: Names) -> list[Paragraph]:
    if text["type"] == "plain_text":
        return plain(text["text"], emoji=text.get("emoji", True))
    convert = not text.get("verbatim", False)
    return Mrkdwn(names, bare_names=convert, bare_urls=convert).read(text["text"])


def _block(block: Json, names: Names) -> Block:
    """Read a block. Those of other apps may hold images and menus, which are left out."""
    kind, id = block["type"], block.get("block_id", "")
    match kind:
        case "rich_text":
            return Block(kind, id, [p for part in block["elements"] for p in _rich(part, names)])
        case "actions":
            return Block(kind, id, buttons=_buttons(block["elements"]))
        case "context":
            texts = [each for each in block["elements"] if each["type"] != "image"]
            return Block(kind, id, cells=[read_text(text, names) for text in texts])
        case "table":
            cells = [_cell(cell, names) for row in block["rows"] for cell in row]
            return Block(kind, id, cells=cells, columns=len(block["rows"][0]))
        case "data_visualization":
            return Block(kind, id, plain(block["title"], emoji=False), chart=_values(block))
        case "markdown":
            return Block("section", id, plain(block["text"], emoji=True))
        case "input":
            return Block(kind, id, read_text(block["label"], names), input=block)
    return Block(
        kind,
        id,
        read_text(block["text"], names) if "text" in block else [],
        [read_text(text, names) for text in block.get("fields", [])],
        _buttons([block["accessory"]] if "accessory" in block else []),
    )


def _values(block: Json) -> dict[str, dict[str, float]]:
    """Points come in the order of their categories."""
    chart = block["chart"]
    empty = dict.fromkeys(chart["axis_config"]["categories"], 0)
    return {
        series["name"]: empty | {one["label"]: one["value"] for one in series["data"]}
        for series in chart["series"]
    }


def _buttons(elements: list[Json]) -> list[Json]:
    return [element for element in elements if element["type"] == "button"]


def _cell(cell: Json, names: Names) -> list[Paragraph]:
    if cell["type"] == "raw_text":
        return plain(cell["text"], emoji=False)
    return _block(cell, names).text


def _rich(part: Json, names: Names) -> Iterator[Paragraph]:
    if part["type"] == "rich_text_list":
        for number, item in enumerate(part["elements"], part.get("offset", 0) + 1):
            marker = f"{number}." if part["style"] == "ordered" else "•"
            spans = [_span(element, names) for element in item["elements"]]
            yield Paragraph("item", spans, marker, part.get("indent", 0))
    else:
        kinds = {"rich_text_preformatted": "code", "rich_text_quote": "quote"}
        spans = [_span(element, names) for element in part["elements"]]
        yield Paragraph(kinds.get(part["type"], "text"), spans)


def _span(element: Json, names: Names) -> Span:
    kind = element["type"]
    styles = tuple(style for style, on in element.get("style", {}).items() if on)
    match kind:
        case "user" | "usergroup" | "channel":
            return names.mention(kind, element[f"{kind}_id"], styles)
        case "broadcast":
            return Span(kind, f"@{element['range']}", element["range"], styles)
        case "link":
            return Span(kind, element.get("text") or element["url"], element["url"], styles)
        case "date":
            time = str(element["timestamp"])
            return Span(kind, element.get("fallback", time), time, styles, element["format"])
        case "emoji":
            return Span(kind, f":{element['name']}:")
    return Span("text", element["text"], styles=styles)

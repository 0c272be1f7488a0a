"""Slack's chart block, and the same in text for wherever Slack refuses it."""

import math
from collections.abc import Mapping, Sequence

from handlers.views.blocks import Block, Renderer, bold, code, rich

CHART = "data_visualization"
_SHADES = "█▓▒"
_WIDTH = 14
"""Of a bar in text. With its label, it fits a phone."""


def bars(title: str, labels: Sequence[str], series: Mapping[str, Sequence[int]]) -> Block:
    drawn = [
        {"name": name, "data": [{"label": a, "value": b} for a, b in zip(labels, row, strict=True)]}
        for name, row in series.items()
    ]
    chart = {"type": "bar", "series": drawn, "axis_config": {"categories": list(labels)}}
    return {"type": CHART, "title": title, "chart": chart}


def in_text(layout: Block) -> Block:
    """A message or a view, with each chart drawn in characters."""

    def redrawn(block: Block) -> Block:
        return rich(Renderer().line(bold(block["title"])), code(as_text(block)))

    blocks = [redrawn(one) if one["type"] == CHART else one for one in layout["blocks"]]
    return layout | {"blocks": blocks}


def as_text(block: Block) -> str:
    """A stacked bar and a sum for each label, and then the legend."""
    labels, series = block["chart"]["axis_config"]["categories"], block["chart"]["series"]
    rows = [[one["data"][place]["value"] for one in series] for place in range(len(labels))]
    most, room = max(1, *map(sum, rows)), max(map(len, labels))
    lines = []
    for label, row in zip(labels, rows, strict=True):
        lengths = (math.ceil(value * _WIDTH / most) for value in row)
        bar = "".join(shade * length for shade, length in zip(_SHADES, lengths, strict=False))
        lines.append(f"{label:>{room}} {bar} {sum(row):,}")
    legend = (f"{shade} {one['name']}" for shade, one in zip(_SHADES, series, strict=False))
    return "\n".join([*lines, " ".join(legend)])

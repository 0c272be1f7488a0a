"""The figures of a period, in lines that fit a phone."""

import json
from collections.abc import Iterable
from datetime import datetime, timedelta

from bot.queries.figures import ASKED, UNASKED, Figures, Group
from bot.rules.roster import is_user_id
from bot.text import charges
from bot.text.characters import visible
from bot.text.durations import format_duration
from handlers.views import charts
from handlers.views.blocks import (
    MESSAGE_SIZE,
    SPOKEN_ROOM,
    Block,
    Piece,
    Renderer,
    bold,
    fit,
    footer,
    message,
    plain,
    rich,
)
from store.records.tallies import Outcome
from store.records.totals import Charge

MOST_ROWS = 8

NO_RULE = "(not recorded)"

_CHARTED: tuple[Outcome, ...] = ("approved", "denied", "expired")

_WORDS = {"granted": "approved in advance", "refused": "refused without asking"}

_METER = 10


def as_message(figures: Figures, renderer: Renderer) -> Block:
    until: list[Piece] = [" until ", figures.until] if figures.until else []
    title: list[Piece] = [bold("Figures"), " from ", figures.since, *until]
    for rows in range(MOST_ROWS, 0, -1):
        blocks = [rich(renderer.line(*title)), *_blocks(figures, renderer, rows)]
        if len(json.dumps(blocks)) <= MESSAGE_SIZE:
            break
    spoken = [renderer.as_text(*title), *in_sentences(figures.total)]
    return message("\n".join(spoken), blocks, room=SPOKEN_ROOM)


def on_home(figures: Figures, renderer: Renderer, days: int) -> list[Block]:
    return [
        {"type": "header", "text": plain(f"Figures of the last {days} days")},
        *_blocks(figures, renderer, MOST_ROWS),
        footer(f"For another period: {renderer.command} stats last month"),
    ]


def in_sentences(total: Group) -> list[str]:
    if not total.counts:
        return ["No requests."]
    asked = f"{total.asked:,} asked: {_counts(total, ASKED)}." if total.asked else "0 asked."
    lines = [asked, f"{_counts(total, UNASKED) or '0 allowed'}."]
    return [*lines, f"Waits: {_waits(total)}."] if total.waits else lines


def chart(figures: Figures) -> list[Block]:
    """What people decided in each part of the period, if there is anything to draw."""
    if not any(figures.total.counts[outcome] for outcome in _CHARTED):
        return []
    starts = list(figures.steps)
    days = (starts[1] - starts[0]).days if starts[1:] else 0
    step = {0: "2 hours", 1: "day"}.get(days, f"{days} days")
    labels = [_label(start, days) for start in starts]
    series = {
        outcome.capitalize(): [group.counts[outcome] for group in figures.steps.values()]
        for outcome in _CHARTED
    }
    return [charts.bars(f"Requests per {step}", labels, series)]


def wait_in_words(seconds: float | None) -> str:
    return "" if seconds is None else format_duration(timedelta(seconds=seconds))


def meter(limit: Charge) -> str:
    """How full a limit is, such as "███░░░░░░░ 150 of 500 of args.amount in 1d"."""
    if limit.used is None:
        return f"unknown, since Redis lost writes, of {charges.in_words(limit)}"
    full = min(_METER, int(limit.used * _METER / limit.most))
    bar, fullest = "█" * full + "░" * (_METER - full), " (the fullest)" if limit.by else ""
    return f"{bar} {charges.plain(limit.used)} used of {charges.in_words(limit)}{fullest}"


def _blocks(figures: Figures, renderer: Renderer, rows: int) -> list[Block]:
    lead = in_sentences(figures.total)
    if figures.is_behind:
        lead.append("The audit trail is still being counted, so the latest requests are missing.")
    limits = sorted(
        figures.limits, key=lambda one: -(one.most if one.used is None else one.used) / one.most
    )
    sections: dict[str, list[list[Piece]]] = {
        "Limits now": [[_name(one.rule), ": ", fit(meter(one), 240)] for one in limits],
        "By tool": [[_name(name), _row(one)] for name, one in figures.tools.items()],
        "By rule": [[_name(name or NO_RULE), _row(one)] for name, one in figures.rules.items()],
        "By approver": [[_person(who), _row(one)] for who, one in figures.approvers.items()],
    }
    blocks = [rich(renderer.line("\n".join(lead))), *chart(figures)]
    for title, lines in sections.items():
        more = (
            f", without {len(lines) - rows:,} more; nodgate stats has all" if lines[rows:] else ""
        )
        if items := [renderer.line(*line) for line in lines[:rows]]:
            listed = {"type": "rich_text_list", "style": "bullet", "elements": items}
            blocks.append(rich(renderer.line(bold(title), more), listed))
    return blocks


def _name(name: str) -> str:
    return fit(visible(name), 60)


def _person(who: str) -> Piece:
    """Someone who has been erased has no ID."""
    return (who,) if is_user_id(who) else _name(who)


def _row(group: Group) -> str:
    return f": {_counts(group, (*ASKED, *UNASKED))}{f' · {_waits(group)}' if group.waits else ''}"


def _counts(group: Group, outcomes: Iterable[Outcome]) -> str:
    counted = (outcome for outcome in outcomes if group.counts[outcome])
    return ", ".join(f"{group.counts[one]:,} {_WORDS.get(one, one)}" for one in counted)


def _waits(group: Group) -> str:
    return f"median {wait_in_words(group.median_wait)}, slowest {wait_in_words(group.slowest_wait)}"


def _label(start: datetime, days: int) -> str:
    if not days:
        return f"{start:%a %H:%M}"
    return f"{start.day} {start:%b}" if days < 20 else f"{start.day} {start:%b %y}"

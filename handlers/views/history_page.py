"""A page of `/approvals history`, as a private message or in a modal."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace

from bot.audit.summary import Summary
from bot.queries.history_pages import Cursor, HistoryPage
from bot.rules import titles
from bot.text.characters import visible
from handlers.views import call_text, who_asked
from handlers.views.blocks import (
    MESSAGE_SIZE,
    Block,
    Piece,
    Renderer,
    actions,
    bold,
    button,
    code,
    fit,
    footer,
    message,
    modal,
    plain,
    rich,
)
from handlers.views.command_forms import Input, input_block
from store.records.base import Place
from store.records.causes import Cause
from store.records.requests import Request

ACTION = "history"
"""How the action ID of each of its buttons starts."""
SUBMISSION = "history_search"
LONGEST_SEARCH = 240
"""Its buttons carry the search in their block's ID."""

_TITLE = "History"
_HOW = {"rule": " by the policy", "override": " in an override", "grant": " in advance"}
_OUTCOMES = {
    "running": "running",
    "done": "done",
    "failed": "failed",
    "not_run": "not run",
    "unknown": "outcome unknown",
    "expired": "never claimed",
}
_SOUGHT = {word: word.title() for word in ("approved", "denied", "expired", "cancelled", "failed")}
_PARTS = {"with": "Any", "asked by": "Asked", "decided by": "Decided"}
_WORDS = Input("words", "Search", "value", optional=True, hint="Like: refund 2,400 last week")
_FILTERS = [
    Input("outcome", "Outcome", "option", optional=True, options={"all": "Any"} | _SOUGHT),
    Input("person", "Person", "user", optional=True),
    Input("part", "Their part", "option", optional=True, options=_PARTS),
    Input("from", "Decided from", "date", optional=True),
    Input("until", "Up to and including", "date", optional=True),
]
_PERSON = re.compile(r"(?:(?P<part>asked by|decided by|with) )?<@(?P<id>[UW][A-Z0-9]+)[^<>]*>")


def entrance(search: str = "") -> list[Block]:
    """The way into the modal, which looks for those words."""
    carried = _carried(search[:LONGEST_SEARCH])
    label = "Search the history for it" if search else "History"
    return actions(f"finished::{carried}", [button(label, f"{ACTION}_open", f"{carried}:")])


def as_message(blocks: list[Block], search: str) -> Block:
    carried = _carried(search[:LONGEST_SEARCH])
    refine = button("Search and filter…", f"{ACTION}_filters", f"{carried}:")
    return message(_TITLE, blocks + actions(f"refine::{carried}", [refine]))


def as_modal(blocks: list[Block], values: Mapping[str, str]) -> Block:
    """The results under the search box, and under the filters once `values` has any of them."""
    shown = [_WORDS, *(_FILTERS if len(values) > 1 else ())]
    top = [input_block(replace(one, initial=values.get(one.name, ""))) for one in shown]
    if len(shown) == 1:
        top += actions("refine::", [button("Filters…", f"{ACTION}_filters", ":")])
    view = modal(_TITLE, [*top, {"type": "divider"}, *blocks])
    return view | {"submit": plain("Search"), "callback_id": SUBMISSION}


def values_of(search: str) -> dict[str, str]:
    """The inputs that stand for a typed search. A box would show a mention as its ID."""
    if not (found := _PERSON.search(search)):
        return {"words": search}
    words = " ".join(search.replace(found[0], " ").split())
    return {"words": words, "person": found["id"], "part": found["part"] or ""}


def search_of(values: Mapping[str, str]) -> str:
    """The search that the inputs stand for, as it could have been typed."""
    person = values.get("person") and f"{values.get('part', '')} <@{values['person']}>".strip()
    days = (f"{edge} {values[edge]}" for edge in ("from", "until") if values.get(edge))
    outcome = values.get("outcome") if values.get("outcome") in _SOUGHT else ""
    return " ".join(filter(None, [outcome, values.get("words"), person, *days]))


def page_blocks(page: HistoryPage, search: str, reader: str, renderer: Renderer) -> list[Block]:
    labels = ("Better", "More") if page.is_closest else ("Newer", "Older")
    paging = [
        button(label, f"{ACTION}_{label.lower()}", f"{_carried(search)}:{at.beyond or at.rank}")
        for label, at in zip(labels, (page.newer, page.older), strict=True)
        if at
    ]
    heading = rich(renderer.line(*_heading(page)))
    lag = "The latest decisions are still being indexed. " if page.is_behind else ""
    if page.is_damaged:
        lag += "The audit trail is damaged, so this may be incomplete or wrong. Tell an admin. "
    end = actions(f"finished::{_carried(search)}", paging) + ([footer(lag.strip())] if lag else [])
    links = {one.id: _link(one, page, reader, renderer) for one in page.rows}
    rows = [_with_headline(one, _stored(one, page)) for one in page.rows]
    for room in (240, 120, 60):
        blocks = [heading, *(_row(one, links[one.id], renderer, room) for one in rows), *end]
        if len(json.dumps(as_message(blocks, search))) <= MESSAGE_SIZE:
            break
    return blocks


def read_button(action: str, value: str) -> tuple[str, Cursor]:
    """The search, and the page of it, that one of these buttons asks for."""
    search, at = value.split(":")
    if action.endswith(("_better", "_more")):
        return search, Cursor(rank=int(at))
    return search, Cursor(int(at) if at else None, action != f"{ACTION}_newer")


def _carried(search: str) -> str:
    """Colons part the fields of a button. To a search, they are as good as semicolons."""
    return search.replace(":", ";")


def _heading(page: HistoryPage) -> list[Piece]:
    query = page.query
    pieces: list[Piece] = []
    words = [word for word in query.words if word.upper() not in query.people]
    pieces += [f" with “{fit(' '.join(words), 200)}”"] if words else []
    pieces += [" involving ", query.people] if query.people else []
    pieces += [" from ", query.since] if query.since else []
    pieces += [" until " if query.since else " before ", query.until] if query.until else []
    if page.rows and not page.is_closest:
        return [bold("Decided requests"), *pieces, ", newest first"]
    if not page.rows:
        end = " on this page." if page.older or page.newer else " that you may see."
        return [bold("No decided requests"), *pieces, end]
    lacking = ", ".join(f"“{word}”" for word in page.unmatched if word in words)
    pieces += [f". Nothing has {fit(lacking, 200)}"] if lacking else []
    when = ", at other times" if page.is_other_time else ""
    return [bold("No exact match"), *pieces, ". ", bold(f"These come closest{when}:")]


def _stored(summary: Summary, page: HistoryPage) -> Request | None:
    request = page.stored.get(summary.id)
    return request if request and request.opened_at == summary.opened_at else None


def _with_headline(summary: Summary, request: Request | None) -> Summary:
    """A shell's or a file tool's name says nothing, so its row is titled as its card is."""
    if request and request.ask.roles:
        return replace(summary, title=titles.title(request))
    return summary


def _argument_lines(summary: Summary) -> list[str]:
    """A command reads as it was typed."""
    others = dict(summary.arguments)
    if not isinstance(others.get(summary.command_argument), str):
        return call_text.lines(others)
    command = str(others.pop(summary.command_argument))
    return [visible(command.replace("\n", " ⏎ ")), *call_text.lines(others)]


def _link(summary: Summary, page: HistoryPage, reader: str, renderer: Renderer) -> Block | None:
    """Link to where it was asked, unless that is somebody else's DM."""
    if request := _stored(summary, page):
        return who_asked.thread_link(request, renderer, reader)
    channel, _, ts = summary.thread.partition(":")
    if not channel or (
        who_asked.is_dm(Place(channel=channel)) and reader not in summary.requesters
    ):
        return None
    return renderer.link("Open the thread", channel, ts) if channel == summary.channel else None


def _row(summary: Summary, link: Block | None, renderer: Renderer, room: int) -> Block:
    names = {user: fit(visible(name), room // 3) for user, name in summary.names.items()}
    renderer = replace(renderer, names=names)
    tool = summary.tool.replace("_", " ") or "request"
    title = summary.title or tool[0].upper() + tool[1:]
    asked: list[Piece] = [
        _people(summary.requesters, renderer, {}) or fit(visible(f"{summary.caller} (API)"), 60)
    ]
    asked += [" · ", link] if link else []
    elements = [
        renderer.line(bold(fit(visible(title), room // 2)), f" · {summary.id} · asked by ", *asked)
    ]
    if summary.arguments:
        elements.append(code(call_text.excerpt(_argument_lines(summary), room)[0]))
    reason = fit(visible(summary.reason), room // 2)
    reason = reason and (f" · {reason}" if summary.how == "grant" else f" · “{reason}”")
    return rich(*elements, renderer.line(*_decision(summary, renderer), reason))


def _decision(summary: Summary, renderer: Renderer) -> list[Piece]:
    if not (decision := summary.decision):
        return [summary.status.capitalize()]
    decided = decision.event.removeprefix("request.")
    is_by_votes = decided == "approved" and summary.how == "vote"
    covers = {one.by: one.covering for one in summary.approvals if is_by_votes and one.covering}
    by = _people(summary.deciders, renderer, covers) or fit(visible(summary.operator), 60)
    outcome = _OUTCOMES.get(summary.status, "") if decided == "approved" else ""
    outcome = "ran anyway" if summary.status == "ran_anyway" else outcome
    said = decided.capitalize() + _HOW.get(summary.how, "") + (by and f" by {by}")
    if decision.details.get("cause") == Cause.PREVIEW_FAILED:
        said = "Not run, as its preview failed"
    return [f"{said} · ", decision.at, outcome and f" · {outcome}"]


def _people(users: tuple[str, ...], renderer: Renderer, covers: Mapping[str, str]) -> str:
    """By the names that they had then, as one text, which keeps six rows within a message."""
    cover = {by: f" (covering for {renderer.names.get(who, who)})" for by, who in covers.items()}
    names = [renderer.names.get(user, user) + cover.get(user, "") for user in users[:3]]
    return ", ".join(names) + (f" and {len(users) - 3} more" if len(users) > 3 else "")

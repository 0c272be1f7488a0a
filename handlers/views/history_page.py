"""A page of `/approvals history`, as a private message or in a modal."""

import json
from dataclasses import replace

from bot.audit.summary import Summary
from bot.queries.history_pages import Cursor, HistoryPage
from bot.text.characters import visible
from handlers.views import call_text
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
    plain,
    rich,
)
from store.records.causes import Cause

ACTION = "history"
"""How the action ID of each of its buttons starts."""
LONGEST_SEARCH = 150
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


def entrance() -> list[Block]:
    """The way in from App Home."""
    return actions("finished::", [button("History", f"{ACTION}_open", ":")])


def as_message(blocks: list[Block]) -> Block:
    return message(_TITLE, blocks)


def as_modal(blocks: list[Block]) -> Block:
    return {"type": "modal", "title": plain(_TITLE), "close": plain("Close"), "blocks": blocks}


def page_blocks(page: HistoryPage, search: str, renderer: Renderer) -> list[Block]:
    paging = [
        button(label, f"{ACTION}_{label.lower()}", f"{_carried(search)}:{cursor.beyond}")
        for label, cursor in (("Newer", page.newer), ("Older", page.older))
        if cursor
    ]
    heading = rich(renderer.line(*_heading(page, search)))
    example = f"To search: {renderer.command} history refund 2400 @name since Monday"
    lag = "The latest decisions are still being indexed. " if page.is_behind else ""
    if page.is_damaged:
        lag += "The audit trail is damaged, so this may be incomplete or wrong. Tell an admin. "
    end = [*actions(f"finished::{_carried(search)}", paging), footer(lag + example)]
    blocks: list[Block] = []
    for room in (240, 120, 60):
        blocks = [heading, *(_row(one, renderer, room) for one in page.rows), *end]
        if len(json.dumps(blocks)) <= MESSAGE_SIZE:
            break
    return blocks


def read_button(pressed: Block) -> tuple[str, Cursor]:
    """The search, and the page of it, that one of these buttons asks for."""
    search, beyond = pressed["value"].split(":")
    return search, Cursor(
        int(beyond) if beyond else None, pressed["action_id"] != f"{ACTION}_newer"
    )


def _carried(search: str) -> str:
    """Colons part the fields of a button. To a search, they are as good as semicolons."""
    return search.replace(":", ";")


def _heading(page: HistoryPage, search: str) -> list[Piece]:
    query = page.query
    pieces: list[Piece] = [bold("Decided requests" if page.rows else "No decided requests")]
    words = [word for word in query.words if word.upper() not in query.people]
    pieces += [f" with “{fit(' '.join(words), 200)}”"] if words else []
    pieces += [" involving ", query.people] if query.people else []
    pieces += [" from ", query.since] if query.since else []
    pieces += [" before ", query.until] if query.until else []
    if page.rows:
        return [*pieces, ", newest first"]
    return [*pieces, " that you may see.", " Only whole words match." if search else ""]


def _row(summary: Summary, renderer: Renderer, room: int) -> Block:
    names = {user: fit(visible(name), room // 3) for user, name in summary.names.items()}
    renderer = replace(renderer, names=names)
    tool = summary.tool.replace("_", " ") or "request"
    title = summary.title or tool[0].upper() + tool[1:]
    asked: list[Piece] = [
        _people(summary.requesters, renderer) or fit(visible(f"{summary.caller} (API)"), 60)
    ]
    elements = [
        renderer.line(bold(fit(visible(title), room // 2)), f" · {summary.id} · asked by ", *asked)
    ]
    if summary.arguments:
        elements.append(code(call_text.excerpt(call_text.lines(summary.arguments), room)[0]))
    reason = fit(visible(summary.reason), room // 2)
    reason = reason and (f" · {reason}" if summary.how == "grant" else f" · “{reason}”")
    return rich(*elements, renderer.line(*_decision(summary, renderer), reason))


def _decision(summary: Summary, renderer: Renderer) -> list[Piece]:
    if not (decision := summary.decision):
        return [summary.status.capitalize()]
    decided = decision.event.removeprefix("request.")
    by = _people(summary.deciders, renderer) or fit(visible(summary.operator), 60)
    covered = _people(tuple(one.covering for one in summary.approvals if one.covering), renderer)
    outcome = _OUTCOMES.get(summary.status, "") if decided == "approved" else ""
    outcome = "ran anyway" if summary.status == "ran_anyway" else outcome
    said = decided.capitalize() + _HOW.get(summary.how, "") + (by and f" by {by}")
    if decision.details.get("cause") == Cause.PREVIEW_FAILED:
        said = "Not run, as its preview failed"
    said += f", covering for {covered}" if covered and decided == "approved" else ""
    return [f"{said} · ", decision.at, outcome and f" · {outcome}"]


def _people(users: tuple[str, ...], renderer: Renderer) -> str:
    """By the names that they had then, as one text, which keeps six rows within a message."""
    names = [renderer.names.get(user, user) for user in users[:3]]
    return ", ".join(names) + (f" and {len(users) - 3} more" if len(users) > 3 else "")

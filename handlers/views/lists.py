"""The lists of requests that one person is shown: in a message, in App Home and in a modal."""

import json
from collections.abc import Sequence
from dataclasses import replace

from bot.queries.list_pages import Home, Page
from bot.rules import titles
from bot.text import pauses
from bot.text.absence_words import in_full
from handlers.views import history_page, rows, standing
from handlers.views.blocks import (
    MESSAGE_SIZE,
    SPOKEN_ROOM,
    Block,
    Renderer,
    actions,
    bold,
    button,
    footer,
    message,
    modal,
    plain,
    rich,
)
from handlers.views.command_forms import OPEN
from store.records.absences import Absence

BUNDLE_TITLE = "One by one"
_HEADINGS = {
    "waiting": "Waiting for you",
    "own": "Asked by you",
    "overdue": "Overdue",
    "unknown": "Outcome unknown",
    "decided": "Recently decided",
}
_ROOM_TO_GROW = 1000
"""A page that is drawn again may be larger, rather than lose a row."""


def listing(
    page: Page, renderer: Renderer, *, what: str, backwards: bool = False, kept: bool = False
) -> Block:
    """Draw as many of the page's rows as fit a message. `what` names the list for its buttons."""
    backwards = backwards and page.previous is not None  # The first page keeps its first row.
    blocks = _listing_blocks(page, renderer, what, kept=kept)
    while len(page.rows) > 1 and len(json.dumps(blocks)) > MESSAGE_SIZE + kept * _ROOM_TO_GROW:
        if backwards:
            page = replace(page, rows=page.rows[1:], previous=page.rows[1].position)
        else:
            page = replace(page, rows=page.rows[:-1], next=page.rows[-1].position)
        blocks = _listing_blocks(page, renderer, what, kept=kept)
    spoken = [f"{standing.headline(row.request)}: {titles.title(row.request)}" for row in page.rows]
    paused = [renderer.as_text(*pauses.notice(one).parts()) for one in page.pauses]
    return message("\n".join([*paused, _title(page, what), *spoken]), blocks, room=SPOKEN_ROOM)


def _title(page: Page, what: str) -> str:
    name = "Requests that are not finished" if what == "all" else "Pending requests"
    return f"{name}: {_total(page)}"


def _total(page: Page) -> str:
    return f"{'about ' if page.is_estimate else ''}{page.total or 0:,}"


def _listing_blocks(page: Page, renderer: Renderer, what: str, *, kept: bool) -> list[Block]:
    blocks = rows.pause_notice(page.pauses, renderer)
    if page.rows or page.next:
        blocks.append(rich(renderer.line(bold(_title(page, what)), ", oldest first")))
    else:
        nothing = f"Nothing is waiting. See {renderer.command} help for more."
        blocks.append(rich(renderer.line(nothing)))
    shown = rows.layout_of((row.request.id for row in page.rows), paged=page.is_paged)
    blocks += rows.draw(page, renderer, f"{what}:{shown}", lasting=kept and what != "all")
    # A conversation is read at its end, so that is the part of a message that stays in place.
    return blocks + rows.page_buttons(what, shown, page)


def home(view: Home, renderer: Renderer, figures: Sequence[Block] = ()) -> Block:
    blocks = rows.pause_notice(view.pauses, renderer) + _absences(view.away, renderer)
    for section, page in view.sections.items():
        count = "" if page.total is None else f": {_total(page)}"
        blocks.append({"type": "header", "text": plain(_HEADINGS[section] + count)})
        if section == "decided":
            blocks += _decided(page, renderer)
        else:
            blocks += _section(page, renderer, "home", section)
        if not page.rows and not page.next:
            blocks.append(footer("Nothing."))
    return {"type": "home", "blocks": [*blocks, *history_page.entrance(), *figures]}


def bundle(id: str, page: Page, renderer: Renderer) -> Block:
    """Draw a turn's requests as a modal, which unlike a private message can be kept true."""
    lead = f"Still waiting: {_total(page)}" if page.rows else "None of these waits for you."
    blocks = [*rows.pause_notice(page.pauses, renderer), rich(renderer.line(bold(lead)))]
    return modal(BUNDLE_TITLE, blocks + _section(page, renderer, "bundle", id))


def _section(page: Page, renderer: Renderer, surface: str, section: str) -> list[Block]:
    """Home and modals are read from their top, so their page buttons are above the rows."""
    turning = rows.page_buttons(surface, section, page)
    return turning + rows.draw(page, renderer, f"{surface}:{section}")


def _decided(page: Page, renderer: Renderer) -> list[Block]:
    blocks: list[Block] = []
    for row in page.rows:
        state = renderer.line(*standing.status_line(row.request))
        blocks += [{"type": "divider"}, rich(*rows.heading(row, page.now, renderer), state)]
    return blocks


def _absences(absence: Absence | None, renderer: Renderer) -> list[Block]:
    """Both buttons open a form, so a double click cannot land on a row that has moved."""
    blocks = [rich(renderer.line(in_full(absence.spans)))] if absence else []
    end = [button("End an absence…", f"{OPEN}back", ":")] if absence else []
    return blocks + actions("home:away:", [button("Away…", f"{OPEN}away", ":"), *end])

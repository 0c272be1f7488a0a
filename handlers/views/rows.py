"""A request as one row of a list, and what lists have above and below their rows.

A row has the same parts before and after it is decided, so a second click meets the same row.
"""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from bot.queries.list_pages import Page, Paging, Row
from bot.rules import admin, titles
from bot.text.durations import format_duration
from bot.text.pauses import notice
from handlers.views import card_buttons, cards, standing, who_asked
from handlers.views.blocks import Block, Piece, Renderer, actions, bold, button, fit, footer, rich
from handlers.views.command_forms import OPEN, UNSURE
from store.records.pause import Paused
from store.records.requests import LIVE, Status

ROW_ROOM = 240
MOST_PAUSES = 5
REFRESH = "refresh"
"""The action of a button that shows a result. Pressing it only draws the list again."""
NOT_COUNTED = "⚠️ Not counted: the list had just moved."
_WHERE = {
    (False, True): "This is the first page.",
    (True, True): "There are pages before and after this one.",
    (True, False): "This is the last page.",
    (False, False): "No other page is left.",
}


def draw(page: Page, renderer: Renderer, block_id: str, *, lasting: bool = False) -> list[Block]:
    """Draw a page's rows. `block_id` is that of their buttons, without the request's ID.

    A `lasting` row has just been decided in a message that cannot follow its tool's run.
    An `ignored` one says, in the place of its state, that a press on it did not count.
    """
    blocks: list[Block] = []
    for row in page.rows:
        body, cut = cards.call_section(row.request, renderer, ROW_ROOM)
        state = renderer.line(*standing.short_line(row.request, lasting=lasting))
        if row.request.id == page.ignored and row.request.status in LIVE:
            state = renderer.line(bold(NOT_COUNTED))
        blocks += [{"type": "divider"}, rich(*heading(row, page.now, renderer), *body, state)]
        blocks += actions(f"{block_id}:{row.request.id}", buttons(row, cut=cut, lasting=lasting))
    return blocks


def heading(row: Row, now: datetime, renderer: Renderer) -> list[Block]:
    request = row.request
    age = format_duration(max(now - request.opened_at, timedelta(seconds=1)))
    facts: list[Piece] = [f"{request.id} · ", *who_asked.asker(request), f" · {age} old"]
    if request.deadline:  # Also once it is decided, or the line would wrap elsewhere.
        facts += [" · deadline ", request.deadline]
    if link := who_asked.thread_link(request, renderer, row.viewer):
        facts += [" · ", link]
    return [renderer.line(bold(fit(titles.title(request), 120))), renderer.line(*facts)]


def buttons(row: Row, *, cut: bool, lasting: bool = False) -> list[Block]:
    """Offer what this person may do. An admin's forms come last, so that nothing else moves."""
    offered = _answers(row, cut=cut, lasting=lasting)
    taken = {one["action_id"] for one in offered}
    return offered + [
        button(f"{verb.title()}…", OPEN + verb, f"{row.request.id}:{UNSURE}")
        for verb in (admin.steering(row.request, row.viewer) if row.may_mark else ())
        if OPEN + verb not in taken
    ]


def _answers(row: Row, *, cut: bool, lasting: bool) -> list[Block]:
    """Where Approve or Cancel was, the result comes."""
    request, value = row.request, card_buttons.button_value(row.request)
    details = [card_buttons.details_button(request)] if cut else []
    if row.may_answer or (row.may_mark and request.awaits_mark):
        return [*card_buttons.decision_buttons(request, reader=row.viewer, brief=True), *details]
    may_cancel = row.may_cancel and request.status in (Status.PENDING, Status.APPROVED)
    cancel = [button("Cancel", "cancel", value)] if may_cancel else []
    if request.status is not Status.PENDING:
        result = standing.lasting_headline(request) if lasting else standing.headline(request)
        return [button(result, REFRESH, value), *cancel, *details]
    if row.has_voted:
        return [button("👍 You approved, and it needs more", REFRESH, value), *cancel, *details]
    return [*(cancel or [button(standing.headline(request), REFRESH, value)]), *details]


def pause_notice(pauses: Sequence[Paused], renderer: Renderer) -> list[Block]:
    if not pauses:
        return []
    which = "Some gated tools" if all(one.tools for one in pauses) else "Gated tools"
    title = renderer.line(bold(f"⏸ {which} are paused."), " What is approved waits.")
    shown = (one.evolve(reason=fit(one.reason, 300)) for one in pauses[-MOST_PAUSES:])
    more = len(pauses) - MOST_PAUSES
    earlier = [renderer.line(f"{more} earlier pauses hold too.")] if more > 0 else []
    return [rich(title, *(renderer.line(notice(one)) for one in shown), *earlier)]


def layout_of(ids: Iterable[str], *, paged: bool) -> str:
    """What a private message shows. A press on one does not say, so its block IDs must."""
    return ",".join(ids) + ("," if paged else "")


def page_buttons(surface: str, detail: str, page: Paging) -> list[Block]:
    """Both buttons or neither. One that has no page to go to only draws the list again."""
    if not page.is_paged:
        return []
    turns = [("Previous page", "previous", page.previous), ("Next page", "next", page.next)]
    made = [
        button(label, f"{surface}_{way}", f"page:{at[0]}.{at[1]}" if at else "page:")
        for label, way, at in turns
    ]
    where = _WHERE[bool(page.previous), bool(page.next)]
    return [*actions(f"{surface}:{detail}:page", made), footer(where)]

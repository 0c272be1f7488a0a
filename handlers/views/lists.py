"""What one person is shown privately: lists, a request's history, and App Home."""

import json
from collections.abc import Sequence
from datetime import datetime, timedelta

from bot.pages import Home, Page, Row
from bot.rules import titles
from bot.rules.durations import format_duration
from handlers.views import cards, status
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
from store.records.base import micros
from store.records.events import AuditEvent
from store.records.grants import Grant
from store.records.notes import note
from store.records.requests import Status

_ROW_ROOM = 240
_HISTORY_LINES = 25
HELP = """\
$command                         what waits for you, and what you asked for
$command show ID                 a request and its history
$command cancel ID               withdraw your request
$command away until DATE @name   let someone answer for you
$command back                    answer for yourself again
$command grants                  approvals given in advance
$command revoke ID               end one

For admins:
$command all                     everything that is not finished
$command escalate ID [@name]     go up a rung now, or add a person
$command reassign ID @name       give it to someone else
$command override ID approve|deny REASON
$command mark ID done|failed     settle an unknown outcome
$command pause                   start no gated tool
$command resume

In a thread, write "reset" to make the agent forget it."""


def usage(renderer: Renderer, problem: str = "") -> Block:
    lead = problem or "Here is what I can do."
    return message(
        lead, [rich(renderer.line(lead), code(HELP.replace("$command", renderer.command)))]
    )


def listing(page: Page, renderer: Renderer, *, what: str, first: bool) -> Block:
    """`what` names the list, so that its buttons can draw it again."""
    title = "Requests that are not finished" if what == "all" else "Pending requests"
    if not page.rows and page.next is None and first:
        return renderer.message(note("Nothing is waiting. See $command help for more."))
    blocks = [rich(renderer.line(bold(title), ", oldest first"))]
    following = page.next
    for position, row in enumerate(page.rows):
        drawn = _row(row, page.now, renderer, what)
        if position and len(json.dumps(blocks + drawn)) > MESSAGE_SIZE:
            following = micros(row.request.opened_at)
            break
        blocks += drawn
    paging = [] if first else [button("First page", what, "page:")]
    if following is not None:
        paging.append(button("Next page", f"{what}_next", f"page:{following}"))
    return message(title, [*blocks, *actions(f"{what}::page", paging)])


def home(view: Home, renderer: Renderer) -> Block:
    blocks: list[Block] = []
    if view.paused_by:
        blocks.append(
            rich(renderer.line(bold("⏸ Gated tools are paused"), " by ", (view.paused_by,)))
        )
    if away := view.away:
        cover: list[Piece] = (
            [", and ", (away.delegate,), " answers for you"] if away.delegate else []
        )
        blocks.append(rich(renderer.line("You are away until ", away.until, *cover, ".")))
    for position, (heading, page) in enumerate(view.sections.items()):
        blocks.append({"type": "header", "text": plain(heading)})
        for row in page.rows:
            blocks += _row(row, page.now, renderer, "home", detail=str(position))
        if not page.rows:
            blocks.append(footer("Nothing."))
        elif page.next is not None and page.rows[0].request.status is Status.PENDING:
            blocks.append(footer(f"There is more: {renderer.command}"))
    return {"type": "home", "blocks": blocks}


def history(row: Row, events: Sequence[AuditEvent], now: datetime, renderer: Renderer) -> Block:
    blocks = _row(row, now, renderer, "request", room=1500)
    lines = [_event(event, renderer) for event in events[-_HISTORY_LINES:]]
    while len(lines) > 1 and len(json.dumps(blocks + lines)) > MESSAGE_SIZE:
        del lines[0]
    earlier = len(events) - len(lines)
    heading = renderer.line(
        bold("History"), f", without {earlier} earlier events" if earlier else ""
    )
    return message(titles.title(row.request), [*blocks, rich(heading, *lines)])


def _event(event: AuditEvent, renderer: Renderer) -> Block:
    by: list[Piece] = [" by ", (event.by,)] if event.by else []
    what = event.event.partition(".")[2].replace("_", " ")
    keys = ("rule", "cause", "reason", "why", "outcome")
    more = "".join(f": {event.details[key]}" for key in keys if key in event.details)
    return renderer.line(event.at, f" · {what}", *by, fit(more, 120))


def grants(given: Sequence[Grant], following: int | None, renderer: Renderer) -> Block:
    if not given:
        return renderer.message(note("No approvals have been given in advance."))
    blocks = [rich(renderer.line(bold("Approvals given in advance")))]
    for grant in given:
        channel, _, ts = grant.thread.partition(":")
        where: Piece = (
            renderer.link("this thread", channel, ts) if channel != "api" else "an API thread"
        )
        tool = fit(grant.tool, 80)
        line = renderer.line(
            f"{grant.id} · {tool} in ", where, " by ", (grant.owner,), " until ", grant.until
        )
        revoke = button("Revoke", "revoke", f"{grant.id}:")
        blocks += [rich(line), *actions(f"grants::{grant.id}", [revoke])]
    if following is not None:
        blocks += actions("grants::page", [button("Next page", "grants_next", f"page:{following}")])
    return message("Approvals given in advance", blocks)


def _row(
    row: Row,
    now: datetime,
    renderer: Renderer,
    surface: str,
    *,
    detail: str = "",
    room: int = _ROW_ROOM,
) -> list[Block]:
    request = row.request
    pending = request.status is Status.PENDING
    age = format_duration(max(now - request.opened_at, timedelta(seconds=1)))
    facts: list[Piece] = [f"{request.id} · ", *cards.asker(request), f" · {age} old"]
    if pending and request.deadline:
        facts += [" · expires ", request.deadline]
    if link := cards.thread_link(request, renderer):
        facts += [" · ", link]
    elements = [renderer.line(bold(fit(titles.title(request), 120))), renderer.line(*facts)]
    buttons: list[Block] = []
    if row.may_answer or surface == "request":
        body, cut = cards.call_section(request, renderer, room)
        elements += body
        buttons += cards.decision_buttons(request, brief=True) if row.may_answer and pending else []
        buttons += [cards.details_button(request)] if cut else []
    elements.append(renderer.line(*status.status_line(request)))
    if request.status is Status.UNKNOWN:
        buttons += cards.decision_buttons(request)
    elif pending and row.may_cancel and not row.may_answer:
        buttons.append(button("Cancel", "cancel", cards.button_value(request)))
    block_id = f"{surface}:{detail}:{request.id}"
    return [{"type": "divider"}, rich(*elements), *actions(block_id, buttons)]

"""What one person is shown privately: lists, a request's history, and App Home."""

import json
from collections.abc import Sequence
from datetime import datetime, timedelta

from bot.pages import Home, Page, Row
from bot.rules import naming
from bot.rules.durations import spell
from handlers.views import cards, status
from handlers.views.blocks import (
    MESSAGE_SIZE,
    Block,
    Look,
    Piece,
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
from store.base import micros
from store.notes import note
from store.office import Grant
from store.requests import Event, Status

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


def usage(look: Look, problem: str = "") -> Block:
    lead = problem or "Here is what I can do."
    return message(lead, [rich(look.line(lead), code(HELP.replace("$command", look.command)))])


def listing(page: Page, look: Look, *, what: str, first: bool) -> Block:
    """`what` names the list, so that its buttons can draw it again."""
    title = "Requests that are not finished" if what == "all" else "Pending requests"
    if not page.rows and page.next is None and first:
        return look.message(note("Nothing is waiting. See $command help for more."))
    blocks = [rich(look.line(bold(title), ", oldest first"))]
    following = page.next
    for position, row in enumerate(page.rows):
        drawn = _row(row, page.now, look, what)
        if position and len(json.dumps(blocks + drawn)) > MESSAGE_SIZE:
            following = micros(row.request.opened_at)
            break
        blocks += drawn
    paging = [] if first else [button("First page", what, "page:")]
    if following is not None:
        paging.append(button("Next page", f"{what}_next", f"page:{following}"))
    return message(title, [*blocks, *actions(f"{what}::page", paging)])


def home(view: Home, look: Look) -> Block:
    blocks: list[Block] = []
    if view.paused_by:
        blocks.append(rich(look.line(bold("⏸ Gated tools are paused"), " by ", (view.paused_by,))))
    if away := view.away:
        cover: list[Piece] = (
            [", and ", (away.delegate,), " answers for you"] if away.delegate else []
        )
        blocks.append(rich(look.line("You are away until ", away.until, *cover, ".")))
    for position, (heading, page) in enumerate(view.sections.items()):
        blocks.append({"type": "header", "text": plain(heading)})
        for row in page.rows:
            blocks += _row(row, page.now, look, "home", detail=str(position))
        if not page.rows:
            blocks.append(footer("Nothing."))
        elif page.next is not None and page.rows[0].request.status is Status.PENDING:
            blocks.append(footer(f"There is more: {look.command}"))
    return {"type": "home", "blocks": blocks}


def history(row: Row, events: Sequence[Event], now: datetime, look: Look) -> Block:
    blocks = _row(row, now, look, "request", room=1500)
    lines = [_event(event, look) for event in events[-_HISTORY_LINES:]]
    while len(lines) > 1 and len(json.dumps(blocks + lines)) > MESSAGE_SIZE:
        del lines[0]
    earlier = len(events) - len(lines)
    heading = look.line(bold("History"), f", without {earlier} earlier events" if earlier else "")
    return message(naming.title(row.request), [*blocks, rich(heading, *lines)])


def _event(event: Event, look: Look) -> Block:
    by: list[Piece] = [" by ", (event.by,)] if event.by else []
    what = event.event.partition(".")[2].replace("_", " ")
    keys = ("rule", "cause", "reason", "why", "outcome")
    more = "".join(f": {event.details[key]}" for key in keys if key in event.details)
    return look.line(event.at, f" · {what}", *by, fit(more, 120))


def grants(given: Sequence[Grant], following: int | None, look: Look) -> Block:
    if not given:
        return look.message(note("No approvals have been given in advance."))
    blocks = [rich(look.line(bold("Approvals given in advance")))]
    for grant in given:
        channel, _, ts = grant.thread.partition(":")
        where: Piece = (
            look.link("this thread", channel, ts) if channel != "api" else "an API thread"
        )
        tool = fit(grant.tool, 80)
        line = look.line(
            f"{grant.id} · {tool} in ", where, " by ", (grant.owner,), " until ", grant.until
        )
        revoke = button("Revoke", "revoke", f"{grant.id}:")
        blocks += [rich(line), *actions(f"grants::{grant.id}", [revoke])]
    if following is not None:
        blocks += actions("grants::page", [button("Next page", "grants_next", f"page:{following}")])
    return message("Approvals given in advance", blocks)


def _row(
    row: Row, now: datetime, look: Look, surface: str, *, detail: str = "", room: int = _ROW_ROOM
) -> list[Block]:
    request = row.request
    pending = request.status is Status.PENDING
    age = spell(max(now - request.opened_at, timedelta(seconds=1)))
    facts: list[Piece] = [f"{request.id} · ", *cards.asker(request), f" · {age} old"]
    if pending and request.deadline:
        facts += [" · expires ", request.deadline]
    if link := cards.thread_link(request, look):
        facts += [" · ", link]
    elements = [look.line(bold(fit(naming.title(request), 120))), look.line(*facts)]
    buttons: list[Block] = []
    if row.may_answer or surface == "request":
        body, cut = cards.substance(request, look, room)
        elements += body
        buttons += cards.decision_buttons(request, brief=True) if row.may_answer and pending else []
        buttons += [cards.details_button(request)] if cut else []
    elements.append(look.line(*status.standing(request)))
    if request.status is Status.UNKNOWN:
        buttons += cards.decision_buttons(request)
    elif pending and row.may_cancel and not row.may_answer:
        buttons.append(button("Cancel", "cancel", cards.button_value(request)))
    block_id = f"{surface}:{detail}:{request.id}"
    return [{"type": "divider"}, rich(*elements), *actions(block_id, buttons)]

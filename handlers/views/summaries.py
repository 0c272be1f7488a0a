"""Messages about a turn's requests together."""

import json
from collections import Counter
from collections.abc import Sequence

from bot.rules import remarks, titles
from bot.rules.votes import summary_version
from bot.text.characters import visible
from handlers.views import call_text, card_buttons, cards, standing, thread_words, who_asked
from handlers.views.blocks import (
    ELEMENT_SIZE,
    MOST_NAMED,
    SPOKEN_ROOM,
    Block,
    Piece,
    Renderer,
    actions,
    bold,
    button,
    code,
    fit,
    message,
    quote,
    rich,
    size,
    text,
)
from handlers.views.code import call_lines
from store.records.batches import HELD_SUFFIX, Batch
from store.records.requests import Request, Status
from store.text import clip

_ROOM = 5500


def named_on(requests: Sequence[Request]) -> list[str]:
    """The people whom a summary shows by name, as for a card."""
    pending = [request for request in requests if request.status is Status.PENDING]
    earlier = [one.user for one in requests[0].origin.earlier]
    return [*_asked(pending)[:MOST_NAMED], *earlier, *cards.mentioned_by(requests[0])]


def summary(
    batch: Batch,
    requests: Sequence[Request],
    renderer: Renderer,
    *,
    reader: str | None = None,
    why: str = "",
    veiled: bool = False,
) -> Block:
    """A copy in someone's DM lists only the requests that concern its `reader`."""
    if batch.id.endswith(HELD_SUFFIX):
        return _held(batch, requests, renderer)
    if veiled and not reader:
        return _veiled(batch, requests, renderer)
    shown = [request for request in requests if not reader or request.concerns(reader)]
    pending = [request for request in shown if request.status is Status.PENDING]
    title = f"{len(requests)} requests in one turn"
    items, whole = body(pending or shown, renderer)
    elements = [renderer.line(bold(title)), *who_asked.origin(requests[0], renderer), *items]
    buttons = []
    if any(not reader or card_buttons.may_answer(request, reader) for request in pending):
        value = card_buttons.versioned(batch.id, summary_version(pending), remarks.count(pending))
        buttons = [
            button("Approve all", "approve_all", value, "primary"),
            button("Deny all", "deny_all", value, "danger"),
            button("One by one", "list", f"{batch.id}:"),
        ]
    if not whole:
        buttons += [button("Show all", "open_batch_details", f"{batch.id}:0")] if pending else []
        elements.append(
            renderer.line(text("This is cut. Each card has its whole call.", italic=True))
        )
    state = _state(requests, pending, renderer)
    if why and (link := who_asked.thread_link(requests[0], renderer, reader)):
        state.append(renderer.line(link))
    if why:
        replies = cards.where_replies_go((pending or requests)[0], invite=True, veiled=veiled)
        state.append(renderer.line(replies))
    blocks = [rich(*elements), rich(*state), *actions(f"batch:{why}:{batch.id}", buttons)]
    warning = next(filter(None, map(call_text.warning, pending)), "")
    spoken = [
        f"Approval needed: {title}" if pending else title,
        warning and f"Warning: {clip(warning, 160)}",
        _tally(requests),
        *map(titles.title, pending or shown),
    ]
    return message("\n".join(filter(None, spoken)), blocks, room=SPOKEN_ROOM)


def _veiled(batch: Batch, requests: Sequence[Request], renderer: Renderer) -> Block:
    """Draw the summary of a channel that outsiders can read."""
    said = f"{len(requests)} requests in one turn · {_tally(requests)}"
    waits = any(request.status is Status.PENDING for request in requests)
    buttons = [button("Open details", "list", f"{batch.id}:")] if waits else []
    return message(said, [rich(renderer.line(bold(said))), *actions(f"batch::{batch.id}", buttons)])


def _tally(requests: Sequence[Request]) -> str:
    counts = Counter(standing.headline(request) for request in requests)
    return " · ".join(f"{headline}: {count}" for headline, count in counts.items())


def _state(
    requests: Sequence[Request], pending: Sequence[Request], renderer: Renderer
) -> list[Block]:
    deciders = sorted({who for one in requests if one.decision for who in one.decision.by})
    by: list[Piece] = [" · decided by ", tuple(deciders)] if deciders else []
    lines = [renderer.line(bold(_tally(requests)), *by)]
    if pending:
        next_step = standing.next_step_line(pending[0])
        lines.append(renderer.line("With ", tuple(_asked(pending)), ". ", *next_step))
    return lines


def _asked(requests: Sequence[Request]) -> list[str]:
    return sorted({who for request in requests for who in request.routing.asked})


def body(requests: Sequence[Request], renderer: Renderer) -> tuple[list[Block], bool]:
    """What there is to approve, and whether nothing is cut."""
    items, whole = _items(requests, renderer)
    waiting = [request for request in requests if request.status is Status.PENDING]
    said, cut = thread_words.latest(remarks.of_all(waiting), renderer, cards.REMARKS_ROOM)
    return [*items, *said], whole and not cut


def _items(requests: Sequence[Request], renderer: Renderer) -> tuple[list[Block], bool]:
    """A title and details for each request, or a dense list; and whether nothing is cut."""
    roomy = [piece for request in requests for piece in _item(request, renderer)]
    uncut = all(size(_details(request)) <= ELEMENT_SIZE for request in requests)
    if uncut and len(json.dumps(roomy)) <= _ROOM:
        return roomy, True
    calls = [f"{visible(request.ask.tool)} {_details(request)}" for request in requests]
    dense, cut = call_text.excerpt(calls, ELEMENT_SIZE)
    warnings = [warning for request in requests if (warning := call_text.warning(request))]
    if not warnings:
        return [code(dense)], not cut
    # On a line of its own, since a dense list may cut every one of them.
    warned = renderer.line(bold(f"⚠️ Warning on {len(warnings)} of them: "), fit(warnings[0], 400))
    return [warned, code(dense)], not cut


def _item(request: Request, renderer: Renderer) -> list[Block]:
    title = bold(fit(titles.title(request), 400))
    if request.status is not Status.PENDING:
        return [renderer.line(title, f" · {standing.headline(request)}")]
    return [renderer.line(title), *([quote(details)] if (details := _details(request)) else [])]


def _details(request: Request) -> str:
    warning = (warning := call_text.warning(request)) and f"⚠️ {warning}"
    call = ("\n" if request.ask.roles else ", ").join(call_lines(request))
    parts = [call, *cards.fact_lines(request), warning]
    return "\n".join(filter(None, parts))


def _held(batch: Batch, requests: Sequence[Request], renderer: Renderer) -> Block:
    waiting = sum(request.status in (Status.PENDING, Status.APPROVED) for request in requests)
    if not waiting:
        said = "No longer waiting."
        return message(said, [rich(renderer.line(said))])
    what = "request" if waiting == 1 else f"{waiting} requests"
    said = (
        f"The {what} above {'is' if waiting == 1 else 'are'} still live, and can be approved: "
        "typing is not a decision. What a requester writes here goes onto the card."
    )
    if requests[0].has_agent:
        said += " I take up instructions afterwards. To drop yours too, press Cancel."
    cancel = button(f"Cancel {what}", "cancel_all", f"{batch.id}:")
    return message(said, [rich(renderer.line(said)), *actions(f"batch::{batch.id}", [cancel])])

"""Messages about a turn's requests together."""

import json
from collections import Counter
from collections.abc import Sequence

from bot.rules import naming
from bot.rules.votes import state_of_all
from handlers.views import arguments, cards, status
from handlers.views.blocks import (
    ELEMENT_SIZE,
    MOST_NAMED,
    Block,
    Look,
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
from store.requests import HELD_SUFFIX, Batch, Request, Status

_ROOM = 6500


def named_on(requests: Sequence[Request]) -> list[str]:
    """The people whom a summary shows by name, as for a card."""
    pending = [request for request in requests if request.status is Status.PENDING]
    return _asked(pending)[:MOST_NAMED]


def summary(
    batch: Batch,
    requests: Sequence[Request],
    look: Look,
    *,
    reader: str | None = None,
    why: str = "",
) -> Block:
    """A copy in someone's DM lists only the requests that concern its `reader`."""
    if batch.id.endswith(HELD_SUFFIX):
        return _held(batch, requests, look)
    shown = [request for request in requests if not reader or request.concerns(reader)]
    pending = [request for request in shown if request.status is Status.PENDING]
    title = f"{len(requests)} requests in one turn"
    items, whole = _items(pending or shown, look)
    elements = [look.line(bold(title)), *cards.origin(requests[0], look), *items]
    buttons = []
    if pending:
        value = f"{batch.id}:{state_of_all(pending)}"
        buttons = [
            button("Approve all", "approve_all", value, "primary"),
            button("Deny all", "deny_all", value, "danger"),
            button("One by one", "list", f"{batch.id}:"),
        ]
    if not whole:
        buttons += [button("Show all", "open_batch_details", f"{batch.id}:0")] if pending else []
        elements.append(look.line(text("This is cut. Each card has its whole call.", italic=True)))
    state = _state(requests, pending, look)
    if why and (link := cards.thread_link(requests[0], look)):
        state.append(look.line(link))
    blocks = [rich(*elements), rich(*state), *actions(f"batch:{why}:{batch.id}", buttons)]
    return message(f"Approval needed: {title}" if pending else title, blocks)


def _state(requests: Sequence[Request], pending: Sequence[Request], look: Look) -> list[Block]:
    counts = Counter(status.headline(request) for request in requests)
    tally = bold(" · ".join(f"{headline}: {count}" for headline, count in counts.items()))
    deciders = sorted({who for one in requests if one.decision for who in one.decision.by})
    lines = [look.line(tally, " · decided by ", tuple(deciders)) if deciders else look.line(tally)]
    if pending:
        lines.append(look.line("With ", tuple(_asked(pending)), ". ", *status.outlook(pending[0])))
    return lines


def _asked(requests: Sequence[Request]) -> list[str]:
    return sorted({who for request in requests for who in request.asked})


def _items(requests: Sequence[Request], look: Look) -> tuple[list[Block], bool]:
    """A title and details for each request, or a dense list; and whether nothing is cut."""
    roomy = [piece for request in requests for piece in _item(request, look)]
    uncut = all(size(_details(request)) <= ELEMENT_SIZE for request in requests)
    if uncut and len(json.dumps(roomy)) <= _ROOM:
        return roomy, True
    calls = [f"{naming.visible(request.ask.tool)} {_details(request)}" for request in requests]
    dense, cut = arguments.excerpt(calls, ELEMENT_SIZE)
    return [code(dense)], not cut


def _item(request: Request, look: Look) -> list[Block]:
    title = bold(fit(naming.title(request), 400))
    if request.status is not Status.PENDING:
        return [look.line(title, f" · {status.headline(request)}")]
    return [look.line(title), *([quote(details)] if (details := _details(request)) else [])]


def _details(request: Request) -> str:
    warning = request.ask.warning and f"⚠️ {naming.visible(request.ask.warning)}"
    parts = [", ".join(arguments.lines(request.shown)), *cards.fact_lines(request), warning]
    return "\n".join(filter(None, parts))


def _held(batch: Batch, requests: Sequence[Request], look: Look) -> Block:
    waiting = sum(request.status in (Status.PENDING, Status.APPROVED) for request in requests)
    if not waiting:
        said = "This message was held while a request waited. That wait is over."
        return message(said, [rich(look.line(said))])
    what = "request" if waiting == 1 else f"{waiting} requests"
    said = f"Got it. I will take this up after the {what} above. Typing is not a decision."
    cancel = button(f"Cancel {what}", "cancel_all", f"{batch.id}:")
    return message(said, [rich(look.line(said)), *actions(f"batch::{batch.id}", [cancel])])

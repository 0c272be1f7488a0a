"""Messages about a turn's requests together."""

from collections import Counter
from collections.abc import Sequence

from bot.rules.votes import state_of_all
from handlers.views import arguments, cards, status
from handlers.views.blocks import (
    MOST_NAMED,
    Block,
    Look,
    actions,
    bold,
    button,
    code,
    message,
    rich,
    size,
    text,
)
from store.requests import HELD_SUFFIX, Batch, Request, Status

_ROOM = 2700


def named_on(requests: Sequence[Request]) -> list[str]:
    return _asked(requests)[:MOST_NAMED]


def summary(batch: Batch, requests: Sequence[Request], look: Look) -> Block:
    pending = [request for request in requests if request.status is Status.PENDING]
    if batch.id.endswith(HELD_SUFFIX):
        return _held(batch, pending, look)
    counts = Counter(status.headline(request) for request in requests)
    tally = " · ".join(f"{headline}: {count}" for headline, count in counts.items())
    title = f"{len(requests)} requests in one turn"
    elements = [look.line(bold(title)), look.line(*cards.asker(requests[0]), " asked. ", tally)]
    buttons = []
    if pending:
        calls = [_one_line(request) for request in pending]
        whole = sum(size(call) + 2 for call in calls) < 2 * _ROOM and max(map(size, calls)) < _ROOM
        elements += _listed(calls) if whole else [code(arguments.excerpt(calls, _ROOM)[0])]
        asked = tuple(_asked(pending))
        elements.append(look.line("Waiting for ", asked, ". ", *status.outlook(pending[0])))
        value = f"{batch.id}:{state_of_all(requests)}"
        buttons = [
            button("Approve all", "approve_all", value, "primary"),
            button("Deny all", "deny_all", value, "danger"),
            button("One by one", "list", f"{batch.id}:"),
        ]
        if not whole:
            buttons.append(button("Show all", "open_batch_details", f"{batch.id}:0"))
            elements.append(look.line(text("This is cut. Show all has every call.", italic=True)))
    if link := cards.thread_link(requests[0], look):
        elements.append(look.line(link))
    blocks = [rich(*elements), *actions(f"batch::{batch.id}", buttons)]
    return message(f"Approval needed: {title}" if pending else title, blocks)


def _asked(requests: Sequence[Request]) -> list[str]:
    return sorted({who for request in requests for who in request.asked})


def _one_line(request: Request) -> str:
    line = f"{request.id} {arguments.visible(request.ask.tool)}"
    warning = request.ask.warning and f"WARNING: {arguments.visible(request.ask.warning)}"
    parts = [", ".join(arguments.lines(request.shown)), *cards.fact_lines(request), warning]
    return " ".join(filter(None, (line, *parts)))


def _listed(calls: list[str]) -> list[Block]:
    chunks = [calls[0]]
    for call in calls[1:]:
        if size(chunks[-1]) + size(call) + 2 > _ROOM:
            chunks.append(call)
        else:
            chunks[-1] += f"\n{call}"
    return [code(chunk) for chunk in chunks]


def _held(batch: Batch, pending: Sequence[Request], look: Look) -> Block:
    if not pending:
        said = "This message was held while a request waited. That wait is over."
        return message(said, [rich(look.line(said))])
    what = "the request above" if len(pending) == 1 else f"the {len(pending)} requests above"
    said = f"Got it. I will take this up after a decision on {what}. Typing is not a decision."
    cancel = button(
        "Cancel " + ("request" if len(pending) == 1 else "requests"), "cancel_all", f"{batch.id}:"
    )
    return message(said, [rich(look.line(said)), *actions(f"batch::{batch.id}", [cancel])])

"""Modals. Those with inputs carry, in `private_metadata`, the action that they will become."""

from collections.abc import Sequence
from datetime import timedelta

from bot.queries.list_pages import Row
from bot.rules import remarks, titles
from bot.rules.remarks import Unread
from bot.text.characters import visible, visible_lines
from bot.text.durations import format_duration
from handlers.views import call_text, cards, forms, thread_words
from handlers.views.blocks import (
    ELEMENT_SIZE,
    Block,
    Renderer,
    actions,
    bold,
    button,
    code,
    head,
    plain,
    rich,
)
from store.records.actions import CardAction, RequestAction
from store.records.notes import Note, note
from store.records.requests import Request, Status

SUBMISSION = "submission"
READ_ON = "read_on"
_CHUNKS_A_PAGE = 45
_EDITING = "The policy is applied anew to what you enter. Masked values stay."


def deny(request: Request, action: RequestAction, renderer: Renderer) -> Block:
    element = {"type": "plain_text_input", "action_id": "value", "multiline": True}
    reason = {
        "type": "input",
        "block_id": "reason",
        "optional": True,
        "label": plain("Reason"),
        "hint": plain("It is shown on the card, and the agent is told."),
        "element": element | {"max_length": 1000},
    }
    lead = rich(*_named(request, renderer))
    return _form("Deny request", "Deny", [lead, reason], action)


def answer(request: Request, action: RequestAction, renderer: Renderer) -> Block:
    lead = (
        _named(request, renderer) + cards.call_section(request, renderer, cards.ARGUMENTS_ROOM)[0]
    )
    return _form("Answer", "Send", [rich(*lead), *map(forms.block, forms.fields(request))], action)


def approval(requests: Sequence[Request], unread: Unread, renderer: Renderer, page: int) -> Block:
    """Show all that a yes needs to have shown. The last page takes the yes, or the edit."""
    action, first = unread.action, requests[0]
    lead = _named(first, renderer) if len(requests) == 1 else []
    if not page:
        lead += thread_words.everything(remarks.of_all(requests), unread, renderer)
    if action.verb == "grant":
        lead.append(renderer.line(cards.grant_cover(first)))
    shown, pages = _page(requests, action.subject, page, READ_ON)
    blocks = [rich(*lead), *shown] if lead else shown
    if page + 1 < pages:
        return _carrying(action, modal(f"Read first: {page + 1} of {pages}", blocks))
    if action.verb != "edit":
        span = format_duration(first.terms.grant or timedelta())
        yes = {"grant": f"Approve for {span}", "approve_all": "Approve all"}
        return _form("Read before you approve", yes.get(action.verb, "Approve"), blocks, action)
    blocks.append(rich(renderer.line(_EDITING)))
    blocks += map(forms.block, forms.fields(first))
    return _form("Edit and approve", "Approve", blocks, action)


def _named(request: Request, renderer: Renderer) -> list[Block]:
    asked = renderer.line(f"{request.id} · asked by ", *cards.asker(request))
    return [renderer.line(bold(titles.title(request))), asked]


def card(row: Row | None, renderer: Renderer) -> Block:
    """Draw the card that a shared channel does not show. `row` is None for an onlooker."""
    if not row:
        return notice(note("Only those who may answer this request can see it."), renderer)
    may_press = row.may_answer or (row.may_mark and row.request.status is Status.UNKNOWN)
    buttons = cards.decision_buttons(row.request, reader=row.viewer) if may_press else []
    return modal("Approvals", cards.card_blocks(row.request, renderer, buttons, "details:"))


def loading(title: str) -> Block:
    return modal(title, [{"type": "section", "text": plain("Loading…")}])


def consent(request: Request, renderer: Renderer) -> Block:
    link = request.ask.link
    usable = link.startswith(("https://", "http://")) and len(link) <= 3000
    shown = {"type": "link", "url": link, "text": link} if usable else link or "There is no link."
    lines = [renderer.line("Sign in here, then press Continue on the card:"), renderer.line(shown)]
    return modal("Sign in", [rich(*lines)])


def notice(note: Note, renderer: Renderer) -> Block:
    return modal("Approvals", [rich(renderer.line(note))])


def details(
    requests: Sequence[Request], subject: str, page: int, action: str, renderer: Renderer
) -> Block:
    """Everything that cards cut, a page at a time."""
    blocks, pages = _page(requests, subject, page, action)
    waiting = [request for request in requests if request.status is Status.PENDING]
    said = thread_words.everything(remarks.of_all(waiting), None, renderer)
    title = f"Page {page % pages + 1} of {pages}" if pages > 1 else "The whole call"
    return modal(title, [rich(*said), *blocks] if said and not page else blocks)


def _page(
    requests: Sequence[Request], subject: str, page: int, action: str
) -> tuple[list[Block], int]:
    """One page of the calls, with the button to the next, and how many there are."""
    chunks, rest = [], "\n\n".join(map(_whole, requests))
    while rest:
        chunk = head(rest, ELEMENT_SIZE)
        if len(chunk) < len(rest) and (end := chunk.rfind("\n")) > len(chunk) // 2:
            chunk = chunk[: end + 1]
        chunks.append(chunk)
        rest = rest[len(chunk) :]
    pages = -(-len(chunks) // _CHUNKS_A_PAGE)
    page %= pages
    blocks = [rich(code(chunk)) for chunk in chunks[page * _CHUNKS_A_PAGE :][:_CHUNKS_A_PAGE]]
    if pages > 1:
        label = "Next page" if page + 1 < pages else "First page"
        turn = button(label, action, f"{subject}:{(page + 1) % pages}")
        blocks += actions(f"modal::{subject}", [turn])
    return blocks, pages


def _whole(request: Request) -> str:
    warning = [f"WARNING: {found}"] if (found := call_text.warning(request)) else []
    is_question = request.ask.kind != "approval" and request.ask.description
    question = [visible_lines(request.ask.description)] if is_question else []
    first = f"{visible(request.ask.tool)} ({request.id})"
    call = [*call_text.lines(request.shown), *(f"• {it}" for it in call_text.detail_lines(request))]
    return "\n".join([first, *warning, *question, *call, *cards.fact_lines(request)])


def modal(title: str, blocks: list[Block]) -> Block:
    return {"type": "modal", "title": plain(title), "close": plain("Close"), "blocks": blocks}


def _form(title: str, submit: str, blocks: list[Block], action: CardAction) -> Block:
    return _carrying(action, modal(title, blocks)) | {"submit": plain(submit)}


def _carrying(action: CardAction, view: Block) -> Block:
    carried = action.model_dump_json(exclude_defaults=True)
    return view | {"callback_id": SUBMISSION, "private_metadata": carried}

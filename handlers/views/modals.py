"""Modals. Those with inputs carry, in `private_metadata`, the action that they will become."""

from collections.abc import Sequence

from bot.pages import Row
from bot.rules import titles
from bot.rules.characters import visible, visible_lines
from handlers.views import call_text, cards, forms
from handlers.views.blocks import (
    ELEMENT_SIZE,
    Block,
    Renderer,
    actions,
    bold,
    button,
    code,
    fit,
    head,
    plain,
    rich,
)
from store.records.actions import RequestAction
from store.records.notes import Note, note
from store.records.requests import Request, Status

SUBMISSION = "submission"
_CHUNKS_A_PAGE = 60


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


def form(request: Request, action: RequestAction, renderer: Renderer) -> Block:
    editing = action.verb == "edit"
    lead = _named(request, renderer)
    if editing:
        if warning := call_text.warning(request):
            lead.append(renderer.line(bold("⚠️ Warning: "), fit(warning, cards.WARNING_ROOM)))
        lead.append(
            renderer.line("The policy is applied anew to what you enter. Masked values stay.")
        )
    else:
        lead += cards.call_section(request, renderer, cards.ARGUMENTS_ROOM)[0]
    blocks = [rich(*lead), *map(forms.block, forms.fields(request))]
    return _form(
        *(("Edit and approve", "Approve") if editing else ("Answer", "Send")), blocks, action
    )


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


def details(requests: Sequence[Request], subject: str, page: int, action: str) -> Block:
    """Everything that cards cut, a page at a time."""
    chunks = []
    rest = "\n\n".join(map(_whole, requests))
    while rest:
        chunk = head(rest, ELEMENT_SIZE)
        if len(chunk) < len(rest) and (end := chunk.rfind("\n")) > len(chunk) // 2:
            chunk = chunk[: end + 1]
        chunks.append(chunk)
        rest = rest[len(chunk) :]
    pages = -(-len(chunks) // _CHUNKS_A_PAGE)
    page = max(0, min(page, pages - 1))
    blocks = [rich(code(chunk)) for chunk in chunks[page * _CHUNKS_A_PAGE :][:_CHUNKS_A_PAGE]]
    if pages > 1:
        turn = button(
            "Next page" if page + 1 < pages else "First page",
            action,
            f"{subject}:{(page + 1) % pages}",
        )
        blocks += actions(f"modal::{subject}", [turn])
    return modal(f"Page {page + 1} of {pages}" if pages > 1 else "The whole call", blocks)


def _whole(request: Request) -> str:
    warning = [f"WARNING: {found}"] if (found := call_text.warning(request)) else []
    is_question = request.ask.kind != "approval" and request.ask.description
    question = [visible_lines(request.ask.description)] if is_question else []
    first = f"{visible(request.ask.tool)} ({request.id})"
    return "\n".join(
        [first, *warning, *question, *call_text.lines(request.shown), *cards.fact_lines(request)]
    )


def modal(title: str, blocks: list[Block]) -> Block:
    return {"type": "modal", "title": plain(title), "close": plain("Close"), "blocks": blocks}


def _form(title: str, submit: str, blocks: list[Block], action: RequestAction) -> Block:
    return modal(title, blocks) | {
        "callback_id": SUBMISSION,
        "submit": plain(submit),
        "private_metadata": action.model_dump_json(exclude_defaults=True),
    }

"""Modals. Those with inputs carry, in `private_metadata`, the action that they will become."""

from datetime import timedelta

from bot.queries.list_pages import Row
from bot.rules import remarks, titles
from bot.rules.remarks import Unread
from bot.text.durations import format_duration
from handlers.views import card_buttons, cards, forms, grant_words, thread_words, who_asked
from handlers.views.blocks import Block, Renderer, bold, labelled, modal, plain, rich
from handlers.views.pages import CallPage
from store.records.actions import CardAction, RequestAction
from store.records.notes import Note, note
from store.records.requests import Request, Status

SUBMISSION = "submission"
READ_ON = "read_on"
WHOLE = "whole"
"""In the block ID of buttons that come after all that there is to approve."""
_EDITING = "The policy is applied anew to what you enter. Masked values stay."


def deny(request: Request, action: RequestAction, renderer: Renderer) -> Block:
    element = {"type": "plain_text_input", "action_id": "value", "multiline": True}
    hint = "It is shown on the card, and the agent is told."
    reason = labelled("reason", "Reason", element | {"max_length": 1000}, optional=True, hint=hint)
    lead = rich(*named(request, renderer))
    # Slack paints the button that sends a form green, and a form with an input must have one.
    return _form("Deny request", "🚫 Deny", [lead, reason], action)


def answer(request: Request, action: RequestAction, renderer: Renderer) -> Block:
    lead = named(request, renderer) + cards.call_section(request, renderer, cards.ARGUMENTS_ROOM)[0]
    return _form("Answer", "Send", [rich(*lead), *map(forms.block, forms.fields(request))], action)


def approval(page: CallPage, unread: Unread, renderer: Renderer) -> Block:
    """Show all that a yes needs to have shown. The last page takes the yes, or the edit."""
    action, first = unread.action, page.requests[0]
    lead = named(first, renderer) if len(page.requests) == 1 else []
    if page.number == 1:
        lead += thread_words.everything(remarks.of_all(page.requests), unread, renderer)
    if action.verb == "grant":
        lead.append(renderer.line(grant_words.cover(first)))
    blocks = ([rich(*lead)] if lead else []) + page.blocks(READ_ON, action.subject)
    if page.number < page.count:
        return _carrying(action, modal(f"Read first: {page.number} of {page.count}", blocks))
    if action.verb != "edit":
        span = format_duration(first.terms.grant or timedelta())
        yes = {"grant": f"Approve for {span}", "approve_all": "Approve all"}
        return _form("Read before you approve", yes.get(action.verb, "Approve"), blocks, action)
    blocks.append(rich(renderer.line(_EDITING)))
    blocks += map(forms.block, forms.fields(first))
    return _form("Edit and approve", "Approve", blocks, action)


def named(request: Request, renderer: Renderer) -> list[Block]:
    asked = renderer.line(f"{request.id} · asked by ", *who_asked.asker(request))
    return [renderer.line(bold(titles.title(request))), asked]


def card(row: Row | None, renderer: Renderer) -> Block:
    """Draw the card that a shared channel does not show. `row` is None for an onlooker."""
    if not row:
        return notice(note("Only those who may answer this request can see it."), renderer)
    may_press = row.may_answer or (row.may_mark and row.request.awaits_mark)
    buttons = card_buttons.decision_buttons(row.request, reader=row.viewer) if may_press else []
    return modal("Approvals", cards.card_blocks(row.request, renderer, buttons, "details:"))


def details(page: CallPage, action: str, subject: str, reader: str, renderer: Renderer) -> Block:
    """Draw a card, or a summary's calls, with nothing cut. `action` turns the page."""
    first = page.requests[0]
    waiting = [request for request in page.requests if request.status is Status.PENDING]
    lead = thread_words.everything(remarks.of_all(waiting), None, renderer)
    blocks = page.blocks(action, subject)
    if action == "open_details":
        # The pages before may have shown the call as it was before an edit.
        is_read = page.number == page.count and (page.count == 1 or not first.ruling.revision)
        may_press = card_buttons.may_answer(first, reader)
        buttons = card_buttons.decision_buttons(first, reader=reader) if may_press else []
        lead = cards.top(first, renderer) + lead
        blocks += cards.bottom(first, renderer, buttons, f"details:{WHOLE if is_read else ''}")
    title = f"Page {page.number} of {page.count}" if page.count > 1 else "The whole call"
    return modal(title, [rich(*lead), *blocks] if lead else blocks)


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


def _form(title: str, submit: str, blocks: list[Block], action: CardAction) -> Block:
    return _carrying(action, modal(title, blocks)) | {"submit": plain(submit)}


def _carrying(action: CardAction, view: Block) -> Block:
    carried = action.model_dump_json(exclude_defaults=True)
    return view | {"callback_id": SUBMISSION, "private_metadata": carried}

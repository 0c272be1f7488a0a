"""The buttons with which a request is answered, on its card, in a list or in a modal."""

from bot.rules import escalation
from bot.rules.votes import card_version
from handlers.views import grant_words
from handlers.views.blocks import Block, button
from handlers.views.command_forms import OPEN, UNSURE
from store.records.requests import Request, Status


def decision_buttons(
    request: Request, *, reader: str | None = None, brief: bool = False
) -> list[Block]:
    """Offer the ways to answer. A `reader` may answer, and gets only those that are theirs."""
    value, terms = button_value(request), request.terms
    if request.awaits_mark:
        return [
            button("Mark done", "mark_done", value),
            button("Mark failed", "mark_failed", value),
        ]
    if request.status is not Status.PENDING:
        return [button("Let it ask again", "lift", value)] if request.bars_repeats else []
    noes = _deny_buttons(request)[: 1 if brief else 2]
    if request.ask.kind == "question":
        return [button("Answer", "open_answer", value, "primary"), *noes]
    if request.ask.kind == "consent":
        sign_in = button("Sign in", "open_consent", value)
        yes = [sign_in, button("Continue", "approve", value, "primary")]
        return noes if reader and reader != request.requester else [*yes, *noes]
    if reader in request.routing.self_assigned_admins:
        to_override = f"{request.id}:approve {UNSURE}"
        return [button("Approve with a reason…", f"{OPEN}override", to_override), *noes]
    buttons = [button("Approve", "approve", value, "primary"), *noes]
    if terms.edit and request.ask.form:
        buttons.append(button("Edit and approve…", "open_edit", value))
    by_an_admin = reader and (request.routing.assignee or reader in request.routing.added)
    if terms.grant and request.scope and not (request.ask.warning or brief or by_an_admin):
        buttons.append(button(grant_words.label(request), "grant", value))
    return buttons


def may_answer(request: Request, reader: str) -> bool:
    """Whether this person may, or might: a card is drawn without looking anybody up."""
    routing = request.routing
    if request.status is not Status.PENDING or reader in escalation.ineligible(request):
        return False
    is_unsure = routing.not_yet_pinged or routing.recheck_at or request.current.silent
    return bool(is_unsure) or reader in (*routing.asked, *routing.covered, *routing.unreachable)


def own_buttons(request: Request, reader: str) -> list[Block]:
    """Offer nothing that must refuse the one person who can see this copy."""
    if may_answer(request, reader) or (request.awaits_mark and reader in request.routing.asked):
        return decision_buttons(request, reader=reader)
    if request.decision and request.bars_repeats:
        may_lift = reader in (*request.requesters, *request.decision.by)
        return decision_buttons(request) if may_lift else []
    if request.status is not Status.PENDING:
        return []
    if reader in request.routing.voters:
        return _deny_buttons(request)
    own = reader in request.requesters
    return [button("Cancel", "cancel", button_value(request))] if own else []


def _deny_buttons(request: Request) -> list[Block]:
    value = button_value(request)
    return [
        button("Deny", "deny", value, "danger"),
        button("Deny with reason…", "open_deny", value),
    ]


def details_button(request: Request) -> Block:
    return button("Show all", "open_details", f"{request.id}:0")


def button_value(request: Request) -> str:
    return versioned(request.id, card_version(request), request.remark_count)


def versioned(subject: str, version: str, remark_count: int) -> str:
    """A button's value, which names what its view shows."""
    return f"{subject}:{version}~{remark_count}" if remark_count else f"{subject}:{version}"

"""The card of one request, drawn from its record and the pause that holds it."""

from collections.abc import Sequence

from bot.rules import titles
from bot.rules.roster import is_user_id
from bot.text import pauses
from bot.text.causes import explain, outcome_of
from bot.text.characters import visible, visible_lines
from bot.text.mentions import MOST_MENTIONS, as_text, mentioned_in
from handlers.views import attachments, call_text, grant_words, standing, thread_words
from handlers.views.blocks import (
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
    footer,
    message,
    quote,
    rich,
    size,
    text,
)
from handlers.views.card_buttons import decision_buttons, details_button, own_buttons
from handlers.views.code import Code, call_lines
from handlers.views.who_asked import is_dm, origin, thread_link
from store.records.pause import Paused
from store.records.requests import Request, Status
from store.text import clip

ARGUMENTS_ROOM = 2100
FACTS_ROOM = 1000
DETAILS_ROOM = 600
REMARKS_ROOM = 750
WARNING_ROOM = 600
_PHONE_LINES = 10
_QUESTIONS = (
    "To ask a question first, reply to this message. It is posted in the request's thread, "
    "and the answer comes back here."
)
_REPLIES = "A reply to this message is posted in the request's thread."
_READ_OUTSIDE = (
    "People of another organisation may read this request's thread, so a reply to this message "
    "goes only to the colleagues who asked, or else to the admins."
)
_NO_REPEATS = "If its session repeats this call, that is refused without a card."
_WHY = {
    "escalated": "You are asked because it was escalated to you.",
    "covering": "You are asked because you stand in for someone who is away.",
}


def named_on(request: Request) -> list[str]:
    """The people whom its card shows by name, because a mention would ping them once more."""
    quiet = [request.requester] if request.origin.bundle and request.requester else []
    quiet += [one.user for one in request.origin.earlier]
    granter = request.decision.by if request.decision and request.decision.how == "grant" else ()
    return [*request.routing.asked[:MOST_NAMED], *granter, *quiet, *mentioned_by(request)]


def mentioned_by(request: Request) -> list[str]:
    """The people and groups that its requesters' words mention."""
    words = [request.origin.words, *(one.words for one in request.origin.earlier[-MOST_NAMED:])]
    words += [remark.words for remark in request.remarks[-thread_words.MOST_ON_A_CARD :]]
    return [who for some in words for who in mentioned_in(some[:ARGUMENTS_ROOM])][:MOST_MENTIONS]


def card(
    request: Request,
    renderer: Renderer,
    *,
    reader: str | None = None,
    why: str = "",
    veiled: bool = False,
    pause: Paused | None = None,
) -> Block:
    """Draw a card. `reader` and `why` are given for a copy in someone's DM.

    `veiled` says that outsiders may read the card's channel, or for such a copy its thread.
    """
    if veiled and not reader:
        return _veiled(request, renderer)
    if not reader and not request.terms.channel and is_dm(request.place):
        reader = request.requester  # Only they can read that thread.
    buttons = own_buttons(request, reader) if reader else decision_buttons(request)
    if why == "escalated":  # Only a rule's own approvers can approve in advance.
        buttons = [one for one in buttons if one["action_id"] != "grant"]
    because = _why_asked(request, reader, why) if reader and reader in request.routing.asked else ""
    last = _way_to_thread(request, renderer, reader) if why or request.terms.channel else []
    if why:
        replies = where_replies_go(request, invite=request.has_agent, veiled=veiled)
        last.append(renderer.line(replies))
    if pause:
        last.insert(0, renderer.line(pauses.for_cards(pause)))
    blocks = card_blocks(request, renderer, buttons, f"card:{why}", because=because, last=last)
    return message(_spoken(request, renderer), blocks, room=SPOKEN_ROOM)


def card_blocks(
    request: Request,
    renderer: Renderer,
    buttons: list[Block],
    block_id: str,
    *,
    because: str = "",
    last: Sequence[Block] = (),
) -> list[Block]:
    """Draw all that a card shows. `block_id` is that of its buttons, without the request's ID."""
    if request.status not in (Status.PENDING, Status.APPROVED):
        request = request.evolve(remarks=())  # They may hold a secret, and are no longer needed.
    body, cut = call_section(request, renderer, ARGUMENTS_ROOM)
    decides = bool(buttons)
    buttons = buttons + ([details_button(request)] if cut else [])
    below = bottom(request, renderer, buttons, block_id, because=because, last=last)
    headline, *asked = top(request, renderer)
    if not (decides and (last or _height(below[0]["elements"]) > _PHONE_LINES // 2)):
        return [rich(headline, *asked, *body), *below]
    # A phone opens a message at its end, so many lines that only explain come before the call.
    is_tall = cut or _height(body) > _PHONE_LINES
    return [rich(headline, *asked), below[0], rich(*body, *[headline] * is_tall), *below[1:]]


def _height(parts: Sequence[Block]) -> int:
    """About how many lines these take on a phone."""
    texts = ("".join(one.get("text", "") for one in part["elements"]) for part in parts)
    return sum(1 + len(line) // 32 for text in texts for line in text.splitlines())


def top(request: Request, renderer: Renderer) -> list[Block]:
    return [renderer.line(bold(fit(titles.title(request), 400))), *origin(request, renderer)]


def bottom(
    request: Request,
    renderer: Renderer,
    buttons: list[Block],
    block_id: str,
    *,
    because: str = "",
    last: Sequence[Block] = (),
) -> list[Block]:
    """Where the request stands, and its buttons."""
    state = [renderer.line(*standing.status_line(request))]
    if outcome_of(request):
        state.append(quote(fit(outcome_of(request), 900)))
    if request.status is Status.PENDING:
        if request.ruling.beyond_grant:
            state.append(renderer.line(explain(request.ruling.beyond_grant)))
        state.append(renderer.line(because and f"{because} ", *standing.next_step_line(request)))
    if request.bars_repeats:
        state.append(renderer.line(text(_NO_REPEATS, italic=True)))
    if lifter := request.run.lifted_by:
        state.append(renderer.line((lifter,), " has let its session ask for this again."))
    if any(one["action_id"] == "grant" for one in buttons):
        state.append(renderer.line(text(grant_words.cover(request), italic=True)))
    rule = "not fully understood" if titles.only_may_apply(request.terms) else request.terms.rule
    return [
        rich(*state, *last),
        *actions(f"{block_id}:{request.id}", buttons),
        footer(f"{request.id} · {rule}"),
    ]


def where_replies_go(request: Request, *, invite: bool, veiled: bool) -> str:
    """What each DM about a request says, since a reply under it does not stay private."""
    if veiled:
        return _READ_OUTSIDE
    return _QUESTIONS if invite and request.status is Status.PENDING else _REPLIES


def _why_asked(request: Request, reader: str, why: str) -> str:
    if why != "asked":
        return _WHY.get(why, "")
    approvers = request.current.approvers
    groups = [who for who in approvers if not is_user_id(who)]
    if reader in (request.routing.assignee, *request.routing.added):
        cause = "an admin gave it to you"
    elif reader not in approvers and len(groups) == 1 and groups[0].startswith("@"):
        cause = f"you are in {groups[0]}"
    elif titles.only_may_apply(request.terms):
        cause = "a rule that may apply names you"
    else:
        cause = f"the rule “{request.terms.rule}” names you"
    return f"You are asked because {cause}."


def _way_to_thread(request: Request, renderer: Renderer, reader: str | None) -> list[Block]:
    if link := thread_link(request, renderer, reader):
        return [renderer.line(link)]
    in_a_dm = request.has_agent and is_dm(request.place)
    return [renderer.line("Asked in a DM with the bot.")] if in_a_dm else []


def _spoken(request: Request, renderer: Renderer) -> str:
    """Say the state, the warning and the call, for a screen reader reads nothing else."""
    pending = request.status is Status.PENDING
    lead = "Approval needed" if pending else standing.headline(request)
    warning = call_text.warning(request)
    state = renderer.as_text(*standing.short_line(request)) if pending else ""
    attached = map(attachments.heading, request.ask.attachments)
    arguments = [*attached, *call_lines(request), *call_text.detail_lines(request)]
    call = ", ".join([visible(request.ask.tool), *arguments])
    remarks = [
        (it.did, as_text(it.words, renderer.names)) for it in request.remarks[-1:] if pending
    ]
    parts = [
        f"{lead}: {titles.title(request)}",
        warning and f"Warning: {clip(warning, 160)}",
        *(f"Its requester since {did}: {clip(said, 160) or 'a message'}" for did, said in remarks),
        clip(state, 100),
        f"Call: {call}",
    ]
    return "\n".join(filter(None, parts))


def _veiled(request: Request, renderer: Renderer) -> Block:
    """Draw the card of a channel that outsiders can read."""
    pending = request.status is Status.PENDING
    said = "🕐 An approval is waiting" if pending else standing.headline(request)
    is_open = pending or request.awaits_mark
    buttons = [button("Open details", "details", f"{request.id}:")] if is_open else []
    asked: list[Piece] = []
    if request.requester and not request.origin.bundle:  # This mention is their ping.
        asked = [" · asked by ", {"type": "user", "user_id": request.requester}]
    blocks = [
        rich(renderer.line(bold(said), *asked)),
        *actions(f"card::{request.id}", buttons),
        footer(f"{request.id} · Outsiders may read this channel, so the details are hidden."),
    ]
    return message(said, blocks)


def call_section(request: Request, renderer: Renderer, room: int) -> tuple[list[Block], bool]:
    """What there is to approve, and whether any of it had to be cut."""
    ask, elements = request.ask, []
    warning = call_text.warning(request)
    cut = size(warning) > min(room, WARNING_ROOM)
    if warning:
        elements.append(renderer.line(bold("⚠️ Warning: "), fit(warning, min(room, WARNING_ROOM))))
    if ask.kind != "approval" and ask.description:
        question = visible_lines(ask.description)
        elements.append(renderer.line(fit(question, min(room, 600))))
        cut |= size(question) > min(room, 600)
    call, call_cut = _call(request, renderer, room // 2 if ask.attachments else room)
    elements += call
    if ask.details:
        details, too_long = call_text.excerpt(
            call_text.detail_lines(request), min(room, DETAILS_ROOM)
        )
        elements.append(code(details))
        cut |= too_long
    if ask.attachments:
        attached, has_more = attachments.section(request, renderer, room // 2)
        elements += attached
        cut |= has_more
    if ask.server:
        server = fit(visible(ask.server), 100)
        elements.append(renderer.line(f"Runs on {server}, which fills in the rest."))
    if request.ruling.edit:
        before = {n: v for n, v in request.ruling.edit.before.items() if v != request.shown.get(n)}
        was, _ = call_text.excerpt(call_text.lines(before), min(room, 400))
        elements.append(
            renderer.line("✏️ Edited by ", (request.ruling.edit.by,), was and f". Before: {was}")
        )
    if request.ruling.preview and request.ruling.preview.facts:
        facts, facts_cut = call_text.excerpt(fact_lines(request), min(room, FACTS_ROOM))
        elements.append(renderer.line(facts))
        cut |= facts_cut
    said, said_cut = thread_words.latest(request.remarks, renderer, min(room, REMARKS_ROOM))
    elements += said
    if cut := cut or call_cut or said_cut:
        elements.append(
            renderer.line(text("This is cut. Press Show all to read it whole.", italic=True))
        )
    return elements, cut


def _call(request: Request, renderer: Renderer, room: int) -> tuple[list[Block], bool]:
    if as_code := Code.of(request):
        return as_code.draw(renderer, room)
    arguments, cut = call_text.excerpt(call_text.lines(request.shown), room)
    tool = fit(visible(request.ask.tool), 200)
    return [code(f"{tool}\n{arguments}".rstrip("\n") or "?")], cut


def fact_lines(request: Request) -> list[str]:
    facts = request.ruling.preview.facts if request.ruling.preview else {}
    return [f"• {visible(name)}: {visible(fact)}" for name, fact in facts.items()]

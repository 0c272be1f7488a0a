"""The card of one request, drawn from its record and the pause that holds it."""

from collections.abc import Sequence

from bot.rules import escalation, titles
from bot.rules.roster import is_user_id
from bot.rules.votes import card_version
from bot.text import pauses
from bot.text.causes import explain, outcome_of
from bot.text.characters import visible, visible_lines
from bot.text.mentions import MOST_MENTIONS, as_text, mentioned_in
from handlers.views import attachments, call_text, grant_words, provenance, standing, thread_words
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
from handlers.views.code import Code, call_lines
from handlers.views.command_forms import OPEN, UNSURE
from handlers.views.mentions import quoted_words
from store.records.base import Place
from store.records.calls import LOGIN
from store.records.pause import Paused
from store.records.requests import Request, Status
from store.text import clip

ARGUMENTS_ROOM = 2100
FACTS_ROOM = 1000
DETAILS_ROOM = 600
REMARKS_ROOM = 750
WARNING_ROOM = 600
MOST_FILES = 3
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
_NO_REQUESTER = "No person is named, so whoever set this off is not kept from approving it."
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
    buttons = _own_buttons(request, reader) if reader else decision_buttons(request)
    if why == "escalated":  # Only a rule's own approvers can approve in advance.
        buttons = [one for one in buttons if one["action_id"] != "grant"]
    because = (
        _why_asked(request, reader, why)
        if why and reader and reader in request.routing.asked
        else ""
    )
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
    if request.status is not Status.PENDING or reader in escalation.ineligible(request):
        return False
    is_unsure = (
        request.routing.not_yet_pinged or request.routing.recheck_at or request.current.silent
    )
    return bool(is_unsure) or reader in (
        *request.routing.asked,
        *request.routing.covered,
        *request.routing.unreachable,
    )


def _own_buttons(request: Request, reader: str) -> list[Block]:
    """Offer nothing that must refuse the one person who can see this copy."""
    if may_answer(request, reader) or (request.awaits_mark and reader in request.routing.asked):
        return decision_buttons(request, reader=reader)
    if request.decision and request.bars_repeats:
        may_lift = reader in (*request.requesters, *request.decision.by)
        return decision_buttons(request) if may_lift else []
    if request.status is not Status.PENDING:
        return []
    if any(
        (vote.by, vote.stage) == (reader, request.routing.stage) for vote in request.routing.votes
    ):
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


def is_dm(place: Place) -> bool:
    return place.channel.startswith(("D", "U", "W"))


def thread_link(request: Request, renderer: Renderer, reader: str | None = None) -> Block | None:
    """Link to where it was asked, unless that is a DM which the reader cannot open."""
    place = request.place
    if is_dm(place) and reader != request.requester:
        return None
    home = next((c for c in request.copies if c.channel == place.channel and not c.reader), None)
    if home:
        return renderer.link("Open the thread", place.channel, home.ts, place.thread_ts)
    return (
        renderer.link("Open the thread", place.channel, place.thread_ts)
        if place.thread_ts
        else None
    )


def asker(request: Request) -> list[Piece]:
    caller = request.caller and titles.caller_name(request.caller)
    if request.requester and request.caller.startswith(f"{LOGIN}/"):
        return [(request.requester,), " from their terminal"]
    if request.requester:
        return [(request.requester,), caller and f" through {caller}"]
    if request.origin.sender and not caller:
        return [f"The workflow “{fit(visible(request.origin.sender), 80)}”"]
    return [caller or "An API call"]


def origin(request: Request, renderer: Renderer) -> list[Block]:
    """Who asked, each with their words."""
    elements, room = [], 700 // min(len(request.origin.earlier) + 1, 4)
    unquoted, quoted = request.origin.earlier[:-MOST_NAMED], request.origin.earlier[-MOST_NAMED:]
    if unquoted:
        elements.append(renderer.line(tuple(one.user for one in unquoted), " asked earlier."))
    for one in quoted:
        elements.append(renderer.line((one.user,), " asked earlier:"))
        elements += [quoted_words(one.words, renderer, room)] if one.words else []
    elements.append(
        renderer.line(*asker(request), " asked:" if request.origin.words else " asked for this.")
    )
    elements += [quoted_words(request.origin.words, renderer, room)] if request.origin.words else []
    if not request.requester and request.ask.kind == "approval" and request.terms.stages:
        elements.append(renderer.line(text(_NO_REQUESTER, italic=True)))
    elements += provenance.lines(request.call, renderer)
    if request.origin.files:
        elements.append(renderer.line("Files: ", *_files(request)))
    if request.origin.link:
        elements.append(renderer.line({"type": "link", "url": request.origin.link}))
    return elements


def _files(request: Request) -> list[Piece]:
    """Name the last ones, which came with the latest instruction."""
    pieces: list[Piece] = []
    for file in request.origin.files[::-1][:MOST_FILES]:
        name = fit(visible(file.name), 60) or "a file"
        is_linked = file.link.startswith(("https://", "http://")) and len(file.link) <= 200
        pieces += [", ", {"type": "link", "url": file.link, "text": name} if is_linked else name]
    more = len(request.origin.files) - MOST_FILES
    return [*pieces[1:], f" and {more} more" if more > 0 else ""]

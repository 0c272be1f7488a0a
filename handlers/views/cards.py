"""The card of one request, drawn from its record alone."""

from bot.rules import titles
from bot.rules.durations import format_duration
from bot.rules.votes import card_version
from handlers.views import call_text, status
from handlers.views.blocks import (
    MOST_NAMED,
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
from store.records.requests import Request, Status

ARGUMENTS_ROOM = 2400
FACTS_ROOM = 1200
WARNING_ROOM = 600
_WHY = {
    "asked": "You are asked because you are one of its approvers.",
    "escalated": "You are asked because it was escalated to you.",
    "covering": "You are asked because you stand in for someone who is away.",
}


def named_on(request: Request) -> list[str]:
    """The people whom its card shows by name, because a mention would ping them once more."""
    quiet = [request.requester] if request.bundle and request.requester else []
    quiet += [one.user for one in request.earlier]
    granter = request.decision.by if request.decision and request.decision.how == "grant" else ()
    return [*request.asked[:MOST_NAMED], *granter, *quiet]


def card(
    request: Request, renderer: Renderer, *, reader: str | None = None, why: str = ""
) -> Block:
    """`reader` and `why` are given for a copy in someone's DM."""
    title, pending = titles.title(request), request.status is Status.PENDING
    body, cut = call_section(request, renderer, ARGUMENTS_ROOM)
    state = [renderer.line(*status.status_line(request))]
    if request.outcome:
        state.append(quote(fit(request.outcome, 900)))
    if pending:
        because = f"{_WHY[why]} " if why in _WHY and reader in request.asked else ""
        state.append(renderer.line(because, *status.next_step_line(request)))
    if (why or request.terms.channel) and (link := thread_link(request, renderer)):
        state.append(renderer.line(link))
    buttons = decision_buttons(request) + ([details_button(request)] if cut else [])
    blocks = [
        rich(renderer.line(bold(fit(title, 400))), *origin(request, renderer), *body),
        rich(*state),
        *actions(f"card:{why}:{request.id}", buttons),
        footer(f"{request.id} · {request.terms.rule}"),
    ]
    lead = "Approval needed" if pending else status.headline(request)
    return message(f"{lead}: {title}", blocks)


def reminder(request: Request, renderer: Renderer, link: Block | None, *, others: int) -> Block:
    title = titles.title(request)
    waits = f"and {others} more still wait" if others else "still waits"
    first = renderer.line("Reminder: ", bold(fit(title, 400)), f" ({request.id}) {waits} for you.")
    second = renderer.line(*status.next_step_line(request), " ", link or "")
    return message(f"Reminder: {title}", [rich(first, second)])


def call_section(request: Request, renderer: Renderer, room: int) -> tuple[list[Block], bool]:
    """What there is to approve, and whether any of it had to be cut."""
    ask, elements = request.ask, []
    cut = size(ask.warning) > min(room, WARNING_ROOM)
    if ask.warning:
        warning = fit(ask.warning, min(room, WARNING_ROOM))
        elements.append(renderer.line(bold("⚠️ Warning: "), warning))
    if ask.kind != "approval" and ask.description:
        elements.append(renderer.line(fit(ask.description, 600)))
    call, call_cut = call_text.excerpt(call_text.lines(request.shown), room)
    tool = fit(titles.visible(ask.tool), 200)
    elements.append(code(f"{tool}\n{call}".rstrip("\n") or "?"))
    if ask.server:
        elements.append(renderer.line(f"Runs on {fit(ask.server, 100)}, which fills in the rest."))
    if request.edit:
        before = {n: v for n, v in request.edit.before.items() if v != request.shown.get(n)}
        was, _ = call_text.excerpt(call_text.lines(before), min(room, 400))
        elements.append(
            renderer.line("✏️ Edited by ", (request.edit.by,), was and f". Before: {was}")
        )
    if request.preview and request.preview.facts:
        facts, facts_cut = call_text.excerpt(fact_lines(request), min(room, FACTS_ROOM))
        elements.append(renderer.line(facts))
        cut |= facts_cut
    if cut := cut or call_cut:
        elements.append(
            renderer.line(text("This is cut. Press Show all to read it whole.", italic=True))
        )
    return elements, cut


def fact_lines(request: Request) -> list[str]:
    facts = request.preview.facts if request.preview else {}
    return [f"• {titles.visible(name)}: {titles.visible(fact)}" for name, fact in facts.items()]


def decision_buttons(request: Request, *, brief: bool = False) -> list[Block]:
    value, terms = button_value(request), request.terms
    if request.status is Status.UNKNOWN:
        return [
            button("Mark done", "mark_done", value),
            button("Mark failed", "mark_failed", value),
        ]
    if request.status is not Status.PENDING:
        return []
    if request.ask.kind == "question":
        yes = [button("Answer", "open_answer", value, "primary")]
    elif request.ask.kind == "consent":
        yes = [
            button("Sign in", "open_consent", value),
            button("Continue", "approve", value, "primary"),
        ]
    else:
        yes = [button("Approve", "approve", value, "primary")]
    buttons = [*yes, button("Deny", "deny", value, "danger")]
    if not brief:
        buttons.append(button("Deny with reason…", "open_deny", value))
    if terms.edit and request.ask.form:
        buttons.append(button("Edit and approve…", "open_edit", value))
    if terms.grant and request.scope and not request.ask.warning and not brief:
        buttons.append(
            button(f"Approve for {format_duration(terms.grant)} in this thread", "grant", value)
        )
    return buttons


def details_button(request: Request) -> Block:
    return button("Show all", "open_details", f"{request.id}:0")


def button_value(request: Request) -> str:
    return f"{request.id}:{card_version(request)}"


def thread_link(request: Request, renderer: Renderer) -> Block | None:
    place = request.place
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
    if request.requester:
        return [(request.requester,), caller and f", through {caller},"]
    return [caller or "An API call"]


def origin(request: Request, renderer: Renderer) -> list[Block]:
    """Who asked, each with their words."""
    elements, room = [], 700 // min(len(request.earlier) + 1, 4)
    unquoted, quoted = request.earlier[:-MOST_NAMED], request.earlier[-MOST_NAMED:]
    if unquoted:
        elements.append(renderer.line(tuple(one.user for one in unquoted), " asked earlier."))
    for one in quoted:
        elements.append(renderer.line((one.user,), " asked earlier:"))
        elements += [quote(fit(one.words, room))] if one.words else []
    if not request.words:
        return [*elements, renderer.line(*asker(request), " asked for this.")]
    return [*elements, renderer.line(*asker(request), " asked:"), quote(fit(request.words, room))]

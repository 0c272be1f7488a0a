"""One request with all that happened to it, in words."""

import json
import re
from collections.abc import Sequence

from bot.audit.summary import actors, listed
from bot.queries.list_pages import Page
from bot.rules.roster import is_user_id
from bot.rules.titles import only_may_apply
from bot.text.causes import explain
from bot.text.characters import visible
from handlers.views import cards, rows, standing
from handlers.views.blocks import (
    MESSAGE_SIZE,
    MOST_NAMED,
    Block,
    Piece,
    Renderer,
    actions,
    bold,
    fit,
    rich,
)
from store.records.causes import Cause
from store.records.events import AuditEvent
from store.records.reasons import Reason
from store.records.requests import Request
from store.records.terms import CALL_PREFIX

_MOST_LINES = 25
_MOST_REASONS = 8
CALL_ROOM = 1500
_GROUP_ID = re.compile(r"S[A-Z0-9]+")
_WORDS = {
    "opened": "asked",
    "voted": "approval given",
    "granted": "further calls approved in advance",
    "revoked": "approval in advance revoked",
    "remarked": "had more to say in the thread",
    "passed": "changed hands",
    "handed_over": "handed over by the rota",
    "call_failed": "the policy could not say who is on call",
    "overtaken": "a newer run was approved",
    "lifted": "let its session ask again",
    "stranded": "too few people can answer",
    "undelivered": "card not delivered",
    "released": "not started after all",
    "unknown": "outcome unknown",
    "lapsed": "not claimed in time",
    "not_updated": "a card could not be updated",
}
_HOW = {
    "override": ", overriding the policy",
    "grant": " in advance",
    "rule": " by the policy",
    "unasked": " without asking anyone",
}
_ATTEMPTS = {
    "grant": "approve in advance",
    "override_approve": "override and approve",
    "override_deny": "override and deny",
}


def message_for(page: Page, events: Sequence[AuditEvent], renderer: Renderer) -> Block:
    """Draw the page's one row, and as much of the end of its history as fits."""
    [row] = page.rows
    request = row.request
    body, cut = cards.call_section(request, renderer, CALL_ROOM)
    state = renderer.line(*standing.status_line(request))
    blocks = [
        *rows.pause_notice(page.pauses, renderer),
        rich(*rows.heading(row, page.now, renderer), *body, state),
        *actions(f"request::{request.id}", rows.buttons(row, cut=cut)),
    ]
    if reasons := why_asked(request):
        more = len(reasons) - _MOST_REASONS
        title = renderer.line(bold("Why they were asked"), f", without {more} more" * (more > 0))
        lines = [renderer.line(people, ": ", *why) for people, why in reasons[:_MOST_REASONS]]
        blocks.append(rich(title, *lines))
    people = _people_in(request, events)
    lines = [renderer.line(event.at, " · ", *_tell(event, people)) for event in events]
    lines = lines[-_MOST_LINES:]
    while len(lines) > 1 and len(json.dumps(blocks + lines)) > MESSAGE_SIZE:
        del lines[0]
    earlier = len(events) - len(lines)
    title = renderer.line(bold("History"), f", without {earlier} earlier events" if earlier else "")
    # A screen reader reads only the top-level text, so that is the card's: the state and the call.
    card = cards.card(request, renderer, reader=row.viewer)
    return card | {"blocks": [*blocks, rich(title, *lines)]}


def why_asked(request: Request) -> list[tuple[tuple[str, ...], list[Piece]]]:
    """All who have had the request, and what brought it to them."""
    return [(reason.people, _why(request, reason)) for reason in request.routing.reasons]


def _why(request: Request, reason: Reason) -> list[Piece]:
    rule, through = fit(request.terms.rule, 80), reason.through
    rule = "the rules that may apply to it" if only_may_apply(request.terms) else rule
    why: list[Piece]
    if reason.how in ("added", "reassigned"):
        why = ["added by an admin" if reason.how == "added" else "given it by an admin"]
    elif reason.how == "admin":
        why = ["an admin, and it went up to the admins"]
    elif through.startswith(CALL_PREFIX):
        why = [f"named by {fit(through.removeprefix(CALL_PREFIX), 80)}, for {rule}"]
    elif is_user_id(through) or "@" in through[1:]:
        why = [f"named by {rule}"]
    else:
        why = ["in ", *_principals((through,)), f", named by {rule}"]
    if reason.how == "rule" and reason.rung:
        why.append(f" on rung {reason.rung} of its ladder")
    if request.terms.stages[1:]:
        why.append(f", at stage {reason.stage + 1}")
    return ["standing in for ", (reason.covering,), " (", *why, ")"] if reason.covering else why


def _tell(event: AuditEvent, people: set[str]) -> list[Piece]:
    what, details = event.event.partition(".")[2], event.details
    if event.event == "action.refused":
        return _refused(event, people)
    pieces: list[Piece] = [_WORDS.get(what, what.replace("_", " "))]
    if what == "marked":
        pieces.append(f" as {details.get('status')}")
    if to := listed(event, "to"):
        pieces += [" " if what == "reminded" else " to ", *_principals(to)]
    if event.by:
        pieces += [" by ", (event.by,)]
    elif operator := details.get("operator"):
        pieces.append(f" by {fit(visible(str(operator)), 80)}")
    how = "unasked" if details.get("cause") == Cause.PREVIEW_FAILED else details.get("how")
    pieces.append(_HOW.get(str(how), ""))
    if covering := listed(event, "covering"):
        pieces += [", standing in for ", covering]
    if rule := details.get("rule"):
        pieces.append(f" ({fit(str(rule), 80)})")
    if details.get("cause") == Cause.SILENCE:
        pieces.append(f", {explain(Cause.SILENCE)}")
    is_told = event.by or details.get("cause") in list(Cause)  # A code's sentence is in the others.
    keys = ("reason", "outcome") if is_told else ("cause", "reason", "outcome")
    notes = [str(details[key]) for key in keys if details.get(key) is not None]
    return [*pieces, fit("".join(f": {one}" for one in notes), 120), *_holders(event)]


def _holders(event: AuditEvent) -> list[Piece]:
    pieces: list[Piece] = []
    if holders := listed(event, "with"):
        more = event.details.get("with_more")
        pieces += [" · now with ", holders, f" and {more} more" if more else ""]
    if away := listed(event, "away"):
        pieces += [", while ", away, " is away" if len(away) == 1 else " are away"]
    return pieces


def _refused(event: AuditEvent, people: set[str]) -> list[Piece]:
    """Quote the first sentence that they were told, in which people stand as their IDs."""
    verb = str(event.details.get("action", "act"))
    verb = _ATTEMPTS.get(verb, verb.replace("_", " "))
    why = re.sub(r"“.*” \([A-Z0-9]+\)", "this", str(event.details.get("why", "")))
    words = re.split(r"\b([UW][A-Z0-9]+)\b", fit(why.partition(". ")[0].rstrip("."), 160))
    said: list[Piece] = [(word,) if word in people else word for word in words]
    by: list[Piece] = [" by ", (event.by,)] if event.by else []
    return [f"refused attempt to {verb}", *by, ": “", *said, "”"]


def _people_in(request: Request, events: Sequence[AuditEvent]) -> set[str]:
    """Everyone whom a refusal may name. Other words, such as USD, only look like IDs."""
    people = {*request.requesters, *request.routing.asked, *request.routing.covered}
    people.update(vote.seat for vote in request.routing.votes)
    for event in events:
        people.update(actors(event), *(listed(event, key) for key in ("with", "to", "away")))
    return people


def _principals(principals: tuple[str, ...]) -> list[Piece]:
    """Name people and groups, however the policy wrote them. A private message pings nobody."""
    pieces: list[Piece] = []
    for who in principals[:MOST_NAMED]:
        if is_user_id(who):
            pieces += [", ", (who,)]
        elif _GROUP_ID.fullmatch(who):
            pieces += [", ", {"type": "usergroup", "usergroup_id": who}]
        else:
            pieces += [", ", fit(who, 80)]
    more = len(principals) - MOST_NAMED
    return [*pieces[1:], f" and {more} more" if more > 0 else ""]

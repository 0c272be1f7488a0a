"""What a grant's button is called, and what pressing it would approve besides its request."""

from datetime import timedelta

from bot.rules import grants
from bot.rules.titles import part_words
from bot.text.characters import visible
from bot.text.durations import format_duration
from bot.text.redaction import shown_details
from handlers.views.blocks import fit, fit_ends
from store.records.facts import Cover
from store.records.requests import Request

_MOST_COVERS = 5


def label(request: Request) -> str:
    lead = f"Approve for {format_duration(request.terms.grant or timedelta())}"
    if not (covers := request.terms.covers):
        return f"{lead} in this {_scope(request)}"
    first, more = covers[0], f" and {len(covers) - 1} more" if len(covers) > 1 else ""
    return f"{lead}: {'only ' * first.is_exact}{fit(visible(first.text), 30)}{more}"


def cover(request: Request) -> str:
    lead, covers = f"“{label(request)}” also approves", request.terms.covers
    if grants.only_call(request):
        named = [*shown_details(request), *(["folder"] if request.ask.workspace else [])]
        same = fit(visible(" and ".join(named)), 80)
        return f"{lead} repeats of this very call, with the same {same}, and nothing else."
    if covers:
        things = [_thing(request, one) for one in covers[:_MOST_COVERS]]
        if more := covers[_MOST_COVERS:]:
            things.append(f"{len(more)} more of this call's parts")
        return f"{lead}, in this project and {_scope(request)}: {'; '.join(things)}."
    tool = fit(visible(request.ask.tool), 80)
    return (
        f"{lead} every {tool} call for the same requester that falls under {request.terms.rule}, "
        "whatever its arguments."
    )


def _thing(request: Request, cover: Cover) -> str:
    named = f"“{fit_ends(visible(cover.text), 80)}”"
    paths = tuple(part_words(part) for part in request.terms.parts if part.how != "run")
    if cover.is_exact or cover.text.startswith(paths):
        return f"exactly {named}" if cover.is_exact else named
    return f"{named} with any arguments"


def _scope(request: Request) -> str:
    return "thread" if request.has_agent else "session"

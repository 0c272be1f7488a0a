"""Who asked for a request and in what words, how sure that is, and the way to their thread."""

from bot.rules import titles
from bot.text.characters import visible
from handlers.views.blocks import MOST_NAMED, Block, Piece, Renderer, bold, fit, text
from handlers.views.thread_words import quoted_words
from store.records.base import Place
from store.records.calls import JOB, LOGIN, Call
from store.records.requests import Request

MOST_FILES = 3

_NO_REQUESTER = "No person is named, so whoever set this off is not kept from approving it."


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
    ts = place.thread_ts
    return renderer.link("Open the thread", place.channel, ts) if ts else None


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
    elements += _provenance(request.call, renderer)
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


def _provenance(call: Call, renderer: Renderer) -> list[Block]:
    found, caller = [], call.caller
    if caller and caller.job:
        said = (
            f"{name} {fit(visible(caller.job[name]), 130)}" for name in JOB if name in caller.job
        )
        found.append(renderer.line(bold("Verified: "), " · ".join(said)))
    elif caller and caller.person:
        found.append(renderer.line(bold("Verified: "), "it came with their own login."))
    elif caller and caller.is_trusted and call.requester:
        found.append(renderer.line(f"The policy trusts {caller.name} to say who asks."))
    if named := call.merely_named:
        whom = ("that name",) if named == call.requesters[-1:] == call.requesters else (named,)
        found.append(renderer.line(bold("Not verified: "), "a program gave ", *whom, "."))
    return found

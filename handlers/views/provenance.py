"""What a card says of how sure it is who asked."""

from bot.text.characters import visible
from handlers.views.blocks import Block, Renderer, bold, fit
from store.records.calls import JOB, Call


def lines(call: Call, renderer: Renderer) -> list[Block]:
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

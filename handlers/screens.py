"""Drawing what a person asked to see, for an ack or for the outbox."""

from bot.lists import Viewer
from bot.rules.interventions import ADMINS_ONLY
from handlers.kit import Kit
from handlers.views import lists
from handlers.views.blocks import Block
from store.entries import Show
from store.notes import note


async def draw(kit: Kit, show: Show, *, patient: bool) -> Block:
    """A message, or a view for App Home. Unless `patient`, may raise NotCachedError."""
    viewer, look = Viewer(kit.desk, show.user, patient=patient), kit.look
    if show.what == "home":
        return lists.home(await viewer.home(), look)
    if show.what == "grants":
        return lists.grants(*await viewer.grants(show.start), look)
    if show.what == "request":
        if found := await viewer.request(show.subject):
            return lists.history(*found, kit.store.clock(), look)
        return look.message(note("There is no request {id} that you may see.", id=show.subject))
    page = await (viewer.live if show.what == "all" else viewer.pending)(show.start)
    if page is None:
        return look.message(note(ADMINS_ONLY))
    return lists.listing(page, look, what=show.what, first=show.start is None)

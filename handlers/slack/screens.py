"""Drawing what a person asked to see, for an ack or for the outbox."""

import structlog

from bot.approvals.queries import UserQueries
from bot.rules.admin import ADMINS_ONLY
from handlers.slack.client import TOKEN_ERRORS, SlackRefusedError
from handlers.slack.context import SlackContext
from handlers.views import lists
from handlers.views.blocks import Block
from store.records.notes import note
from store.records.screens import ShowScreen

log = structlog.get_logger()


async def send(context: SlackContext, show: ShowScreen) -> None:
    """Draw a screen and send it."""
    drawn = await draw(context, show, cached_only=False)
    try:
        if show.what == "home":
            await context.slack.call("views.publish", user_id=show.user, view=drawn)
        else:
            await context.slack.respond(show.url, drawn, replace=show.replace)
    except SlackRefusedError as error:
        if error.code in TOKEN_ERRORS:
            raise
        log.warning("list.not_shown", user=show.user, cause=str(error))


async def draw(context: SlackContext, show: ShowScreen, *, cached_only: bool) -> Block:
    """A message, or a view for App Home. With `cached_only`, may raise NotCachedError."""
    viewer, renderer = (
        UserQueries(context.services, show.user, cached_only=cached_only),
        context.renderer,
    )
    if show.what == "home":
        return lists.home(await viewer.home(), renderer)
    if show.what == "grants":
        return lists.grants(*await viewer.grants(show.start), renderer)
    if show.what == "request":
        if found := await viewer.request(show.subject):
            return lists.history(*found, context.store.clock(), renderer)
        return renderer.message(note("There is no request {id} that you may see.", id=show.subject))
    page = await (viewer.live if show.what == "all" else viewer.pending)(show.start)
    if page is None:
        return renderer.message(note(ADMINS_ONLY))
    return lists.listing(page, renderer, what=show.what, first=show.start is None)

"""`/approvals history`, and the buttons that open it from App Home and turn its pages."""

import asyncio

from bot.queries import history_query, history_search
from bot.queries.history_pages import Cursor
from bot.queries.lists import UserQueries
from bot.requests import moved_rows
from handlers.slack.client import Payload
from handlers.slack.context import SlackContext
from handlers.views import history_page as views
from handlers.views.blocks import Block, rich


async def on_command(context: SlackContext, user: str, search: str) -> Payload:
    """Returns the ack's body, which only its sender sees."""
    return views.as_message(await _draw(context, user, search, Cursor()))


async def on_press(context: SlackContext, body: Payload) -> None:
    blocks = await _draw(context, body["user"]["id"], *views.read_button(body["actions"][0]))
    slack, view = context.slack, body.get("view")
    if not view:
        async with moved_rows.redrawing(context.store, body["user"]["id"], "history", moves=True):
            await slack.respond(body["response_url"], views.as_message(blocks), replace=True)
    elif view["type"] == "modal":
        await slack.call_now("views.update", view_id=view["id"], view=views.as_modal(blocks))
    else:
        await slack.call_now(
            "views.open", trigger_id=body["trigger_id"], view=views.as_modal(blocks)
        )


async def _draw(context: SlackContext, user: str, search: str, cursor: Cursor) -> list[Block]:
    renderer = context.renderer
    if len(search) > views.LONGEST_SEARCH:
        return [rich(renderer.line(f"Search for at most {views.LONGEST_SEARCH} characters."))]
    now, zone = context.store.clock(), await context.zone_of(user)
    try:
        wanted = await asyncio.to_thread(
            history_query.parse, _unescaped(search), now=now, zone=zone
        )
    except history_query.QueryError as error:
        return [rich(renderer.line(str(error)))]
    is_admin = await UserQueries(context.services, user, cached_only=False).is_admin()
    page = await history_search.search(
        context.store, wanted, cursor, reader=None if is_admin else user
    )
    return views.page_blocks(page, search, renderer)


def _unescaped(text: str) -> str:
    return text.replace("&lt;", " ").replace("&gt;", " ").replace("&amp;", " ")

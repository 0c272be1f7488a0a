"""`/approvals history`, and its modal with a search box and filters."""

import asyncio
import re

from bot.queries import history_query, history_search
from bot.queries.history_pages import Cursor
from bot.requests import moved_rows
from handlers.inbound import payloads
from handlers.inbound.presses import Press
from handlers.slack.client import Payload
from handlers.slack.context import SlackContext
from handlers.views import command_forms
from handlers.views import history_page as views
from handlers.views.blocks import Block, rich


async def on_command(context: SlackContext, user: str, search: str) -> Payload:
    """Returns the ack's body, which only its sender sees."""
    return views.as_message(await _draw(context, user, search, Cursor()), search)


async def on_press(context: SlackContext, press: Press) -> None:
    sent, slack = press.sent, context.slack
    search, cursor = views.read_button(press.name, sent.actions[0].value)
    entered = command_forms.read(sent.view.state.values)  # Only the modal has inputs.
    values = entered or views.values_of(search)
    if press.name.endswith("_filters"):
        values, search = {"outcome": ""} | values, search or views.search_of(values)
    blocks = await _draw(context, press.by, search, cursor)
    view = views.as_modal(blocks, values)
    if press.name.endswith(("_open", "_filters")) and not entered:
        await slack.call_now("views.open", trigger_id=sent.trigger_id, view=view)
    elif sent.container.view_id:
        await slack.call_now("views.update", view_id=sent.container.view_id, view=view)
    else:
        async with moved_rows.redrawing(context.store, press.by, "history", moves=True):
            await slack.respond(sent.response_url, views.as_message(blocks, search), replace=True)


async def take_submission(context: SlackContext, body: Payload) -> Payload:
    sent = payloads.read(payloads.Submission, body)
    values = command_forms.read(sent.view.state.values)
    blocks = await _draw(context, sent.user.id, views.search_of(values), Cursor())
    return {"response_action": "update", "view": views.as_modal(blocks, values)}


async def _draw(context: SlackContext, user: str, search: str, cursor: Cursor) -> list[Block]:
    renderer = context.renderer
    if len(search) > views.LONGEST_SEARCH:
        return [rich(renderer.line(f"Search for at most {views.LONGEST_SEARCH} characters."))]
    now, zone = context.store.clock(), await context.zone_of(user)
    text = re.sub(r"(?i)\bby me\b", f"by <@{user}>", re.sub("&(lt|gt|amp);", " ", search))
    try:
        wanted = await asyncio.to_thread(history_query.parse, text, now=now, zone=zone)
    except history_query.QueryError as error:
        return [rich(renderer.line(str(error)))]
    is_admin = await context.viewer(user).is_admin()
    page = await history_search.search(
        context.store, wanted, cursor, reader=None if is_admin else user
    )
    return views.page_blocks(page, search, user, renderer)

"""Drawing what a person asked to see, for an ack or for the outbox."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from functools import partial

import structlog

from bot.queries.list_pages import Home, Page
from bot.queries.lists import Window
from bot.requests import moved_rows, policy_versions
from bot.requests.open_screens import FOLLOWS_FOR
from bot.rules.admin import ADMINS_ONLY
from handlers.slack import stats_screens
from handlers.slack.client import CallRefusedError, SlackRefusedError
from handlers.slack.context import SlackContext
from handlers.views import cards, grants, lists, modals, rows, timeline
from handlers.views.blocks import Block
from handlers.views.policy_status import policy_status
from store.change import Change
from store.errors import ConflictError
from store.records.notes import note
from store.records.screens import MODALS, OpenScreen, ShowScreen, screen_id

log = structlog.get_logger()


async def send(context: SlackContext, show: ShowScreen) -> None:
    """Draw a screen and send it, unless it only follows changes and there are none."""
    try:
        if show.what in ("home", *MODALS):
            await _send_view(context, show)
        else:
            await _send_message(context, show)
    except CallRefusedError as error:
        log.warning("list.not_shown", user=show.user, cause=str(error))


async def _send_message(context: SlackContext, show: ShowScreen) -> None:
    drawn = await draw(context, show, cached_only=False)
    before = f"{show.what}:{rows.layout_of(show.kept, paged=show.paged)}:"
    after = [block["block_id"] for block in drawn["blocks"] if block["type"] == "actions"]
    moves = show.replace and not (after and all(id.startswith(before) for id in after))
    async with moved_rows.redrawing(context.store, show.user, show.what, moves=moves):
        await stats_screens.send_drawn(
            partial(context.slack.respond, show.url, replace=show.replace), drawn
        )


async def draw(context: SlackContext, show: ShowScreen, *, cached_only: bool) -> Block:
    """Draw a private message. With `cached_only`, may raise NotCachedError."""
    viewer = context.viewer(show.user, cached_only=cached_only)
    renderer, window = context.renderer, _window(show)
    if show.what == "grants":
        given = await viewer.grants(window)
        return grants.listing(replace(given, was_paged=show.paged, ignored=show.ignored), renderer)
    if show.what in ("policy", "stats") and not await viewer.is_admin():
        return renderer.message(note(ADMINS_ONLY))
    if show.what == "stats":
        return await stats_screens.answer(context, show.user, show.subject)
    if show.what == "policy":
        policy = await policy_versions.status(context.store)
        return policy_status(context.services.policy, policy.versions, policy.state, renderer)
    if show.what == "request":
        if not (found := await viewer.request(show.subject)):
            text = (
                "There is no request {id} that you may see. For an old one: $command history {id}"
            )
            return renderer.message(note(text, id=show.subject))
        page = Page([found[0]], context.store.clock(), pauses=await viewer.pauses())
        return timeline.message_for(page, found[1], renderer)
    listed = await (viewer.live if show.what == "all" else viewer.pending)(window)
    if listed is None:
        return renderer.message(note(ADMINS_ONLY))
    listed = replace(listed, was_paged=show.paged, ignored=show.ignored)
    return lists.listing(
        listed, renderer, what=show.what, backwards=show.backwards, kept=bool(window.kept)
    )


def _window(show: ShowScreen) -> Window:
    if show.start is None:
        return Window(kept=show.kept)
    return Window((show.start, show.start_id), show.backwards)


async def _send_view(context: SlackContext, show: ShowScreen) -> None:
    """Send a Home or a modal, and remember what it shows."""
    must_send = not show.follows
    while True:
        try:
            return await _try_view(context, show, must_send=must_send)
        except ConflictError:
            must_send = True  # What was just sent may have covered something newer.


async def _try_view(context: SlackContext, show: ShowScreen, *, must_send: bool) -> None:
    id = screen_id(show.user, show.what)
    found = await context.store.load((OpenScreen, id))
    screen = found.get(OpenScreen, id)
    if show.follows and not screen:
        return
    screen = screen or OpenScreen(id=id, user=show.user, what=show.what, follows_until=found.now)
    if not show.follows:
        if not (show.replace and show.view == screen.view):
            screen = screen.evolve(rows={}, paged=())
        screen = screen.evolve(
            ignored=show.ignored,
            subject=show.subject,
            view=show.view,
            follows_until=found.now + FOLLOWS_FOR,
            wake_at=found.now + context.services.store.retention,
        )
    windows = {section: Window(kept=ids) for section, ids in screen.rows.items()}
    if show.start is not None:
        windows[show.section] = _window(show)
    content = await _gather(context, screen, windows)
    figures: list[Block] = []
    if show.what == "home" and await context.viewer(show.user).is_admin():
        figures = await stats_screens.for_home(context, show.user, is_redraw=show.replace)
    draw_at = partial(_view, context, screen, content, figures)
    # Drawn as at one fixed time, so that a row's growing age is not taken for a change.
    timeless = await draw_at(screen.follows_until)
    digest = hashlib.sha256(json.dumps(timeless).encode()).hexdigest()[:16]
    if digest == screen.digest and not must_send:
        return
    sections = content.sections.items()
    drawn = screen.evolve(
        rows={name: [row.request.id for row in page.rows] for name, page in sections},
        paged=[name for name, page in sections if page.is_paged or name in screen.paged],
        digest=digest,
    )
    before, after = _buttons(screen), _buttons(drawn)
    # Rows that arrive by themselves at the very end push nothing aside.
    moves = show.replace and before != (after[: len(before)] if show.follows else after)
    change, view = Change(urgent=False), await draw_at(found.now)
    try:
        async with moved_rows.redrawing(context.store, show.user, show.what, moves=moves):
            if show.what == "home":
                publish = partial(context.slack.call, "views.publish", user_id=show.user)
                await stats_screens.send_drawn(lambda layout: publish(view=layout), view)
            else:
                await context.slack.call("views.update", view_id=screen.view, view=view)
    except SlackRefusedError as error:
        if error.code not in ("not_found", "not_enabled"):
            raise
        drawn = drawn.evolve(follows_until=found.now)  # It was closed, or the tab is off.
    change.save(drawn)
    await context.store.commit(change)


def _buttons(screen: OpenScreen) -> list[tuple[str, str]]:
    """The rows of buttons on a screen, from its top: each section's pages, and its requests."""
    return [
        (section, id)
        for section, ids in screen.rows.items()
        if section != "decided"
        for id in (("page", *ids) if section in screen.paged else ids)
    ]


async def _gather(context: SlackContext, screen: OpenScreen, windows: Mapping[str, Window]) -> Home:
    viewer = context.viewer(screen.user)
    if screen.what == "home":
        return await viewer.home(windows)
    if screen.what == "details":
        page = await viewer.details(screen.subject)
    else:
        page = await viewer.bundle(screen.subject, windows.get(screen.subject, Window()))
    return Home({screen.subject: page}, page.pauses, None)


async def _view(
    context: SlackContext, screen: OpenScreen, content: Home, below: list[Block], now: datetime
) -> Block:
    sections = {
        name: replace(page, now=now, was_paged=name in screen.paged, ignored=screen.ignored)
        for name, page in content.sections.items()
    }
    if screen.what == "home":
        return lists.home(replace(content, sections=sections), context.renderer, below)
    page = sections[screen.subject]
    if screen.what == "bundle":
        return lists.bundle(screen.subject, page, context.renderer)
    row = page.rows[0] if page.rows else None
    renderer = await context.with_names(cards.mentioned_by(row.request) if row else ())
    return modals.card(row, renderer)

"""`/approvals login CODE` and `/approvals logins`, and their buttons."""

import re

from bot.requests import logins
from bot.requests.actions import submit
from bot.rules.admin import ADMINS_ONLY
from bot.rules.step import Refusal
from handlers.inbound.presses import Press
from handlers.slack.client import Payload
from handlers.slack.context import SlackContext
from handlers.views import logins as views
from store.records.calls import LOGIN
from store.records.logins import ALL_LOGINS, Login, logins_of
from store.records.notes import note

VERBS = ("confirm_login", "revoke_login")
_HOW = note(
    "A login lets your terminal, and a coding agent in it, ask as you. It can never approve.\n"
    "1. In that terminal, run: nodgate login URL. An admin can tell you the bot's URL.\n"
    "2. It prints a code. Type it here: $command login CODE"
)
_WHOSE = re.compile(r"(?P<all>\ball\b)|<@(?P<user>[UW][A-Z0-9]+)(?:\|[^<>]*)?>", re.IGNORECASE)


async def on_login(context: SlackContext, user: str, code: str) -> Payload:
    renderer = context.renderer
    if not (rule := context.services.policy.callers.get(LOGIN)):
        return renderer.message(note("{why}", why=logins.OFF))
    if not code:
        how, own = renderer.message(_HOW), await on_logins(context, user, "")
        return how | {"blocks": how["blocks"] + own["blocks"]}
    if isinstance(login := await logins.look_up(context.store, user, code), Refusal):
        return renderer.message(login.why)
    return views.confirmation(login, rule, logins.LIFETIME.days, renderer)


async def on_logins(context: SlackContext, user: str, whose: str) -> Payload:
    store, renderer = context.store, context.renderer
    named = said.groupdict() if (said := _WHOSE.search(whose)) else {}
    index = ALL_LOGINS if named.get("all") else logins_of((named.get("user") or user).upper())
    if index != logins_of(user) and not await context.viewer(user).is_admin():
        return renderer.message(note(ADMINS_ONLY))
    rows = await store.page([index], count=logins.MOST_EACH)
    found = await store.get_many(Login, (id for id, _ in rows))
    return views.listing(found, await store.count(index), renderer)


async def on_press(context: SlackContext, press: Press) -> None:
    """The answer goes through the URL, since the bot need not be in the command's channel."""
    sent = press.sent
    action = press.action(press.name).evolve(url=sent.response_url, nonce=sent.trigger_id)
    action = action.evolve(replaces=press.detail == views.CONFIRMING)
    await submit(context.services, action, whisper=True)

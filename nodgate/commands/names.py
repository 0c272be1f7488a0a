"""What people are called, for commands that print their IDs."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta

from bot.rules.roster import is_user_id
from handlers.slack.directory import SlackDirectory
from nodgate.commands.terminal import say
from nodgate.server import startup
from nodgate.settings import load_settings
from store.database import Store
from store.errors import NodgateError

PATIENCE = timedelta(seconds=10)


async def look_up(store: Store, ids: Iterable[str], known: dict[str, str]) -> dict[str, str]:
    """The `known` names, and those that Slack gives in good time. It says if any are missing."""
    names, settings = dict(known), load_settings()
    wanted = [id for id in dict.fromkeys(ids) if is_user_id(id) and id not in names]
    if wanted and settings.slack_bot_token:
        with suppress(NodgateError, TimeoutError):
            async with (
                asyncio.timeout(PATIENCE.total_seconds()),
                startup.open_slack(settings, store) as slack,
            ):
                directory = SlackDirectory(slack, store.clock)
                for id in wanted:
                    if person := await directory.person(id):
                        names[id] = person.name
    if names.keys() < {*names, *wanted}:
        why = (
            "Slack did not name them" if settings.slack_bot_token else "SLACK_BOT_TOKEN is not set"
        )
        say(f"Some people are shown by ID alone, since {why}.")
    return names


def with_name(id: str, names: dict[str, str]) -> str:
    return f"{names[id]} ({id})" if id in names else id

"""Showing that the agent works: a status line under the thread, or else 👀 on the message."""

from contextlib import suppress

from bot.outbox import status_renewal
from handlers.slack.client import SlackBusyError, SlackClient, SlackRefusedError
from handlers.slack.context import SlackContext
from store.change import Lease
from store.records.status_lines import ShowStatus
from store.text import clip

_LENGTH = 100
_FOR_OUTSIDERS = "is working…"


async def show_status(context: SlackContext, entry: ShowStatus, lease: Lease) -> None:
    slack, plan = context.slack, await status_renewal.plan(context.store, entry, lease)
    wanted, channel = plan.wanted, entry.place.channel
    hides_details = wanted.words and await context.audience.has_outsiders(channel)
    line = wanted.evolve(words=_FOR_OUTSIDERS) if hides_details else wanted
    refused = bool(wanted.words or plan.has_line) and not await _set_line(slack, line)
    as_reaction = bool(refused and wanted.words and wanted.ts)
    for ts in plan.reactions - ({wanted.ts} if as_reaction else set()):
        await set_reaction(slack, channel, ts, on=False)
    if as_reaction and wanted.ts not in plan.reactions:
        as_reaction = await set_reaction(slack, channel, wanted.ts, on=True)
    await status_renewal.record(context.store, lease, plan, as_reaction=as_reaction)


async def set_reaction(slack: SlackClient, channel: str, ts: str, *, on: bool) -> bool:
    """Add or remove 👀, and say whether that was tried. Only a removal waits for a rate limit."""
    method = "reactions.add" if on else "reactions.remove"
    try:
        with suppress(SlackRefusedError):
            await slack.call(method, channel=channel, timestamp=ts, name="eyes")
    except SlackBusyError:
        if on:
            return False
        raise
    return True


async def _set_line(slack: SlackClient, wanted: ShowStatus) -> bool:
    try:
        await slack.call(
            "assistant.threads.setStatus",
            channel_id=wanted.place.channel,
            thread_ts=wanted.place.thread_ts,
            status=clip(wanted.words, _LENGTH).replace("<", "‹").replace(">", "›"),  # noqa: RUF001
        )
    except SlackRefusedError:
        return False
    return True

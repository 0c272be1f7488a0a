"""Showing that the agent works: a status line under the thread, or else 👀 on the message."""

from contextlib import suppress
from datetime import timedelta

from handlers.outbox.outcomes import Job, Sent
from handlers.slack.client import SlackBusyError, SlackClient, SlackRefusedError
from handlers.slack.context import SlackContext
from store.change import Change
from store.records.status_lines import ShowStatus, StatusLine
from store.records.threads import thread_id
from store.text import clip

RENEW_AFTER = timedelta(seconds=90)
"""Slack takes a status line down after two minutes."""
LONGEST = timedelta(hours=6)
"""A line that nothing has cleared by then belongs to a turn that will never end."""
_LENGTH = 100
_FOR_OUTSIDERS = "is working…"


async def show_status(context: SlackContext, head: ShowStatus, job: Job) -> Sent:
    """Show what the last of the waiting entries says, and store the time to renew it."""
    store, id = context.store, thread_id(head.place)
    entries = [entry for entry in job.entries if isinstance(entry, ShowStatus)]
    before, wanted = await store.get(StatusLine, id), ShowStatus(place=head.place)
    if given := [entry for entry in entries if not entry.renewal]:
        wanted = given[-1]
    elif before and store.clock() - before.since < LONGEST:
        wanted = before.shown.evolve(renewal=True)
    # An earlier attempt may have shown more than it recorded.
    in_thread = bool(head.place.thread_ts)
    has_line = in_thread and (job.again or bool(before and not before.as_reaction))
    with_eyes = {e.ts for e in entries if e.ts and (not in_thread or (job.again and e.words))}
    if before and before.as_reaction:
        with_eyes.add(before.shown.ts)
    as_reaction = await _show(context, wanted, with_eyes, has_line=has_line)

    async def record(change: Change) -> None:
        now = store.clock()
        if wanted.words:
            line = StatusLine(
                id=id,
                version=before.version if before else 0,
                shown=wanted,
                since=before.since if before and wanted.renewal else now,
                as_reaction=as_reaction,
                wake_at=now + RENEW_AFTER,
            )
            change.save(line)
        elif before:
            change.delete(before)

    return Sent(record, count=len(job.entries))


async def _show(
    context: SlackContext, wanted: ShowStatus, with_eyes: set[str], *, has_line: bool
) -> bool:
    """Replace what the thread may be showing, and say whether 👀 had to stand in."""
    slack, channel = context.slack, wanted.place.channel
    hides_details = wanted.words and await context.audience.has_outsiders(channel)
    line = wanted.evolve(words=_FOR_OUTSIDERS) if hides_details else wanted
    refused = bool(wanted.words or has_line) and not await _set_line(slack, line)
    as_reaction = bool(refused and wanted.words and wanted.ts)
    for ts in with_eyes - ({wanted.ts} if as_reaction else set()):
        await _set_reaction(slack, channel, ts, on=False)
    if as_reaction and wanted.ts not in with_eyes:
        return await _set_reaction(slack, channel, wanted.ts, on=True)
    return as_reaction


async def _set_reaction(slack: SlackClient, channel: str, ts: str, *, on: bool) -> bool:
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

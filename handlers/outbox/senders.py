"""Which sender takes which entry, and what goes first when there is not room for everything."""

from functools import partial

from bot.requests import posted_cards
from handlers.outbox import cards, notes, pings, repaint, replies, status_line
from handlers.outbox.outcomes import Job, Outcome, Sent, outcome_of
from handlers.slack import screens
from handlers.slack.client import SlackError
from handlers.slack.context import SlackContext
from handlers.slack.pacing import sending_as
from handlers.slack.schedule import Priority
from store.records.batches import Batch
from store.records.entries import Entry
from store.records.outbox import (
    HideCards,
    Post,
    PostCard,
    PostDigest,
    PostEphemeral,
    PostFile,
    PostNote,
    PostPrompt,
    PostReply,
    PostSummary,
    UpdateCards,
)
from store.records.requests import Request
from store.records.screens import ShowScreen
from store.records.status_lines import ShowStatus


def priority_of(entry: Entry, *, urgent: bool) -> Priority:
    """Rank an entry. `urgent` says that a person's action queued it, and no timer."""
    match entry:
        case ShowScreen(follows=True):
            return Priority.SPARE
        case Post(timed=True):
            return Priority.TIMED
        case _ if not urgent:
            return Priority.UNATTENDED
        case PostCard(reader=str(), first=False) | PostNote(source=[_, *_]):
            return Priority.SOON
    return Priority.AWAITED


def merges(entry: Entry) -> bool:
    """Whether its sender deals with all that waits in its lane together."""
    match entry:
        case PostCard(reader=str()) | PostDigest() | ShowScreen(follows=True):
            return True
    return isinstance(entry, UpdateCards | ShowStatus)


async def send(context: SlackContext, job: Job) -> Outcome:
    try:
        # What waits behind the head lends it its priority.
        with sending_as(min(priority_of(entry, urgent=job.urgent) for entry in job.entries)):
            return await _route(context, job)
    except SlackError as error:
        return outcome_of(error)


async def _route(context: SlackContext, job: Job) -> Outcome:
    match entry := job.entries[0]:
        case PostCard(reader=None):
            return await cards.post_in_thread(context, entry, job, Request.table, entry.request)
        case PostSummary():
            return await cards.post_in_thread(context, entry, job, Batch.table, entry.batch)
        case PostCard() | PostDigest():
            return await pings.ping(context, entry, job)
        case UpdateCards():
            return await repaint.repaint(context, entry, job)
        case HideCards():
            return Sent(partial(posted_cards.hide_in_channel, context.store, entry))
        case PostPrompt():
            return await notes.post_prompt(context, entry, job)
        case PostReply():
            return await replies.post_reply(context, entry, job)
        case PostFile():
            return Sent(rest=await replies.post_file(context, entry, again=job.again))
        case PostNote():
            return await notes.post_note(context, entry, job)
        case PostEphemeral():
            return await notes.whisper(context, entry)
        case ShowScreen():
            await screens.send(context, entry)
            return Sent(count=len(job.entries))
        case ShowStatus():
            return await status_line.show_status(context, entry, job)
        case _:
            raise TypeError(f"A {entry.kind} entry does not belong in the outbox.")

"""Taking back a held message, so that its author does not become a requester."""

from bot.conversation.slack_threads import SlackThread
from bot.rules.activity import without_line
from bot.services import Services
from store.change import Change
from store.records.base import Place
from store.records.notes import note
from store.records.outbox import PostEphemeral

_TAKEN_BACK = note("Taken back. The agent will not read that message.")
_TOO_LATE = note(
    "It is too late: that message is no longer held. To make the agent forget this thread, and "
    "who asked, mention me with: reset"
)


async def take_back(services: Services, place: Place, by: str, ts: str) -> None:
    async def attempt(change: Change) -> None:
        here = await SlackThread.load(services, place)
        if any((held.by, held.ts) == (by, ts) for held in here.thread.held):
            change.expect(here.thread)
            here.activity = without_line(here.activity, ts, here.now)
            here.save(change)
        told = _TAKEN_BACK if ts in here.activity.deleted else _TOO_LATE
        change.push(PostEphemeral(user=by, place=place, note=told))

    await services.store.transact(attempt)

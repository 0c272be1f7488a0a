"""What becomes of an API caller's message once Slack has shown it, or would not."""

from bot.conversation import api_runs
from store.change import Change
from store.database import Store
from store.records.api import ThreadAlias
from store.records.base import Place
from store.records.outbox import PostPrompt
from store.records.threads import thread_id


async def record(store: Store, prompt: PostPrompt, place: Place, change: Change) -> None:
    """The message is in Slack, in the thread at `place`. Now the agent may have it."""
    if run := await api_runs.current(store, prompt.run, prompt.said.thread):
        if not run.place.thread_ts:
            change.save(ThreadAlias(id=thread_id(place), thread=run.thread))
        status = "in_progress" if run.status == "pending" else run.status
        change.save(run.evolve(place=place, status=status))
        change.push(prompt.said.evolve(place=place))
        change.urgent = True


async def fail(store: Store, entry: PostPrompt, code: str, change: Change) -> None:
    """End the turn that the message would have begun, and tell its caller why."""
    if run := await api_runs.current(store, entry.run, entry.said.thread):
        why = (
            f"Slack would not take a message in {run.place.channel} ({code}). Check the ID "
            "and invite the bot; then delete this run, or use a new key."
        )
        api_runs.note_turn(change, run, store.clock(), error=why)

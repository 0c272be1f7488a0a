"""An API caller's message that Slack would not show."""

from bot.conversation import api_runs
from store.change import Change, Lease
from store.database import Store
from store.records.outbox import PostPrompt


async def fail(store: Store, lease: Lease, entry: PostPrompt, code: str) -> None:
    """End the turn that the message would have begun, and tell its caller why."""
    change = Change().finish(lease)
    if run := await api_runs.current(store, entry.run, entry.said.thread):
        why = (
            f"Slack would not take a message in {run.place.channel} ({code}). Check the ID "
            "and invite the bot; then delete this run, or use a new key."
        )
        api_runs.note_turn(change, run, store.clock(), error=why)
    await store.commit(change)

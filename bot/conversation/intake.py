"""Storing a message before Slack gets its ack."""

from contextlib import suppress

from bot.services import Services
from store.change import Change
from store.errors import DuplicateError
from store.records.api import ThreadAlias
from store.records.messages import IncomingMessage
from store.records.outbox import SetReaction
from store.records.threads import Thread
from store.retries import retry_on_conflict


async def receive_message(services: Services, said: IncomingMessage) -> None:
    """Store a message for its turn. A repeat, or talk in a thread not ours, is dropped."""

    async def attempt() -> None:
        found = await services.store.load((Thread, said.thread), (ThreadAlias, said.thread))
        alias = found.get(ThreadAlias, said.thread)
        change = Change(dedupe_key=f"{said.place.channel}:{said.ts}")
        if not alias and not found.get(Thread, said.thread):
            if not said.addressed:
                return
            retire = found.now + services.limits.retention
            change.save(Thread(id=said.thread, place=said.place, wake_at=retire))
        change.push(said.evolve(thread=alias.thread) if alias else said)
        if said.ts:
            change.push(SetReaction(channel=said.place.channel, ts=said.ts, on=True))
        await services.store.commit(change)

    with suppress(DuplicateError):
        await retry_on_conflict(attempt)

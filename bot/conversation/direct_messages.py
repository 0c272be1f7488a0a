"""What carries over from one thread of a DM to the next, because each new DM starts a thread."""

from datetime import datetime

from bot.conversation.slack_threads import SlackThread
from bot.limits import LAST_EXCHANGE_AGE, QUOTE_LENGTH
from bot.rules import requesters
from bot.services import Services
from store import latest
from store.records.base import Frozen, Place
from store.records.request_indexes import asked_by
from store.records.requests import Request
from store.records.threads import Thread
from store.text import clip


class Exchange(Frozen):
    """A person's instruction and the agent's reply, both masked."""

    said: str
    reply: str
    at: datetime
    authors: tuple[str, ...] = ()
    """Whose text the reply may repeat."""


async def note_thread(services: Services, place: Place) -> None:
    name = f"thread:{place.channel}"
    await latest.put(services.store, name, place.thread_ts or "", services.store.retention)


async def thread_to_stop(services: Services, channel: str, user: str) -> Place | None:
    """What "stop" as a new DM means: the latest thread, or if that rests, the last that waits."""
    ts = await latest.get(services.store, f"thread:{channel}")
    place = Place(channel=channel, thread_ts=ts) if ts else None
    if place and (await SlackThread.load(services, place)).is_busy:
        return place
    asked = services.store.scan(Request, asked_by(user))
    waiting = [one.place async for one in asked if one.place.channel == channel and one.thread]
    return waiting[-1] if waiting else place


async def note_exchange(services: Services, thread: Thread, said: str, reply: str) -> None:
    exchange = Exchange(
        said=clip(said, QUOTE_LENGTH),
        reply=clip(reply, QUOTE_LENGTH),
        at=services.store.clock(),
        authors=requesters.authors(thread),
    )
    name = f"exchange:{thread.place.channel}"
    await latest.put(services.store, name, exchange.model_dump_json(), LAST_EXCHANGE_AGE)


async def last_exchange(services: Services, channel: str) -> Exchange | None:
    if not (text := await latest.get(services.store, f"exchange:{channel}")):
        return None
    exchange = Exchange.model_validate_json(text)
    return exchange if services.store.clock() - exchange.at < LAST_EXCHANGE_AGE else None


async def forget_exchange(services: Services, channel: str) -> None:
    await latest.drop(services.store, f"exchange:{channel}")

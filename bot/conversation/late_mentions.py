"""Catching up on a thread whose first mention came late, as when Slack had to resend it.

Until then the thread was none of our business, so nothing that was written in it was kept.
"""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

from bot.conversation import intake
from bot.services import Services
from bot.thread_reader import UnreadableError
from store.records.activity import order
from store.records.messages import IncomingMessage

_TIME_TO_TYPE = timedelta(seconds=3)


def is_late(said: IncomingMessage) -> bool:
    """Whether a reply to the message may have come before it. In a DM every message is kept."""
    if said.direct or not (said.ts and said.received_at):
        return False
    return said.received_at - datetime.fromtimestamp(float(said.given_ts), UTC) > _TIME_TO_TYPE


async def catch_up(services: Services, said: IncomingMessage) -> None:
    """Take the later messages as if their events came now. Raises LookupFailedError."""
    with suppress(UnreadableError):
        for message in await services.threads.read(said.place, after=said.given_ts, before=""):
            if order(message.ts) > order(said.given_ts) and message.author and not message.ours:
                await intake.receive_message(services, intake.Arrival(message, said.place))

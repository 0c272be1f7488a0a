"""A stop mark is a scheduled message: nobody sees it, and it can be deleted just once."""

from collections.abc import Callable
from datetime import datetime, timedelta

from bot.rules.roster import LookupFailedError
from handlers.slack.client import (
    CallRefusedError,
    SlackClient,
    SlackError,
)
from store.records.losses import StopMark

LIFETIME = timedelta(days=100)
"""Slack schedules up to 120 days ahead."""
_TEXT = (
    "I scheduled this message when I was stopped on {day:%Y-%m-%d}, and normally delete it when I "
    "start again. So check that I am running. If I am, or was retired, there is nothing to do."
)


class SlackStopMarks:
    """The `StopMarks` for Slack."""

    def __init__(self, slack: SlackClient, clock: Callable[[], datetime]) -> None:
        self._slack, self._clock = slack, clock

    async def leave(self, admin: str) -> StopMark:
        call, now = self._slack.call_now, self._clock()
        channel = (await call("conversations.open", users=admin))["channel"]["id"]
        text, due = _TEXT.format(day=now), int((now + LIFETIME).timestamp())
        reply = await call("chat.scheduleMessage", channel=channel, text=text, post_at=due)
        return StopMark(channel=channel, id=reply["scheduled_message_id"])

    async def take(self, mark: StopMark) -> bool:
        try:
            await self._slack.call(
                "chat.deleteScheduledMessage", channel=mark.channel, scheduled_message_id=mark.id
            )
        except CallRefusedError:
            return False
        except SlackError as error:
            raise LookupFailedError(str(error)) from error
        return True

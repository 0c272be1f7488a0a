"""The numbers that bound the bot. docs/reference/operations.md explains them."""

from dataclasses import dataclass
from datetime import timedelta

MESSAGE_LENGTH = 40_000
"""Slack's own limit."""
HELD_MESSAGES = 20
TURNS_FOR_BOTS = 20
"""In a row, in one thread, with no instruction from a person."""
CONTEXT_LENGTH = 12_000
"""Characters of a thread that the agent gets with one instruction."""
QUOTE_LENGTH = 4_000
"""Of each message in that context."""
LAST_EXCHANGE_AGE = timedelta(minutes=30)
FILES_PER_TURN = 10
TEXT_TOTAL_BYTES = 100_000
DATA_FILE_BYTES = 5_000_000
DATA_TOTAL_BYTES = 15_000_000
BATCH_SIZE = 100
AUTOMATIC_TURNS = 25
TURN_ATTEMPTS = 4
USER_CODE_TIME = timedelta(seconds=10)


@dataclass(frozen=True)
class Limits:
    lease: timedelta = timedelta(seconds=30)
    audit_retention: timedelta = timedelta(days=365)
    quiet_retention: timedelta | None = None
    """For the events of callers' quiet calls, if they are to go sooner than the others."""
    turns_per_minute: int = 60
    """For each person, and each API token."""
    open_requests: int = 500
    """For each person, and each API token."""
    tick: timedelta = timedelta(milliseconds=500)
    """How often timers are looked at."""
    backoff: timedelta = timedelta(milliseconds=250)
    """The first pause before a retry. Each further one is four times as long, up to a minute."""

    @property
    def postponement(self) -> timedelta:
        """How long an entry is put off when it must wait for something, and has not failed."""
        return self.backoff * 8

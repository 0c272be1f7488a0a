"""Noticing a burst, so that its acks can go before all other work."""

import asyncio
import time

CROWD = 8
"""More acks than this waiting at once are a rush."""
LULL_SECONDS = 0.02
"""A burst comes in waves, and a gap shorter than this does not end it."""
LONGEST_WAIT = 0.5
"""Even in a rush, other work takes a step after so many seconds."""


class Rush:
    """Entered around each press or message that is being stored, while Slack waits for its ack."""

    def __init__(self) -> None:
        self.waiting = 0
        self._until = 0.0

    @property
    def is_on(self) -> bool:
        return self.waiting > CROWD or time.monotonic() < self._until

    def __enter__(self) -> None:
        self.waiting += 1

    def __exit__(self, *_: object) -> None:
        if self.waiting > CROWD:
            self._until = time.monotonic() + LULL_SECONDS
        self.waiting -= 1

    async def give_way(self) -> None:
        patience = time.monotonic() + LONGEST_WAIT
        while self.is_on and time.monotonic() < patience:  # noqa: ASYNC110
            await asyncio.sleep(0.005)

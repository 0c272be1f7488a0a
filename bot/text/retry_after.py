"""Reading a Retry-After header, be it Slack's, a model's provider's or a callback's receiver's."""

import math
import time
from contextlib import suppress
from datetime import timedelta
from email.utils import mktime_tz, parsedate_tz

LONGEST_WAIT = timedelta(days=1)
"""So that a sender's mistake holds nothing up for longer."""


def read_wait(header: str, *, unit: float = 1) -> timedelta | None:
    """Read a number of `unit` seconds, or a date as the time until then. None for anything else."""
    with suppress(ValueError, OverflowError):
        date = parsedate_tz(header)
        seconds = mktime_tz(date) - time.time() if date else float(header) * unit
        if math.isfinite(seconds):
            return timedelta(seconds=min(max(seconds, 0), LONGEST_WAIT.total_seconds()))
    return None

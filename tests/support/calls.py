"""Calls for tests that try a policy or a rule without a bot."""

from datetime import UTC, datetime

from store.records.asks import Ask
from store.records.calls import Call

NOW = datetime(2027, 1, 4, 12, tzinfo=UTC)
"""A Monday."""


def call_of(ask, **more):
    """A call in C1, of an ask or of a tool's name."""
    ask = Ask(tool=ask) if isinstance(ask, str) else ask
    return Call(ask=ask, **{"at": NOW, "channel": "C1"} | more)

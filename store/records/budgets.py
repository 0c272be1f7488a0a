"""How much of Slack's rate limits the replicas have used."""

from datetime import datetime

from store.records.base import Frozen


class Bucket(Frozen):
    """The calls that count against one limit. They are forgotten one by one, at its rate."""

    used: float = 0
    at: datetime
    """When `used` was true. After a 429 this is in the future, and nothing goes before it."""
    slowdown: float = 1
    """How many times slower than its published rate Slack has turned out to be."""
    slowed_until: datetime | None = None
    last_turns: dict[int, datetime] = {}
    """For each priority, when the last call that was put off is to come back."""


class Budget(Frozen):
    """One method's buckets: the workspace's, and those of the channels that it used lately."""

    buckets: dict[str, Bucket] = {}

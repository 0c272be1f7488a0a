"""Slack's rate limits, as token buckets. Slack publishes rates but no burst, so that is ours."""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta

MINUTE = timedelta(minutes=1)
PER_MINUTE = {
    "assistant.threads.setStatus": 600,
    "agents.sessions.setStatus": 50,
    "chat.postMessage": 300,
    **dict.fromkeys(
        ("chat.postEphemeral", "users.info", "files.info", "conversations.members"), 100
    ),
    **dict.fromkeys(("files.getUploadURLExternal", "files.completeUploadExternal"), 100),
    **dict.fromkeys(("views.open", "views.push", "views.update", "views.publish"), 100),
    **dict.fromkeys(("chat.update", "chat.delete", "reactions.add", "bots.info"), 50),
    **dict.fromkeys(("conversations.history", "conversations.replies"), 50),
    **dict.fromkeys(("conversations.open", "conversations.info"), 50),
    **dict.fromkeys(("users.lookupByEmail", "apps.connections.open"), 50),
    **dict.fromkeys(("users.list", "usergroups.list", "usergroups.users.list"), 20),
    "reactions.remove": 20,
}
BURST_SHARE = 0.25
CHANNEL_POSTS_PER_MINUTE = 60
CHANNEL_BURST = 5


@dataclass(slots=True)
class _Bucket:
    per_minute: int
    size: float
    tokens: float
    filled: datetime

    def wait(self, now: datetime) -> timedelta:
        """Refill the bucket, and return how long it is until it has a token."""
        earned = max(now - self.filled, timedelta()) / MINUTE * self.per_minute
        self.tokens, self.filled = min(self.size, self.tokens + earned), now
        return MINUTE * max(0, 1 - self.tokens) / self.per_minute


class RateLimits:
    """The limits that a sandbox applies once this is its `limits`.

    `retry_after` replaces the time to the next token in every 429. `response_url_as_update`
    makes an answer through a response URL spend a `chat.update`. Each call takes `latency`.
    """

    def __init__(
        self,
        *,
        retry_after: timedelta | None = None,
        response_url_as_update: bool = False,
        latency: timedelta = timedelta(milliseconds=50),
    ) -> None:
        self.retry_after = retry_after
        self.response_url_as_update = response_url_as_update
        self.latency = latency
        self._buckets: dict[str, _Bucket] = {}

    def spend(self, method: str, channel: str | None, now: datetime) -> int | None:
        """Count a call, or refuse it by returning its Retry-After, in whole seconds as Slack's."""
        if method == "response_url" and self.response_url_as_update:
            method = "chat.update"
        if (rate := PER_MINUTE.get(method)) is None:
            return None
        buckets = [self._bucket(method, rate, rate * BURST_SHARE, now)]
        if method == "chat.postMessage":
            buckets.append(
                self._bucket(f"post to {channel}", CHANNEL_POSTS_PER_MINUTE, CHANNEL_BURST, now)
            )
        if wait := max(bucket.wait(now) for bucket in buckets):
            return math.ceil((self.retry_after or wait).total_seconds())
        for bucket in buckets:
            bucket.tokens -= 1
        return None

    def _bucket(self, name: str, per_minute: int, size: float, now: datetime) -> _Bucket:
        return self._buckets.setdefault(name, _Bucket(per_minute, size, size, now))

"""/metrics. Gauges come from Redis and agree on all replicas; counters are each replica's own."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import TypeVar

from aiohttp import web
from prometheus_client import (
    CollectorRegistry,
    Counter,
    Histogram,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.core import GaugeMetricFamily, Metric

from bot.requests import policy_versions
from store import gauges
from store.database import Store
from store.errors import NodgateError
from store.records.events import AuditEvent
from store.records.requests import BY_HAND, Status

T = TypeVar("T")
CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
READ_TIME = timedelta(seconds=3)
_DECISIONS = (Status.APPROVED, Status.DENIED, Status.EXPIRED, Status.CANCELLED)
_OUTCOMES = (Status.DONE, Status.FAILED, Status.NOT_RUN, Status.UNKNOWN)
_MINUTES = (0.25, 1, 5, 15, 30, 60, 120, 240, 480, 1440, 4320)
_ANSWERS = (
    *("user_not_found", "users_not_found", "user_not_visible"),
    *("already_reacted", "no_reaction"),
)
"""Slack calls these errors, but nothing went wrong."""


class Metrics:
    def __init__(self, store: Store, callers: Iterable[str] = ()) -> None:
        self._store, self._registry = store, CollectorRegistry()
        ProcessCollector(registry=self._registry)

        def counter(name: str, text: str, *labels: str) -> Counter:
            return Counter(f"nodgate_{name}", text, labels, registry=self._registry)

        self._opened = counter("requests", "Requests opened.")
        self._decisions = counter("decisions", "Requests settled, expiries included.", "status")
        self._approved = self._decisions.labels(Status.APPROVED)
        self._outcomes = counter("outcomes", "Approved requests that ended.", "status")
        self._escalations = counter("escalations", "Steps up a ladder.")
        self._failed_turns = counter("turn_failures", "Turns that the agent could not finish.")
        self._slack = counter("slack_errors", "Failed calls to Slack.", "method", "code")
        self._callbacks = counter("callback_errors", "Failed attempts at a callback.", "caller")
        self._waits = Histogram(
            "nodgate_decision_seconds",
            "From the opening of a request until people approved or denied it.",
            buckets=[minutes * 60 for minutes in _MINUTES],
            registry=self._registry,
        )
        # Prometheus sees no increase in a series that first appears at 1.
        known = {self._decisions: _DECISIONS, self._outcomes: _OUTCOMES, self._callbacks: callers}
        for metric, values in known.items():
            for value in values:
                metric.labels(value)

    def on_event(self, event: AuditEvent) -> None:
        name = event.event.removeprefix("request.")
        if name in _DECISIONS:
            self._decisions.labels(name).inc()
            waited = event.details.get("waited")
            if event.details.get("how") in BY_HAND and isinstance(waited, int | float):
                self._waits.observe(waited)
        elif name in _OUTCOMES:
            self._outcomes.labels(name).inc()
        elif name == "opened":
            self._opened.inc()
        elif name == "allowed":
            self._opened.inc()
            self._approved.inc()
        elif name == "escalated":
            self._escalations.inc()
        elif name == "turn.failed":
            self._failed_turns.inc()

    def on_slack_error(self, method: str, code: str) -> None:
        if code not in _ANSWERS:
            self._slack.labels(method, code).inc()

    def on_callback_error(self, caller: str) -> None:
        self._callbacks.labels(caller).inc()

    def route(self, why_not_ready: Callable[[], Awaitable[str | None]]) -> web.RouteDef:
        async def scrape(_: web.Request) -> web.Response:
            why_not, found, policy = await asyncio.gather(
                why_not_ready(),
                _unless_down(gauges.read(self._store)),
                _unless_down(policy_versions.status(self._store)),
            )
            reading = _Reading(found, policy, not why_not)
            text = generate_latest(self._registry) + generate_latest(reading)
            return web.Response(body=text, headers={"Content-Type": CONTENT_TYPE})

        return web.get("/metrics", scrape)


async def _unless_down(reading: Awaitable[T]) -> T | None:
    try:
        return await asyncio.wait_for(reading, READ_TIME.total_seconds())
    except (NodgateError, TimeoutError):
        return None


@dataclass(frozen=True)
class _Reading:
    found: gauges.Gauges | None
    policy: policy_versions.PolicyStatus | None
    ready: bool

    def collect(self) -> Iterator[Metric]:
        """Without Redis its gauges are left out, since zero would say that all is well."""
        yield _gauge("ready", "Whether /readyz passes.", self.ready)
        yield _gauge("redis_up", "Whether Redis answered this scrape.", self.found is not None)
        if policy := self.policy:
            yield _gauges(
                "policy_replicas", "Replicas by their policy.", "version", policy.versions
            )
            yield _gauge("policy_differs", "Whether they differ.", len(policy.versions) > 1)
            refused = bool(policy.state.refused)
            yield _gauge("policy_refused", "Whether its last change was refused.", refused)
        if not (found := self.found):
            return
        count = found.requests
        yield _gauge("pending_requests", "Requests that wait for people.", count[Status.PENDING])
        yield _gauge("oldest_pending_seconds", "Age of the oldest of them.", found.oldest_pending)
        approved = {
            "agent": max(0, count[Status.APPROVED] - found.unclaimed),
            "api": found.unclaimed,
        }
        yield _gauges("approved_requests", "Approved, but not yet run.", "runner", approved)
        yield _gauge("running_requests", "Started, and not yet ended.", count[Status.RUNNING])
        yield _gauge("unknown_outcomes", "Outcomes that an admin must mark.", count[Status.UNKNOWN])
        yield _gauge("timer_lag_seconds", "How late the most overdue timer is.", found.timer_lag)
        yield _gauges("queue_lag_seconds", "How long due work has waited.", "queue", found.lane_lag)
        yield _gauge("parked_entries", "Work that the bot gave up on.", found.parked)
        yield _gauge("paused", "Whether an admin has paused gated tools.", found.paused)


def _gauge(name: str, text: str, value: float) -> Metric:
    return GaugeMetricFamily(f"nodgate_{name}", text, value)


def _gauges(name: str, text: str, label: str, values: dict[str, int] | dict[str, float]) -> Metric:
    family = GaugeMetricFamily(f"nodgate_{name}", text, labels=[label])
    for which, value in values.items():
        family.add_metric([which], value)
    return family

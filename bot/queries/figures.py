"""The figures of a period, and adding tallies up to them. Pure, so that the views may import it."""

import math
import re
import statistics
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from bot.text.dates import DateError, Period, read_period
from store.records.tallies import GRAIN, Outcome, Tally
from store.records.totals import Charge

ASKED: tuple[Outcome, ...] = ("approved", "denied", "expired", "cancelled", "pending")
UNASKED: tuple[Outcome, ...] = ("allowed", "granted", "refused")
MOST_STEPS = 16
_USUAL_PERIOD = "30d"
_TO = re.compile(r"(?i) (?:to|until|till|through|[-\u2013]) |\.\.|(?<=[a-z] \d)-|(?<=[a-z] \d\d)-")


@dataclass
class Group:
    """Some requests; for an approver, their votes."""

    counts: Counter[Outcome] = field(default_factory=Counter)
    waits: list[int] = field(default_factory=list)

    @property
    def asked(self) -> int:
        return sum(self.counts[outcome] for outcome in ASKED)

    @property
    def median_wait(self) -> float | None:
        return statistics.median(self.waits) if self.waits else None

    @property
    def slowest_wait(self) -> int | None:
        return max(self.waits, default=None)


@dataclass(frozen=True)
class Figures:
    since: datetime
    until: datetime | None
    total: Group
    steps: dict[datetime, Group]
    """The period in equal parts, by when each begins."""
    tools: dict[str, Group]
    rules: dict[str, Group]
    approvers: dict[str, Group]
    """In these three, those that were asked most come first."""
    limits: tuple[Charge, ...] = ()
    is_behind: bool = False
    """The trail is still being counted, so the latest requests are missing."""


def read_span(text: str, *, now: datetime) -> tuple[datetime, datetime | None]:
    """The start and the end of a period, in the zone of `now`. Raises DateError."""
    text = " ".join(text.split()).rstrip(".?!") or _USUAL_PERIOD
    is_open = text.lower().startswith(("since ", "from "))
    named = re.sub(r"(?i)^((since|from|for|in|on|of|the) )+", "", text)
    named, *last = _TO.split(named, maxsplit=1)
    period = read_period(re.sub(r"(?i)^(?=(week|month|year)$)", "this ", named), now=now)
    if not (period.start.year > 1970 and period.start <= now):
        raise DateError(f"“{text}” is not in the past, so there is nothing to count.")
    since = period.start - timedelta(seconds=period.start.timestamp() % GRAIN)
    end = None if is_open else period.end
    if last:
        final = read_period(last[0], now=now)
        end = final.end or final.start
    return since, end if end and period.start < end <= now else None


def add_up(
    tallies: Iterable[tuple[Tally, int]], since: datetime, until: datetime | None, now: datetime
) -> Figures:
    """Sum those that were opened in the period. Each comes with how often it occurs."""
    total, steps = Group(), {start: Group() for start in _steps(since, until or now)}
    tools, rules, approvers = (defaultdict[str, Group](Group) for _ in range(3))
    starts, in_order = [start.timestamp() for start in steps], list(steps.values())
    first, end = since.timestamp(), until.timestamp() if until else math.inf
    for (at, tool, rule, outcome, wait, votes), count in tallies:
        if not first <= at < end:
            continue
        for group in (total, in_order[bisect_right(starts, at) - 1], tools[tool], rules[rule]):
            group.counts[outcome] += count
            if wait is not None:
                group.waits += [wait] * count
        for who, said, after in votes:
            approvers[who].counts[said] += count
            approvers[who].waits += [after] * count
    return Figures(since, until, total, steps, _ranked(tools), _ranked(rules), _ranked(approvers))


def _ranked(groups: dict[str, Group]) -> dict[str, Group]:
    names = sorted(groups, key=lambda one: (-groups[one].asked, -groups[one].counts.total(), one))
    return {name: groups[name] for name in names}


def _steps(since: datetime, until: datetime) -> list[datetime]:
    """Two hours each, or whole days. They keep to the wall clock when summer time begins."""
    midnight = Period.around(since, "day").start
    step = timedelta(hours=2)
    if until - since > timedelta(days=1):
        step = timedelta(days=math.ceil((until - midnight) / timedelta(days=MOST_STEPS)))
    first, last = (since - midnight) // step, math.ceil((until - midnight) / step)
    return [midnight + step * number for number in range(first, max(last, first + 1))]

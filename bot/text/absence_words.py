"""An absence, as it is said back to the person who is away."""

from collections.abc import Sequence
from datetime import datetime, time, timedelta

from bot.text.dates import zone_named
from store.records.absences import Span
from store.records.notes import Note, note


def days_of(span: Span) -> str:
    """Whole days by their names, the last included, and anything else with its time."""
    zone = zone_named(span.zone)
    start, end = span.since.astimezone(zone) if span.since else None, span.until.astimezone(zone)
    last = end - timedelta(days=1)
    if end.time() == time() and start == last:
        return f"on {_named(last)}"
    to = f"through {_named(last)}" if end.time() == time() else f"until {_named(end)}"
    return f"from {_named(start) if start else 'now'} {to}"


def _named(at: datetime) -> str:
    return f"{at:%a} {at.day} {at:%b %Y}" + ("" if at.time() == time() else f" at {at:%H:%M}")


def in_full(spans: Sequence[Span], lead: str = "", gone: Sequence[Span] = ()) -> Note:
    """Say each absence in a line, after a template that may name those that are `gone`."""
    lines = [lead] if lead else []
    values: dict[str, str | datetime | list[str]] = {"gone": " and ".join(map(days_of, gone))}
    for n, span in enumerate(spans):
        cover = f"{{who{n}}} answers for you" if span.delegate else "requests go on without you"
        away = "also away" if n else "away"
        lines.append(f"You are {away} {{days{n}}}, and {cover}. You are back {{until{n}}}.")
        values[f"days{n}"] = f"{days_of(span)} ({span.zone or 'UTC'})"
        values |= {f"who{n}": [span.delegate or ""], f"until{n}": span.until}
    return note("\n".join(lines), **{k: v for k, v in values.items() if v != [""]})

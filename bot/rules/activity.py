"""Keeping a thread's activity: its latest lines, in Slack's order however their events came."""

from bot.rules.redaction import scrub_and_clip
from store.records.activity import Line, Stop, ThreadActivity, order

KEPT = 50
_LINE_LENGTH = 1000


def with_line(activity: ThreadActivity, line: Line) -> ThreadActivity:
    """Add a line, or replace the one with its timestamp."""
    line = line.evolve(text=scrub_and_clip(line.text, _LINE_LENGTH))
    lines = [*(other for other in activity.lines if other.ts != line.ts), line]
    return activity.evolve(lines=sorted(lines, key=lambda each: order(each.ts))[-KEPT:])


def without_line(activity: ThreadActivity, ts: str) -> ThreadActivity:
    """Forget a deleted message's words. That its author wrote still counts."""
    if line := activity.line(ts):
        activity = with_line(activity, line.evolve(text=""))
    return activity.evolve(deleted=tuple(dict.fromkeys((*activity.deleted, ts)))[-KEPT:])


def with_stop(activity: ThreadActivity, stop: Stop) -> ThreadActivity:
    """Add a stop. Each person's latest is kept, with a mention and without."""
    stops = sorted([*activity.stops, stop], key=lambda each: order(each.ts))
    latest = {(each.by, each.mentioned): each for each in stops}
    return activity.evolve(stops=list(latest.values())[-KEPT:])


def latest_ts(activity: ThreadActivity) -> str:
    return activity.lines[-1].ts if activity.lines else ""

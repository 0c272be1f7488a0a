"""Keeping a thread's activity: its latest lines, in Slack's order however their events came."""

from datetime import datetime

from bot.text.redaction import scrub
from store.records.activity import Line, Rewording, Stop, ThreadActivity, order
from store.text import clip_middle, storable

KEPT = 50
_LINE_LENGTH = 4000


def with_line(activity: ThreadActivity, line: Line) -> ThreadActivity:
    """Add a line, or replace the one with its timestamp."""
    line = shortened(line)
    lines = [*(other for other in activity.lines if other.ts != line.ts), line]
    return activity.evolve(lines=sorted(lines, key=lambda each: order(each.ts))[-KEPT:])


def shortened(line: Line) -> Line:
    return line.evolve(text=clip_middle(storable(scrub(line.text)), _LINE_LENGTH))


def with_rewording(activity: ThreadActivity, ts: str, rewording: Rewording) -> ThreadActivity:
    others = [(other, words) for other, words in activity.reworded.items() if other != ts]
    return activity.evolve(reworded=dict([*others, (ts, rewording)][-KEPT:]))


def without_line(activity: ThreadActivity, ts: str, now: datetime) -> ThreadActivity:
    """Forget a deleted message's words. That its author wrote still counts."""
    if line := activity.line(ts):
        activity = with_line(activity, line.evolve(text="", edited=True, at=now))
    return activity.evolve(
        deleted=tuple(dict.fromkeys((*activity.deleted, ts)))[-KEPT:],
        reworded={other: words for other, words in activity.reworded.items() if other != ts},
    )


def with_stop(activity: ThreadActivity, stop: Stop) -> ThreadActivity:
    """Add a stop. Each person's latest of each kind is kept."""
    stops = sorted([*activity.stops, stop], key=lambda each: order(each.ts))
    latest = {(each.by, each.mentioned, each.pressed): each for each in stops}
    return activity.evolve(stops=list(latest.values())[-KEPT:])


def latest_ts(activity: ThreadActivity) -> str:
    return activity.lines[-1].ts if activity.lines else ""

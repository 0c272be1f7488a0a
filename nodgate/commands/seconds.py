"""A time limit on the command line."""

from datetime import timedelta

from store.errors import NodgateError


def parse_seconds(text: str) -> timedelta:
    """Read seconds, as the agents' own settings have them, or a duration such as 9m."""
    try:
        span = timedelta(seconds=float(text))
    except (ValueError, OverflowError):
        from bot.text.durations import parse_duration

        try:
            span = parse_duration(text)
        except ValueError:
            span = timedelta(0)
    if span <= timedelta(0):
        raise NodgateError(f'"{text}" is no time limit. Give seconds, like 540, or write 9m.')
    return span

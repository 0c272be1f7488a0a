from datetime import timedelta

import pytest

from bot.text.durations import format_duration, parse_duration


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("30s", 30),
        ("90m", 5400),
        ("1h30m", 5400),
        ("1.5h", 5400),
        (".5h", 1800),
        ("1.125h", 4050),
        ("1 hour 30 minutes", 5400),
        ("1 hour, and 30 mins", 5400),
        (" 2\xa0Days ", 172800),
        ("1w", 604800),
    ],
)
def test_durations_as_people_write_them(text, seconds):
    assert parse_duration(text) == timedelta(seconds=seconds)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("30", "Did you mean 30m, 30h or 30d?"),
        ("0", "at least 1s"),
        ("0m", "at least 1s"),
        ("0.1s", "at least 1s"),
        ("-5m", "Did you mean 5m?"),
        ("2 months", "Use days"),
        ("1y", "Use days"),
        ("1M", "Did you mean 1m or 30d?"),
        ("1h30", "without a unit"),
        ("1,5h", "fraction or thousands"),
        ("1.500m", "fraction or thousands"),
        ("9" * 40 + "d", "over ten years"),
        ("9" * 5000 + "d", "not a duration"),
        *((text, "like 90m") for text in ("", "soon", "5ms", "1h 1h", "1:30", "1e3s", "h", "1h!")),
    ],
)
def test_a_bad_duration_gets_advice(text, advice):
    with pytest.raises(ValueError, match=advice.replace("?", r"\?")):
        parse_duration(text)


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(5400, "1h 30m"), (5459, "1h 30m"), (259200, "3d"), (86460, "1d"), (0.4, "0s"), (-9, "0s")],
)
def test_spelling_has_at_most_two_units(seconds, text):
    assert format_duration(timedelta(seconds=seconds)) == text

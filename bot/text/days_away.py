"""The days that someone is away, from their words. Whatever is not certain comes with a doubt."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from bot.text.dates import LONGEST_ABSENCE, MONTH, WEEKDAYS, DateError, Period, read_coming

_RANGE = re.compile(
    r"(?:(?P<first>.+?) )??(?:(?P<until>until|till?)|(?P<back>back)|to|through|-|for) (?P<last>.+)"
)
_LENGTH = re.compile(r"(?:in |for )?((?:\d+ ?|[a-z]+ )(?:h|d|(?:minute|hour|day|week|month)s?))")
_WEEKDAY = "|".join(f"{name[:3]}(?:{name[3:]}|s|rs?)?" for name in WEEKDAYS)
_DATE_WORD = re.compile(
    rf"\d[\d.:/-]*(?:st|nd|rd|th|[ap]m)?|(?:{MONTH}|sept|{_WEEKDAY})\.?"
    "|today|tomorrow|this|next|coming|week|month|the|of|at|[ap]m"
)
"""Only these reach the library, which reads past words that change the meaning, such as "after"."""
_DAY_NUMBER = re.compile(r"\b\d\d?(?:st|nd|rd|th)?\b")
_UNREAD = "I did not understand all of that."
_MOST_WORDS = 20


@dataclass(frozen=True)
class Days:
    """On the person's wall clock. Without a start, they begin now."""

    start: datetime | None = None
    end: datetime | None = None
    doubt: str = ""

    def checked(self, now: datetime) -> "Days":
        start = self.start if self.start and self.start > now else None
        if self.end is None:
            return Days(start, None, "Which is your last day away?")
        if self.end <= (start or now):
            return Days(start, None, f"That ends before {'it begins' if start else 'now'}.")
        if self.end > now + LONGEST_ABSENCE:
            return Days(start, None, "An absence must end within two years.")
        return replace(self, start=start)


def read_days(text: str, now: datetime) -> Days:
    """Named days are those days, and `until` names the day of the return. It may be slow."""
    text = re.sub("[\u2013\u2014]", " - ", text.lower())
    if text.count("-") == 1 and re.search("[a-z./]", text):
        text = text.replace("-", " - ")
    text = " ".join(word for word in text.replace(",", " ").split() if word != "on")
    text = re.sub(r"(?<!\d\.\d\d)[ .]+$", "", text.strip(" !-"))  # "14.10." is no time.
    try:
        return _read(text, now).checked(now)
    except DateError as error:
        return replace(_guess(text, now).checked(now), doubt=str(error))


def _read(text: str, now: datetime) -> Days:
    is_open = text.startswith("from ")
    text = re.sub("^(from|for) ", "", text)
    if not (found := _RANGE.fullmatch(text)):
        if not (is_open or text.startswith("in ")) and (end := _after(text, now)):
            return Days(end=end)
        named = _period(text, now)
        return Days(named.start, None if is_open else named.end)
    first, last = _with_months(found["first"] or "now", found["last"])
    start = now if first == "now" else _period(first, now).start
    if end := _after(last, start):
        return Days(start, end)
    named = _period(last, now, since=start)
    if found["until"] and named.unit and first != "now":
        doubt = f"Are you still away on “{last.title()}”, or back by then?"
        return Days(start, named.end, doubt)
    is_return = found["until"] or found["back"]
    return Days(start, named.start if is_return else named.end or named.start)


def _with_months(first: str, last: str) -> tuple[str, str]:
    """Give the bare day in "Jan 11 to 15" the other's month."""
    if _DAY_NUMBER.fullmatch(last) and re.search(MONTH, first):
        return first, _DAY_NUMBER.sub(last, re.sub(rf"^({_WEEKDAY}) ", "", first), count=1)
    if _DAY_NUMBER.fullmatch(first) and re.search(MONTH, last):
        return _DAY_NUMBER.sub(first, re.sub(rf"^({_WEEKDAY}) ", "", last), count=1), last
    return first, last


def _after(text: str, start: datetime) -> datetime | None:
    """When a length of time ends, if the text is one."""
    length = None if text.startswith(("this ", "next ", "the ")) else _LENGTH.fullmatch(text)
    end = read_coming(f"in {length[1]}", start) if length else None
    return end.start if end else None


def _period(text: str, now: datetime, since: datetime | None = None) -> Period:
    """Read one time. If it is the end of something, it is the first such time `since` its start."""
    weekday = None if since else re.fullmatch(rf"(this )?({_WEEKDAY})( [at\d:pm ]+)?", text)
    if weekday and WEEKDAYS[now.weekday()].startswith(weekday[2][:3]):
        if not weekday[1]:
            raise DateError(f"“{weekday[2].title()}” could be today, or a week from today.")
        text = f"today{weekday[3] or ''}"
    if not (named := _coming(text, now)):
        raise DateError(_UNREAD)
    if since and named.start < since and not re.search("today|tomorrow|this|next", text):
        later = _coming(text, since)
        return later if later and later.start - since < timedelta(days=62) else named
    return named


def _coming(text: str, now: datetime) -> Period | None:
    words = text.split()
    is_plain = set(words) - {"the", "of", "at"} and all(map(_DATE_WORD.fullmatch, words))
    return read_coming(text, now) if is_plain else None


def _guess(text: str, now: datetime) -> Days:
    """Pick out whatever reads as a time, for a form to start from."""
    words, found = text.split()[:_MOST_WORDS], []
    while words:
        for count in range(min(len(words), 4), 0, -1):
            with suppress(DateError):
                if named := _coming(" ".join(words[:count]), now):
                    found.append(named)
                    break
        del words[:count]
    if not found:
        return Days()
    if re.search(r"\b(until|till?|back)\b", text):
        return Days(found[0].start if found[1:] else None, found[-1].start)
    return Days(found[0].start, found[-1].end or found[0].end)

"""A search of the history, as people type it: words, people, and a time."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, tzinfo

from bot.audit import words
from bot.queries.word_forms import DECIMAL_COMMA, FILLER, outcome_of
from bot.text.dates import MONTH, WEEKDAYS, DateError, read_period
from store.errors import NodgateError

_WEEKDAY = "|".join(WEEKDAYS)
_AGE = r"\d{1,3} ?(?:h|hours?|d|days?|w|weeks?|months?)"
_PLAIN_TIME = (
    rf"today|yesterday|(?:this|last) (?:week|month|year)|(?:last )?(?:{_WEEKDAY})"
    rf"|(?:last|past) {_AGE}|{_AGE} ago|past (?:day|week|month)|\d{{4}}-\d\d(?:-\d\d)?"
    rf"|\d\d?\.\d\d?\.\d{{4}}|(?:\d\d? (?:{MONTH})|(?:{MONTH}) \d\d?)(?:,? \d{{4}})?"
)
# These are a time only after a word like "since": "May" is a name too, and "7d" an argument.
_OTHER_TIME = (
    rf"(?:{MONTH})(?: \d{{4}})?|(?:\d{{1,3}}[mhdw])+|\d+/\d+(?:/\d+)?"
    r"|\d{4}-\d\d-\d\dT\S+"
)
_TOKEN = re.compile(
    r"[\"“„](?P<quoted>[^\"“”]*)[\"“”]|<@(?P<user>\w+)(?:\|[^<>]*)?>"
    r"|<(?:mailto[:;]|(?=http))(?P<link>[^|<>]*)(?:\|(?P<label>[^<>]*))?>"
    r"|(?<!\S)(?:(?P<edge>since|from|after|before|until|on|in) )?(?:the )?"
    rf"(?P<time>{_PLAIN_TIME}|(?(edge)(?:{_OTHER_TIME})|(?!)))(?=[.,?!]*(?!\S))"
    rf"|(?<![\w.,])(?P<amount>{DECIMAL_COMMA})(?![\w]|[.,]\d)"
    rf"|(?<!\S)(?P<filler>{FILLER})[,?]?(?!\S)|(?<=\w)['\u2019]s\b",
    re.IGNORECASE,
)
_BY = re.compile(r"(?P<verb>\w+) by <?@?(?P<who>\w+)")


class QueryError(NodgateError):
    """A search is not clear."""


@dataclass(frozen=True)
class Query:
    words: tuple[str, ...] = ()
    since: datetime | None = None
    until: datetime | None = None
    people: tuple[str, ...] = ()
    """Those who were mentioned. Their IDs are among the words too."""
    askers: tuple[str, ...] = ()
    """The words that must name someone who asked."""
    deciders: tuple[str, ...] = ()


def parse(text: str, *, now: datetime, zone: tzinfo) -> Query:
    """Read a search. Days are those of the zone, and what is in quotes is never a time."""
    text = " ".join(text.split())
    since = until = None
    for token in _TOKEN.finditer(text):
        if token["time"]:
            start, end = _period(token["time"], now.astimezone(zone))
            match (token["edge"] or "").lower():
                case "since" | "from":
                    since = start
                case "after":
                    since = end or start
                case "before":
                    until = start
                case "until":
                    until = end or start
                case _ if since:  # The end of a span. One that is still to come reads as past.
                    until = end if end and end > since else None
                case _:
                    since, until = start, end
    found = tuple(dict.fromkeys(_words(text)))
    if text and not (found or since or until or any(t["filler"] for t in _TOKEN.finditer(text))):
        raise QueryError("There is no word in that to look for. Masked values cannot be found.")
    people = (token["user"] for token in _TOKEN.finditer(text) if token["user"])
    parts = [(by["verb"].lower(), next(words.split(by["who"]), "")) for by in _BY.finditer(text)]
    parts = [(verb, who) for verb, who in parts if who in found]
    return Query(
        found,
        since,
        until,
        tuple(dict.fromkeys(people)),
        askers=tuple(who for verb, who in parts if verb in ("asked", "requested")),
        deciders=tuple(who for verb, who in parts if verb == "decided" or outcome_of(verb)),
    )


def _words(text: str) -> Iterator[str]:
    """What to look for. An amount stays as it was typed. Slack turns an address into a link."""
    end = 0
    for token in _TOKEN.finditer(text):
        inside = token["quoted"] or token["user"] or token["label"] or token["link"] or ""
        yield from words.split(f"{text[end : token.start()]} {inside}")
        yield from filter(None, [token["amount"]])
        end = token.end()
    yield from words.split(text[end:])


def _period(text: str, now: datetime) -> tuple[datetime, datetime | None]:
    in_quotes = "Put it in quotes to look for those words."
    try:
        period = read_period(text, now=now)
    except DateError as error:
        raise QueryError(f"{error} {in_quotes}") from error
    if not 1970 < period.start.year < 3000:  # More likely an order's number, like 4711-03.
        raise QueryError(f"I cannot tell when “{text}” is. {in_quotes}")
    return period.start, period.end

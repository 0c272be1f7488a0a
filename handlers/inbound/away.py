"""`away` and `back`: their words, and their forms."""

import asyncio
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, time, timedelta

from bot.requests import absences
from bot.requests.absences import wall_clock
from bot.requests.judging import Judging
from bot.rules.roster import LookupFailedError
from bot.text.absence_words import days_of
from bot.text.days_away import Days, read_days
from bot.text.mentions import as_text
from handlers.slack.context import SlackContext
from handlers.slack.message_text import as_typed
from handlers.views.command_forms import Draft, Input
from store.change import Change
from store.records.absences import Absence, Span
from store.records.actions import AbsenceAction

_READING_TIME = timedelta(seconds=1.5)
"""After that a worker judges what they gave, and can only offer the form."""
_LONGEST = 300
_DELEGATE = re.compile(
    r"[(,;.]?(?:\b(?:and|with|to|by|cover\w*|delegate)\b:? ?)*"
    r"<@(?P<id>[UW][A-Z0-9]+)(?:\|[^<>]*)?>(?: (?:is |will )?cover\w*(?: for me| me)?)?[),;.]*",
    re.IGNORECASE,
)
"""A mention, with the words that only tie it to the days. Any others leave a doubt."""


async def understand_away(context: SlackContext, user: str, words: str) -> Draft:
    words = words[:_LONGEST]
    named = [found["id"].upper() for found in _DELEGATE.finditer(words)]
    delegate, rest = next(iter(named), None), as_typed(_DELEGATE.sub(" ", words)).strip()
    zone, days = "", Days()
    with suppress(TimeoutError, LookupFailedError):
        async with asyncio.timeout(_READING_TIME.total_seconds()):
            zone = await _zone(context, user)
            if rest:
                here = wall_clock(context.store.clock(), zone)
                days = await asyncio.to_thread(read_days, rest, here)
    if not words and (now_away := await _under_way(context, user)):
        days, delegate = Days(end=wall_clock(now_away.until, zone)), now_away.delegate
    doubt = days.doubt or ("Only one person can answer for you." if len(set(named)) > 1 else "")
    inputs = _inputs(days, delegate, zone, context.store.clock())
    action = AbsenceAction(verb="away", by=user, days=rest, whom=delegate)
    certain = action if rest and not doubt else None
    return Draft("away", "Away", "Save", inputs, doubt, as_text(rest, {}), certain)


def _inputs(days: Days, delegate: str | None, zone: str, now: datetime) -> list[Input]:
    first = days.start or wall_clock(now, zone)
    last = f"{days.end - timedelta(seconds=1):%Y-%m-%d}" if days.end else ""
    leaves, returns = (
        f"{at:%H:%M}" if at and at.time() != time() else "" for at in (days.start, days.end)
    )
    whose = f"Days and times are those of {zone or 'your profile in Slack'}."
    alone = "Without one, requests go on without you."
    return [
        Input("first", "First day away", "date", f"{first:%Y-%m-%d}", hint=whose),
        Input("last", "Last day away", "date", last),
        Input("delegate", "Who answers for you", "user", delegate or "", True, alone),
        Input("leaves", "On the first day, away from", "time", leaves, optional=True),
        Input("returns", "On the last day, back at", "time", returns, optional=True),
    ]


async def take_away(
    context: SlackContext, user: str, values: Mapping[str, str]
) -> AbsenceAction | dict[str, str]:
    try:
        first = f"{values['first']} {values['leaves']}".strip()
        last = f"{values['last']} {values['returns']}".strip()
        start, end = datetime.fromisoformat(first), datetime.fromisoformat(last)
        end += timedelta(days=not values["returns"])
    except (ValueError, OverflowError):
        return {"last": "Pick days within the next two years."}
    delegate, services = values.get("delegate") or None, context.services
    with suppress(TimeoutError, LookupFailedError):
        async with asyncio.timeout(_READING_TIME.total_seconds()):
            zone = await _zone(context, user)
            days = Days(start, end).checked(wall_clock(context.store.clock(), zone))
            if days.doubt:
                return {"last": days.doubt}
            judging = Judging(services, services.rosters(), Change())
            span = absences.span_of(days, zone, delegate)
            if refusal := await absences.check_delegate(judging, user, span):
                renderer = await context.with_names([delegate or ""])
                return {"delegate": renderer.as_text(*refusal.why.parts())}
    return AbsenceAction(verb="away", by=user, days=f"from {first} to {last}", whom=delegate)


async def understand_back(context: SlackContext, user: str, words: str) -> Draft:
    """Alone, it ends the absence under way. One that is only planned is not called off unasked."""
    absence, now_away = await context.store.get(Absence, user), await _under_way(context, user)
    if now_away and words.lower().strip(" .!") not in ("", "now", "today"):
        keeps = f" <@{now_away.delegate}>" if now_away.delegate and "<@" not in words else ""
        return await understand_away(context, user, f"back {words}{keeps}")
    options = {absences.key_of(span): days_of(span) for span in (absence.spans if absence else ())}
    inputs = [Input("which", "Which absence", "option", key, options=options) for key in options]
    certain = AbsenceAction(verb="back", by=user) if now_away or not absence else None
    doubt = "" if now_away else "You are not away now."
    return Draft("back", "End an absence", "End it", inputs[:1], doubt, certain=certain)


async def take_back(_: SlackContext, user: str, values: Mapping[str, str]) -> AbsenceAction:
    return AbsenceAction(verb="back", by=user, subject=values.get("which", ""))


async def _under_way(context: SlackContext, user: str) -> Span | None:
    absence = await context.store.get(Absence, user)
    return absence.at(context.store.clock()) if absence else None


async def _zone(context: SlackContext, user: str) -> str:
    person = await context.directory.person(user)
    return person.zone if person else "UTC"

"""Going away, now or later, with or without a delegate, and coming back."""

import asyncio
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

from bot.requests.judging import Judging, Verdict
from bot.rules.step import Refusal
from bot.services import Services
from bot.text.absence_words import in_full
from bot.text.dates import zone_named
from bot.text.days_away import Days, read_days
from store.change import Change
from store.records.absences import Absence, Span
from store.records.actions import AbsenceAction
from store.records.base import Place
from store.records.entries import RecheckIndex
from store.records.notes import note
from store.records.outbox import Offer, PostEphemeral, PostNote
from store.records.request_indexes import waiting_for
from store.snapshot import LOSS

MOST_SPANS = 10
_NAMED = "and has named you to answer their requests."
_CIRCLE = "Requests for {who} come to you, so that would go in a circle. Name someone else."


def wall_clock(now: datetime, zone: str) -> datetime:
    return now.astimezone(zone_named(zone)).replace(tzinfo=None)


def span_of(days: Days, zone: str, delegate: str | None) -> Span:
    since, until = (
        at and at.replace(tzinfo=zone_named(zone)).astimezone(UTC) for at in (days.start, days.end)
    )
    return Span.model_validate({"since": since, "until": until, "delegate": delegate, "zone": zone})


def key_of(span: Span) -> str:
    """What tells it from the person's other absences."""
    return str(int(span.until.timestamp()))


async def go_away(judging: Judging, action: AbsenceAction) -> Verdict:
    """Add an absence in the place of any that it overlaps. One under way lasts until it begins."""
    by, change = action.by, judging.change
    person = await judging.services.directory.person(by)
    zone = person.zone if person else "UTC"
    found = await judging.services.store.load(LOSS, (Absence, by))
    now = found.now
    days = await asyncio.to_thread(read_days, action.days, wall_clock(now, zone))
    if days.doubt:
        return _offer_form(judging, action, Refusal(note("{why}", why=days.doubt)))
    new = span_of(days, zone, action.whom)
    if refusal := await check_delegate(judging, by, new):
        return _offer_form(judging, action, refusal)
    absence = found.get(Absence, by)
    before = absence.spans if absence and not absence.may_have_ended(found.loss) else []
    gone = [s for s in before if (s.since or now) < new.until and (new.since or now) < s.until]
    spans = [new, *(span for span in before if span not in gone)]
    spans += [span.evolve(until=new.since) for span in gone if new.since and not span.since]
    if len(spans) > MOST_SPANS:
        return Refusal(note("You have {n} absences. End one first: $command back", n=MOST_SPANS))
    for span in gone:
        if span.since and span != new:
            _call_off(change, by, span, now)
    if new.since and new not in gone:
        _tell(change, by, new, "{who} will be away from {since} until {until}, " + _NAMED)
        _audit(change, by, "absence_planned", new, now)
    spans = _save(change, by, absence and absence.evolve(set_at=now), spans, now)
    replaced = [span for span in gone if span != new]
    spans.sort(key=lambda span: span != new)
    return in_full(spans, "This changes your absence {gone}." if replaced else "", replaced)


def _offer_form(judging: Judging, action: AbsenceAction, refusal: Refusal) -> Verdict:
    """Refuse with a button, since it is too late to open the form."""
    judging.audit_refusal(action, refusal)
    why = refusal.why.evolve(template=f"Nothing has changed. {refusal.why.template}")
    words = f"<@{action.whom}> " * bool(action.whom) + action.days
    offer = Offer(
        label="Open the form",
        action="form_away",
        subject=quote(words, safe=" ")[:200].replace("~", " "),
    )
    told = PostEphemeral(user=action.by, note=why, place=action.place, url=action.url, offer=offer)
    judging.change.push(told)
    return None


async def check_delegate(judging: Judging, by: str, span: Span) -> Refusal | None:
    if refusal := await judging.check_member(span.delegate):
        return refusal
    store, who, seen = judging.services.store, span.delegate, set()
    while who and who not in seen:
        if who == by:
            return Refusal(note(_CIRCLE, who=[span.delegate or ""]))
        seen.add(who)
        theirs = await store.get(Absence, who)
        then = theirs.at(span.since or store.clock()) if theirs else None
        who = then.delegate if then else None
    return None


async def come_back(judging: Judging, action: AbsenceAction) -> Verdict:
    """End the absence that the action names, or else the one under way."""
    found = await judging.services.store.load((Absence, action.by))
    if not (absence := found.get(Absence, action.by)):
        return Refusal(note("You are not marked as away."))
    named = {key_of(span): span for span in absence.spans}
    if not (span := named.get(action.subject) if action.subject else absence.at(found.now)):
        return Refusal(in_full(absence.spans, "That absence is over already."))
    if span.since:
        _call_off(judging.change, action.by, span, found.now)
    others = [other for other in absence.spans if other != span]
    others = _save(judging.change, action.by, absence, others, found.now)
    if span.since:
        return in_full(others, "Your absence {gone} is called off.", [span])
    return in_full(others, "Welcome back. Requests come to you again.")


async def end_if_in_doubt(services: Services, who: str, change: Change) -> None:
    """No card shows that someone came back, so no absence outlasts a loss of writes."""
    found = await services.store.load(LOSS, (Absence, who))
    if (absence := found.get(Absence, who)) and absence.may_have_ended(found.loss):
        _save(change, who, absence, [], found.now)
        text = (
            "Your absences have ended, since Redis may have lost a change to them. If you are away "
            "or will be, say so again: $command away"
        )
        change.push(PostNote(to=Place(channel=who), note=note(text)))


def move_on(change: Change, absence: Absence, now: datetime) -> None:
    """End what is over, and begin what is due."""
    _save(change, absence.id, absence, absence.spans, now)


def _save(
    change: Change, who: str, absence: Absence | None, spans: Sequence[Span], now: datetime
) -> list[Span]:
    """Store those that are still to end. If another is now under way, all concerned are told."""
    spans = sorted((span for span in spans if now < span.until), key=lambda span: span.until)
    spans = [s.evolve(since=None) if s.since and s.since <= now else s for s in spans]
    if spans:
        record, first = absence or Absence(id=who, until=now, set_at=now), spans[0]
        wake_at = first.since or first.until
        change.save(record.evolve(**first.__dict__, later=spans[1:], wake_at=wake_at))
    elif absence:
        change.delete(absence)
    was = absence.spans[0] if absence and not absence.since else None
    current = spans[0] if spans and not spans[0].since else None
    if was == current:
        return spans
    if was and not current:
        _tell(change, who, was, "{who} is back, so you no longer answer for them.")
        change.audit("person.back", now, who)
    if was and current and was.delegate != current.delegate:
        _tell(change, who, was, "{who} no longer has you answer for them.")
    if current:
        _tell(change, who, current, "{who} is away until {until}, " + _NAMED)
        _audit(change, who, "away", current, now)
    change.push(RecheckIndex(index=waiting_for(who)))
    return spans


def _call_off(change: Change, who: str, span: Span, now: datetime) -> None:
    _tell(change, who, span, "{who} has called off the absence from {since} until {until}.")
    _audit(change, who, "absence_called_off", span, now)


def _tell(change: Change, who: str, span: Span, template: str) -> None:
    if span.delegate:
        told = note(template, who=[who], since=span.since or "", until=span.until)
        change.push(PostNote(to=Place(channel=span.delegate), note=told))


def _audit(change: Change, who: str, what: str, span: Span, now: datetime) -> None:
    since: dict[str, Any] = {"since": span.since.isoformat()} if span.since else {}
    until = span.until.isoformat()
    change.audit(f"person.{what}", now, who, until=until, delegate=span.delegate, **since)

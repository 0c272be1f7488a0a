"""Showing an approver what was written in a thread since its card, before their yes counts.

A DM copy, a list and the App Home all hide the thread, where someone may have said "not yet".
"""

from collections.abc import Sequence
from datetime import datetime, timedelta

from bot.approvals.judging import Judging
from bot.rules import escalation, votes
from bot.rules.characters import visible
from bot.rules.redaction import scrub_and_clip, secrets_of
from bot.rules.roster import Roster
from bot.rules.step import Refusal, Step
from store.records.actions import Action, BatchAction, RequestAction
from store.records.activity import Line, ThreadActivity
from store.records.base import Place
from store.records.notes import Note, note
from store.records.requests import Request
from store.records.threads import Session, thread_id

YESES = ("approve", "grant", "edit", "approve_all")
NEXT_PRESS_WITHIN = timedelta(minutes=10)
"""So long after the lines were shown, a press counts whatever was written meanwhile."""
READING_TIME = timedelta(seconds=2)
"""A press that follows sooner is the second half of a double click."""
_MOST_LINES = 10
_LINE_LENGTH = 300
_EDIT_LENGTH = 2000
_TOO_SOON = note(
    "That press came before you could read what was written in the thread, so it has not counted. "
    "Press again if you still approve."
)


async def show_first(
    judging: Judging, action: RequestAction | BatchAction, requests: Sequence[Request]
) -> Refusal | None:
    """Refuse a yes for now, with the lines that its author has not read. Their next one counts.

    The requests are those that the press is for, and share a thread.
    """
    store = judging.services.store
    first = min(requests, key=lambda request: request.opened_at)
    place = conversation_of(first)
    if action.verb not in YESES or action.place == place or not place.thread_ts:
        return None
    found = await store.load((ThreadActivity, thread_id(place)))
    if not (activity := found.get(ThreadActivity, thread_id(place))):
        return None
    shown_at = activity.shown.get(action.by, first.opened_at)
    if shown_at > first.opened_at and (action.queued_at or found.now) < shown_at + READING_TIME:
        return Refusal(_TOO_SOON, first)
    if not (lines := _unread(activity, action.by, first.opened_at, found.now)):
        return None
    if not await _would_count(judging, action, requests, found.now):
        return None  # The rules say why, and the lines are not for whoever presses.
    judging.change.save(activity.evolve(shown=activity.shown | {action.by: found.now}))
    session = await store.get(Session, first.thread) if first.thread else None
    secrets = [secret for request in requests for secret in secrets_of(request)]
    secrets += session.secrets if session else ()
    # Slack would name a private channel's members only for a scope that the app does not have.
    inside = activity.public or any(
        line.author == action.by and not line.relayed for line in activity.lines
    )
    readable = [line for line in lines if inside or line.author in first.requesters]
    shown = readable[-_MOST_LINES:]
    return Refusal(_note(action, shown, len(lines) - len(shown), secrets), first)


def conversation_of(request: Request) -> Place:
    """The thread in which people talk about a request: its agent's, or else under its card."""
    if request.place.thread_ts:
        return request.place
    cards = (copy for copy in request.copies if not copy.reader)
    return next((Place(channel=card.channel, thread_ts=card.ts) for card in cards), request.place)


async def _would_count(
    judging: Judging,
    action: RequestAction | BatchAction,
    requests: Sequence[Request],
    now: datetime,
) -> bool:
    def counts(request: Request, roster: Roster) -> bool:
        timed = escalation.advance(Step.of(request, now), roster).request
        seen = action.seen if isinstance(action, RequestAction) else votes.card_version(request)
        press = RequestAction(verb="approve", by=action.by, seen=seen, queued_at=action.queued_at)
        return not isinstance(votes.check(timed, press, judging.context(roster)), Refusal)

    approvals = [request for request in requests if request.ask.kind == "approval"]
    return await judging.rosters.apply(lambda roster: any(counts(one, roster) for one in approvals))


def _unread(activity: ThreadActivity, user: str, opened_at: datetime, now: datetime) -> list[Line]:
    shown_at = activity.shown.get(user, opened_at)
    if shown_at > opened_at and now - shown_at < NEXT_PRESS_WITHIN:
        return []
    since = max(opened_at, shown_at)
    return [
        line
        for line in activity.lines
        if line.at and line.at > since and line.ts not in activity.deleted
        if user not in (line.author, *line.relayed_to)
    ]


def _note(action: Action, lines: list[Line], others: int, secrets: list[str]) -> Note:
    what = "Your edit has not counted" if action.verb == "edit" else "Your approval has not counted"
    template = f"{what} yet, because people have written in the thread since the card was posted."
    values: dict[str, str | list[str]] = {}
    for number, line in enumerate(lines):
        template += f"\n• {{who{number}}}: {{text{number}}}"
        values[f"who{number}"] = line.sender or [line.author]
        text = scrub_and_clip(line.text, _LINE_LENGTH, secrets)
        values[f"text{number}"] = visible(" ".join(text.split()))
    if others:
        template += f"\n{others} {'message is' if others == 1 else 'messages are'} not shown here."
    if isinstance(action, RequestAction) and action.arguments:
        template += "\nYou had typed: {typed}"
        typed = ", ".join(f"{name}: {value}" for name, value in action.arguments.items())
        values["typed"] = scrub_and_clip(typed, _EDIT_LENGTH, secrets)
    again = "Make your edit again" if action.verb == "edit" else "Press again"
    return note(f"{template}\n{again} if you still approve.", **values)

"""A yes counts only from a view that showed all there is to read.

That is the whole call, its requesters' remarks, that a newer run was approved, and what others have
written in the thread, which a DM copy, a list and the App Home all hide.
"""

from collections.abc import Sequence

from bot.requests.verbs import VERBS
from bot.rules import remarks
from bot.rules.activity import KEPT
from bot.rules.remarks import Unread
from bot.text.redaction import secrets_of
from store.database import Store
from store.records.actions import CardAction
from store.records.activity import Line, ThreadActivity, order
from store.records.base import Place
from store.records.notes import note
from store.records.requests import Request, Status
from store.records.threads import Session, thread_id
from store.snapshot import Key, Snapshot

NOT_COUNTED = note(
    "Your approval has not counted, since there is more to read than you were shown. Press again, "
    "and I will show it."
)


def threads_hidden_from(action: CardAction, requests: Sequence[Request]) -> list[Key]:
    """What `find` needs loaded for these requests, which share a thread."""
    if not (waiting := _waiting(action, requests)):
        return []
    places = (place for place in conversations_of(waiting[0]) if place != action.place)
    return [(ThreadActivity, id) for id in dict.fromkeys(map(thread_id, places))]


def find(found: Snapshot, action: CardAction, requests: Sequence[Request]) -> Unread | None:
    """Say what a yes to these requests was not shown. `found` is from `decisions.load`."""
    if not (waiting := _waiting(action, requests)):
        return None
    first, threads = waiting[0], found.all(ThreadActivity)
    unread = [(activity, _lines_since(first, activity, action.by)) for activity in threads]
    lines = [line for _, some in unread for line in some]
    latest = max((line.at for line in lines if line.at), default=action.read_until)
    informed = action.evolve(cut=False, remark_count=remarks.count(waiting), read_until=latest)
    if informed == action:
        return None
    readable = [
        line
        for activity, some in unread
        for line in some
        if line.author in first.requesters or _is_inside(activity, action.by)
    ]
    overflows = any(len(one.lines) == KEPT and one.lines[0] in some for one, some in unread)
    return Unread(informed, readable, len(lines) - len(readable), overflows)


def _waiting(action: CardAction, requests: Sequence[Request]) -> list[Request]:
    """Those to which this is a yes, oldest first."""
    waiting = [r for r in requests if r.status is Status.PENDING and r.ask.kind == "approval"]
    return sorted(waiting, key=lambda one: one.opened_at) if VERBS[action.verb].yes else []


def conversations_of(request: Request) -> list[Place]:
    """The threads in which people talk about a request: its agent's, and its cards'."""
    cards = [copy for copy in request.copies if not copy.reader]
    places = [Place(channel=card.channel, thread_ts=card.thread_ts or card.ts) for card in cards]
    return [request.place, *places] if request.place.thread_ts else places


def conversation_of(request: Request) -> Place:
    return next(iter(conversations_of(request)), request.place)


async def secrets_around(store: Store, requests: Sequence[Request]) -> list[str]:
    """What is masked on these requests' cards, or was on earlier ones of their threads."""
    sessions = await store.get_many(Session, {one.thread for one in requests if one.thread})
    known = [*map(secrets_of, requests), *(session.secrets for session in sessions)]
    return [secret for some in known for secret in some]


def _is_inside(activity: ThreadActivity, user: str) -> bool:
    """Whether they can read the thread, as far as its events tell."""
    return activity.public or any(one.author == user and not one.relayed for one in activity.lines)


def _lines_since(request: Request, activity: ThreadActivity, reader: str) -> list[Line]:
    """What was written after the instruction, and is neither on the card nor known to them."""
    known = {*activity.deleted, *(remark.ts for remark in request.remarks)}
    return [
        line
        for line in activity.lines
        if line.at and line.ts not in known and reader not in (line.author, *line.relayed_to)
        if line.at > request.opened_at or order(line.ts) > order(request.origin.asked_ts or line.ts)
    ]

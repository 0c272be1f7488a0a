"""What the page suggests: things to type, and who to be next."""

from functools import partial
from itertools import chain

from bot.rules.escalation import next_rung_at
from bot.rules.titles import title
from nodgate.demo import incident
from nodgate.demo.coding import CodingAgent
from nodgate.sandbox import Message, Sandbox, Suggestion, Tip
from store.database import Store
from store.records.requests import Request, Status

_TO_TYPE = (
    Suggestion("ana", "ops", "@nodgate delete new-search", "On-call decides, with facts from git"),
    Suggestion("ana", "ops", "@nodgate push to new-search", "Makes a waiting card stale"),
    Suggestion("ana", "ops", "@nodgate delete main", "A rule denies it"),
    Suggestion("ana", "ops", "@nodgate delete merged branches", "Many calls, one ping"),
    Suggestion("ana", "expenses", "@nodgate expense €480 monitor", "The manager may edit it"),
    Suggestion("ana", "expenses", "@nodgate expense €2,400 laptop", "Manager, then finance"),
    Suggestion("ida", "ops", "/approvals all", "What waits, for an admin"),
)


def suggestions(box: Sandbox, coder: CodingAgent) -> list[Suggestion]:
    async def start_coding() -> None:
        coder.start(box.channels["ops"].id)

    text, hint = f"@nodgate {incident.INSTRUCTION}", "An incident: an alert, talk, a log"
    return [
        Suggestion("ana", incident.CHANNEL, text, hint, partial(incident.break_out, box)),
        Suggestion(
            "ana", "ops", "My coding agent takes over", "Five calls, two cards", start_coding
        ),
        *_TO_TYPE,
    ]


async def tip(box: Sandbox, store: Store, idle: str, reader: str, thread: str | None) -> Tip:
    """Say what to do next about the request in the reader's thread, or else about the newest.

    While none waits, the tip is `idle`.
    """
    pending = [request async for request in store.scan(Request, Status.PENDING)]
    asked = [each for each in pending if box.users_by_id.keys() & set(each.routing.asked)]
    if not asked:
        return Tip(idle)
    request = next((each for each in asked if each.place.thread_ts == thread), asked[-1])
    people = [box.users_by_id[id] for id in request.routing.asked if id in box.users_by_id]
    bundle = request.origin.bundle
    bundled = sum(each.origin.bundle == bundle for each in pending) if bundle else 1
    what = f"{bundled} requests" if bundled > 1 else f"“{title(request)}”"
    if question := _question_tip(box, request, reader):
        return question
    if any(person.handle == reader for person in people):
        later = ", or move the clock on and see it escalate" if next_rung_at(request) else ""
        return Tip(f"You are asked about {what}. Decide now, or restart the bot first{later}.")
    # Whoever was pinged last, so that an escalation points at the new rung.
    handles = {person.handle for person in people}
    opened = request.routing.stage_opened_at.timestamp()
    pings = [ping for ping in reversed(box.pings) if ping.person in handles]
    cards = (each for each in pings if _is_card(each.message, request))
    # Someone with a backlog gets one digest in place of the cards.
    digests = (
        each for each in pings if float(each.message.ts) > opened and _is_digest(each.message)
    )
    ping = next(chain(cards, digests), None)
    if ping is None:
        return Tip(f"Sending {what} to {people[0].name}.")
    # The card in the thread, if they can see it, because the agent answers there.
    place = box.channels_by_id.get(request.place.channel)  # None for a requester's DM.
    seen = place.log if place and ping.person in place.members else []
    card = next((each for each in seen if _is_card(each, request)), ping.message)
    name = box.people[ping.person].name.split()[0]
    text = f"{name} is asked about {what}."
    return Tip(text, f"Be {name}", ping.person, card.channel, card.thread_ts, card.ts)


def _question_tip(box: Sandbox, request: Request, reader: str) -> Tip | None:
    """Lead through the incident's question and its answer, while those are still to come."""
    place = box.channels_by_id.get(request.place.channel)
    root = place.by_ts.get(request.place.thread_ts or "") if place else None
    if place is None or root is None or not root.author.webhook:
        return None
    copy = next((each for each in box.dms("ben") if _is_card(each, request)), None)
    if copy is None:
        return None
    question = next((each for each in box.thread(copy) if not each.from_bot), None)
    if question is None:
        text = "Decide now, or first ask Ana a question by replying under the copy in your DM."
        ask = Tip(text, "Ask Ana", "ben", copy.channel, copy.ts, copy.ts, incident.QUESTION)
        return ask if reader == "ben" else None
    later = [each for each in box.thread(root) if each.ts > question.ts]
    if any(each.author.handle == "ana" for each in later):
        return None
    text, label = "Ben has a question for Ana.", "Answer as Ana"
    return Tip(
        text, label, "ana", place.id, root.ts, later[-1].ts if later else "", incident.ANSWER
    )


def _is_digest(message: Message) -> bool:
    return message.from_bot and message.channel.startswith("D") and "Deny" not in message.buttons


def _is_card(message: Message, request: Request) -> bool:
    wanted = "Approve all" if request.origin.bundle else "Deny"
    # A bundle's summary may have no room to show every ID, but its buttons carry the bundle's.
    return wanted in message.buttons and (request.origin.bundle or request.id) in str(
        message.blocks
    )

"""What the page suggests: things to type, and who to be next."""

from bot.rules.escalation import next_rung_at
from bot.rules.titles import title
from nodgate.sandbox import Message, Sandbox, Suggestion, Tip
from store.database import Store
from store.records.requests import Request, Status

SUGGESTIONS = [
    Suggestion("ana", "ops", "@nodgate delete new-search", "On-call decides, with facts from git"),
    Suggestion("ana", "ops", "@nodgate push to new-search", "Makes a waiting card stale"),
    Suggestion("ana", "ops", "@nodgate delete main", "A rule denies it"),
    Suggestion("ana", "ops", "@nodgate delete merged branches", "Many calls, one ping"),
    Suggestion("ana", "expenses", "@nodgate expense €42 taxi", "Under 100: automatic"),
    Suggestion("ana", "expenses", "@nodgate expense €480 monitor", "The manager may edit it"),
    Suggestion("ana", "expenses", "@nodgate expense €2,400 laptop", "Manager, then finance"),
    Suggestion("ida", "ops", "/approvals all", "What waits, for an admin"),
]


async def tip(box: Sandbox, store: Store, idle: str, reader: str, thread: str | None) -> Tip:
    """About the request in the reader's thread, or else the newest; `idle` if none waits."""
    pending = [request async for request in store.scan(Request, Status.PENDING)]
    asked = [each for each in pending if box.users_by_id.keys() & set(each.asked)]
    if not asked:
        return Tip(idle)
    request = next((each for each in asked if each.place.thread_ts == thread), asked[-1])
    people = [box.users_by_id[id] for id in request.asked if id in box.users_by_id]
    bundled = sum(each.bundle == request.bundle for each in pending) if request.bundle else 1
    what = f"{bundled} requests" if bundled > 1 else f"“{title(request)}”"
    if any(person.handle == reader for person in people):
        later = ", or move the clock on and see it escalate" if next_rung_at(request) else ""
        return Tip(f"You are asked about {what}. Decide now, or restart the bot first{later}.")
    # Whoever was pinged last, so that an escalation points at the new rung.
    handles = {person.handle for person in people}
    pings = (ping for ping in reversed(box.pings) if ping.person in handles)
    ping = next((each for each in pings if _is_card(each.message, request)), None)
    if ping is None:
        return Tip(f"Sending {what} to {people[0].name}.")
    # The card in the thread, if they can see it, because the agent answers there.
    place = box.channels_by_id[request.place.channel]
    seen = place.log if ping.person in place.members else []
    card = next((each for each in seen if _is_card(each, request)), ping.message)
    name = box.people[ping.person].name.split()[0]
    text = f"{name} is asked about {what}."
    return Tip(text, f"Be {name}", ping.person, card.channel, card.thread_ts, card.ts)


def _is_card(message: Message, request: Request) -> bool:
    wanted = "Approve all" if request.bundle else "Deny"
    # A bundle's summary may have no room to show every ID, but its buttons carry the bundle's.
    return wanted in message.buttons and (request.bundle or request.id) in str(message.blocks)

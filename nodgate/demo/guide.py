"""What the page suggests: things to type, and who to be next."""

from handlers.views.arguments import title
from nodgate.sandbox import Sandbox, Suggestion, Tip
from store.database import Store
from store.requests import Request, Status

SUGGESTIONS = [
    Suggestion("ana", "ops", "@nodgate delete new-search", "On-call decides, with facts from git"),
    Suggestion("ana", "ops", "@nodgate delete main", "A rule denies it"),
    Suggestion("ana", "ops", "@nodgate delete all merged branches", "Many calls, one ping"),
    Suggestion("ana", "expenses", "@nodgate expense €42 for a taxi", "Under 100: automatic"),
    Suggestion("ana", "expenses", "@nodgate expense €480 for a monitor", "The manager may edit it"),
    Suggestion("ana", "expenses", "@nodgate expense €2,400 for a laptop", "Manager, then finance"),
    Suggestion("ida", "ops", "/approvals all", "What waits, for an admin"),
]


async def tip(box: Sandbox, store: Store, idle: str, reader: str, thread: str | None) -> Tip:
    """About the request in the reader's thread, or else the newest; `idle` if none waits."""
    pending = [request async for request in store.scan(Request, Status.PENDING.value)]
    asked = [each for each in pending if box.users_by_id.keys() & set(each.asked)]
    if not asked:
        return Tip(idle)
    request = next((each for each in asked if each.place.thread_ts == thread), asked[-1])
    people = [box.users_by_id[id] for id in request.asked if id in box.users_by_id]
    bundled = sum(each.bundle == request.bundle for each in pending) if request.bundle else 1
    what = f"{bundled} requests" if bundled > 1 else f"“{title(request)}”"
    if any(person.handle == reader for person in people):
        return Tip(
            f"You are asked about {what}. Decide now, restart the bot first, "
            "or move the clock on and see it escalate."
        )
    # Whoever was pinged last, so that an escalation points at the new rung.
    handles = {person.handle for person in people}
    pings = [ping for ping in box.pings if ping.person in handles and ping.message.buttons]
    ping = next((each for each in reversed(pings) if request.id in each.message.shown), None)
    if ping is None:
        return Tip(f"Sending {what} to {people[0].name}.")
    person, message = box.people[ping.person], ping.message
    name = person.name.split()[0]
    text = f"{name} is asked about {what}."
    return Tip(text, f"Be {name}", person.handle, message.channel, message.thread_ts)

"""Putting what a requester does in a thread onto their waiting cards, in the same commit."""

from bot.approvals import notices
from bot.approvals.commit import add_step
from bot.approvals.unread import conversations_of, secrets_around
from bot.conversation.slack_threads import SlackThread
from bot.rules import remarks
from bot.rules.activity import shortened
from bot.rules.step import Step
from bot.services import Services
from store.change import Change
from store.records.activity import Line
from store.records.requests import Request, asked_by


async def quote(services: Services, change: Change, here: SlackThread, line: Line) -> bool:
    """Add a new, edited or deleted line to its author's requests, and say whether they have any."""
    if line.ts in here.activity.deleted:
        return False
    change.expect(here.thread)  # Or its turn could open a request that misses this.
    batch = await services.store.get_many(Request, here.thread.batch)
    own = [request for request in batch if remarks.can_take(request, line.author)]
    others = await with_only_a_card_here(services, here, line.author)
    secrets = await secrets_around(services.store, [*own, *others])
    for request in (*own, *others):
        step = remarks.add(Step.of(request, here.now), shortened(line), secrets)
        add_step(change, step, services.limits.retention)
    # Who answers an approver's question knows that the request waits.
    if line.text and not line.relayed_to:
        for ids in [*([here.thread.batch] if own else []), *([one.id] for one in others)]:
            await notices.tell_once(services.store, change, ids, here.place, [line.author])
    return bool(own or others)


async def with_only_a_card_here(services: Services, here: SlackThread, user: str) -> list[Request]:
    """A person's open requests that are not this thread's own, as an API caller's are."""
    if not here.under_our_post:
        return []
    return [
        request
        async for request in services.store.scan(Request, asked_by(user))
        if request.id not in here.thread.batch and here.place in conversations_of(request)
        if remarks.can_take(request, user)
    ]

"""Putting what a requester does in a thread onto their waiting cards, in the same commit."""

from bot.approvals import notices
from bot.approvals.commit import add_step
from bot.approvals.unread import conversations_of
from bot.conversation.slack_threads import SlackThread
from bot.rules import remarks
from bot.rules.activity import shortened
from bot.rules.step import Step
from bot.services import Services
from store.change import Change
from store.records.activity import Line
from store.records.requests import Request, asked_by
from store.records.threads import Session


async def quote(services: Services, change: Change, here: SlackThread, line: Line) -> bool:
    """Add a new or edited line to its author's requests, and say whether they have any here."""
    if not (requests := await _requests_of(services, change, here, line.author)):
        return False
    thread = requests[0].thread
    session = await services.store.get(Session, thread) if thread else None
    for request in requests:
        step = Step.of(request, here.now)
        step = remarks.add(step, shortened(line), session.secrets if session else ())
        add_step(change, step, services.limits.retention)
    if not line.relayed_to:  # Who answers an approver's question knows that the request waits.
        for ids in [here.thread.batch] if here.thread.batch else [[one.id] for one in requests]:
            await notices.tell_once(services.store, change, ids, here.place, [line.author])
    return True


async def note_deletion(
    services: Services, change: Change, here: SlackThread, author: str, ts: str
) -> None:
    for request in await _requests_of(services, change, here, author):
        step = remarks.add_deletion(Step.of(request, here.now), author, ts)
        add_step(change, step, services.limits.retention)


async def _requests_of(
    services: Services, change: Change, here: SlackThread, author: str
) -> list[Request]:
    change.expect(here.thread)  # Or its turn could open a request that misses this.
    if here.thread.batch:
        found = await services.store.get_many(Request, here.thread.batch)
    elif here.under_our_post:
        theirs = services.store.scan(Request, asked_by(author))
        found = [one async for one in theirs if here.place in conversations_of(one)]
    else:
        return []
    return [request for request in found if remarks.can_take(request, author)]

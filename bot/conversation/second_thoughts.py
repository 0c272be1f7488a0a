"""Putting what a requester does in a thread onto their waiting cards, in the same commit."""

from bot.conversation.approver_questions import pointer_to_card
from bot.conversation.slack_threads import SlackThread
from bot.requests import notices
from bot.requests.steps import add_step
from bot.requests.unread import conversation_of, conversations_of, secrets_around
from bot.rules import remarks
from bot.rules.activity import shortened
from bot.rules.step import Step, note_on
from bot.services import Services
from store.change import Change
from store.records.activity import Line
from store.records.messages import IncomingMessage, StopMessage
from store.records.outbox import Offer, PostEphemeral
from store.records.request_indexes import asked_by
from store.records.requests import Request, Status
from store.snapshot import PAUSE

_MOST_POINTED_TO = 3


async def quote(services: Services, change: Change, here: SlackThread, line: Line) -> bool:
    """Add a new, edited or deleted line to its author's requests, and say whether they have any."""
    if line.ts in here.activity.deleted:
        return False
    change.expect(here.thread)  # Or its turn could open a request that misses this.
    batch = await services.store.get_many(Request, here.thread.batch)
    own = [request for request in batch if remarks.can_take(request, line.author)]
    others = await with_only_a_card_here(services, here, line.author)
    secrets = await secrets_around(services.store, [*own, *others])
    waits = any(request.status is Status.PENDING for request in batch)
    pause = (await services.store.load(PAUSE)).pause if own and not waits else None
    is_held_up = waits or (pause and any(pause.on(one.ask.tool, here.now) for one in batch))
    for request in (*own, *others):
        step = remarks.add(Step.of(request, here.now), shortened(line), secrets)
        if is_held_up and request in own:
            step = remarks.ask_again(step)
        add_step(change, step)
    if not line.relayed_to:  # Who answers an approver's question knows that the request waits.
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


async def pointers(services: Services, said: IncomingMessage) -> list[PostEphemeral]:
    """Point to the requests elsewhere that a stop, or a new "wait, keep it", may be meant for.

    Its words go onto none of their cards, since they may as well be about something private.
    """
    is_stop, store = isinstance(said, StopMessage), services.store
    if not (said.by and said.ts and (is_stop or said.ts == said.place.thread_ts)):
        return []
    rows = await store.page([asked_by(said.by)], count=services.limits.open_requests)
    text = "{it} is still live. It is in another thread, so what you write here misses it."
    own = [
        PostEphemeral(
            user=said.by,
            place=said.private_place,
            note=note_on(request, text),
            offer=Offer(label="Cancel request", action="cancel", subject=request.id, thread=there),
        )
        for request in await store.get_many(Request, [id for id, _ in rows[-_MOST_POINTED_TO:]])
        if (there := conversation_of(request)).channel == said.place.channel or is_stop
    ]
    return own or await pointer_to_card(services, said)

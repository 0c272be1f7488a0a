"""Posting cards and summaries."""

from contextlib import nullcontext
from functools import partial

from bot.requests import big_calls, floods, posted_cards, session_threads
from bot.requests.posted_cards import Subject
from handlers.outbox import post_once
from handlers.outbox.outcomes import Job, Sent
from handlers.slack.client import Payload, SlackRefusedError
from handlers.slack.context import SlackContext
from handlers.slack.pacing import sending_as
from handlers.slack.schedule import Priority
from handlers.views import cards, summaries
from store.records.outbox import Post, UpdateCards
from store.records.requests import PostedCard, Request


async def post_in_thread(context: SlackContext, entry: Post, job: Job, table: str, id: str) -> Sent:
    if not (subject := await posted_cards.load(context.store, table, id)):
        return Sent()
    if not isinstance(request := subject.owner, Request):
        return (await post(context, entry, subject, again=job.again))[0]
    to = await session_threads.place_for(context.services, request, entry.to)
    if request.is_withdrawn:
        return await withdrawn(context, entry.evolve(to=to), subject) if job.again else Sent()
    gives_way = not request.has_agent and await floods.has_backlog(context.store, request.caller)
    try:
        with sending_as(Priority.CATCH_UP) if gives_way else nullcontext():
            sent, ts = await post(context, entry.evolve(to=to), subject, again=job.again)
    except SlackRefusedError as error:
        if error.code != post_once.THREAD_DELETED or to == entry.to:
            raise
        await session_threads.forget(context.services, request, to)
        return await post_in_thread(context, entry, job, table, id)
    await session_threads.remember(context.services, request, to, ts)
    return sent


async def withdrawn(
    context: SlackContext, entry: Post, subject: Subject, reader: str | None = None, why: str = ""
) -> Sent:
    """An earlier attempt may have posted the copy, with buttons that must come off."""
    if not (at := await post_once.find(context.slack, entry)):
        return Sent()
    copy = PostedCard(channel=at[0], ts=at[1], thread_ts=entry.to.thread_ts, reader=reader, why=why)
    return _posted(context, subject, copy, earlier=True)


def _posted(context: SlackContext, subject: Subject, copy: PostedCard, *, earlier: bool) -> Sent:
    """A worker that took over the lane may post it again. This copy exists all the same."""
    record = partial(posted_cards.record_copy, context.store, subject, copy, earlier=earlier)
    return Sent(record, if_overtaken=record)


async def post(
    context: SlackContext,
    entry: Post,
    subject: Subject,
    reader: str | None = None,
    why: str = "",
    *,
    again: bool,
) -> tuple[Sent, str]:
    """Post a copy, unless an earlier attempt has. Also returns its ts."""
    message, veiled = await draw(context, subject, entry.to.channel, reader, why)
    label = label_for(subject, reader, why) | {"shows": subject.state, "veiled": veiled}
    channel, ts, earlier = await post_once.post(
        context.slack, entry, message, again=again, label=label
    )
    copy = PostedCard(channel=channel, ts=ts, thread_ts=entry.to.thread_ts, reader=reader, why=why)
    return _posted(context, subject, copy, earlier=earlier), ts


async def on_own_message(context: SlackContext, event: Payload) -> None:
    """Track a post of ours that Slack tells us of, which finds a card whose reply was lost."""
    label = post_once.label_of(context.slack, event)
    if "shows" in label:
        why, reader = label.get("why", ""), label.get("reader")
        copy = PostedCard(channel=event["channel"], ts=event["ts"], reader=reader, why=why)
        copy = copy.evolve(thread_ts=event.get("thread_ts"))
        await posted_cards.track_found_card(
            context.store, label["table"], label["id"], copy, label["shows"]
        )
        # The event also says who reads the channel, which its poster may not have known.
        was_veiled = bool(label.get("veiled"))
        if not reader and was_veiled != await context.audience.has_outsiders(copy.channel):
            again = UpdateCards(table=label["table"], id=label["id"], only=(copy,))
            await context.services.queue(again)


def label_for(subject: Subject, reader: str | None, why: str) -> Payload:
    label = {"table": subject.owner.table, "id": subject.owner.id}
    if isinstance(subject.owner, Request):
        label["status"] = subject.owner.status.value  # For when Redis has lost it.
    return label | ({"reader": reader, "why": why} if reader else {})


async def hides_details(context: SlackContext, subject: Subject, channel: str | None) -> bool:
    """Whether a channel may learn only that these requests exist.

    A DM gives no channel. It is whole, and says whether replies to it are hidden in their thread.
    """
    if all(request.terms.show_in_shared_channels for request in subject.requests):
        return False
    if channel:
        return await context.audience.has_outsiders(channel)
    return await context.audience.had_outsiders(subject.requests[0].place.channel)


async def draw(
    context: SlackContext, subject: Subject, channel: str, reader: str | None, why: str
) -> tuple[Payload, bool]:
    """Draw a copy, and say whether it is veiled."""
    owner, requests = subject.owner, subject.requests
    veiled = await hides_details(context, subject, None if reader else channel)
    if isinstance(owner, Request):
        renderer = await context.with_names(cards.named_on(owner))
        card = partial(
            cards.card, owner, renderer, pause=subject.pause, reader=reader, why=why, veiled=veiled
        )
        return await big_calls.work_on(owner.ask, card), veiled
    renderer = await context.with_names(summaries.named_on(requests))
    return summaries.summary(
        owner, requests, renderer, reader=reader, why=why, veiled=veiled
    ), veiled

"""Storing what happens in a thread before Slack gets its ack, which leaves no time for look-ups."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass

from bot.conversation import approver_questions, direct_messages, second_thoughts, stops
from bot.conversation.slack_threads import SlackThread, status_of
from bot.rules import activity as activity_rules
from bot.rules.listening import is_instruction, is_stop
from bot.services import Services
from bot.thread_reader import Message
from store.change import Change
from store.errors import DuplicateError
from store.records.activity import Line, Rewording, Stop, order
from store.records.base import Place
from store.records.entries import ResumeThread
from store.records.messages import IncomingMessage, StopMessage
from store.records.notes import note
from store.records.outbox import PostEphemeral

_TAKEN_BACK = note("Taken back. The agent will not read that message.")
_TOO_LATE = note(
    "It is too late: that message is no longer held. To make the agent forget this thread, and "
    "who asked, mention me with: reset"
)


@dataclass(frozen=True)
class Arrival:
    """A message, and what its event says of where it is."""

    message: Message
    place: Place
    direct: bool = False
    public: bool | None = None
    """None if the event does not say."""
    under_our_post: bool = False

    @property
    def addressed(self) -> bool:
        return self.direct or self.message.mentions_bot

    @property
    def is_reply(self) -> bool:
        return self.message.ts != self.place.thread_ts

    @property
    def may_concern_us(self) -> bool:
        return self.addressed or self.is_reply


async def receive_message(services: Services, arrival: Arrival) -> None:
    """Queue an instruction, act on a stop, or note talk. A repeat changes nothing."""
    message = arrival.message
    if not arrival.may_concern_us:
        return
    target = arrival.place
    if arrival.direct and not arrival.is_reply and _says_stop(message):
        meant = await direct_messages.thread_to_stop(services, target.channel, message.author)
        target = meant or target

    async def note_it(change: Change, here: SlackThread) -> None:
        if here.activity.line(message.ts):
            return  # A mention comes as two events, of which only one says if the place is public.
        change.dedupe_key = f"{arrival.place.channel}:{message.ts}"
        line = message.as_line().evolve(addressed=arrival.addressed, at=here.now)
        if rewording := here.activity.reworded.get(message.ts):  # Its edit's event came first.
            line = line.evolve(text=rewording.text, edited=True)
        await _sort(services, change, here, arrival, line)

    await _update(services, arrival, note_it, at=target)


async def receive_edit(services: Services, arrival: Arrival, before: Message, ts: str) -> None:
    """Keep a message's words true. An edit that adds a mention makes talk an instruction, once."""
    message = arrival.message
    adds_mention = message.mentions_bot and not before.mentions_bot and not arrival.direct

    async def note_it(change: Change, here: SlackThread) -> None:
        known, last = here.activity.line(message.ts), here.activity.reworded.get(message.ts)
        is_stale = last is not None and order(last.edited_ts) >= order(ts)
        line = message.as_line().evolve(addressed=arrival.addressed, at=here.now, edited=True)
        if adds_mention and not (known and known.taken):
            change.dedupe_key = f"{arrival.place.channel}:{message.ts}:edited"
            await _sort(services, change, here, arrival, line, edited_ts=ts)
        elif not is_stale and (message.text, message.files) != (before.text, before.files):
            await second_thoughts.quote(services, change, here, line)
            if known:
                here.add(known.evolve(text=line.text, at=here.now, relayed_to=(), edited=True))
        else:
            return
        if not is_stale:
            said = _incoming(arrival, here)
            rewording = Rewording(edited_ts=ts, text=said.text, files=said.files)
            here.activity = activity_rules.with_rewording(here.activity, message.ts, rewording)

    if arrival.may_concern_us or before.mentions_bot:
        await _update(services, arrival, note_it)


async def receive_deletion(services: Services, arrival: Arrival, *, thread_gone: bool) -> None:
    """A deleted message is not run or shown any more. If its thread went with it, all work ends."""

    async def note_it(change: Change, here: SlackThread) -> None:
        message = arrival.message
        gone = Line(ts=message.ts, author=message.author, at=here.now, edited=True)
        await second_thoughts.quote(services, change, here, gone)
        here.activity = activity_rules.without_line(here.activity, message.ts, here.now)
        if thread_gone:
            here.activity = here.activity.evolve(gone=True)
            change.push(ResumeThread(thread=here.thread.id, request=""))

    await _update(services, arrival, note_it)


async def receive_stop_press(services: Services, place: Place, *, by: str, ts: str) -> None:
    """Act on Slack's Stop button as on a typed stop. It leaves no line in the thread."""

    async def attempt(change: Change) -> None:
        here = await SlackThread.load(services, place)
        change.dedupe_key = f"{place.channel}:{ts}:stopped"
        said = StopMessage(
            thread=here.thread.id, place=place, by=by, text="stop", ts=ts, pressed=True
        )
        await stops.receive(services, change, here, said, Stop(by=by, ts=ts, pressed=True))
        here.save(change)
        change.push(said)
        change.push(status_of(here.thread).evolve(unsure=True))

    with suppress(DuplicateError):
        await services.store.transact(attempt)


async def _update(
    services: Services,
    arrival: Arrival,
    note_it: Callable[[Change, SlackThread], Awaitable[None]],
    *,
    at: Place | None = None,
) -> None:
    """Change a thread's activity, unless the thread is none of our business."""

    async def attempt(change: Change) -> None:
        here = await SlackThread.load(services, at or arrival.place)
        if not (here.is_known or arrival.addressed or arrival.under_our_post):
            return
        loaded, here.under_our_post = here.activity, arrival.under_our_post
        await note_it(change, here)
        if arrival.public is not None:
            here.activity = here.activity.evolve(public=arrival.public)
        if here.activity != loaded:
            here.save(change)

    try:
        await services.store.transact(attempt)
    except DuplicateError:
        # A mention's other event won the race, and only this one may say that the place is public.
        with suppress(DuplicateError):
            await services.store.transact(attempt)


async def _sort(
    services: Services,
    change: Change,
    here: SlackThread,
    arrival: Arrival,
    line: Line,
    edited_ts: str = "",
) -> None:
    """Decide what a new message is, and add to the change what follows from that."""
    message, talk = arrival.message, services.policy.talk
    said = _incoming(arrival, here).evolve(edited_ts=edited_ts)
    for_us = (
        bool(here.thread.version or line.addressed)
        and bool(message.user or talk.bots)
        and is_instruction(line, here.activity.lines, here.thread, services.policy.listen)
    )
    if _says_stop(message):
        # Stored whoever says it, because their instruction's event may still be on its way.
        stop = Stop(by=said.by or "", ts=said.given_ts, mentioned=message.mentions_bot)
        await stops.receive(services, change, here, said, stop)
        carded = await second_thoughts.with_only_a_card_here(services, here, line.author)
        stops.withdraw(change, carded, stops.Halt((stop,)), here.now)
        if carded or for_us or here.has_asked(line.author):
            if not carded or here.is_busy:
                change.push(StopMessage(**dict(said) | {"addressed": for_us}))
            here.add(line.evolve(taken=True))
            return
    askers = await approver_questions.pass_answer_back(
        services, change, here, line, direct=arrival.direct, mentions_bot=message.mentions_bot
    )
    line = line.evolve(relayed_to=askers)
    quoted = await second_thoughts.quote(services, change, here, line)
    if for_us and (message.mentions_bot or not (askers and arrival.direct)):
        await _queue(services, change, here, said)
        line = line.evolve(taken=True)
    elif here.thread.version and not (message.app or arrival.direct or quoted or askers):
        here.hint(change, line.author)
        await approver_questions.point_to_buttons(services, change, here, line)
    here.add(line)
    later = [each for each in here.activity.lines if order(each.ts) > order(said.given_ts)]
    if line.taken and any(each.author == message.user and not each.taken for each in later):
        here.hint(change, line.author)  # Their follow-up overtook this, and was taken for talk.


async def _queue(
    services: Services, change: Change, here: SlackThread, said: IncomingMessage
) -> None:
    if not here.thread.version:
        change.save(here.thread, idle_since=here.now)
    change.push(said)
    # Any other reply in a DM may stand under an approver's copy.
    if said.direct and (said.ts == said.place.thread_ts or here.thread.seen_ts):
        await direct_messages.note_thread(services, said.place)


def _says_stop(message: Message) -> bool:
    return bool(message.user) and not (message.files or message.quotes) and is_stop(message.text)


def _incoming(arrival: Arrival, here: SlackThread) -> IncomingMessage:
    message = arrival.message
    wordless = "(See the file.)" if message.files else "(See the quoted message.)"
    return IncomingMessage(
        thread=here.thread.id,
        place=here.place,
        by=message.user,
        text=message.text or (wordless if message.files or message.quotes else "Hello"),
        ts=message.ts,
        addressed=arrival.addressed,
        app=message.app,
        sender=message.sender,
        direct=arrival.direct,
        from_outside=arrival.place != here.place,
        quotes=message.quotes,
        files=message.files,
        received_at=here.now,
    )


async def take_back(services: Services, place: Place, by: str, ts: str) -> None:
    """Take back a held message, so that its author does not become a requester."""

    async def attempt(change: Change) -> None:
        here = await SlackThread.load(services, place)
        if any((held.by, held.ts) == (by, ts) for held in here.thread.held):
            change.expect(here.thread)
            here.activity = activity_rules.without_line(here.activity, ts, here.now)
            here.save(change)
        told = _TAKEN_BACK if ts in here.activity.deleted else _TOO_LATE
        change.push(PostEphemeral(user=by, place=place, note=told))

    await services.store.transact(attempt)

"""A message at the head of a thread's inbox: it runs a turn, answers, waits, or ends there."""

from dataclasses import dataclass
from datetime import UTC, datetime

from bot.conversation import (
    admission,
    api_runs,
    approver_questions,
    context,
    direct_messages,
    replies,
    second_thoughts,
    stops,
    text_answers,
)
from bot.conversation.reading import Reading
from bot.conversation.slack_threads import SlackThread
from bot.conversation.turns import TurnAttempt
from bot.limits import HELD_MESSAGES, TURNS_FOR_BOTS
from bot.requests import notices
from bot.rules import requesters
from bot.rules.activity import latest_ts
from bot.rules.listening import is_reset
from bot.services import Services
from store.change import Change, Lease
from store.records.activity import ThreadActivity
from store.records.api import ApiRun
from store.records.messages import IncomingMessage, StopMessage
from store.records.notes import Note, note
from store.records.outbox import Offer, PostEphemeral, PostNote
from store.records.requests import Request, Status
from store.records.threads import Session, Thread
from store.snapshot import Snapshot

_LONG_AGO = datetime.fromtimestamp(0, UTC)
_NOTHING_TO_STOP = note(
    "Nothing that you asked for is waiting or running here, so nothing was stopped. An admin can "
    "stop other people's work by mentioning me."
)
_HELD = note(
    "Got it. I will take that up once the waiting request is settled. From then on you count as "
    "having asked for the agent's next calls in this thread, and cannot approve them."
)
_TOO_MANY = "{most} messages are already waiting in this thread. Send yours again afterwards."
_ONLY_BOTS = note(
    "I have answered bots {most} times in a row, so I stop here until a person mentions me.",
    most=TURNS_FOR_BOTS,
)


@dataclass
class Incoming:
    services: Services
    lease: Lease
    said: IncomingMessage
    thread: Thread
    session: Session | None
    activity: ThreadActivity
    holds: Snapshot
    now: datetime

    def __post_init__(self) -> None:
        if latest := self.activity.reworded.get(self.said.ts or ""):
            self.said = self.said.evolve(text=latest.text, files=latest.files)
        self._change = Change(urgent=self.lease.urgent).finish(self.lease)
        self._reading = Reading(self.services, self.said, self.thread, self.activity)
        self._run: ApiRun | None = None

    async def work(self) -> None:
        services, said = self.services, self.said
        if said.caller:
            self._run = await api_runs.current(services.store, self.thread.run, self.thread.id)
        if await self._needs_turn():
            await self._store_new_thread()
            thread = await self._instructed()
            await TurnAttempt(
                services, self.lease, thread, self.session, self.activity, self.holds, self._reading
            ).run()
        else:
            await services.store.commit(self._change)

    async def _needs_turn(self) -> bool:
        """If it does not, add to the change what becomes of the message instead."""
        said, thread = self.said, self.thread
        if (said.caller and not self._run) or said.ts in self.activity.deleted:
            pass
        elif copy_of := await self._reading.copy_above():
            await approver_questions.pass_question_on(self.services, self._change, said, copy_of)
            self._drop_unused_thread()
        elif isinstance(said, StopMessage) and not self._answers_the_agent(said):
            await self._finish_stop()
        elif not (said.admitted or await self._reading.is_still_instruction()):
            await self._treat_as_talk()
        elif objection := await admission.refusal_for(self.services, said, self.lease.attempt):
            self._refuse(objection)
        elif halt := await stops.halt_of_message(self.services, said, self.activity):
            await self._withdrawn(halt)
        elif thread.bot_turns >= TURNS_FOR_BOTS and await self._is_from_bot():
            self._stop_answering_bots()
        elif thread.batch:
            await self._answer_or_hold()
        elif is_reset(said.text):
            await self._reset()
        else:
            return True
        return False

    def _answers_the_agent(self, stop: StopMessage) -> bool:
        """With nothing to stop, "cancel it" is a reply like any other."""
        thread, came_at = self.thread, stop.received_at or _LONG_AGO
        found_work = thread.batch or came_at < (thread.rested_at or came_at)
        has_acted = stop.ts in thread.spent_stops
        is_reply = stop.addressed and self.session and not stop.pressed
        return bool(is_reply and not (found_work or has_acted))

    async def _store_new_thread(self) -> None:
        """Or the next message's event would store it, and so undo the commit of this turn."""
        if not self.thread.version:
            change = Change(lease=self.lease)
            change.save(self.thread, idle_since=self.now)
            await self.services.store.commit(change)
            self.thread = self.thread.evolve(version=1)

    async def _instructed(self) -> Thread:
        """The thread with this message as its latest instruction."""
        said = self.said
        thread = requesters.instructed(self.thread, said.by, said.text)
        heard = (said.caller.author,) if said.caller else (said.app,) if said.sender else ()
        return thread.evolve(
            caller=said.caller,
            sender=said.sender,
            speaker=await context.speaker_of(self.services, said.verified_by),
            heard_from=tuple(dict.fromkeys((*thread.heard_from, *heard))),
            held_since=(said.received_at or _LONG_AGO) if said.admitted else None,
            asked_ts=said.given_ts or latest_ts(self.activity),
            read_at=self.now,
            bot_turns=thread.bot_turns + 1 if await self._is_from_bot() else 0,
            direct=said.direct,
            automatic=0,
            refused=(),
        )

    async def _is_from_bot(self) -> bool:
        """A person can post through an app, so its bot ID alone does not say."""
        said = self.said
        if not (said.app and said.by):
            return bool(said.app)
        person = await self.services.directory.person(said.by)
        return not person or person.kind in ("bot", "outsider")

    def _refuse(self, why: Note) -> None:
        said, change = self.said, self._change
        unasked = why is admission.NOT_ALLOWED and (said.app or not said.addressed)
        if not said.ts:
            change.push(PostNote(to=self.thread.place, note=why))
        elif not unasked:
            self._tell_author(why)
        self._drop_unused_thread()
        change.audit("message.refused", self.now, said.by, thread=self.thread.id, why=str(why))
        api_runs.note_turn(change, self._run, self.now, error=str(why))

    def _tell_author(self, text: Note) -> None:
        said = self.said
        if said.by:
            self._change.push(PostEphemeral(user=said.by, place=said.private_place, note=text))

    def _drop_unused_thread(self) -> None:
        if self.thread.status == "pending" and self.thread.version and not self.thread.run:
            self._change.delete(self.thread)

    async def _treat_as_talk(self) -> None:
        """Someone else had written before it, and their event came late."""
        here = await SlackThread.load(self.services, self.said.place)
        here.hint(self._change, self.said.by or "")
        if line := here.activity.line(self.said.given_ts):
            here.add(line.evolve(taken=False))
        here.save(self._change)

    def _stop_answering_bots(self) -> None:
        if self.thread.bot_turns == TURNS_FOR_BOTS:
            self._change.save(self.thread.evolve(bot_turns=TURNS_FOR_BOTS + 1))
            self._change.push(PostNote(to=self.thread.place, note=_ONLY_BOTS))

    async def _withdrawn(self, halt: stops.Halt) -> None:
        """A stop overtook the message. If it also ends a turn, it is left for that to report."""
        thread = self.thread
        if halt.stops and self.said.by not in halt.by:
            self._tell_author(
                note("{who} stopped this thread, so I dropped your message.", who=halt.by)
            )
        of_turn = await stops.halt_of_turn(self.services, thread, self.activity)
        ends_batch = thread.batch and of_turn and set(halt.by) & set(of_turn.by)
        if ends_batch or halt.mark_handled(thread) == thread:
            return
        self._change.save(halt.mark_handled(thread), idle_since=None if thread.batch else self.now)
        self._change.push(PostNote(to=thread.place, note=replies.stop_note(halt.by)))

    async def _finish_stop(self) -> None:
        """Withdraw what has come to wait since the stop came, or say that it found nothing."""
        services, said, thread = self.services, self.said, self.thread
        if said.ts in thread.spent_stops:
            return
        if thread.batch and (halt := await stops.halt_of_turn(services, thread, self.activity)):
            requests = await services.store.get_many(Request, thread.batch)
            stops.withdraw(self._change, requests, halt, self.now)
            return
        held = [
            m for m in thread.held if not await stops.halt_of_message(services, m, self.activity)
        ]
        if len(held) < len(thread.held):
            self._change.save(thread.evolve(held=held))
            self._tell_author(note("What you wrote will not run. Other people's requests go on."))
        elif said.addressed:
            for told in (elsewhere := await second_thoughts.pointers(services, said)):
                self._change.push(told)
            if not elsewhere:
                self._tell_author(_NOTHING_TO_STOP)

    async def _answer_or_hold(self) -> None:
        services, said = self.services, self.said
        requests = await services.store.get_many(Request, self.thread.batch)
        if not is_reset(said.text) and (
            answered := await text_answers.answer(services, self.lease, said, requests)
        ):
            thread = await self._instructed()
            # The turn goes on, so it is still an API caller's or a held message's, if it was.
            held_since = self.thread.held_since or thread.held_since
            answered.save(thread.evolve(caller=self.thread.caller, held_since=held_since))
            self._change = answered
        elif len(self.thread.held) >= HELD_MESSAGES:
            self._refuse(note(_TOO_MANY, most=HELD_MESSAGES))
        else:
            await self._hold(requests)

    async def _hold(self, requests: list[Request]) -> None:
        said, thread, change = self.said, self.thread, self._change
        held = said.evolve(admitted=True, received_at=said.received_at or self.now)
        change.save(thread.evolve(held=(*thread.held, held)))
        is_paused = any(self.holds.pause.on(one.ask.tool, self.now) for one in requests)
        waiting = (Status.PENDING, Status.APPROVED) if is_paused else (Status.PENDING,)
        if said.admitted or all(request.status not in waiting for request in requests):
            return
        if said.by and said.ts and said.by not in thread.requesters:
            offer = Offer(label="Take it back", action="take_back", subject=said.ts)
            change.push(PostEphemeral(user=said.by, place=said.place, note=_HELD, offer=offer))
        else:
            store = self.services.store
            await notices.tell_once(store, change, thread.batch, thread.place, [said.by or ""])

    async def _reset(self) -> None:
        said, change = self.said, self._change
        ts = said.given_ts or latest_ts(self.activity)
        thread = requesters.forgotten(self.thread).evolve(
            status="completed",
            refused=(),
            authors=(),
            is_private=False,
            asked_ts="",
            seen_ts=ts,
            reset_ts=ts,
        )
        change.save(thread, idle_since=self.now)
        if self.session:
            change.delete(self.session)
        if said.direct:
            await direct_messages.forget_exchange(self.services, said.place.channel)
        done = note("Done. The agent has forgotten this thread.")
        change.push(PostNote(to=thread.place, note=done))
        change.audit("thread.reset", self.now, said.by, thread=thread.id)
        api_runs.note_turn(change, self._run, self.now)

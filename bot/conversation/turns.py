"""One attempt at a turn: run the agent, and then commit all that came of it together."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta

import structlog

from bot.conversation import (
    context,
    direct_messages,
    files,
    replies,
    second_thoughts,
    slow_tools,
    steering,
)
from bot.conversation.reading import Reading
from bot.conversation.replies import Reply
from bot.conversation.slack_threads import status_of
from bot.conversation.stops import StopWatcher
from bot.conversation.turn_end import TurnEnd
from bot.limits import AUTOMATIC_TURNS, FILES_PER_TURN, QUOTE_LENGTH, TURN_ATTEMPTS
from bot.loops import alongside
from bot.requests import inner_calls, recovery
from bot.requests.evaluate import PreviewFailedError, evaluate_all
from bot.requests.journal import PutOffError, StoredJournal
from bot.requests.model_messages import answer_to
from bot.runner import ProviderError, TurnControls, TurnError, TurnResult
from bot.services import Services
from bot.text.redaction import scrub_and_clip, secrets_of
from bot.worker import Postpone, Retry
from store.change import Change, Lease
from store.errors import LeaseLostError, NewerFormatError, StoreUnavailableError
from store.records.activity import ThreadActivity, order
from store.records.causes import Cause
from store.records.notes import Note
from store.records.requests import Request, Status
from store.records.threads import Session, Thread
from store.snapshot import Snapshot

log = structlog.get_logger()
CRASHES = 8
"""An entry taken this often may be what kills the process, so the agent is left out of it."""
LONGEST_RETRY_AFTER = timedelta(minutes=5)
"""If a provider asks for more patience than this, the person is told instead."""
_NOT_THE_AGENTS_FAULT = (StoreUnavailableError, LeaseLostError, NewerFormatError)


@dataclass
class TurnAttempt:
    """A fresh turn has the `reading` of its message; a resumed one has the settled `requests`."""

    services: Services
    lease: Lease
    thread: Thread
    session: Session | None
    activity: ThreadActivity
    holds: Snapshot
    """The pause and the latest loss of writes, as the turn began."""
    reading: Reading | None = None
    requests: Sequence[Request] = ()

    def __post_init__(self) -> None:
        services, thread = self.services, self.thread
        kept = self.session.secrets if self.session else ()
        self._secrets = (*kept, *(s for one in self.requests for s in secrets_of(one)))
        self._journal = StoredJournal(
            services, self.lease, thread, self.requests, self.holds.pause, self._secrets
        )
        self._state = self.session.state if self.session else None
        self._answers = [answer_to(request) for request in self.requests]
        self._watcher = StopWatcher(services, thread)
        self._has_status = self.lease.attempt > 1
        self._notes: list[Note] = []

    async def run(self) -> None:
        entry = "recovered" if self.lease.attempt > 1 else "fresh" if self.reading else "resumed"
        with structlog.contextvars.bound_contextvars(thread=self.thread.id, secrets=self._secrets):
            log.debug("turn.started", entry=entry, requests=self.thread.batch)
            if self.lease.attempt > 1:
                await inner_calls.mark_interrupted(self.services, self.thread)
            async with self._watcher.watching(self.activity), alongside(self._show_status()):
                turn, failure = await self._attempt(entry)
            ending = await self._ending(turn, failure)
            await self.services.store.transact(ending.fill, urgent=self.lease.urgent)

    async def _show_status(self) -> None:
        """Say that the turn runs. One that is over within a tick costs Slack no call.

        The status is tied to the lease, so it ends however the turn does.
        """
        marked = (self.reading.said.ts if self.reading else self.thread.asked_ts) or ""
        await asyncio.sleep(self.services.limits.tick.total_seconds())
        self._has_status, change = True, Change(urgent=self.lease.urgent)
        change.push(status_of(self.thread).evolve(turn=self.lease.token, ts=marked))
        with suppress(StoreUnavailableError):
            await self.services.store.commit(change)

    async def _attempt(self, entry: str) -> tuple[TurnResult | None, str]:
        """The agent's turn, or else what is left of the session and the cause of the failure."""
        try:
            return await self._ask_agent(), ""
        except _NOT_THE_AGENTS_FAULT:
            raise
        except (PutOffError, PreviewFailedError) as error:
            raise Postpone(timedelta()) from error
        except Exception as error:
            log.warning("turn.failed", entry=entry, attempt=self.lease.attempt, exc_info=True)
            await self._retry_if_it_may_help(error)
            plain = isinstance(error, TurnError | ProviderError)
            cause = str(error) if plain else f"{type(error).__name__}: {error}"
            return await self._close(), scrub_and_clip(cause, 400, self._secrets)

    async def _retry_if_it_may_help(self, error: Exception) -> None:
        wait = (error.retry_after if isinstance(error, ProviderError) else None) or timedelta()
        spent = self.lease.attempt >= TURN_ATTEMPTS
        if spent or isinstance(error, TurnError) or wait > LONGEST_RETRY_AFTER:
            return
        with suppress(TimeoutError):
            await asyncio.wait_for(self._watcher.stop.wait(), wait.total_seconds())
        raise Retry from error

    async def _ask_agent(self) -> TurnResult:
        if self.lease.attempt > CRASHES:
            raise TurnError("The bot stopped again and again while it worked on this.")
        said = self.reading.said if self.reading else None
        place, loss = self.thread.place, self.holds.loss
        await recovery.refuse_repeat(self.services, place, loss, said, self.requests)
        async with slow_tools.watching(self.services, self.thread) as report:
            slack = await context.for_tools(self.services, self.thread)
            given = () if self._watcher.halt else self.thread.files
            again = await files.fetch_data_again(self.services.threads, given)
            controls = TurnControls(slack, report, self._watcher.stop, self._watcher.cut_off, again)
            if self.reading:
                return await self._begin(self.reading, controls)
            return await self._resume(controls)

    async def _begin(self, reading: Reading, controls: TurnControls) -> TurnResult:
        reading.stopped = self._watcher.stop
        prepared = await context.Builder(reading).build()
        self._notes += prepared.notes
        turn = await self.services.runner.begin(
            self.thread.id, self._state, prepared.instruction, self._journal, controls
        )
        thread = self.thread
        given = {file.id: file for file in (*thread.files, *reversed(prepared.files))}
        self.thread = thread.evolve(
            heard_from=tuple(dict.fromkeys((*thread.heard_from, *prepared.authors))),
            files=[*given.values()][-FILES_PER_TURN:],
            seen_ts=max(thread.seen_ts, prepared.seen_ts, key=order),
        )
        return turn

    async def _resume(self, controls: TurnControls) -> TurnResult:
        if self.thread.automatic > AUTOMATIC_TURNS and not self._watcher.halt:
            raise TurnError(f"It took {AUTOMATIC_TURNS} turns in a row without a person's say.")
        return await self.services.runner.resume(
            self.thread.id, self._state or "", self._answers, self._journal, controls
        )

    async def _close(self) -> TurnResult | None:
        """End a failed turn with a session that can go on, or None if there is none."""
        if self.reading or not self._state:
            return TurnResult(self._state) if self._state else None
        if self.lease.attempt > CRASHES + 1:
            return None
        self._journal.closing = True
        try:
            turn = await self.services.runner.close(
                self.thread.id, self._state, self._answers, self._journal
            )
        except _NOT_THE_AGENTS_FAULT:
            raise
        except Exception:
            log.exception("turn.not_closed")
            return None
        return None if turn.asks else replace(turn, text="")

    async def _ending(self, turn: TurnResult | None, failure: str) -> TurnEnd:
        """Do all that the commit needs and that must not be repeated with it."""
        thread, halt, notes = self.thread, self._watcher.halt, list(self._notes)
        asks = turn.asks if turn else ()
        calls = [thread.call_for(ask, self.services.store.clock()) for ask in asks]
        calls = [await steering.with_warning(self.services, thread, call) for call in calls]
        ruled = await evaluate_all(self.services.policy, calls)
        if turn and not failure:
            thread = thread.evolve(forgetful=turn.forgot)
        secrets = tuple(dict.fromkeys((*self._secrets, *(s for r in ruled for s in r.secrets))))
        reply = await Reply.of(turn, secrets, must_answer=bool(self.reading and not failure))
        if failure:
            notes.append(replies.failure_note(failure, forgot=bool(self._state and not turn)))
        if halt and (failure or (turn and turn.stopped)):
            thread = halt.mark_handled(thread)
            notes = notes if failure else []
            # The record's line already says who cancelled a request.
            if {request.status for request in self.requests} != {Status.CANCELLED}:
                notes.append(replies.stop_note(halt.by))
        if thread.direct:
            words = scrub_and_clip(thread.words, QUOTE_LENGTH, secrets)
            await direct_messages.note_exchange(self.services, thread, words, reply.markdown)
        said = self.reading.said if self.reading and not ruled else None
        return TurnEnd(
            self.services,
            self.lease,
            thread,
            self.session,
            turn,
            ruled,
            secrets,
            reply=None if halt and not halt.stops else replace(reply, notes=(*reply.notes, *notes)),
            failure=failure,
            unstarted=Cause.TURN_FAILED if self._journal.closing else Cause.NOT_CALLED,
            has_status=self._has_status,
            pointers=await second_thoughts.pointers(self.services, said) if said else (),
        )

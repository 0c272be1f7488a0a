"""One attempt at a turn: run the agent, then commit its session and requests together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import structlog

from bot.approvals.commit import add_step
from bot.approvals.evaluate import evaluate_all
from bot.approvals.journal import INTERRUPTED, PausedError, StoredJournal
from bot.approvals.model_messages import answer_to
from bot.approvals.open_requests import open_batch
from bot.approvals.ordering import UnjudgedError
from bot.conversation import api_runs
from bot.limits import AUTOMATIC_TURNS, TURN_ATTEMPTS
from bot.rules import execution, opening
from bot.rules.opening import Evaluation
from bot.rules.redaction import scrub, secrets_of
from bot.rules.step import Step
from bot.runner import TurnError, TurnResult
from bot.services import Services
from bot.worker import Postpone, Retry
from store.change import Change, Lease
from store.errors import LeaseLostError, NewerFormatError, StoreUnavailableError
from store.records.events import AuditEvent
from store.records.messages import IncomingMessage
from store.records.notes import note
from store.records.outbox import PostNote, PostReply, SetReaction, UpdateCards
from store.records.pause import Pause
from store.records.requests import HELD_SUFFIX, Request, Result, Status
from store.records.threads import Session, Thread
from store.retries import retry_on_conflict
from store.text import clip, storable

log = structlog.get_logger()
CRASHES = 8
"""An entry taken this often may be what kills the process, so the agent is left out of it."""
KEPT_SECRETS = 200
WORDS_LENGTH = 300
_NOT_THE_AGENTS_FAULT = (StoreUnavailableError, LeaseLostError, NewerFormatError)
_REFUSED = (Status.DENIED, Status.EXPIRED, Status.CANCELLED, Status.UNKNOWN)


@dataclass
class TurnAttempt:
    """A fresh turn has `said`; a resumed one has the settled `requests`."""

    services: Services
    lease: Lease
    thread: Thread
    session: Session | None
    pause: Pause
    said: IncomingMessage | None = None
    requests: Sequence[Request] = ()

    def __post_init__(self) -> None:
        kept = self.session.secrets if self.session else ()
        self._secrets = (*kept, *(s for one in self.requests for s in secrets_of(one)))
        self._journal = StoredJournal(
            self.services, self.lease, self.requests, self.pause, self._secrets
        )
        self._state = self.session.state if self.session else None
        self._answers = [answer_to(request) for request in self.requests]

    async def run(self) -> None:
        entry = "recovered" if self.lease.attempt > 1 else "fresh" if self.said else "resumed"
        with structlog.contextvars.bound_contextvars(thread=self.thread.id, secrets=self._secrets):
            log.debug("turn.started", entry=entry, requests=self.thread.batch)
            turn: TurnResult | None
            try:
                turn, failure = await self._ask_agent(), None
            except _NOT_THE_AGENTS_FAULT:
                raise
            except (PausedError, UnjudgedError) as error:
                raise Postpone(timedelta()) from error
            except Exception as error:
                log.warning("turn.failed", entry=entry, attempt=self.lease.attempt, exc_info=True)
                if self.lease.attempt < TURN_ATTEMPTS and not isinstance(error, TurnError):
                    raise Retry from error
                failure = self._shown(error)
                turn = await self._close()
            ruled = await evaluate_all(
                self.services.policy,
                turn.asks if turn else (),
                requester=self.thread.requester,
                channel=self.thread.place.channel,
                requesters=self.thread.requesters,
            )
            await retry_on_conflict(lambda: self._commit(turn, ruled, failure))

    async def _ask_agent(self) -> TurnResult:
        runner, id = self.services.runner, self.thread.id
        if self.lease.attempt > CRASHES:
            raise TurnError("The bot stopped again and again while it worked on this.")
        if self.said:
            return await runner.begin(id, self._state, self.said.text, self._journal)
        if self.thread.automatic > AUTOMATIC_TURNS:
            raise TurnError(f"It took {AUTOMATIC_TURNS} turns in a row without a person's say.")
        return await runner.resume(id, self._state or "", self._answers, self._journal)

    async def _close(self) -> TurnResult | None:
        """End a failed turn with a session that can go on, or None if there is none."""
        if self.said or not self._state:
            return TurnResult(self._state) if self._state else None
        if self.lease.attempt > CRASHES + 1:
            return None
        self._journal.closing = "The agent's turn failed before it could start."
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

    def _shown(self, error: Exception) -> str:
        text = str(error) if isinstance(error, TurnError) else f"{type(error).__name__}: {error}"
        return clip(scrub(text, self._secrets), 400)

    async def _commit(
        self, turn: TurnResult | None, ruled: list[Evaluation], failure: str | None
    ) -> None:
        services, thread = self.services, self.thread
        keys = [(kind, id) for id in thread.batch for kind in (Request, Result)]
        found = await services.store.load(*keys)
        change = Change(urgent=self.lease.urgent).finish(self.lease)
        waiting = set(turn.waiting) if turn and turn.asks else set()
        carried = [old for old in found.all(Request) if old.ask.key in waiting]
        ended = [old for old in found.all(Request) if old not in carried]
        for old in ended:
            self._end(change, old, found.now)
            if result := found.get(Result, old.id):
                change.delete(result)
        secrets = tuple(dict.fromkeys((*self._secrets, *(s for r in ruled for s in r.secrets))))
        self._speak(change, turn, failure, secrets, found.now)

        refused = [opening.digest(old.ask) for old in ended if old.status in _REFUSED]
        refused += [old.edit.digest for old in ended if old.edit and old.status in _REFUSED]
        thread = thread.evolve(
            refused=tuple(dict.fromkeys((*thread.refused, *refused))),
            words=clip(scrub(thread.words, secrets), WORDS_LENGTH),
            earlier=[one.evolve(words=scrub(one.words, secrets)) for one in thread.earlier],
            approved=thread.approved or any(old.is_approved_by_a_person for old in ended),
        )
        new = await open_batch(services, change, thread, ruled, found.now)
        clear_held_notices(change, thread)
        if thread.caller:
            run = await api_runs.current(services.store, thread.run, thread.id)
            reply = scrub(turn.text or "\n".join(turn.notes), secrets) if turn else ""
            api_runs.note_turn(change, run, found.now, opened=new, reply=reply, error=failure or "")
        if new:
            thread = thread.evolve(
                status="suspended",
                batch=tuple(request.id for request in (*carried, *new)),
                automatic=automatic_after(thread, new),
                wake_at=None,
            )
        else:
            change.requeued += thread.held
            thread = thread.evolve(
                status="failed" if failure else "completed",
                batch=(),
                held=(),
                wake_at=found.now + services.limits.retention,
            )
        change.save(thread)
        self._save_session(change, turn, secrets[-KEPT_SECRETS:])
        await services.store.commit(change)

    def _end(self, change: Change, request: Request, now: datetime) -> None:
        """Leave no request approved or running once its turn is over."""
        step = Step.of(request, now)
        if request.status is Status.RUNNING:
            add_step(
                change, execution.mark_unknown(step, INTERRUPTED), self.services.limits.retention
            )
        elif request.status is Status.APPROVED and request.ask.kind != "approval":
            add_step(
                change, execution.finish(step, "", failed=False), self.services.limits.retention
            )
        elif request.status is Status.APPROVED:
            cause = self._journal.closing or "The agent went on without making the call."
            add_step(change, execution.not_run(step, cause), self.services.limits.retention)

    def _speak(
        self,
        change: Change,
        turn: TurnResult | None,
        failure: str | None,
        secrets: tuple[str, ...],
        now: datetime,
    ) -> None:
        place = self.thread.place
        notes = [
            note("{text}", text=clip(scrub(t, secrets), 2000)) for t in (turn.notes if turn else ())
        ]
        if failure:
            text = "The agent could not finish. {cause}\n"
            if self._state and not turn:
                text += "It has lost its memory of this thread. "
            notes.append(note(text + "You can write here again to go on.", cause=failure))
            failed = AuditEvent(at=now, event="turn.failed", details={"cause": storable(failure)})
            change.events.append(failed.evolve(thread=self.thread.id))
        if turn and turn.text.strip():
            change.push(PostReply(to=place, markdown=storable(scrub(turn.text, secrets))))
        elif self.said and not notes and not (turn and turn.asks):
            notes.append(note("The agent finished without saying anything."))
        for told in notes:
            change.push(PostNote(to=place, note=told))
        if self.said and self.said.ts:
            change.push(SetReaction(channel=place.channel, ts=self.said.ts, on=False))

    def _save_session(
        self, change: Change, turn: TurnResult | None, secrets: tuple[str, ...]
    ) -> None:
        if turn:
            saved = {"state": turn.state, "framework": self.services.runner.framework}
            session = self.session or Session(id=self.thread.id, state="", framework="")
            session = session.evolve(**saved, secrets=secrets)
            change.save(session)
        elif self.session:
            change.delete(self.session)


def automatic_after(thread: Thread, opened: Sequence[Request]) -> int:
    asks_people = any(request.status is Status.PENDING for request in opened)
    return 0 if asks_people else thread.automatic + 1


def clear_held_notices(change: Change, thread: Thread) -> None:
    """Take the Cancel button off the notices of a batch that is over."""
    if thread.held and thread.batch:
        change.push(UpdateCards(table="batch", id=f"{thread.batch[0]}{HELD_SUFFIX}"))

"""The one commit that ends a turn: its old requests, its reply, its new requests, its session."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from bot.conversation import api_runs
from bot.conversation.replies import Reply
from bot.conversation.slack_threads import status_of
from bot.requests import notices
from bot.requests.open_requests import open_batch
from bot.requests.steps import add_step
from bot.rules import execution, outcome_lines, remarks, repeated_calls, requesters
from bot.rules.opening import Evaluation
from bot.rules.step import Step
from bot.runner import TurnResult
from bot.services import Services
from bot.text.causes import explain
from bot.text.redaction import scrub_and_clip
from store.change import Change, Lease
from store.database import Store
from store.records.batches import HELD_SUFFIX, Batch
from store.records.causes import Cause
from store.records.outbox import PostEphemeral, UpdateCards
from store.records.requests import Request, Result, Status
from store.records.threads import Session, Thread
from store.snapshot import Snapshot

KEPT_SECRETS = 200
WORDS_LENGTH = 300


@dataclass(frozen=True)
class TurnEnd:
    services: Services
    lease: Lease
    thread: Thread
    session: Session | None
    turn: TurnResult | None
    """None if the turn failed and left no session that can go on."""
    ruled: Sequence[Evaluation]
    secrets: tuple[str, ...]
    reply: Reply | None
    """None if the thread was deleted."""
    failure: str
    unstarted: Cause
    """Why an approved call that is still unstarted did not run."""
    has_status: bool
    """Whether the thread may be showing that this turn runs."""
    pointers: Sequence[PostEphemeral]

    async def fill(self, change: Change) -> None:
        """It is called again if a request changes before the commit."""
        services, thread = self.services, self.thread
        keys = [(kind, id) for id in thread.batch for kind in (Request, Result)]
        found = await services.store.load(*keys)
        change.finish(self.lease)
        waiting = set(self.turn.waiting) if self.turn and self.turn.asks else set()
        carried = [old for old in found.all(Request) if old.ask.key in waiting]
        ended = [self._end(change, old, found) for old in found.all(Request) if old not in carried]
        thread = self._remembering(ended)
        thread = await self._speak(change, thread, ended)
        new = await open_batch(services, change, thread, self.ruled, found.now, self.secrets)
        await self._renew_notices(change, thread, [*carried, *new])
        for told in self.pointers:
            change.push(told)
        await self._report(change, new, found.now)
        self._update_status(change, [*carried, *new])
        thread = self._next_state(change, thread, carried, new, found.now)
        change.save(thread, idle_since=None if new else found.now)
        self._save_session(change)

    def _update_status(self, change: Change, batch: list[Request]) -> None:
        """A batch that waits for nobody goes straight into the next turn, and the status stays."""
        waits = any(request.status is Status.PENDING for request in batch)
        rests = not batch and (self.has_status or self.thread.batch)
        if self.thread.place.thread_ts and (waits or rests):
            change.push(status_of(self.thread))

    async def _renew_notices(self, change: Change, thread: Thread, batch: list[Request]) -> None:
        store, ids = self.services.store, [request.id for request in batch]
        await clear_notices(store, change, thread)
        waiting = [request for request in batch if request.status is Status.PENDING]
        # A held message has had its notice, and a requester's talk during the turn has not.
        told = {held.by for held in thread.held}
        if people := [one.user for one in remarks.of_all(waiting) if one.user not in told]:
            await notices.tell_once(store, change, ids, thread.place, people)

    def _end(self, change: Change, request: Request, found: Snapshot) -> Request:
        """Leave no request approved or running once its turn is over."""
        step = Step.of(request, found.now)
        if request.status is Status.APPROVED and request.ask.kind != "approval":
            step = execution.finish(step, "", failed=False)
        elif request.status is Status.PENDING:  # A remark took its yes back in mid-turn.
            step = step.settle(
                Status.CANCELLED, "cancel", operator="the bot", reason=explain(self.unstarted)
            )
        else:
            step = execution.give_up(step, self.unstarted)
        if step.events:
            add_step(change, step)
        if result := found.get(Result, request.id):
            change.delete(result)
        return step.request

    def _remembering(self, ended: Sequence[Request]) -> Thread:
        """The thread with what was refused and approved, and its requesters' words masked."""
        thread, secrets = repeated_calls.remember(self.thread, ended), self.secrets
        return requesters.answered(thread, ended).evolve(
            words=scrub_and_clip(thread.words, WORDS_LENGTH, secrets),
            earlier=[
                one.evolve(words=scrub_and_clip(one.words, WORDS_LENGTH, secrets))
                for one in thread.earlier
            ],
        )

    async def _speak(self, change: Change, thread: Thread, ended: Sequence[Request]) -> Thread:
        """Queue the reply. While the agent goes on asking, the record's line waits for its words.

        Otherwise a model that repeats a denied call could still have the last word.
        """
        earlier = await self.services.store.get_many(Request, thread.unreported)
        decided = [*earlier, *filter(outcome_lines.is_news, ended)]
        if not self.reply:
            return thread
        terms = [one.terms for one in (*earlier, *ended) if one.has_card]
        terms += [
            one.terms for one in self.ruled if one.terms.action != "allow" or one.terms.charges
        ]
        if thread.caller or not all(one.show_in_shared_channels for one in terms):
            thread = thread.evolve(is_private=True)
        if self.ruled and all(self._comes_straight_back(thread, one) for one in self.ruled):
            self.reply.post(change, thread, ())
            return thread.evolve(unreported=[request.id for request in decided])
        self.reply.post(change, thread, decided)
        return thread.evolve(unreported=())

    def _comes_straight_back(self, thread: Thread, ruled: Evaluation) -> bool:
        repeated = repeated_calls.is_refused(thread, ruled.ask)
        is_sure = ruled.terms.action != "ask" and not ruled.terms.charges
        ruled_on = is_sure or ruled.ask.auto_approved
        return ruled_on or repeated or bool(ruled.ask.invalid)

    async def _report(self, change: Change, new: Sequence[Request], now: datetime) -> None:
        """Tell the audit trail of a failure, and an API caller where its message has led."""
        thread, said = self.thread, self.reply or Reply()
        if self.failure:
            change.audit("turn.failed", now, thread=thread.id, cause=self.failure)
        if thread.caller:
            run = await api_runs.current(self.services.store, thread.run, thread.id)
            reply = said.markdown or ("" if self.failure else "\n".join(map(str, said.notes)))
            api_runs.note_turn(change, run, now, opened=new, reply=reply, error=self.failure)

    def _next_state(
        self,
        change: Change,
        thread: Thread,
        carried: Sequence[Request],
        new: Sequence[Request],
        now: datetime,
    ) -> Thread:
        """The thread as it waits for requests, or rests. Then its held messages go on."""
        if new:
            return thread.evolve(
                status="suspended",
                batch=tuple(request.id for request in (*carried, *new)),
                automatic=automatic_after(thread, new),
                wake_at=None,
            )
        change.requeued += thread.held
        return thread.evolve(
            held=(),
            status="failed" if self.failure else "completed",
            batch=(),
            rested_at=now,
        )

    def _save_session(self, change: Change) -> None:
        if self.turn:
            saved = {"state": self.turn.state, "framework": self.services.runner.framework}
            session = self.session or Session(id=self.thread.id, state="", framework="")
            change.save(session.evolve(**saved, secrets=self.secrets[-KEPT_SECRETS:]))
        elif self.session:
            change.delete(self.session)


def automatic_after(thread: Thread, opened: Sequence[Request]) -> int:
    if any(request.status is Status.PENDING for request in opened):
        return 0
    # The agent's own automatic approvals are bounded by the framework's limit on iterations.
    return thread.automatic + (not all(request.ask.auto_approved for request in opened))


async def clear_notices(store: Store, change: Change, thread: Thread) -> None:
    """Take the Cancel button off the notices of a batch that is over."""
    if thread.batch and (notice := await store.get(Batch, thread.batch[0] + HELD_SUFFIX)):
        change.push(UpdateCards(table="batch", id=notice.id))

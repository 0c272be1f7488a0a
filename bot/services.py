"""The desk: where people's messages and actions are taken. Load, apply a rule, commit."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from bot.approvals import standing
from bot.approvals.commit import REPAINT_DELAY, add_step, not_found
from bot.approvals.evaluate import evaluate
from bot.directory import Directory, NotCachedError, RosterLoader
from bot.limits import Limits
from bot.policy.model import Policy
from bot.rules import admin, escalation, grants, votes
from bot.rules.execution import canonical_json
from bot.rules.roster import Roster
from bot.rules.step import Context, Refusal, Step, refuse
from bot.runner import InvalidArgumentsError, NoAgentRunner, Runner
from store.change import Change, Lease
from store.database import Store
from store.errors import DuplicateError
from store.records.api import ThreadAlias
from store.records.entries import (
    Action,
    Entry,
    IncomingMessage,
    PostEphemeral,
    SetReaction,
    UpdateCards,
    Verb,
)
from store.records.events import AuditEvent
from store.records.grants import Grant
from store.records.notes import Note, note
from store.records.requests import Batch, Request, Status
from store.records.threads import Thread
from store.retries import retry_on_conflict

Rule = Callable[[Step, Action, Context], Step | Refusal]
RULES: dict[Verb, Rule] = {
    "approve": votes.approve,
    "answer": votes.approve,
    "deny": votes.deny,
    "grant": grants.give,
    "escalate": admin.escalate,
    "reassign": admin.reassign,
    "cancel": admin.cancel,
    "override_approve": admin.override,
    "override_deny": admin.override,
    "mark_done": admin.mark,
    "mark_failed": admin.mark,
}
BATCH_RULES: dict[Verb, Rule] = {
    "approve_all": votes.approve,
    "deny_all": votes.deny,
    "cancel_all": admin.cancel,
}
QUEUED = note("Got it. I am checking that, and will tell you here.")


@dataclass(frozen=True)
class Services:
    store: Store
    policy: Policy
    directory: Directory
    runner: Runner
    limits: Limits

    @property
    def has_agent(self) -> bool:
        return not isinstance(self.runner, NoAgentRunner)

    def rosters(self, *, cached_only: bool = False) -> RosterLoader:
        return RosterLoader(self.store, self.directory, cached_only=cached_only)

    def record(self, change: Change, step: Step) -> None:
        add_step(change, step, self.limits.retention)

    async def queue(self, entry: Entry, *, dedupe_key: str | None = None) -> None:
        change = Change(dedupe_key=dedupe_key)
        change.push(entry)
        await self.store.commit(change)

    async def hear(self, said: IncomingMessage) -> None:
        """Store a message for its turn. A repeat, or talk in a thread not ours, is dropped."""

        async def attempt() -> None:
            found = await self.store.load((Thread, said.thread), (ThreadAlias, said.thread))
            alias = found.get(ThreadAlias, said.thread)
            change = Change(dedupe_key=f"{said.place.channel}:{said.ts}")
            if not alias and not found.get(Thread, said.thread):
                if not said.addressed:
                    return
                retire = found.now + self.limits.retention
                change.save(Thread(id=said.thread, place=said.place, wake_at=retire))
            change.push(said.evolve(thread=alias.thread) if alias else said)
            if said.ts:
                change.push(SetReaction(channel=said.place.channel, ts=said.ts, on=True))
            await self.store.commit(change)

        with suppress(DuplicateError):
            await retry_on_conflict(attempt)

    async def act(self, action: Action, *, whisper: bool) -> Note | None:
        """Judge an action now if that takes no look-up, or else store it for the worker.

        Returns what to tell its author. With `whisper`, they are told through the outbox.
        """
        slow = action.verb in ("edit", "away") or action.whom
        with suppress(DuplicateError):
            if not slow:
                with suppress(NotCachedError):
                    return await self._judge(action, None, whisper=whisper)
            await self.queue(action.evolve(queued_at=self.store.clock()), dedupe_key=action.nonce)
            return QUEUED
        return None

    async def work(self, action: Action, lease: Lease) -> None:
        """Judge a stored action, taking the time that it needs."""
        await self._judge(action, lease, whisper=True)

    async def _judge(self, action: Action, lease: Lease | None, *, whisper: bool) -> Note | None:
        rosters = self.rosters(cached_only=lease is None)

        async def attempt() -> Note | None:
            change = Change().finish(lease) if lease else Change(dedupe_key=action.nonce)
            verdict = await self._verdict(action, change, rosters)
            if isinstance(verdict, Refusal):
                change.events.append(self._refusal(action, verdict))
                verdict = verdict.why
            if verdict and whisper:
                change.push(
                    PostEphemeral(user=action.by, note=verdict, place=action.place, url=action.url)
                )
            if action.refresh:
                change.push(action.refresh)
            await self.store.commit(change)
            return verdict

        return await retry_on_conflict(attempt)

    async def _verdict(
        self, action: Action, change: Change, rosters: RosterLoader
    ) -> Note | Refusal | None:
        if action.whom:
            person = await self.directory.person(action.whom)
            if not (person and person.active and person.kind == "member"):
                text = "{who} is not an active, full member of this workspace."
                return Refusal(note(text, who=[action.whom]))
        if action.verb in standing.VERBS:
            return await standing.judge(self, action, change, rosters)
        if action.verb in BATCH_RULES:
            return await self._judge_batch(action, change, rosters)
        found = await self.store.load((Request, action.subject))
        if not (request := found.get(Request, action.subject)):
            return not_found(action.subject)
        if action.verb == "edit":
            rule = await self._editing(request, found.now, action, rosters)
        else:
            rule = RULES[action.verb]
        verdict = await self._judge_request(request, found.now, rule, action, change, rosters)
        for grant in [saved for saved in change.saved if isinstance(saved, Grant)]:
            covered, sibling = partial(grants.use, grant), action.evolve(pressed=None)
            for other in await self.batch_of(grant.thread):
                if other.id != request.id:
                    await self._judge_request(other, found.now, covered, sibling, change, rosters)
        return verdict

    async def batch_of(self, thread: str) -> list[Request]:
        """The requests that a thread waits for."""
        found = await self.store.get(Thread, thread)
        return await self.store.get_many(Request, found.batch if found else ())

    async def _judge_request(
        self,
        request: Request,
        now: datetime,
        rule: Rule,
        action: Action,
        change: Change,
        rosters: RosterLoader,
    ) -> Note | Refusal | None:
        def judge(roster: Roster) -> tuple[Step, Step | Refusal]:
            # Time first: a press is judged by the deadline, not by whether its timer has fired.
            step = escalation.advance(Step.of(request, now), roster)
            return step, rule(step, action, Context(roster, self.policy.admins))

        timed, result = await rosters.apply(judge)
        step = timed if isinstance(result, Refusal) else result
        if (pressed := action.pressed) and not any(map(pressed.is_same, request.copies)):
            step = step.set(copies=(*request.copies, pressed))
        if pressed and (step.request.copies != request.copies or isinstance(result, Refusal)):
            # A refused press may come from a card that missed an update.
            change.push(UpdateCards(table="request", id=request.id), delay=REPAINT_DELAY)
        if step.request != request or step.events:
            self.record(change, step)
        return result if isinstance(result, Refusal) else result.said

    async def _judge_batch(
        self, action: Action, change: Change, rosters: RosterLoader
    ) -> Note | Refusal:
        batch = await self.store.get(Batch, action.subject)
        found = await self.store.load(*((Request, id) for id in (batch.requests if batch else ())))
        requests = found.all(Request)
        if action.pressed and action.pressed.reader:
            requests = [request for request in requests if request.concerns(action.by)]
        cancelling = action.verb == "cancel_all"
        open_ones = (Status.PENDING, Status.APPROVED) if cancelling else (Status.PENDING,)
        waiting = [request for request in requests if request.status in open_ones]
        if not waiting:
            return Refusal(note("None of those requests is waiting any more."))
        if not cancelling and action.seen != votes.summary_version(waiting):
            return Refusal(note("Those requests have changed. Read them again first."))
        rule, refusals = BATCH_RULES[action.verb], []
        for request in waiting:
            one = action.evolve(subject=request.id, seen=votes.card_version(request), pressed=None)
            verdict = await self._judge_request(request, found.now, rule, one, change, rosters)
            if isinstance(verdict, Refusal):
                refusals.append((one, verdict))
        if len(refusals) == len(waiting):
            return refusals[0][1]
        change.events += [self._refusal(one, refusal) for one, refusal in refusals]
        text = "That counted for {counted} of {total} waiting requests."
        return note(text, counted=len(waiting) - len(refusals), total=len(waiting))

    async def _editing(
        self, request: Request, now: datetime, action: Action, rosters: RosterLoader
    ) -> Rule:
        def check(roster: Roster) -> Refusal | None:
            timed = escalation.advance(Step.of(request, now), roster).request
            return votes.check_edit(timed, action, Context(roster, self.policy.admins))

        # First, because the user's validators and preview must not run for just anyone.
        if unfit := await rosters.apply(check):
            return lambda *_: unfit
        try:
            merged = request.ask.arguments | (action.arguments or {})
            arguments = self.runner.validate(request.ask.tool, merged)
        except InvalidArgumentsError:
            refusal = refuse("The tool refuses those arguments, so {it} is unchanged.", request)
            return lambda *_: refusal
        if canonical_json(arguments) == canonical_json(request.ask.arguments):
            return votes.approve
        ask, channel = request.ask.evolve(arguments=arguments), request.place.channel
        evaluation = await evaluate(self.policy, ask, requester=request.requester, channel=channel)
        return partial(votes.edit, evaluation=evaluation)

    def _refusal(self, action: Action, refusal: Refusal) -> AuditEvent:
        event = AuditEvent(
            at=self.store.clock(),
            event="action.refused",
            by=action.by,
            details={"action": action.verb, "why": str(refusal.why)},
        )
        if request := refusal.request:
            return event.evolve(request=request.id, thread=request.thread, tool=request.ask.tool)
        return event

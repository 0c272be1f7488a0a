"""The desk: where people's messages and actions are taken. Load, apply a rule, commit."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from bot import office, recording
from bot.agentless import NoAgent
from bot.limits import Limits
from bot.people import Directory, Inquiry, NotCachedError
from bot.rules import grants, interventions, ladder, votes
from bot.rules.policy import Policy
from bot.rules.roster import Roster
from bot.rules.runs import canonical
from bot.rules.step import Context, Refusal, Step, refuse
from bot.rulings import rule_on
from bot.runner import InvalidArgumentsError, Runner
from store.callers import Alias
from store.change import Change, Lease
from store.database import Store, retrying
from store.entries import Action, Entry, Repaint, Said, Verb, Whisper, Working
from store.errors import DuplicateError
from store.notes import Note, note
from store.office import Grant
from store.requests import Batch, Event, Request, Status
from store.threads import Thread

Rule = Callable[[Step, Action, Context], Step | Refusal]
RULES: dict[Verb, Rule] = {
    "approve": votes.approve,
    "answer": votes.approve,
    "deny": votes.deny,
    "grant": grants.give,
    "escalate": interventions.escalate,
    "reassign": interventions.reassign,
    "cancel": interventions.cancel,
    "override_approve": interventions.override,
    "override_deny": interventions.override,
    "mark_done": interventions.mark,
    "mark_failed": interventions.mark,
}
BATCH_RULES: dict[Verb, Rule] = {
    "approve_all": votes.approve,
    "deny_all": votes.deny,
    "cancel_all": interventions.cancel,
}
QUEUED = note("Got it. I am checking that, and will tell you here.")


@dataclass(frozen=True)
class Desk:
    store: Store
    policy: Policy
    directory: Directory
    runner: Runner
    limits: Limits

    @property
    def has_agent(self) -> bool:
        return not isinstance(self.runner, NoAgent)

    def inquiry(self, *, patient: bool = True) -> Inquiry:
        return Inquiry(self.store, self.directory, patient=patient)

    def record(self, change: Change, step: Step) -> None:
        recording.record(change, step, self.limits.retention)

    async def queue(self, entry: Entry, *, once: str | None = None) -> None:
        change = Change(once=once)
        change.push(entry)
        await self.store.commit(change)

    async def hear(self, said: Said) -> None:
        """Store a message for its turn. A repeat, or talk in a thread not ours, is dropped."""

        async def attempt() -> None:
            found = await self.store.load((Thread, said.thread), (Alias, said.thread))
            alias = found.get(Alias, said.thread)
            change = Change(once=f"{said.place.channel}:{said.ts}")
            if not alias and not found.get(Thread, said.thread):
                if not said.addressed:
                    return
                retire = found.now + self.limits.retention
                change.save(Thread(id=said.thread, place=said.place, wake_at=retire))
            change.push(said.but(thread=alias.thread) if alias else said)
            if said.ts:
                change.push(Working(channel=said.place.channel, ts=said.ts, on=True))
            await self.store.commit(change)

        with suppress(DuplicateError):
            await retrying(attempt)

    async def act(self, action: Action, *, whisper: bool) -> Note | None:
        """Judge an action now if that takes no look-up, or else store it for the worker.

        Returns what to tell its author. With `whisper`, they are told through the outbox.
        """
        slow = action.verb in ("edit", "away") or action.whom
        with suppress(DuplicateError):
            if not slow:
                with suppress(NotCachedError):
                    return await self._judge(action, None, whisper=whisper)
            await self.queue(action.but(queued_at=self.store.clock()), once=action.nonce)
            return QUEUED
        return None

    async def work(self, action: Action, lease: Lease) -> None:
        """Judge a stored action, taking the time that it needs."""
        await self._judge(action, lease, whisper=True)

    async def _judge(self, action: Action, lease: Lease | None, *, whisper: bool) -> Note | None:
        inquiry = self.inquiry(patient=lease is not None)

        async def attempt() -> Note | None:
            change = Change().finish(lease) if lease else Change(once=action.nonce)
            verdict = await self._verdict(action, change, inquiry)
            if isinstance(verdict, Refusal):
                change.events.append(self._refusal(action, verdict))
                verdict = verdict.why
            if verdict and whisper:
                change.push(
                    Whisper(user=action.by, note=verdict, place=action.place, url=action.url)
                )
            if action.refresh:
                change.push(action.refresh)
            await self.store.commit(change)
            return verdict

        return await retrying(attempt)

    async def _verdict(
        self, action: Action, change: Change, inquiry: Inquiry
    ) -> Note | Refusal | None:
        if action.whom:
            person = await self.directory.person(action.whom)
            if not (person and person.active and person.kind == "member"):
                text = "{who} is not an active, full member of this workspace."
                return Refusal(note(text, who=[action.whom]))
        if action.verb in office.VERBS:
            return await office.judge(self, action, change, inquiry)
        if action.verb in BATCH_RULES:
            return await self._judge_batch(action, change, inquiry)
        found = await self.store.load((Request, action.subject))
        if not (request := found.get(Request, action.subject)):
            return recording.not_found(action.subject)
        if action.verb == "edit":
            rule = await self._editing(request, found.now, action, inquiry)
        else:
            rule = RULES[action.verb]
        verdict = await self._judge_request(request, found.now, rule, action, change, inquiry)
        for grant in [saved for saved in change.saved if isinstance(saved, Grant)]:
            covered, sibling = partial(grants.use, grant), action.but(pressed=None)
            for other in await self.batch_of(grant.thread):
                if other.id != request.id:
                    await self._judge_request(other, found.now, covered, sibling, change, inquiry)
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
        inquiry: Inquiry,
    ) -> Note | Refusal | None:
        def judge(roster: Roster) -> tuple[Step, Step | Refusal]:
            # Time first: a press is judged by the deadline, not by whether its timer has fired.
            step = ladder.advance(Step.of(request, now), roster)
            return step, rule(step, action, Context(roster, self.policy.admins))

        timed, result = await inquiry.apply(judge)
        step = timed if isinstance(result, Refusal) else result
        if (pressed := action.pressed) and not any(map(pressed.is_same, request.copies)):
            step = step.set(copies=(*request.copies, pressed))
        if pressed and (step.request.copies != request.copies or isinstance(result, Refusal)):
            # A refused press may come from a card that missed an update.
            change.push(Repaint(table="request", id=request.id), delay=recording.REPAINT_DELAY)
        if step.request != request or step.events:
            self.record(change, step)
        return result if isinstance(result, Refusal) else result.said

    async def _judge_batch(
        self, action: Action, change: Change, inquiry: Inquiry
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
        if not cancelling and action.seen != votes.state_of_all(waiting):
            return Refusal(note("Those requests have changed. Read them again first."))
        rule, refusals = BATCH_RULES[action.verb], []
        for request in waiting:
            one = action.but(subject=request.id, seen=votes.state_of(request), pressed=None)
            verdict = await self._judge_request(request, found.now, rule, one, change, inquiry)
            if isinstance(verdict, Refusal):
                refusals.append((one, verdict))
        if len(refusals) == len(waiting):
            return refusals[0][1]
        change.events += [self._refusal(one, refusal) for one, refusal in refusals]
        text = "That counted for {counted} of {total} waiting requests."
        return note(text, counted=len(waiting) - len(refusals), total=len(waiting))

    async def _editing(
        self, request: Request, now: datetime, action: Action, inquiry: Inquiry
    ) -> Rule:
        def check(roster: Roster) -> Refusal | None:
            timed = ladder.advance(Step.of(request, now), roster).request
            return votes.check_edit(timed, action, Context(roster, self.policy.admins))

        # First, because the user's validators and preview must not run for just anyone.
        if unfit := await inquiry.apply(check):
            return lambda *_: unfit
        try:
            merged = request.ask.arguments | (action.arguments or {})
            arguments = self.runner.validate(request.ask.tool, merged)
        except InvalidArgumentsError:
            refusal = refuse("The tool refuses those arguments, so {it} is unchanged.", request)
            return lambda *_: refusal
        if canonical(arguments) == canonical(request.ask.arguments):
            return votes.approve
        ask, channel = request.ask.but(arguments=arguments), request.place.channel
        ruling = await rule_on(self.policy, ask, requester=request.requester, channel=channel)
        return partial(votes.edit, ruling=ruling)

    def _refusal(self, action: Action, refusal: Refusal) -> Event:
        event = Event(
            at=self.store.clock(),
            event="action.refused",
            by=action.by,
            details={"action": action.verb, "why": str(refusal.why)},
        )
        if request := refusal.request:
            return event.but(request=request.id, thread=request.thread, tool=request.ask.tool)
        return event

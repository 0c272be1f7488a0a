"""A thread's inbox: deciding whether its next entry runs a turn, waits, or ends there."""

from dataclasses import replace
from datetime import datetime

from bot import replicas
from bot.approvals import ordering
from bot.approvals.commit import add_step
from bot.approvals.evaluate import current_fingerprint, evaluate_again
from bot.approvals.open_requests import open_batch
from bot.conversation import admission, api_runs
from bot.conversation.turns import TurnAttempt, automatic_after, clear_held_notices
from bot.limits import AUTOMATIC_TURNS, HELD_MESSAGES
from bot.rules import execution, requesters
from bot.rules.step import Step
from bot.services import Services
from bot.worker import Postpone
from store.change import Change, Lease
from store.records.entries import DeleteThread, ResumeThread, TimerDue
from store.records.events import AuditEvent
from store.records.messages import IncomingMessage
from store.records.notes import Note, note
from store.records.outbox import PostEphemeral, PostNote, PostSummary, SetReaction
from store.records.pause import Pause
from store.records.requests import HELD_SUFFIX, Batch, Request, Status
from store.records.threads import Session, Thread
from store.retries import retry_on_conflict
from store.snapshot import PAUSE

RESET_WORDS = ("reset", "start over")


async def work(
    services: Services,
    entry: IncomingMessage | ResumeThread | DeleteThread | TimerDue,
    lease: Lease,
) -> None:
    id = entry.id if isinstance(entry, TimerDue) else entry.thread
    found = await services.store.load((Thread, id), (Session, id), PAUSE)
    thread, session = found.get(Thread, id), found.get(Session, id)
    pause = found.pause
    if isinstance(entry, IncomingMessage):
        thread = thread or Thread(id=id, place=entry.place)
        thread = thread.evolve(place=entry.place) if thread.run else thread
        await _message(services, lease, thread, session, entry, pause, found.now)
    elif thread and isinstance(entry, TimerDue):
        await _retire(services, lease, thread, session, found.now)
    elif thread and isinstance(entry, DeleteThread):
        await _forget(services, lease, thread, session, entry.caller)
    elif thread and thread.batch and not services.has_agent:
        # A replica that was deployed without its agent must not spend the approval.
        raise Postpone(services.limits.postponement)
    elif thread and session and thread.batch:
        await _wake(services, lease, thread, session, pause)
    else:
        await services.store.commit(Change().finish(lease))


async def _message(
    services: Services,
    lease: Lease,
    thread: Thread,
    session: Session | None,
    said: IncomingMessage,
    pause: Pause,
    now: datetime,
) -> None:
    change, objection = Change().finish(lease), None
    run = await api_runs.current(services.store, thread.run, thread.id) if said.caller else None
    if said.caller and not run:
        await services.store.commit(change)
        return
    if not said.admitted:
        objection = await admission.refusal_for(services, said, first_attempt=lease.attempt == 1)
    if not objection and len(thread.held) >= HELD_MESSAGES:
        text = "{most} messages are already waiting in this thread. Send yours again afterwards."
        objection = note(text, most=HELD_MESSAGES)
    if objection:
        _refuse(change, thread, said, objection, now)
        api_runs.note_turn(change, run, now, error=str(objection))
    elif thread.batch:
        await _hold(services, change, thread, said, pause)
    elif said.text.lower().strip(" .!") in RESET_WORDS:
        _reset(change, thread.evolve(wake_at=now + services.limits.retention), session, said, now)
        api_runs.note_turn(change, run, now)
    else:
        thread = requesters.instructed(thread, said.by, said.text)
        thread = thread.evolve(caller=said.caller, automatic=0, refused=())
        await TurnAttempt(services, lease, thread, session, said=said, pause=pause).run()
        return
    if said.ts and (objection or not thread.batch):
        change.push(SetReaction(channel=said.place.channel, ts=said.ts, on=False))
    await services.store.commit(change)


def _refuse(
    change: Change, thread: Thread, said: IncomingMessage, why: Note, now: datetime
) -> None:
    if not said.ts:
        change.push(PostNote(to=thread.place, note=why))
    elif said.by and (said.addressed or why is not admission.NOT_ALLOWED):
        # Slack shows a private message in a thread only once that thread has replies.
        place = said.place.evolve(thread_ts=None) if said.ts == said.place.thread_ts else said.place
        change.push(PostEphemeral(user=said.by, place=place, note=why))
    if thread.status == "pending" and thread.version and not thread.run:
        change.delete(thread)
    refused = AuditEvent(at=now, event="message.refused", by=said.by, details={"why": str(why)})
    change.events.append(refused.evolve(thread=thread.id))


async def _hold(
    services: Services, change: Change, thread: Thread, said: IncomingMessage, pause: Pause
) -> None:
    change.save(thread.evolve(held=(*thread.held, said.evolve(admitted=True))))
    requests = await services.store.get_many(Request, thread.batch)
    waiting = (Status.PENDING, Status.APPROVED) if pause.by else (Status.PENDING,)
    if said.admitted or all(request.status not in waiting for request in requests):
        return
    id = f"{thread.batch[0]}{HELD_SUFFIX}"
    if not await services.store.get(Batch, id):
        change.save(Batch(id=id, requests=thread.batch))
    change.push(PostSummary(to=thread.place, batch=id))


def _reset(
    change: Change, thread: Thread, session: Session | None, said: IncomingMessage, now: datetime
) -> None:
    change.save(requesters.forgotten(thread).evolve(status="completed", refused=()))
    if session:
        change.delete(session)
    change.push(PostNote(to=thread.place, note=note("Done. The agent has forgotten this thread.")))
    change.events.append(AuditEvent(at=now, event="thread.reset", by=said.by, thread=thread.id))


async def _wake(
    services: Services,
    lease: Lease,
    thread: Thread,
    session: Session,
    pause: Pause,
) -> None:
    ids, change = thread.batch, Change().finish(lease)
    found = await services.store.load(*((Request, id) for id in ids), *ordering.keys(*ids))
    requests = found.all(Request)
    approved = [request for request in requests if request.status is Status.APPROVED]
    if any(request.status is Status.PENDING for request in requests):
        await services.store.commit(change)
        return
    if await replicas.suits_another(services, requests):
        raise Postpone(services.limits.postponement)
    if foreign := [one for one in approved if one.agent not in (None, services.runner.name)]:
        for request in foreign:  # Ending them wakes the thread again.
            step = execution.not_run(Step.of(request, found.now), execution.OTHER_AGENT)
            add_step(change, step, services.limits.retention)
        await services.store.commit(change)
        return
    if approved:
        ordering.check(found, change, *ids)
        # While no start could be confirmed, a turn would only repeat previews and ungated calls.
        await services.store.probe_replicas()
    if pause.by and approved:
        change.expect(pause)
        text = "This is approved, but {who} has paused gated tools. It runs when they are resumed."
        occasion = f"{thread.batch[0]}:paused:{pause.version}"
        change.push(PostNote(to=thread.place, note=note(text, who=[pause.by]), occasion=occasion))
        await services.store.commit(change)
    elif thread.automatic <= AUTOMATIC_TURNS and (
        moved := [request for request in approved if await _facts_moved(services, request)]
    ):
        await _ask_again(services, lease, thread, moved)
    else:
        await TurnAttempt(services, lease, thread, session, requests=requests, pause=pause).run()


async def _facts_moved(services: Services, request: Request) -> bool:
    if not request.preview:
        return False
    return await current_fingerprint(services.policy, request) != request.preview.fingerprint


async def _ask_again(
    services: Services, lease: Lease, thread: Thread, moved: list[Request]
) -> None:
    """Replace approvals of outdated facts with new requests. The agent goes on waiting."""
    ruled = {}
    for old in moved:
        evaluation = await evaluate_again(services.policy, old, old.ask.arguments)
        ruled[old.id] = replace(evaluation, edit=old.edit, needs_fresh_look=True)

    async def attempt() -> None:
        found = await services.store.load(*((Request, id) for id in ruled))
        old = [request for request in found.all(Request) if request.status is Status.APPROVED]
        change = Change().finish(lease)
        for request in old:
            add_step(
                change,
                execution.not_run(Step.of(request, found.now), execution.FACTS_MOVED),
                services.limits.retention,
            )
        new = await open_batch(services, change, thread, [ruled[r.id] for r in old], found.now)
        swapped = {gone.id: request.id for gone, request in zip(old, new, strict=True)}
        clear_held_notices(change, thread)
        if thread.caller and new:
            run = await api_runs.current(services.store, thread.run, thread.id)
            api_runs.note_turn(change, run, found.now, opened=new)
        batch = tuple(swapped.get(id, id) for id in thread.batch)
        change.save(thread.evolve(batch=batch, automatic=automatic_after(thread, new)))
        await services.store.commit(change)

    await retry_on_conflict(attempt)


async def _retire(
    services: Services, lease: Lease, thread: Thread, session: Session | None, now: datetime
) -> None:
    change = Change(urgent=False).finish(lease)
    run = await api_runs.current(services.store, thread.run, thread.id)
    if thread.batch or not thread.wake_at or now < thread.wake_at:
        change.save(thread)
    elif run and now < (later := run.written_at + services.limits.retention):
        change.save(
            thread.evolve(wake_at=later)
        )  # Its latest message has not come through Slack yet.
    else:
        change.delete(thread)
        if session:
            change.delete(session)
        if run:
            await api_runs.retire(services.store, change, run)
    await services.store.commit(change)


async def _forget(
    services: Services, lease: Lease, thread: Thread, session: Session | None, caller: str
) -> None:
    change = Change().finish(lease)
    await api_runs.withdraw_batch(services, change, thread, caller, idle=True)
    clear_held_notices(change, thread)
    for said in thread.held:
        if said.ts:
            change.push(SetReaction(channel=said.place.channel, ts=said.ts, on=False))
    change.delete(thread)
    if session:
        change.delete(session)
    await services.store.commit(change)

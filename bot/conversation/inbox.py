"""A thread's inbox: its messages, the wake-ups of its settled requests, and its retirement."""

from datetime import datetime
from functools import partial

from bot import replicas
from bot.conversation import api_runs, late_mentions, stops
from bot.conversation.incoming import Incoming
from bot.conversation.slack_threads import activity_of, status_of
from bot.conversation.turn_end import automatic_after, clear_notices
from bot.conversation.turns import TurnAttempt
from bot.limits import AUTOMATIC_TURNS
from bot.requests import vetoes
from bot.requests.evaluate import PreviewFailedError, current_fingerprint, evaluate_again
from bot.requests.open_requests import open_batch
from bot.requests.steps import add_step, update_request
from bot.rules import execution, requesters
from bot.rules.step import Step
from bot.services import Services
from bot.text import pauses
from bot.worker import Postpone
from store.change import Change, Lease
from store.records.activity import ThreadActivity
from store.records.causes import Cause
from store.records.entries import DeleteThread, ResumeThread, TimerDue
from store.records.messages import IncomingMessage
from store.records.outbox import PostNote
from store.records.requests import Request, Status
from store.records.threads import Session, Thread, thread_id
from store.snapshot import Snapshot


async def work(
    services: Services,
    entry: IncomingMessage | ResumeThread | DeleteThread | TimerDue,
    lease: Lease,
) -> None:
    id = entry.id if isinstance(entry, TimerDue) else entry.thread
    in_slack = thread_id(entry.place) if isinstance(entry, IncomingMessage) else id
    keys = (Thread, id), (Session, id), (ThreadActivity, in_slack)
    settled = (entry.request,) if isinstance(entry, ResumeThread) else ()
    found = await services.store.load_requests(*settled, also=keys)
    thread, session = found.get(Thread, id), found.get(Session, id)
    activity = found.get(ThreadActivity, in_slack) or ThreadActivity(id=in_slack)
    if isinstance(entry, IncomingMessage):
        thread = thread or Thread(id=id, place=entry.place)
        thread = thread.evolve(place=entry.place) if thread.run else thread
        if thread.status == "pending" and late_mentions.is_late(entry):
            await late_mentions.catch_up(services, entry)
            activity = await activity_of(services, entry.place)
        await Incoming(services, lease, entry, thread, session, activity, found, found.now).work()
    elif thread and isinstance(entry, TimerDue):
        await _retire(services, lease, thread, session, found.now)
    elif thread and isinstance(entry, DeleteThread):
        await _forget(services, lease, thread, session, entry.caller)
    elif thread and thread.batch and not services.has_agent:
        # A replica that was deployed without its agent must not spend the approval.
        raise Postpone(services.limits.postponement)
    elif thread and session and thread.batch:
        activity = await activity_of(services, thread.place) if thread.run else activity
        if thread.batch != settled:  # Most batches are of one request.
            found = await services.store.load_requests(*thread.batch)
        await _wake(services, lease, thread, session, activity, found)
    else:
        await services.store.commit(Change().finish(lease))


async def _wake(
    services: Services,
    lease: Lease,
    thread: Thread,
    session: Session,
    activity: ThreadActivity,
    found: Snapshot,
) -> None:
    ids, change = thread.batch, Change(urgent=lease.urgent).finish(lease)
    requests, pause = found.all(Request), found.pause
    approved = [request for request in requests if request.status is Status.APPROVED]
    if halt := await stops.halt_of_turn(services, thread, activity):
        stops.withdraw(change, requests, halt, found.now)  # That wakes the thread again.
    if change.saved or any(request.status is Status.PENDING for request in requests):
        await services.store.commit(change)
        return
    if await replicas.suits_another(services, requests):
        raise Postpone(services.limits.postponement)
    if foreign := [(one, why) for one in approved if (why := replicas.why_foreign(services, one))]:
        for request, why in foreign:  # Ending them wakes the thread again.
            add_step(change, execution.not_run(Step.of(request, found.now), why))
        await services.store.commit(change)
        return
    if approved:
        vetoes.check(found, change, *ids)
        # While no start could be confirmed, a turn would only repeat previews and ungated calls.
        await services.store.probe_replicas()
    if paused := next(filter(None, (pause.on(one.ask.tool, found.now) for one in approved)), None):
        change.expect(pause)
        told = pauses.notice(paused, "This is approved, but ", " It runs when the pause ends.")
        occasion = f"{thread.batch[0]}:paused:{pause.version}"
        change.push(PostNote(to=thread.place, note=told, occasion=occasion))
        change.push(status_of(thread))
        await services.store.commit(change)
    elif thread.automatic <= AUTOMATIC_TURNS and (
        moved := [one for one in approved if await _facts_moved(services, one)]
    ):
        await _ask_again(services, lease, thread, session, moved)
    else:
        thread = requesters.with_answers(thread, requests, activity.stops)
        await TurnAttempt(
            services, lease, thread, session, activity, found, requests=requests
        ).run()


async def _facts_moved(services: Services, request: Request) -> bool:
    """Fetch them again. While that fails the approval stands, and the turn is put off."""
    if not (preview := request.ruling.preview):
        return False
    try:
        return await current_fingerprint(services.policy, request) != preview.fingerprint
    except PreviewFailedError as error:
        rule = partial(execution.wait_for_facts, problem=str(error))
        await update_request(services.store, request.id, rule)
        raise Postpone(services.limits.postponement * 5) from error


async def _ask_again(
    services: Services, lease: Lease, thread: Thread, session: Session, moved: list[Request]
) -> None:
    """Replace approvals of outdated facts with new requests. The agent goes on waiting."""
    ruled = {}
    for old in moved:
        evaluation = await evaluate_again(services, old, old.ask.arguments)
        ruled[old.id] = evaluation.ruled(edit=old.ruling.edit, needs_fresh_look=True)

    async def attempt(change: Change) -> None:
        found = await services.store.load(*((Request, id) for id in ruled))
        old = [request for request in found.all(Request) if request.status is Status.APPROVED]
        change.finish(lease)
        for request in old:
            add_step(change, execution.not_run(Step.of(request, found.now), Cause.FACTS_CHANGED))
        again = [ruled[request.id] for request in old]
        new = await open_batch(services, change, thread, again, found.now, session.secrets)
        swapped = {gone.id: request.id for gone, request in zip(old, new, strict=True)}
        await clear_notices(services.store, change, thread)
        if thread.caller and new:
            run = await api_runs.current(services.store, thread.run, thread.id)
            api_runs.note_turn(change, run, found.now, opened=new)
        batch = tuple(swapped.get(id, id) for id in thread.batch)
        change.save(thread.evolve(batch=batch, automatic=automatic_after(thread, new)))

    await services.store.transact(attempt)


async def _retire(
    services: Services, lease: Lease, thread: Thread, session: Session | None, now: datetime
) -> None:
    change = Change(urgent=False).finish(lease)
    run = await api_runs.current(services.store, thread.run, thread.id)
    if thread.batch or not thread.wake_at or now < thread.wake_at:
        change.save(thread)
    elif run and now < (later := run.written_at + services.store.retention):
        # Its latest message has not come through Slack yet.
        change.save(thread.evolve(wake_at=later))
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
    await clear_notices(services.store, change, thread)
    change.push(status_of(thread))
    change.delete(thread)
    if session:
        change.delete(session)
    await services.store.commit(change)

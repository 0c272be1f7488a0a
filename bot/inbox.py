"""A thread's inbox: deciding whether its next entry runs a turn, waits, or ends there."""

from dataclasses import replace
from datetime import datetime

from bot import admission, api_runs, rulings
from bot.batches import open_batch
from bot.desk import Desk
from bot.limits import AUTOMATIC_TURNS, HELD_MESSAGES
from bot.rules import runs
from bot.rules.step import Step
from bot.turns import Attempt, automatic_after, clear_held_notices
from bot.worker import LaterError
from store.change import Change, Lease
from store.database import retrying
from store.entries import (
    Forget,
    PostNote,
    PostSummary,
    Said,
    Tick,
    Wake,
    Whisper,
    Working,
)
from store.notes import Note, note
from store.office import Pause
from store.requests import HELD_SUFFIX, Batch, Event, Request, Status
from store.snapshot import PAUSE
from store.threads import Session, Thread

RESET_WORDS = ("reset", "start over")


async def work(desk: Desk, entry: Said | Wake | Forget | Tick, lease: Lease) -> None:
    id = entry.id if isinstance(entry, Tick) else entry.thread
    found = await desk.store.load((Thread, id), (Session, id), PAUSE)
    thread, session = found.get(Thread, id), found.get(Session, id)
    pause = found.pause
    if isinstance(entry, Said):
        thread = thread or Thread(id=id, place=entry.place)
        thread = thread.but(place=entry.place) if thread.run else thread
        await _message(desk, lease, thread, session, entry, pause, found.now)
    elif thread and isinstance(entry, Tick):
        await _retire(desk, lease, thread, session, found.now)
    elif thread and isinstance(entry, Forget):
        await _forget(desk, lease, thread, session, entry.caller)
    elif thread and thread.batch and not desk.has_agent:
        # A replica that was deployed without its agent must not spend the approval.
        raise LaterError(desk.limits.postpone_seconds)
    elif thread and session and thread.batch:
        requests = await desk.store.get_many(Request, thread.batch)
        await _wake(desk, lease, thread, session, pause, requests)
    else:
        await desk.store.commit(Change().finish(lease))


async def _message(
    desk: Desk,
    lease: Lease,
    thread: Thread,
    session: Session | None,
    said: Said,
    pause: Pause,
    now: datetime,
) -> None:
    change, objection = Change().finish(lease), None
    run = await api_runs.current(desk.store, thread.run, thread.id) if said.caller else None
    if said.caller and not run:
        await desk.store.commit(change)
        return
    if not said.admitted:
        objection = await admission.objection(desk, said, first_attempt=lease.attempt == 1)
    if not objection and len(thread.held) >= HELD_MESSAGES:
        text = "{most} messages are already waiting in this thread. Send yours again afterwards."
        objection = note(text, most=HELD_MESSAGES)
    if objection:
        _refuse(change, thread, said, objection, now)
        api_runs.note_turn(change, run, now, error=str(objection))
    elif thread.batch:
        await _hold(desk, change, thread, said, pause)
    elif said.text.lower().strip(" .!") in RESET_WORDS:
        _reset(change, thread.but(wake_at=now + desk.limits.retention), session, said, now)
        api_runs.note_turn(change, run, now)
    else:
        thread = thread.but(
            requester=said.by, caller=said.caller, words=said.text, automatic=0, refused=()
        )
        await Attempt(desk, lease, thread, session, said=said, pause=pause).run()
        return
    if said.ts and (objection or not thread.batch):
        change.push(Working(channel=said.place.channel, ts=said.ts, on=False))
    await desk.store.commit(change)


def _refuse(change: Change, thread: Thread, said: Said, why: Note, now: datetime) -> None:
    if not said.ts:
        change.push(PostNote(to=thread.place, note=why))
    elif said.by and (said.addressed or why is not admission.NOT_ALLOWED):
        # Slack shows a private message in a thread only once that thread has replies.
        place = said.place.but(thread_ts=None) if said.ts == said.place.thread_ts else said.place
        change.push(Whisper(user=said.by, place=place, note=why))
    if thread.status == "pending" and thread.version and not thread.run:
        change.delete(thread)
    refused = Event(at=now, event="message.refused", by=said.by, details={"why": str(why)})
    change.events.append(refused.but(thread=thread.id))


async def _hold(desk: Desk, change: Change, thread: Thread, said: Said, pause: Pause) -> None:
    change.save(thread.but(held=(*thread.held, said.but(admitted=True))))
    requests = await desk.store.get_many(Request, thread.batch)
    waiting = (Status.PENDING, Status.APPROVED) if pause.by else (Status.PENDING,)
    if said.admitted or all(request.status not in waiting for request in requests):
        return
    id = f"{thread.batch[0]}{HELD_SUFFIX}"
    if not await desk.store.get(Batch, id):
        change.save(Batch(id=id, requests=thread.batch))
    change.push(PostSummary(to=thread.place, batch=id))


def _reset(
    change: Change, thread: Thread, session: Session | None, said: Said, now: datetime
) -> None:
    change.save(thread.but(status="completed", refused=()))
    if session:
        change.delete(session)
    change.push(PostNote(to=thread.place, note=note("Done. The agent has forgotten this thread.")))
    change.events.append(Event(at=now, event="thread.reset", by=said.by, thread=thread.id))


async def _wake(
    desk: Desk,
    lease: Lease,
    thread: Thread,
    session: Session,
    pause: Pause,
    requests: list[Request],
) -> None:
    change = Change().finish(lease)
    approved = [request for request in requests if request.status is Status.APPROVED]
    if any(request.status is Status.PENDING for request in requests):
        await desk.store.commit(change)
        return
    if approved:
        # While no start could be confirmed, a turn would only repeat previews and ungated calls.
        await desk.store.probe_replicas()
    if pause.by and approved:
        change.expect(pause)
        text = "This is approved, but {who} has paused gated tools. It runs when they are resumed."
        occasion = f"{thread.batch[0]}:paused:{pause.version}"
        change.push(PostNote(to=thread.place, note=note(text, who=[pause.by]), occasion=occasion))
        await desk.store.commit(change)
    elif thread.automatic <= AUTOMATIC_TURNS and (
        moved := [request for request in approved if await _facts_moved(desk, request)]
    ):
        await _ask_again(desk, lease, thread, moved)
    else:
        await Attempt(desk, lease, thread, session, requests=requests, pause=pause).run()


async def _facts_moved(desk: Desk, request: Request) -> bool:
    if not request.preview:
        return False
    return await rulings.fingerprint(desk.policy, request) != request.preview.fingerprint


async def _ask_again(desk: Desk, lease: Lease, thread: Thread, moved: list[Request]) -> None:
    """Replace approvals of outdated facts with new requests. The agent goes on waiting."""
    who, where = thread.requester, thread.place.channel
    ruled = {
        old.id: replace(
            await rulings.rule_on(desk.policy, old.ask, requester=who, channel=where), edit=old.edit
        )
        for old in moved
    }

    async def attempt() -> None:
        found = await desk.store.load(*((Request, id) for id in ruled))
        old = [request for request in found.all(Request) if request.status is Status.APPROVED]
        change = Change().finish(lease)
        for request in old:
            desk.record(change, runs.not_run(Step.of(request, found.now), runs.FACTS_MOVED))
        new = await open_batch(desk, change, thread, [ruled[r.id] for r in old], found.now)
        swapped = {gone.id: request.id for gone, request in zip(old, new, strict=True)}
        clear_held_notices(change, thread)
        if thread.caller and new:
            run = await api_runs.current(desk.store, thread.run, thread.id)
            api_runs.note_turn(change, run, found.now, opened=new)
        batch = tuple(swapped.get(id, id) for id in thread.batch)
        change.save(thread.but(batch=batch, automatic=automatic_after(thread, new)))
        await desk.store.commit(change)

    await retrying(attempt)


async def _retire(
    desk: Desk, lease: Lease, thread: Thread, session: Session | None, now: datetime
) -> None:
    change = Change(urgent=False).finish(lease)
    run = await api_runs.current(desk.store, thread.run, thread.id)
    if thread.batch or not thread.wake_at or now < thread.wake_at:
        change.save(thread)
    elif run and now < (later := run.written_at + desk.limits.retention):
        change.save(thread.but(wake_at=later))  # Its latest message has not come through Slack yet.
    else:
        change.delete(thread)
        if session:
            change.delete(session)
        if run:
            await api_runs.retire(desk.store, change, run)
    await desk.store.commit(change)


async def _forget(
    desk: Desk, lease: Lease, thread: Thread, session: Session | None, caller: str
) -> None:
    change = Change().finish(lease)
    await api_runs.withdraw_batch(desk, change, thread, caller, idle=True)
    clear_held_notices(change, thread)
    for said in thread.held:
        if said.ts:
            change.push(Working(channel=said.place.channel, ts=said.ts, on=False))
    change.delete(thread)
    if session:
        change.delete(session)
    await desk.store.commit(change)

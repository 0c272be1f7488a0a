"""Erasing from all that is stored besides the trail, so that nothing runs that nobody has seen."""

import asyncio
import json
from contextlib import suppress
from datetime import timedelta
from functools import partial

from bot.conversation import api_runs
from bot.conversation.slack_threads import status_of
from bot.conversation.turn_end import clear_notices
from bot.erasing.erasure import Erasure
from bot.requests.steps import add_cancellations, queue_update, update_request
from bot.rules import admin, requesters
from store import replicas, rewriting
from store.change import Change
from store.database import Store
from store.records.api import RequestKey
from store.records.attachments import AttachedTexts
from store.records.base import Record
from store.records.entries import inbox
from store.records.grants import Grant
from store.records.logins import Login
from store.records.notes import note
from store.records.outbox import PostNote, UpdateCards
from store.records.policies import PolicyState, PolicyVersion
from store.records.quiet_calls import quiet_id
from store.records.requests import Request, Status
from store.records.screens import OpenScreen
from store.records.threads import Session, Thread
from store.rewriting import Held

TURN_PATIENCE = timedelta(seconds=20)
_OF_A_TURN = (f"{Session.table}:", f"{Thread.table}:")
_ELSEWHERE = ("payload:", "audit:requests", "audit:figures", "due:", "lease:")
"""The trail's own, and those that follow their lane."""
_WHAT_A_YES_RESTS_ON = {
    **dict.fromkeys(("call", "origin", "run", "remarks"), True),
    "ruling": {"masked", "preview", "edit"},
    "routing": {"votes", "self_assigned_admins"},
}
_DROPPED: dict[str, type[Record]] = {kind.table: kind for kind in (Grant, Login, OpenScreen)}
"""With other words or another owner, these would cover other calls or serve nobody."""
_CANCELLED = "Something in it was erased. Ask again if it is needed."
_FORGOTTEN = "The agent has forgotten this thread, since something in it was erased."
_RUNNING = "its tool is running; erase again when that has ended"
_STAYS = {
    "lane": "it waits to be judged; erase again when a bot has done that",
    "parked": "a parked action holds it; see `nodgate parked`",
}


async def from_keys(erasure: Erasure) -> None:
    policy = await erasure.store.get(PolicyState, "policy")
    in_force = (
        f"{PolicyState.table}:policy",
        f"{PolicyVersion.table}:{policy and policy.in_force}",
    )
    holding = [
        held.name
        async for held in rewriting.everything(erasure.store, but=_ELSEWHERE)
        if _holds(erasure, held)
    ]
    # Sessions first: a cancellation wakes the agent, which must not repeat the text in its reply.
    for name in sorted(set(holding), key=lambda name: not name.startswith(_OF_A_TURN)):
        if name in in_force:
            erasure.found.left["The policy in force"] = "change it, and then erase again"
        elif why := await _from_key(erasure, name):
            erasure.found.left[f"The key {erasure.subject.erased_from(name, free=True)}"] = why


def _holds(erasure: Erasure, held: Held) -> bool:
    """Segments of the index hold words, which `trail.from_index` takes out."""
    subject = erasure.subject
    if held.kind in ("set", "zset") or held.name.startswith("audit:"):
        return any(subject.renamed(name) != name for name in (held.name, *dict(held.slots)))
    return subject.renamed(held.name) != held.name or any(subject.is_in(v) for _, v in held.slots)


async def _from_key(erasure: Erasure, name: str) -> str:
    """Returns why the key still holds it, if it does."""
    store, subject, found = erasure.store, erasure.subject, erasure.found
    table, _, id = name.partition(":")
    if name.startswith(_OF_A_TURN):
        if erasure.acts:
            await _let_turn_end(store, id)
        thread = await store.get(Thread, id)
        batch = await store.get_many(Request, thread.batch if thread else ())
        if any(request.status is Status.RUNNING for request in batch):
            return _RUNNING
    held = await rewriting.read(store, name)
    new = _without(erasure, held)
    stays = _holds(erasure, new)
    is_memory = table == Session.table and (stays or subject.person)
    if is_memory or (table == Thread.table and subject.person):
        if not await store.transact(partial(_forget, erasure, id)):
            return _RUNNING
        new = held if is_memory else new
        found.places[table] += bool(is_memory)
        stays &= not is_memory
    is_of_a_request = table in (Request.table, AttachedTexts.table)
    request = await store.get(Request, id) if is_of_a_request else None
    if request and new != held:
        if request.status is Status.RUNNING:  # Its start may yet be taken back.
            return _RUNNING
        if request.is_open and (table != Request.table or _changes_the_yes(erasure, request)):
            found.cancelled.add(id)
            if erasure.acts:
                cancel = partial(admin.apply_cancel, reason=_CANCELLED, operator=erasure.operator)
                await update_request(store, id, cancel)
                found.places[table] += 1
                return ""  # The next round erases it, if it has not started meanwhile.
    if new != held:
        found.places[table] += 1
        if erasure.acts:
            await _write(erasure, held, new, request)
    return _STAYS.get(table, "it is in a name, a time or a hash of nodgate's") if stays else ""


async def _let_turn_end(store: Store, thread: str) -> None:
    """A turn whose session has changed under it is thrown away, and tried again much later."""
    with suppress(TimeoutError):
        async with asyncio.timeout(TURN_PATIENCE.total_seconds()):
            while await store.call("EXISTS", f"lane:{inbox(thread)}"):
                if not await replicas.live(store):
                    return
                await asyncio.sleep(0.05)


def _without(erasure: Erasure, held: Held) -> Held:
    subject = erasure.subject
    is_action = held.name.startswith("lane:work:")
    name = held.name if is_action else subject.renamed(held.name)
    if held.kind in ("set", "zset") or held.name.startswith("audit:"):
        return Held(name, held.kind, [(subject.renamed(slot), value) for slot, value in held.slots])
    slots = {slot: subject.erased_from(value) for slot, value in held.slots}
    if "json" in slots and (name != held.name or slots != dict(held.slots)):
        slots["version"] = str(int(slots["version"]) + 1)
        if name != held.name:
            slots["json"] = json.dumps(json.loads(slots["json"]) | {"id": name.partition(":")[2]})
    return Held(name, held.kind, [*slots.items()])


def _changes_the_yes(erasure: Erasure, request: Request) -> bool:
    """A request stays open only if the person was merely asked to decide it."""
    basis = request.model_dump_json(include=_WHAT_A_YES_RESTS_ON)  # type: ignore[arg-type]
    return not erasure.subject.person or erasure.subject.is_in(basis)


async def _write(erasure: Erasure, old: Held, new: Held, request: Request | None) -> None:
    """Whatever has changed meanwhile is left for the next round."""
    store, (table, _, id) = erasure.store, old.name.partition(":")
    if table in _DROPPED:
        await store.transact(partial(_drop, erasure, _DROPPED[table], id))
        return
    if table == RequestKey.table and new.name != old.name:
        await store.transact(partial(_keep_key_used, erasure, id))
    if await rewriting.replace(store, old, new) and request:
        change = Change()
        queue_update(change, UpdateCards(table="request", id=id))
        if request.origin.bundle:
            queue_update(change, UpdateCards(table="batch", id=request.origin.bundle))
        await store.commit(change)


async def _drop(erasure: Erasure, kind: type[Record], id: str, change: Change) -> None:
    for record in (await erasure.store.load((kind, id))).records.values():
        change.delete(record)


async def _keep_key_used(erasure: Erasure, id: str, change: Change) -> None:
    """A quiet call is found by the hash of its key. As one, an erased key cannot run again."""
    store, used = erasure.store, quiet_id(id)
    ticket = await store.get(RequestKey, id)
    request = ticket and await store.get(Request, ticket.request)
    if request and not await store.get(Request, used):
        origin = request.origin.evolve(digests="erased", call_hash="")
        run = request.run.evolve(status=Status.CANCELLED, decision=None, claim=None, detail="")
        change.save(request.evolve(id=used, brief="", origin=origin, run=run))


async def _forget(erasure: Erasure, id: str, change: Change) -> bool:
    """Drop a session that cannot be edited, with what waits for it. False while a tool runs."""
    store = erasure.store
    found = await store.load((Thread, id), (Session, id))
    thread, session = found.get(Thread, id), found.get(Session, id)
    if not session:
        return True
    batch = await store.get_many(Request, thread.batch if thread else ())
    if any(request.status is Status.RUNNING for request in batch):
        return False
    erasure.found.forgotten.add(id)
    erasure.found.cancelled.update(request.id for request in batch if request.is_open)
    if not erasure.acts:
        return True
    change.delete(session)
    add_cancellations(change, batch, found.now, reason=_CANCELLED, operator=erasure.operator)
    if thread and thread.batch:
        await clear_notices(store, change, thread)
        change.push(PostNote(to=thread.place, note=note(_FORGOTTEN)))
        change.push(status_of(thread))
        run = await api_runs.current(store, thread.run, id) if thread.caller else None
        api_runs.note_turn(change, run, found.now, error=_FORGOTTEN)
    if thread:
        for message in thread.held:
            change.push(message)
        anew = requesters.forgotten(thread).evolve(batch=(), held=(), speaker={})
        change.save(anew.evolve(status="completed", reset_ts=thread.seen_ts), idle_since=found.now)
    return True

"""Taking a person's action: judging it at once, or storing it for a worker to judge."""

import secrets
from contextlib import suppress
from functools import partial
from typing import cast

from bot.directory import NotCachedError
from bot.requests import decisions, floods, vetoes
from bot.requests.judging import Judging, Verdict
from bot.requests.verbs import VERBS
from bot.requests.vetoes import HeldError
from bot.rules.admin import ADMINS_ONLY
from bot.rules.roster import LookupFailedError
from bot.rules.step import Refusal
from bot.services import Services
from store.change import Change, Lease
from store.errors import DuplicateError
from store.records.actions import (
    Action,
    BatchAction,
    FloodAction,
    PauseAction,
    RequestAction,
    RevokeAction,
)
from store.records.batches import Batch
from store.records.grants import Grant
from store.records.notes import Note, note
from store.records.outbox import PostEphemeral
from store.records.vetoes import EVERYTHING, PendingVeto
from store.snapshot import Snapshot

QUEUED = note("Got it. I am checking that, and will tell you here.")


async def submit(
    services: Services, action: Action, *, whisper: bool, loaded: Snapshot | None = None
) -> Note | None:
    """Judge an action now if that takes no look-up, or else store it for a worker.

    Returns what to tell its author. With `whisper`, they are told through the outbox.
    """
    names_someone = isinstance(action, RequestAction) and action.whom is not None
    with suppress(DuplicateError):
        if not (names_someone or VERBS[action.verb].slow):
            with suppress(NotCachedError, HeldError, LookupFailedError):
                return await _judge(services, action, None, loaded, whisper=whisper)
        await services.store.transact(partial(_store, services, action))
        return QUEUED
    return None


async def apply_queued(services: Services, action: Action, lease: Lease) -> None:
    """Judge a stored action, taking the time that it needs."""
    await _judge(services, action, lease, None, whisper=True)


async def _store(services: Services, action: Action, change: Change) -> None:
    """Queue an action. A no also marks what it is about."""
    change.dedupe_key = action.nonce
    if VERBS[action.verb].no:
        ids = await _subjects(Judging(services, services.rosters(), change), action)
        action = action.evolve(tag=secrets.token_hex(8), holds=ids)
        found = await services.store.load(*((PendingVeto, id) for id in ids))
        for id in ids:
            mark = found.get(PendingVeto, id) or PendingVeto(id=id)
            change.save(mark.evolve(tags=(*mark.tags, action.tag)))
    change.push(action.evolve(queued_at=services.store.clock()))


async def _judge(
    services: Services,
    action: Action,
    lease: Lease | None,
    loaded: Snapshot | None,
    *,
    whisper: bool,
) -> Note | None:
    rosters = services.rosters(cached_only=lease is None)

    async def attempt(change: Change) -> Note | None:
        nonlocal loaded
        if lease:
            change.finish(lease)
        else:
            change.dedupe_key = action.nonce
        judging, loaded = Judging(services, rosters, change, loaded), None  # A retry loads anew.
        verdict = await _verdict(judging, action)
        for veto in await services.store.get_many(PendingVeto, action.holds):
            vetoes.lift(change, veto, action.tag)
        shown_in_list = action.refresh and action.verb != "edit"
        if isinstance(verdict, Refusal):
            judging.audit_refusal(action, verdict)
            verdict = verdict.why
        elif shown_in_list:
            verdict = None  # A new message would move the list under their pointer.
        if verdict and whisper:
            told = PostEphemeral(user=action.by, note=verdict, place=action.place, url=action.url)
            change.push(told.evolve(replaces=action.replaces))
        if action.refresh:
            change.push(action.refresh)
        return verdict

    return await services.store.transact(attempt)


async def _verdict(judging: Judging, action: Action) -> Verdict:
    if VERBS[action.verb].admins_only and not await judging.is_admin(action.by):
        return Refusal(note(ADMINS_ONLY))
    if judge := VERBS[action.verb].judge:
        return await judge(judging, action)
    if isinstance(action, BatchAction):
        return await decisions.decide_all(judging, action)
    return await decisions.decide(judging, cast(RequestAction, action))


async def _subjects(judging: Judging, no: Action) -> tuple[str, ...]:
    store = judging.services.store
    if isinstance(no, PauseAction):
        return (EVERYTHING,)
    if isinstance(no, FloodAction):
        return await floods.waiting_in(judging.services, no.subject)
    if isinstance(no, BatchAction):
        batch = await store.get(Batch, no.subject)
        return batch.requests if batch else ()
    if isinstance(no, RevokeAction) and (grant := await store.get(Grant, no.subject)):
        judging.change.expect(grant)
        return tuple({grant.id, *(one.id for one in await judging.requests_in(grant.thread))})
    return (no.subject,)

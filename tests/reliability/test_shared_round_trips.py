"""Commands share pipelines, and commits lease lanes; neither may cost a bystander anything."""

import asyncio
from functools import partial

import pytest

from bot import inbox
from bot.limits import Limits
from bot.rush import Rush
from bot.worker import Worker
from store.base import Place
from store.change import Change
from store.entries import Wake
from store.requests import Request
from store.threads import Thread


async def test_a_command_that_cannot_be_encoded_fails_alone(store):
    loads = (store.get(Request, id) for id in ("A", "\ud800", "B"))
    first, bad, last = await asyncio.gather(*loads, return_exceptions=True)
    assert (first, type(bad), last) == (None, UnicodeEncodeError, None)


@pytest.mark.parametrize("steps", [1, 2, 3])
async def test_a_cancelled_sender_hangs_nobody(store, steps):
    others = asyncio.all_tasks()
    load = asyncio.create_task(store.get(Request, "A"))
    for _ in range(steps):
        await asyncio.sleep(0)
    for task in asyncio.all_tasks() - others - {load}:
        task.cancel()
    assert await load is None


async def test_a_lane_leased_by_a_commit_is_worked_though_its_caller_gave_up(store):
    worked = asyncio.Queue()

    async def handle(entry, lease):
        worked.put_nowait((lease.found().get(Thread, entry.thread).words, lease.attempt))
        await store.commit(Change().finish(lease))

    # Never started, so only the offer can bring it work.
    worker = Worker(store, "work", handle, Limits(), Rush(), urgent=1, others=1)
    store.offering = partial(worker.offer, inbox.reads)
    change = Change()
    change.save(Thread(id="one", place=Place(channel="COPS"), words="as committed"))
    change.push(Wake(thread="one", request="ABC234"))
    commit = asyncio.create_task(store.commit(change))
    await asyncio.sleep(0)
    commit.cancel()
    assert await asyncio.wait_for(worked.get(), 20) == ("as committed", 1)

"""Urgency in lanes, and work that hangs."""

import asyncio
from datetime import timedelta

import pytest

from bot.limits import Limits
from bot.worker import Worker, finish
from store.change import Change
from store.lanes import Lanes
from store.records.entries import ResumeThread

LEASE = timedelta(seconds=30)


async def push(world, thread, *, urgent):
    change = Change(urgent=urgent)
    change.push(ResumeThread(thread=thread, request="R"))
    await world.store.commit(change)


async def take(world):
    return (await Lanes(world.store, "work").acquire(LEASE, urgent=8, others=8))[0]


async def put_off(world, leases, **delay):
    await Lanes(world.store, "work").reschedule(leases, timedelta(**delay), "postpone")


async def test_a_postponed_lane_waits_and_comes_back_urgent(world):
    await push(world, "a", urgent=True)
    await put_off(world, await take(world))
    [lease] = await take(world)
    assert (lease.urgent, lease.attempt) == (True, 1)
    await put_off(world, [lease], hours=1)
    await push(world, "a", urgent=True)
    assert await take(world) == []


async def test_an_urgent_entry_brings_forward_a_lane_that_was_not(world):
    await push(world, "a", urgent=False)
    await put_off(world, await take(world), hours=1)
    await push(world, "a", urgent=True)
    assert [lease.urgent for lease in await take(world)] == [True]


async def test_so_it_does_while_that_lane_is_leased(world):
    for thread in "ab":
        await push(world, thread, urgent=False)
    one, other = await take(world)
    for thread in "ab":
        await push(world, thread, urgent=True)
    assert await take(world) == []
    await put_off(world, [one], hours=1)
    await finish(world.store, other)
    assert [lease.urgent for lease in await take(world)] == [True, True]


async def test_work_that_hangs_starves_no_other(world):
    hung, done = [], asyncio.Event()

    async def handle(entry, _):
        if entry.thread == "z":
            return done.set()
        hung.append(entry.thread)
        return await asyncio.Future()

    for thread in "abcdz":
        await push(world, thread, urgent=False)
    limits = Limits(backoff=timedelta(milliseconds=1))
    worker = Worker(world.store, "work", handle, limits, asyncio.Semaphore(), urgent=2, others=2)
    worker.start()
    await asyncio.wait_for(done.wait(), 30)
    await worker.stop(0)
    assert len(hung) == 4


async def test_a_worker_queues_behind_those_who_wait_for_an_acknowledgement(world):
    order, entrance = asyncio.Queue(), asyncio.Semaphore(0)

    async def listener(name):
        async with entrance:
            await world.store.load()
            order.put_nowait(name)

    async def handle(_, lease):
        await finish(world.store, lease)
        order.put_nowait("work")

    await push(world, "a", urgent=True)
    listeners = asyncio.gather(*map(listener, range(20)))
    worker = Worker(world.store, "work", handle, Limits(), entrance, urgent=2, others=2)
    worker.start()
    entrance.release()
    assert [await order.get() for _ in range(21)] == [*range(20), "work"]
    await asyncio.gather(listeners, worker.stop(0))


@pytest.mark.parametrize("urgent", [True, False])
async def test_no_more_are_taken_than_there_is_room_for(world, urgent):
    for thread in "abc":
        await push(world, thread, urgent=urgent)
    lanes = Lanes(world.store, "work")
    taken = [(await lanes.acquire(LEASE, urgent=room, others=room))[0] for room in (0, 2, 2, 2)]
    assert [len(leases) for leases in taken] == [0, 2, 1, 0]

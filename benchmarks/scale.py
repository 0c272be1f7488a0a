"""The same operations with 1,000 and with 100,000 requests pending."""

import asyncio
import time
from datetime import timedelta
from functools import partial
from statistics import median

from benchmarks.bots import running
from benchmarks.timing import ask_many, burst, ms, percentile, press_to_start
from bot.requests.steps import new_id
from nodgate import logs
from store import audit
from store.change import Change
from store.database import Store
from store.records.requests import Request, Status
from store.records.threads import Session, Thread
from store.redis.connection import Connection

SAMPLES = 40


async def scale(workspace):
    """Two bots take turns, so that noise hits both alike."""
    logs.configure("warning")
    async with running("nodgate", workspace) as small, running("nodgate", workspace) as large:
        for bot in (small, large):
            await burst(workspace, bot, await ask_many(workspace, bot, 20))
            empty = _redis_bytes(bot)
            await ask_many(workspace, bot, 1000)
        real = (_redis_bytes(large) - empty) / 1e6
        store = Store(Connection.to(large.redis.url))
        await _fill(store, 100_000)
        await _caught_up(large)
        filled = (_redis_bytes(large) - empty) / 1e8
        yield "Redis for each request, 1,000 / 100,000 pending", f"{real:.1f} / {filled:.1f} kB"
        async for what, figures in _operations(workspace, (small, large)):
            yield f"{what}, 1,000 / 100,000 pending", " / ".join(figures)
        async for row in _timers(workspace, large, store):
            yield row
        await store.connection.close()


def _redis_bytes(bot):
    with bot.redis.client() as redis:
        return redis.info("memory")["used_memory"]


async def _caught_up(bot):
    """Wait out what filling sets off: sealing, indexing and counting, and a rewrite of the AOF."""
    before = 0
    while (used := bot.cpu_seconds()) - before > 0.5:
        before = used
        await asyncio.sleep(3)
    with bot.redis.client() as redis:
        while redis.info("persistence")["aof_rewrite_in_progress"]:  # noqa: ASYNC110
            await asyncio.sleep(0.5)


async def _fill(store, pending):
    """Copy a real request, with its thread, session and audit event, under new IDs."""
    [(id, _)] = await store.page([Status.PENDING], count=1)
    request = await store.get(Request, id)
    records = [await store.get(kind, request.thread) for kind in (Thread, Session)]
    opened = await anext(event async for _, event in audit.entries(store) if event.request == id)
    fresh = {"version": 0, "listed": {}}

    async def add(numbers, change):
        for number in numbers:
            id, thread = new_id(), f"C1:1600000000.{number:06}"
            at = request.opened_at + timedelta(microseconds=number)
            origin = request.origin.evolve(thread=thread)
            change.save(request.evolve(id=id, origin=origin, opened_at=at, **fresh))
            change.save(records[0].evolve(id=thread, batch=(id,), **fresh))
            change.save(records[1].evolve(id=thread, **fresh))
            change.events.append(opened.evolve(request=id, thread=thread))

    for start in range(await store.count(Status.PENDING), pending, 100):
        await store.transact(partial(add, range(start, start + 100)))


async def _operations(workspace, bots):
    presses = {bot.url: await ask_many(workspace, bot, SAMPLES) for bot in bots}

    async def press(bot):
        return (await press_to_start(workspace, bot, [presses[bot.url].pop()]))[0]

    async def home(bot):
        began = time.monotonic()
        await workspace.event(bot, type="app_home_opened", user="UBEN", tab="home")
        return await workspace.homes.get() - began

    async def metrics(bot):
        began = time.monotonic()
        async with workspace.http.get(f"{bot.url}/metrics", raise_for_status=True) as response:
            await response.read()
        return time.monotonic() - began

    for what, once in (
        ("Press to tool start", press),
        ("/approvals", lambda bot: workspace.command(bot, "UBEN")),
        ("App Home", home),
        ("/metrics", metrics),
    ):
        rounds = [[await once(bot) for bot in bots] for _ in range(SAMPLES)]
        yield f"{what}, p50", [ms(median(took)) for took in zip(*rounds, strict=True)]
    before = [bot.cpu_seconds() for bot in bots]
    await asyncio.sleep(20)
    used = [bot.cpu_seconds() - was for bot, was in zip(bots, before, strict=True)]
    yield "Share of a core when idle", [f"{seconds / 20:.2%}" for seconds in used]
    yield "Process", [f"{bot.megabytes():.0f} MB" for bot in bots]


async def _timers(workspace, bot, store):
    async def remind(ids, due):
        change = Change()
        for request in await store.get_many(Request, ids):
            routing = request.routing.evolve(remind_at=due)
            change.save(request.evolve(routing=routing, wake_at=due))
        await store.commit(change)

    ids = [id for id, _ in await store.page([Status.PENDING], count=10_020)]
    lags = []
    for id in ids[:20]:
        workspace.reminded.clear()
        due = (await store.load()).now + timedelta(seconds=0.13 * len(lags) % 0.5)
        await remind([id], due)
        while not workspace.reminded:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        lags.append(min(workspace.reminded.values()) - due.timestamp())
        await workspace.quiet(0.1)
    yield "100,000 pending: due to reminder posted, worst of 20", ms(max(lags))

    presses = await ask_many(workspace, bot, SAMPLES)
    due = (await store.load()).now + timedelta(seconds=15)
    for start in range(20, len(ids), 100):
        await remind(ids[start : start + 100], due)
    await asyncio.sleep(due.timestamp() + 1 - time.time())
    took = await press_to_start(workspace, bot, presses)
    pressed_until = time.time() - due.timestamp()
    await workspace.quiet(2)
    yield (
        "10,000 timers due at once: press to tool start, p50 / p95",
        f"{ms(median(took))} / {ms(percentile(took, 0.95))}",
    )
    cleared = time.time() - 2 - due.timestamp()
    yield (
        "10,000 timers due at once: presses ended / the last reminder or digest",
        f"{pressed_until:.0f} s / {cleared:.0f} s",
    )

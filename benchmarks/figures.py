"""The figures and `nodgate suggest` with 100,000 requests, and as many quiet calls, in 30 days."""

import asyncio
import random
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks.timing import ms
from bot.audit import counting
from bot.policy.loader import parse_policy
from bot.policy.suggestions import advise
from bot.queries import stats
from bot.queries.answered_calls import answered_calls
from bot.queries.figures import read_span
from handlers.views.blocks import Renderer
from handlers.views.stats_page import as_message
from nodgate import logs
from store import audit
from store.database import Store
from store.encoding import split_event
from store.records.base import FORMAT
from store.records.events import ALLOWED, AuditEvent, payload_key
from store.redis.connection import Connection
from tests.support.redis_server import RedisServer

SPAN = timedelta(days=29)
POLICY = parse_policy("{admins: UADA, api_tools: '*', defaults: {approvers: UBEN}}")


async def figures(_workspace, requests=100_000):
    logs.configure("warning")
    with tempfile.TemporaryDirectory() as scratch:
        redis = RedisServer(Path(scratch), "--appendonly", "no").start()
        store = Store(Connection.to(redis.url))
        try:
            with redis.client() as client:
                await asyncio.to_thread(_fill, client, store.prefix, requests)
                async for what, figure in _measure(store, client, requests):
                    yield f"{requests:,} requests: {what}", figure
        finally:
            await store.connection.close()
            redis.kill()


async def _measure(store, client, requests):
    async def count():
        while await counting.count_page(store):
            pass

    async def draw(period):
        found = await stats.gather(store, POLICY, *read_span(period, now=store.clock()))
        assert period != "30d" or found.total.asked == found.total.counts["allowed"] == requests
        as_message(found, Renderer())

    async def suggest():
        since = store.clock() - timedelta(days=30)
        assert advise(
            POLICY, [one async for one in answered_calls(store, since)], since
        ).suggestions

    before = client.info("memory")["used_memory"]
    yield "counting them, once", await _timed(count())
    yield "Redis for the counts", f"{(client.info('memory')['used_memory'] - before) / 1e6:.1f} MB"
    for period in ("30d", "7d"):
        yield f"stats {period}", await _timed(draw(period))
    began = time.process_time()
    await suggest()
    yield "suggest, without its check of the seals", f"{time.process_time() - began:.1f} s of CPU"


async def _timed(work):
    began, cpu, stall = time.monotonic(), time.process_time(), 0.0
    task = asyncio.create_task(work)
    while not task.done():
        asleep = time.monotonic()
        await asyncio.sleep(0.005)
        stall = max(stall, time.monotonic() - asleep - 0.005)
    task.result()
    took, cpu = time.monotonic() - began, time.process_time() - cpu
    return f"{ms(took)}, {ms(cpu)} of CPU; the loop waited {ms(stall)} at most"


def _fill(client, prefix, requests):
    start, pipeline = datetime.now(UTC) - SPAN, client.pipeline(transaction=False)
    chance = random.Random(1)
    for number in range(requests):
        at = start + SPAN * number / requests
        for serial, event in enumerate(_events(number, at, chance)):
            envelope, hash, payload = split_event(event)
            pipeline.set(prefix + payload_key(hash), payload)
            fields = {"format": FORMAT, "json": envelope}
            fields |= {"quiet": 1} if event.event == ALLOWED else {}
            pipeline.xadd(prefix + audit.TRAIL, fields, f"{audit.millis(at)}-{serial}")
        if number % 500 == 0:
            pipeline.execute()
    pipeline.execute()


def _events(number, at, chance):
    amount, waited = chance.randrange(1, 1000), chance.expovariate(1 / 300)
    approver, tool = f"UA{chance.randrange(20)}", f"refund_{chance.randrange(10)}"
    opened = {"shown": {"arguments": {"amount": amount}}, "rule": f"rule {number % 8}"}
    decided = {"how": "vote", "waited": waited}
    steps = [("allowed", "UR", opened), ("opened", "UR", opened)]
    if amount > 950:
        steps.append(("denied", approver, decided))
    else:
        steps += [("voted", approver, {"stage": 1}), ("approved", approver, decided)]
    about = {"at": at, "request": f"R{number:05X}", "tool": tool}
    return [
        AuditEvent(event=f"request.{what}", by=by, details=details, **about)
        for what, by, details in steps
    ]

"""History, reports and seals with 1,000,000 events in the audit trail."""

import asyncio
import os
import sys
import tempfile
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psutil

from benchmarks.timing import ms
from bot.audit import indexing
from bot.audit.sealing import Sealer
from bot.directory import Person
from bot.queries import history_query, history_search
from bot.queries.history_pages import Cursor
from handlers.views.blocks import Renderer
from handlers.views.history_page import page_blocks
from nodgate import logs
from store import audit
from store.database import Store
from store.encoding import split_event
from store.records.base import FORMAT
from store.records.events import AuditEvent, payload_key
from store.redis.connection import Connection
from tests.support.redis_server import RedisServer

REQUESTS = 200_000
"""Each has five events."""
SPAN = timedelta(days=360)
KEY = "the key of this benchmark"
SEARCHES = {
    "no words": ("", None, 6),
    "a common word": ("refund", None, 6),
    "a word of the oldest request alone": ("order 5000000", None, 1),
    "an absent word": ("zebra", None, 0),
    "two common words that never meet": ("eur usd", None, 6),
    "a day long ago": (f"{datetime.now(UTC) - timedelta(days=300):%Y-%m-%d}", None, 6),
    "as one approver": ("refund", "UA7", 6),
    "as someone with no part in any": ("refund", "UZED", 0),
}
"""What is typed, by whom if not an admin, and how many rows it must find."""


class People:
    async def person(self, user):
        return Person(f"Person {user}", "member")


async def trail(_workspace):
    logs.configure("warning")
    with tempfile.TemporaryDirectory() as scratch:
        redis = RedisServer(Path(scratch), "--appendonly", "no").start()
        store = Store(Connection.to(redis.url))
        try:
            async for row in _follow(store, redis):
                yield row
            for what, search in SEARCHES.items():
                took = [await _page(store, *search) for _ in range(5)]
                yield f"1,000,000 events: a page of history, {what}, worst of 5", ms(max(took))
            async for row in _commands(redis, scratch):
                yield row
        finally:
            await store.connection.close()
            redis.kill()


async def _follow(store, redis):
    sealer = Sealer(store, key=KEY, retention=timedelta(days=365))
    await sealer.seal()
    with redis.client() as client:
        sizes = [client.info("memory")["used_memory"]]
        await asyncio.to_thread(_fill, client, store.prefix)
        sizes.append(client.info("memory")["used_memory"])
        for what, step in (
            ("Sealing", sealer.seal),
            ("Indexing", lambda: indexing.index_page(store, People())),
        ):
            began = time.monotonic()
            while await step():
                pass
            yield f"{what} 1,000,000 events", f"{time.monotonic() - began:.0f} s"
            sizes.append(client.info("memory")["used_memory"])
    grown = (f"{(sizes[step + 1] - sizes[step]) / 1e6:.0f}" for step in range(3))
    yield "Redis for 1,000,000 events / their seals / their index", " / ".join(grown) + " MB"


def _fill(client, prefix):
    start, pipeline = datetime.now(UTC) - SPAN, client.pipeline(transaction=False)
    for number in range(REQUESTS):
        at = start + SPAN * number / REQUESTS
        for serial, event in enumerate(_events(number, at)):
            envelope, hash, payload = split_event(AuditEvent.model_validate(event))
            if payload:
                pipeline.set(prefix + payload_key(hash), payload)
            fields = {"format": FORMAT, "json": envelope}
            pipeline.xadd(prefix + audit.TRAIL, fields, f"{audit.millis(at)}-{serial}")
        if number % 500 == 0:
            pipeline.execute()
    pipeline.execute()


def _events(number, at):
    requester, approver, order = f"UR{number % 200}", f"UA{number % 20}", 5_000_000 + number
    arguments = {"order": order, "amount": number % 5000, "currency": ("EUR", "USD")[number % 2]}
    shown = {"arguments": arguments, "words": f"please refund order {order}, it arrived broken"}
    steps = [
        ("opened", requester, {"shown": shown, "rule": "rule 1", "policy": "a1b2c3d4"}),
        ("voted", approver, {"stage": 1}),
        ("approved", approver, {"how": "vote", "waited": 12.5}),
        ("running", None, {}),
        ("done", None, {"outcome": f"refunded {order}"}),
    ]
    about = {"request": f"R{number:05X}", "thread": f"C1:1700000000.{number:06}", "tool": "refund"}
    return [
        {"at": at.isoformat(), "event": f"request.{what}", "by": by, "details": details, **about}
        for what, by, details in steps
    ]


async def _page(store, text, reader, rows):
    began = time.monotonic()
    wanted = history_query.parse(text, now=store.clock(), zone=UTC)
    page = await history_search.search(store, wanted, Cursor(), reader=reader)
    page_blocks(page, text, reader or "", Renderer())
    assert len(page.rows) == rows, text
    return time.monotonic() - began


async def _commands(redis, folder):
    for what, *arguments in (
        ("report, a day", "report", "--since", "301d", "--until", "300d"),
        ("report, 30 days", "report", "--since", "330d", "--until", "300d"),
        ("report, all", "report"),
        ("audit, a day", "audit", "--since", "301d", "--until", "300d"),
        ("audit --verify", "audit", "--verify"),
    ):
        seconds, megabytes, lines = await _run(redis, folder, arguments)
        printed = "" if "--verify" in arguments else f", {lines:,} lines"
        yield f"1,000,000 events: nodgate {what}", f"{seconds:.1f} s, {megabytes:.0f} MB{printed}"


async def _run(redis, folder, arguments):
    """The command's seconds, its most memory, and how many lines it printed."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("NODGATE_")}
    env |= {"REDIS_URL": redis.url, "NODGATE_SIGNING_KEY": KEY}
    env["PYTHONPATH"] = str(Path(__file__).parents[1])
    began, most = time.monotonic(), 0
    with tempfile.TemporaryFile() as out:
        process = await asyncio.create_subprocess_exec(
            sys.executable, "-m", "nodgate", *arguments, cwd=folder, env=env, stdout=out
        )
        while process.returncode is None:
            with suppress(psutil.Error):
                most = max(most, psutil.Process(process.pid).memory_info().rss)
            await asyncio.sleep(0.05)
        assert process.returncode == 0, arguments
        took = time.monotonic() - began
        out.seek(0)
        return took, most / 1e6, sum(1 for _ in out)

"""What Redis does for an approval and for a quiet call. Commands inside scripts count too."""

import asyncio
import json
import secrets
import time
from collections import Counter

import aiohttp

from benchmarks.bots import POLICY, running
from benchmarks.timing import ask_many, burst, ms

TOKEN = "benchmark-0123456789"
ENV = {"NODGATE_API_TOKENS": f"agent:{TOKEN}"}
GATES = f"""{POLICY}
api_tools: [Write, import_rows]
rules: [{{tool: Write, action: allow, quiet: true}}]
"""
APPROVALS, CALLS, CALLERS = 10, 3000, 50
WHERE = {"folder": "/src/shop", "root": "/src/shop", "home": "/home/ana", "branch": "main"}
ROWS = [{"n": number, "sku": f"A{number % 9}"} for number in range(9600)]


class Meter:
    """Counts what Redis does from now on, less what a bot at rest has it do in that time."""

    def __init__(self, bot):
        self._bot = bot

    async def start(self):
        first, began = self._read()[0], time.monotonic()
        await asyncio.sleep(4)
        (self._calls, self._memory), self._began = self._read(), time.monotonic()
        self._idle = {name: n / (self._began - began) for name, n in (self._calls - first).items()}
        return self

    def each(self, count):
        """The commands by name, and the bytes that stay, for each of so many."""
        (calls, memory), took = self._read(), time.monotonic() - self._began
        calls.subtract(self._calls)
        busy = {name: (n - self._idle.get(name, 0) * took) / count for name, n in calls.items()}
        return Counter(busy), (memory - self._memory) / count

    def _read(self):
        with self._bot.redis.client() as redis:
            stats, memory = redis.info("commandstats"), redis.info("memory")
        calls = Counter({name.removeprefix("cmdstat_"): s["calls"] for name, s in stats.items()})
        return calls, memory["used_memory"] - memory["mem_clients_normal"]


async def approval(workspace):
    """One at a time, so that no two share a worker's look at the queue."""
    async with running("nodgate", workspace) as bot:
        await burst(workspace, bot, await ask_many(workspace, bot, 1))
        meter = await Meter(bot).start()
        for _ in range(APPROVALS):
            await burst(workspace, bot, await ask_many(workspace, bot, 1))
            await workspace.quiet()
        calls, _ = meter.each(APPROVALS)
    most = ", ".join(f"{count:.0f} {name.upper()}" for name, count in calls.most_common(8))
    yield "Redis commands for an approval with two DMs", f"{calls.total():.0f} ({most})"


async def quiet(workspace):
    async with (
        running("nodgate", workspace, policy=GATES, env=ENV) as bot,
        aiohttp.ClientSession(headers={"Authorization": f"Bearer {TOKEN}"}) as http,
    ):

        async def call(count, arguments, tool="Write"):
            for _ in range(count):
                names = {"key": secrets.token_hex(16), "claimant": secrets.token_hex(12)}
                body = json.dumps(names | {"tool": tool, "requester": "UANA", "workspace": WHERE})
                body = f'{body[:-1]}, "arguments": {arguments}}}'
                async with http.post(f"{bot.url}/v1/requests", data=body) as answer:
                    assert answer.status == 201, await answer.text()
                    await answer.read()

        for size in (100, 10_000):
            write = json.dumps(
                {"file_path": "/src/shop/cart.py", "content": "x = 1\n" * (size // 6)}
            )
            await asyncio.gather(*(call(2, write) for _ in range(CALLERS)))
            meter, began, cpu = await Meter(bot).start(), time.monotonic(), bot.cpu_seconds()
            await asyncio.gather(*(call(CALLS // CALLERS, write) for _ in range(CALLERS)))
            rate, cpu = CALLS / (time.monotonic() - began), bot.cpu_seconds() - cpu
            await asyncio.sleep(3)  # Until they are sealed.
            calls, kept = meter.each(CALLS)
            what = f"Quiet writes of {size:,} bytes"
            yield f"{what}, each", f"{calls.total():.1f} commands, {kept:,.0f} bytes kept"
            yield (
                f"{what}, {CALLERS} callers",
                f"{rate:,.0f} a second, {ms(cpu / CALLS)} of CPU each",
            )
        rows = json.dumps({"rows": ROWS})
        for tool, kind in (("Write", "quiet"), ("import_rows", "asked")):
            presses, cpu = await ask_many(workspace, bot, 10), bot.cpu_seconds()
            big = asyncio.gather(*(call(1, rows, tool) for _ in range(30)))
            _, acks = await burst(workspace, bot, presses, over=2)
            await big
            await workspace.quiet(2)
            what = f"30 {kind} calls of {len(rows) // 1000} kB at once: slowest ack; CPU for each"
            yield what, f"{ms(max(acks))}; {ms((bot.cpu_seconds() - cpu) / 30)}"

"""What Redis does for an approval and for a quiet call. Commands inside scripts count too."""

import asyncio
import itertools
import json
import secrets
import time
from collections import Counter
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from statistics import median

import aiohttp

from benchmarks.bots import POLICY, running
from benchmarks.timing import ask_many, burst, ms

TOKEN = "benchmark-0123456789"
ENV = {"NODGATE_API_TOKENS": f"agent:{TOKEN}"}
GATES = f"""{POLICY}
api_tools: [Write, import_rows]
rules: [{{tool: Write, action: allow, quiet: true}}]
"""
RECIPE = Path(__file__).parents[1] / "examples/coding/approvals.yaml"
AS_THE_HOOK = {"session": "one", "attended": True, "supervised": True, "timeout": 540}
APPROVALS, CALLS, ROUNDS, CALLERS = 10, 2000, 5, 50
_NUMBERS = itertools.count(1)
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


def _write(number, size):
    arguments = {"file_path": f"/src/shop/cart{number}.py", "content": "x = 1\n" * (size // 6)}
    return {"tool": "Write", "arguments": arguments}


def _read(number):
    return {"tool": "Read", "arguments": {"file_path": f"/src/shop/cart{number}.py"}} | AS_THE_HOOK


def _command(number):
    arguments = {"command": f"git log --oneline -{number} | head -20", "description": "See commits"}
    return {"tool": "Bash", "arguments": arguments} | AS_THE_HOOK


@asynccontextmanager
async def _calling(workspace, policy):
    """Gives a bot, and a function that asks it for calls, one after another."""
    async with (
        running("nodgate", workspace, policy=policy, env=ENV) as bot,
        aiohttp.ClientSession(headers={"Authorization": f"Bearer {TOKEN}"}) as http,
    ):

        async def call(bodies):
            for body in bodies:
                async with http.post(f"{bot.url}/v1/requests", data=body) as answer:
                    assert answer.status == 201, await answer.text()
                    await answer.read()

        yield bot, call


def _bodies(make, callers, each):
    """Made beforehand, since the callers share the machine with the bot."""

    def body():
        names = {"key": secrets.token_hex(16), "claimant": secrets.token_hex(12)}
        return json.dumps(names | {"requester": "UANA", "workspace": WHERE} | make(next(_NUMBERS)))

    return [[body() for _ in range(each)] for _ in range(callers)]


async def quiet(workspace):
    recipe = RECIPE.read_text().replace("ada@example.com", "UADA").replace('"@oncall"', "UBEN")
    loads = {
        "writes of 100 bytes": (GATES, partial(_write, size=100)),
        "writes of 10 kB": (GATES, partial(_write, size=10_000)),
        "reads under the recipe": (recipe, _read),
        "commands under the recipe": (recipe, _command),
    }
    for what, (policy, make) in loads.items():
        async with _calling(workspace, policy) as (bot, call):
            await asyncio.gather(*map(call, _bodies(make, CALLERS, 4)))
            meter, rates, cpu = await Meter(bot).start(), [], bot.cpu_seconds()
            for _ in range(ROUNDS):
                bodies, began = _bodies(make, CALLERS, CALLS // CALLERS), time.monotonic()
                await asyncio.gather(*map(call, bodies))
                rates.append(CALLS / (time.monotonic() - began))
            await asyncio.sleep(3)  # Until they are sealed.
            calls, kept = meter.each(CALLS * ROUNDS)
            cpu = (bot.cpu_seconds() - cpu) / CALLS / ROUNDS
        yield f"Quiet {what}, each", f"{calls.total():.1f} commands, {kept:,.0f} bytes kept"
        rate = f"{median(rates):,.0f} a second ({min(rates):,.0f} to {max(rates):,.0f})"
        yield f"Quiet {what}, {CALLERS} callers", f"{rate}, {cpu * 1000:.2f} ms of CPU each"


async def big_calls(workspace):
    async with _calling(workspace, GATES) as (bot, call):
        for tool, kind in (("Write", "quiet"), ("import_rows", "asked")):
            bodies = _bodies(
                lambda _, tool=tool: {"tool": tool, "arguments": {"rows": ROWS}}, 30, 1
            )
            presses, cpu = await ask_many(workspace, bot, 10), bot.cpu_seconds()
            big = asyncio.gather(*map(call, bodies))
            _, acks = await burst(workspace, bot, presses, over=2)
            await big
            await workspace.quiet(2)
            size = len(bodies[0][0]) // 1000
            what = f"30 {kind} calls of {size} kB at once: slowest ack; CPU for each"
            yield what, f"{ms(max(acks))}; {ms((bot.cpu_seconds() - cpu) / 30)}"

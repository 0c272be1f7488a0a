"""nodgate alone under load: acks, a long thread, memory over time, and start-up."""

import asyncio
import random
import sys
import time
from collections import defaultdict
from functools import partial
from itertools import product
from pathlib import Path
from statistics import median

from benchmarks.bots import running
from benchmarks.timing import ask_many, burst, ms, percentile


async def press_until_acked(send, repeated, bot, press):
    """Press again while it is refused or has no ack within Slack's 3 s, as people do."""
    began = time.monotonic()
    for _ in range(10):
        try:
            async with asyncio.timeout(3):
                await send(bot, press)
                return time.monotonic() - began
        except (RuntimeError, TimeoutError):
            repeated.append(press)
        await asyncio.sleep(random.uniform(1, 3))  # To read that it did not count.
    raise RuntimeError("Ten presses of one button got no ack.")


async def acks(workspace):
    ways = {"Socket Mode": workspace.press_over_socket, "HTTP": workspace.press}
    paces = {"in the same instant": 0, "within one second": 1}
    worst, repeated = defaultdict(list), []
    async with (
        running("nodgate", workspace, socket=True) as bot,
        running("bolt", workspace) as bolt,
    ):
        for _, way, pace in product(range(5), ways, paces):
            presses = await ask_many(workspace, bot, 500)
            if way == "HTTP" and not paces[pace]:
                took = await asyncio.gather(*(workspace.press(bolt, one) for _, one in presses))
                worst[f"Bolt alone, {way}, {pace}"].append(percentile(took, 0.99))
            thinking = [workspace.new_name() for _ in range(200)]
            for name in thinking:
                await workspace.mention(bot, f"think {name}")
            await workspace.quiet()
            send = partial(press_until_acked, ways[way], repeated)
            _, took = await burst(workspace, bot, presses, over=paces[pace], send=send)
            worst[f"{way}, {pace}, 200 turns waiting"].append(percentile(took, 0.99))
            for name in thinking:
                await workspace.reply(name)
    for how, runs in worst.items():
        yield (
            f"Ack p99 of 500 presses: {how}",
            f"{ms(median(runs))} ({ms(min(runs))} to {ms(max(runs))})",
        )
    yield "Further presses that the 10,000 needed", len(repeated)


async def long_thread(workspace):
    async with running("nodgate", workspace) as bot:
        thread, took = None, []
        for _ in range(1000):
            name, began = workspace.new_name(), time.monotonic()
            ts = await workspace.mention(bot, f"{'word ' * 60}say {name}", thread)
            took.append(await workspace.reply(name) - began)
            thread = thread or ts
        for first in (0, 300, 600, 950):
            yield (
                f"Turns {first + 1} to {first + 50} of a thread, p50",
                ms(median(took[first : first + 50])),
            )


async def memory(workspace):
    async with running("nodgate", workspace) as bot:
        for done in range(500, 10_001, 500):
            presses = await ask_many(workspace, bot, 500)
            for start in range(0, 500, 100):
                await burst(workspace, bot, presses[start : start + 100])
            if done in (1000, 5000, 10_000):
                await workspace.quiet()
                yield f"Process after {done:,} approvals", f"{bot.megabytes():.0f} MB"


async def cost(workspace):
    """What one approval takes, from the mention to the last update."""

    def spent(bot):
        with bot.redis.client() as redis:
            info, keys = redis.info(), ["{nodgate}:audit", *redis.keys("{nodgate}:payload:*")]
            audit = sum(redis.memory_usage(key, samples=0) for key in keys)
        cpu = info["used_cpu_sys"] + info["used_cpu_user"]
        return bot.cpu_seconds(), cpu, info["used_memory"] - audit, audit

    async with running("nodgate", workspace) as bot:
        marks = []
        for count in (100, 1000):
            for _ in range(count // 100):
                await burst(workspace, bot, await ask_many(workspace, bot, 100))
            await workspace.quiet()
            marks.append(spent(bot))
        ours, redis, records, audit = ((b - a) / 1000 for a, b in zip(*marks, strict=True))
        yield "CPU for each approval, nodgate / Redis", f"{ms(ours)} / {ms(redis)}"
        yield "Redis for each, records / audit", f"{records / 1e3:.1f} / {audit / 1e3:.1f} kB"


async def start_up(_):
    took = []
    for _ in range(11):
        began = time.monotonic()
        program = Path(sys.executable).with_name("nodgate")
        process = await asyncio.create_subprocess_exec(
            program, "--help", stdout=asyncio.subprocess.DEVNULL
        )
        assert await process.wait() == 0
        took.append(time.monotonic() - began)
    yield "nodgate --help, p50", ms(median(took))

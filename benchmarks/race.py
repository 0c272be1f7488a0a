"""nodgate, Agno and the floor side by side. They take turns, so that noise hits all alike."""

from collections import Counter, defaultdict
from contextlib import AsyncExitStack
from itertools import product
from statistics import median

from benchmarks.bots import running
from benchmarks.timing import ask_many, burst, ms, percentile, press_to_start

ROUNDS, SINGLES, BURST = 5, 30, 100


async def race(workspace, peer_python):
    names = ["nodgate", "floor", *(["agno"] if peer_python else [])]
    latencies, rates, calls = defaultdict(list), defaultdict(list), defaultdict(Counter)
    async with AsyncExitStack() as stack:
        bots = {
            name: await stack.enter_async_context(running(name, workspace, peer_python=peer_python))
            for name in names
        }
        for bot in bots.values():
            await burst(workspace, bot, await ask_many(workspace, bot, 20))  # To warm up.
        for _ in range(ROUNDS):
            presses = {
                name: await ask_many(workspace, bots[name], SINGLES + BURST) for name in names
            }
            for _, name in product(range(SINGLES), names):
                workspace.calls.clear()
                latencies[name] += await press_to_start(
                    workspace, bots[name], [presses[name].pop()]
                )
                calls[name] += workspace.calls
            for name in names:
                seconds, _ = await burst(workspace, bots[name], presses[name])
                rates[name].append(BURST / seconds)
                await workspace.quiet()
    for name in names:
        took, rate = latencies[name], rates[name]
        yield (
            f"{name}: press to tool start, p50 / p95",
            f"{ms(median(took))} / {ms(percentile(took, 0.95))}",
        )
        yield (
            f"{name}: burst of {BURST}, a second",
            f"{median(rate):.0f} ({min(rate):.0f} to {max(rate):.0f})",
        )
        yield (
            f"{name}: Slack calls after a press",
            ", ".join(f"{n / len(took):.2g} {m}" for m, n in calls[name].items()),
        )

"""nodgate, Agno and the floor side by side. They take turns, so that noise hits all alike."""

from collections import defaultdict
from contextlib import AsyncExitStack
from statistics import median

from benchmarks.bots import running
from benchmarks.timing import ask_many, burst, ms, percentile, press_to_start

ROUNDS, SINGLES, BURST = 5, 40, 100


async def race(workspace, peer_python):
    names = ["nodgate", "floor", *(["agno"] if peer_python else [])]
    latencies, rates, calls = defaultdict(list), defaultdict(list), {}
    async with AsyncExitStack() as stack:
        bots = {
            name: await stack.enter_async_context(running(name, workspace, peer_python=peer_python))
            for name in names
        }
        for bot in bots.values():
            await burst(workspace, bot, await ask_many(workspace, bot, 20))  # To warm up.
        for _ in range(ROUNDS):
            for name, bot in bots.items():
                presses = await ask_many(workspace, bot, SINGLES + BURST)
                workspace.calls.clear()
                latencies[name] += await press_to_start(workspace, bot, presses[:SINGLES])
                await workspace.quiet()
                calls[name] = {method: count / SINGLES for method, count in workspace.calls.items()}
                seconds, _ = await burst(workspace, bot, presses[SINGLES:])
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
            ", ".join(f"{n:g} {m}" for m, n in calls[name].items()),
        )

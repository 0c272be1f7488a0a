"""python -m benchmarks [--peer PYTHON] [PART ...]"""

import argparse
import asyncio
from functools import partial
from pathlib import Path

from benchmarks import asks, commands, limits, load
from benchmarks.figures import figures
from benchmarks.hook import hook
from benchmarks.race import race
from benchmarks.scale import scale
from benchmarks.trail import trail
from benchmarks.workspace import Workspace


async def main():
    parser = argparse.ArgumentParser()
    parser.add_argument(
        "--peer", type=Path, help="a Python that has Agno; without it, Agno is left out"
    )
    parser.add_argument("--calls", type=Path, help="a file of coding agents' calls, for asks")
    parser.add_argument("parts", nargs="*", help="as in docs/performance.md; all by default")
    options = parser.parse_args()
    peer = {"peer_python": options.peer and options.peer.absolute()}
    parts = {
        "limits": partial(limits.at_thirty, **peer),
        "rate": partial(limits.highest_rate, **peer),
        "surges": limits.surges,
        "outage": limits.after_an_outage,
        "fanout": limits.redis_work,
        "race": partial(race, **peer),
        "acks": load.acks,
        "scale": scale,
        "thread": load.long_thread,
        "memory": load.memory,
        "cost": load.cost,
        "commands": commands.approval,
        "quiet": commands.quiet,
        "big": commands.big_calls,
        "trail": trail,
        "figures": figures,
        "hook": hook,
        "asks": partial(asks.shares, file=options.calls),
        "start": load.start_up,
    }
    if unknown := set(options.parts) - parts.keys():
        parser.error(f"no such part: {', '.join(unknown)}")
    for name in options.parts or parts:
        async with Workspace() as workspace:
            async for what, figure in parts[name](workspace):
                print(f"| {what} | {figure} |", flush=True)


asyncio.run(main())

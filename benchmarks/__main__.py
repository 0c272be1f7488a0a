"""python -m benchmarks [--peer PYTHON] [PART ...]"""

import argparse
import asyncio
from functools import partial
from pathlib import Path

from benchmarks import load
from benchmarks.race import race
from benchmarks.scale import scale
from benchmarks.workspace import Workspace


async def main():
    parser = argparse.ArgumentParser()
    parser.add_argument(
        "--peer", type=Path, help="a Python that has Agno; without it, Agno is left out"
    )
    parser.add_argument(
        "parts", nargs="*", help="race, acks, scale, thread, memory, cost or start; all by default"
    )
    options = parser.parse_args()
    parts = {
        "race": partial(race, peer_python=options.peer and options.peer.absolute()),
        "acks": load.acks,
        "scale": scale,
        "thread": load.long_thread,
        "memory": load.memory,
        "cost": load.cost,
        "start": load.start_up,
    }
    if unknown := set(options.parts) - parts.keys():
        parser.error(f"no such part: {', '.join(unknown)}")
    for name in options.parts or parts:
        async with Workspace() as workspace:
            async for what, figure in parts[name](workspace):
                print(f"| {what} | {figure} |", flush=True)


asyncio.run(main())

"""`python -m tests.chaos`: exits with 1 if the checker finds a promise broken."""

import argparse
import asyncio
import logging
import shutil
import sys
import tempfile
import time
from pathlib import Path

from tests.chaos.storm import REPLICAS, Storm


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="odd: Socket Mode; even: signed HTTP")
    parser.add_argument("--size", type=int, default=2000, help="the least number of approvals")
    parser.add_argument("--journal-off", action="store_true", help="show that the checker can fail")
    given = parser.parse_args()
    logging.getLogger("nodgate.client").setLevel(logging.ERROR)  # It warns of each retry.
    folder, start = Path(tempfile.mkdtemp(prefix="nodgate-chaos-")), time.monotonic()
    storm = Storm(folder, seed=given.seed, size=given.size, journal=not given.journal_off)
    print(f"Seed {given.seed}, {REPLICAS} replicas; their logs are in {folder}", flush=True)
    verdict = asyncio.run(storm.run())
    print(f"{storm.approvals} approvals in {time.monotonic() - start:.0f} s")
    sections = {
        "Dealt": dict(sorted(storm.dealt.items())),
        "Cards": {**verdict.outcomes, "twins": verdict.twins},
        "Found": {
            fault: f"{len(names)}  {' '.join(names[:5])}" for fault, names in verdict.faults.items()
        },
    }
    for title, rows in sections.items():
        print(title, *(f"  {name:<32}{value}".rstrip() for name, value in rows.items()), sep="\n")
    if verdict.found:
        sys.exit(1)
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()

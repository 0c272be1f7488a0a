import asyncio
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.api.kit import TOKENS, Api, Receiver, session
from tests.support.world import ROOT


@pytest.fixture
async def api(world):
    world.faults.add("api.failed")
    async with session() as http:
        yield Api(world, http)


@pytest.fixture
async def receiver():
    async with Receiver() as listening:
        yield listening


@pytest.fixture
async def job(world):
    """Starts a program as CI would: it has the API's address and a token, and no other setting."""
    started = []

    async def start(*command, stdin=asyncio.subprocess.DEVNULL, **env):
        given = {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "PYTHONPATH": str(ROOT),
            "NODGATE_TOKEN": TOKENS["ci"],
            "NODGATE_URL": world.replicas[-1].url if world.replicas else "",
            "CHANNEL": "COPS",
        }
        pipe = asyncio.subprocess.PIPE
        process = await asyncio.create_subprocess_exec(
            *map(str, command),
            cwd=world.folder,
            env=given | env,
            stdin=stdin,
            stdout=pipe,
            stderr=pipe,
            start_new_session=True,
            # A suite that runs in the background inherits an ignored Ctrl-C.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        started.append(process)
        return process

    yield start
    for process in started:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        await process.wait()

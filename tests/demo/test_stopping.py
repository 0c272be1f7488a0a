"""Ctrl-C at the worst moments, which a busy machine makes likely."""

import asyncio
import subprocess
import sys

import pytest

from nodgate.demo.hosts import Host
from store.errors import NodgateError
from tests.demo.conftest import ROOT

STALLED = """
import asyncio, contextlib, signal, time
from nodgate.demo.running import _until_stopped

async def work():
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(0.001):
            signal.raise_signal(signal.SIGINT)
            time.sleep(0.01)
            await asyncio.Event().wait()

print("ran on" if asyncio.run(_until_stopped(work())) else "stopped")
"""


class SlowToStop(Host):
    _crash_in_words = "crashed"

    def __init__(self):
        super().__init__()
        self.cleaning, self.may_finish, self.clean = asyncio.Event(), asyncio.Event(), False

    async def _run(self):
        try:
            await asyncio.Event().wait()
        finally:
            self.cleaning.set()
            await self.may_finish.wait()
            self.clean = True


@pytest.mark.slow
def test_a_signal_that_comes_together_with_a_time_out_is_not_lost():
    said = subprocess.check_output([sys.executable, "-c", STALLED], cwd=ROOT, text=True)
    assert said == "stopped\n"


async def test_a_stop_during_a_restart_lets_the_old_bot_clean_up_and_starts_no_new_one():
    host = SlowToStop()
    host.start()
    crashing = asyncio.create_task(host.crash())
    await host.cleaning.wait()

    asyncio.get_running_loop().call_soon(host.may_finish.set)
    await host.close()

    assert (await crashing, host.clean) == ("crashed", True)
    with pytest.raises(NodgateError, match="stopping"):
        host.start()

"""A `nodgate` command as a real process, forked from a parent that has done the slow imports."""

import asyncio
import gc
import multiprocessing
import os
import signal
import sys
from contextlib import suppress

_IMPORTS = [
    "pytest",
    "agent_framework.openai",
    "openai",
    "nodgate.cli.app",
    "nodgate.server.process",
    "nodgate.server.assembly",
    "tests.support.agent",
    __name__,
]


class Forked:
    """Has as much of asyncio's `Process` as the tests use. `out` and `err` are files."""

    def __init__(self, arguments, *, folder, env, out, err):
        for file in (out, err):
            file.touch()
        forks = multiprocessing.get_context("forkserver")
        forks.set_forkserver_preload(_IMPORTS)
        given = (list(map(str, arguments)), folder, env, out, err)
        self._process = forks.Process(target=_run, args=given, daemon=True)
        self._process.start()

    @property
    def returncode(self):
        return self._process.exitcode

    def send_signal(self, number):
        if self.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(self._process.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    async def wait(self):
        while self.returncode is None:  # noqa: ASYNC110
            await asyncio.sleep(0.02)
        return self.returncode


def _run(arguments, folder, env, out, err):
    from nodgate.cli import main

    gc.freeze()  # Or a collection would walk, and so copy, all that the parent has imported.
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    for number, file in ((1, out), (2, err)):
        os.dup2(os.open(file, os.O_WRONLY | os.O_APPEND), number)
    sys.argv = ["nodgate", *arguments]
    main()

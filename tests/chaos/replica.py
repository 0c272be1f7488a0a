"""A replica that is a real `nodgate run`, forked from a parent that has done the imports."""

import asyncio
import multiprocessing
import os
import re
import secrets
import signal
import sys
from contextlib import suppress

from tests.support.world import POLICY, ROOT

AGENT = f"{ROOT}/tests/chaos/agent.py:build"
_IMPORTS = [
    "pytest",
    "nodgate.cli",
    "nodgate.server.process",
    "nodgate.server.assembly",
    "tests.support.agent",
    __name__,
]


class Replica:
    """Joins `world.replicas`, so the world kills it and reads its log."""

    def __init__(self, world, *, policy=POLICY, http=False, **env):
        self.world, self.http, self.url = world, http, None
        self.log = world.folder / f"bot-{secrets.token_hex(4)}.log"
        self.log.touch()
        if not (policy_file := world.folder / "approvals.yaml").exists():
            policy_file.write_text(policy)
        inherited = {n: v for n, v in os.environ.items() if n in ("PATH", "HOME", "TMPDIR")}
        env = (
            inherited
            | world.environment(http=http)
            | {"EFFECTS": str(world.folder / "effects")}
            | env
        )
        forks = multiprocessing.get_context("forkserver")
        forks.set_forkserver_preload(_IMPORTS)
        self._process = forks.Process(target=_run, args=(world.folder, env, self.log), daemon=True)
        self._process.start()
        world.replicas.append(self)

    async def ready(self):
        async def port():
            log = self.log.read_text()
            found = re.search(r'"port": (\d+).*"server.ready"', log)
            if not found and self.exit_code is not None:
                raise ChildProcessError(self.log.read_text())
            return found

        self.url = f"http://127.0.0.1:{(await self.world.eventually(port, timeout=90))[1]}"
        if self.http:
            self.world.slack.http_targets.append(f"{self.url}/slack/events")
        return self

    @property
    def exit_code(self):
        return self._process.exitcode

    def signal(self, number):
        if self.exit_code is None:
            with suppress(ProcessLookupError):
                os.kill(self._process.pid, number)

    async def exited(self):
        while self.exit_code is None:  # noqa: ASYNC110
            await asyncio.sleep(0.02)
        with suppress(ValueError):
            self.world.replicas.remove(self)
        with suppress(ValueError):
            self.world.slack.http_targets.remove(f"{self.url}/slack/events")
        return self.exit_code

    async def kill(self):
        self.signal(signal.SIGKILL)
        await self.exited()


def _run(folder, env, log):
    from nodgate.cli import main

    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    output = os.open(log, os.O_WRONLY | os.O_APPEND)
    os.dup2(output, 1)
    os.dup2(output, 2)
    sys.argv = ["nodgate", "run", AGENT]
    main()

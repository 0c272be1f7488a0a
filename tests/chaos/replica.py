"""A replica that is a real `nodgate run`, with the agent of the chaos tests."""

import os
import re
import secrets
import signal
from contextlib import suppress

from tests.support.forks import Forked
from tests.support.world import POLICY, ROOT

AGENT = f"{ROOT}/tests/chaos/agent.py:build"


class Replica:
    """Joins `world.replicas`, so the world kills it and reads its log."""

    def __init__(self, world, *, policy=POLICY, http=False, **env):
        self.world, self.http, self.url = world, http, None
        self.log = world.folder / f"bot-{secrets.token_hex(4)}.log"
        if not (policy_file := world.folder / "approvals.yaml").exists():
            policy_file.write_text(policy)
        inherited = {n: v for n, v in os.environ.items() if n in ("PATH", "HOME", "TMPDIR")}
        env = (
            inherited
            | world.environment(http=http)
            | {"EFFECTS": str(world.folder / "effects")}
            | env
        )
        self._process = Forked(
            ("run", AGENT), folder=world.folder, env=env, out=self.log, err=self.log
        )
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
        return self._process.returncode

    def signal(self, number):
        self._process.send_signal(number)

    async def exited(self):
        await self._process.wait()
        with suppress(ValueError):
            self.world.replicas.remove(self)
        with suppress(ValueError):
            self.world.slack.http_targets.remove(f"{self.url}/slack/events")
        return self.exit_code

    async def kill(self):
        self.signal(signal.SIGKILL)
        await self.exited()

"""Starting each contender as a process of its own, with a fresh, durable store."""

import asyncio
import os
import sys
import tempfile
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.workspace import SECRET, TOKEN
from tests.support.redis_server import RedisServer, free_port

CONTENDERS = Path(__file__).parent / "contenders"
POLICY = """
admins: UADA
defaults: {approvers: [UBEN, UCY], remind: 12h, expire: 30d, escalate: {after: 20d, to: admins}}
"""


@dataclass
class Bot:
    url: str
    events_url: str
    presses_url: str
    folder: Path
    process: psutil.Process
    redis: RedisServer
    child: asyncio.subprocess.Process

    async def stop(self):
        self.child.terminate()
        await self.child.wait()

    def tool_starts(self):
        """By name. Raises if a tool ran twice."""
        lines = [line.split() for line in (self.folder / "effects").read_text().splitlines()]
        starts = {name: float(at) for name, at in lines}
        assert len(starts) == len(lines), "a tool ran twice"
        return starts

    def cpu_seconds(self):
        return sum(self.process.cpu_times()[:2])

    def megabytes(self):
        return self.process.memory_info().rss / 1e6


@asynccontextmanager
async def running(
    name,
    workspace,
    *,
    peer_python=None,
    wrapper=(),
    socket=False,
    policy=POLICY,
    env=(),
    after=None,
):
    """Start a contender, unpaced unless `env` says otherwise, on the Redis of the bot `after`."""
    command = {
        "nodgate": [
            sys.executable,
            *wrapper,
            "-m",
            "nodgate",
            "run",
            f"{CONTENDERS}/agent.py:agent",
        ],
        "floor": [sys.executable, CONTENDERS / "floor.py"],
        "bolt": [sys.executable, CONTENDERS / "bolt.py"],
        "agno": [peer_python, CONTENDERS / "peer.py"],
    }[name]
    with tempfile.TemporaryDirectory() as scratch:
        folder, port = Path(scratch), free_port()
        durable = ("--appendonly", "yes", "--appendfsync", "always")
        redis = after.redis if after else RedisServer(folder / "redis", *durable).start()
        (folder / "effects").touch()
        (folder / "approvals.yaml").write_text(policy)
        ours = ("SLACK_", "NODGATE_", "HOST")
        given = dict(env)
        env = {name: value for name, value in os.environ.items() if not name.startswith(ours)} | {
            "SLACK_BOT_TOKEN": TOKEN,
            "SLACK_SIGNING_SECRET": SECRET,
            "SLACK_API_URL": workspace.api_url,
            "REDIS_URL": redis.url,
            "PORT": str(port),
            "EFFECTS": str(folder / "effects"),
            "NODGATE_TURNS_PER_MINUTE": "1000000",
            "NODGATE_OPEN_REQUESTS": "1000000",
            "AGNO_TELEMETRY": "false",
            "NODGATE_SLACK_LIMITS": "off",
            **given,
        }
        env |= {"SLACK_APP_TOKEN": "xapp-benchmark"} if socket else {}
        with (folder / "log").open("w") as log:
            process = await asyncio.create_subprocess_exec(
                *command, cwd=folder, env=env, stdout=log, stderr=log
            )
        try:
            await _listening(port, process, folder / "log")
            url = f"http://127.0.0.1:{port}"
            presses = "interactions" if name == "agno" else "events"
            yield Bot(
                url,
                f"{url}/slack/events",
                f"{url}/slack/{presses}",
                folder,
                psutil.Process(process.pid),
                redis,
                process,
            )
        finally:
            with suppress(ProcessLookupError):
                process.terminate()
            await process.wait()
            if not after:
                redis.kill()


async def _listening(port, process, log):
    while process.returncode is None:
        with suppress(OSError):
            _, writer = await asyncio.open_connection("127.0.0.1", port)
            writer.close()
            return
        await asyncio.sleep(0.1)
    raise RuntimeError(log.read_text())

"""The whole bot, between the sandbox and a real Redis, as tests tell stories about it."""

import asyncio
import io
import json
import os
import re
import secrets
import signal
import sys
import tempfile
from contextlib import AsyncExitStack
from datetime import timedelta
from pathlib import Path

import aiohttp

from bot.limits import Limits
from bot.policy.loader import load_policy
from nodgate import logs
from nodgate.manifest import manifest
from nodgate.sandbox import Sandbox
from nodgate.server import startup
from nodgate.server.assembly import serving
from nodgate.settings import Settings
from store import audit
from store.database import Store
from store.lanes import GROUPS, is_at_rest, parked
from store.records.requests import Request
from store.redis.connection import Connection
from tests.support import agent as test_agent
from tests.support.forks import Forked
from tests.support.models import ScriptedModel
from tests.support.redis_server import free_port

ROOT = Path(__file__).parents[2]
POLICY = """
admins: [UADA]
defaults:
  approvers: ["@oncall"]
  remind: 10m
  escalate:
    - {after: 30m, to: [ULEAD]}
  expire: 1d
"""
"""Ana asks. Ben and Cy are on call; then comes Lead; Ada is the admin. Zed is nobody."""
QUICK = {"tick": timedelta(milliseconds=20), "backoff": timedelta(milliseconds=10)}


def call(tool, /, **arguments):
    """What to type so that the scripted model makes this call."""
    return f"!{tool} {json.dumps(arguments)}"


class InProcess:
    """A replica on the test's own event loop."""

    async def start(self, world, settings, agent, limits):
        self._stack = AsyncExitStack()
        try:
            store = await self._stack.enter_async_context(startup.open_store(settings))
            policy = load_policy(settings.nodgate_policy)
            self.server = await self._stack.enter_async_context(
                serving(settings, store, agent, policy, limits)
            )
        except BaseException:
            await self._stack.aclose()
            raise
        self.server.grace = 0
        self.url = f"http://127.0.0.1:{self.server.port}"
        return self

    async def kill(self):
        await self._stack.aclose()


class Process:
    """A replica that is a real `nodgate run`."""

    async def start(self, world, agent, env):
        port = free_port()
        self.url, self.log = f"http://127.0.0.1:{port}", world.folder / f"bot-{port}.log"
        env = env | {"PORT": str(port)}
        self.process = await world.spawn("run", agent, env=env, out=self.log, err=self.log)
        try:
            await world.eventually(self._ready, timeout=60)
        except BaseException:
            await self.kill()
            raise
        return self

    async def _ready(self):
        assert self.process.returncode is None, self.log.read_text()
        return "server.ready" in self.log.read_text()

    def signal(self, number):
        self.process.send_signal(number)

    async def kill(self):
        if self.process.returncode is None:
            self.signal(signal.SIGKILL)
        await self.process.wait()


class _Store(Store):
    def __init__(self, connection, namespace, replicas):
        super().__init__(connection, namespace)
        self._replicas = replicas

    async def advance(self, by):
        """The replicas on this loop learn the new time at once, and not at their next tick."""
        await super().advance(by)
        for replica in [one for one in self._replicas if isinstance(one, InProcess)]:
            await replica.server.context.store.load()


class World:
    def __init__(self, redis_url, folder):
        self.folder, self.redis_url, self.namespace = folder, redis_url, secrets.token_hex(4)
        self.model, self.replicas = ScriptedModel(), []
        self.store = _Store(Connection.to(redis_url), self.namespace, self.replicas)
        self.faults = {"lane.failed", "listener.failed", "listener.malformed", "turn.not_closed"}
        self.faults |= {"screens.failed", "timers.failed"}
        """Log events that fail the test, unless it removes those that it provokes."""
        self.slack = box = Sandbox(manifest(), now=self.store.clock)
        box.resend_delays = (0.0, 0.5, 2.0)
        everyone = ["ana", "ben", "cy", "lead", "ada", "zed", "fin", "fay"]
        for handle in everyone:
            box.add_person(handle, name=handle.title())
        box.add_group("oncall", ["ben", "cy"])
        box.add_group("finance", ["fin", "fay"])
        box.add_channel("ops", [handle for handle in everyone if handle != "lead"])

    async def __aenter__(self):
        self._log = io.StringIO()
        logs.configure("debug", stream=self._log)
        await self.store.open()
        await self.slack.start()
        return self

    async def __aexit__(self, *failure):
        await self.kill()
        await self.slack.stop()
        await self.store.connection.close()
        print(self.logs[-20_000:])  # pytest shows it if the test failed
        assert self.slack.violations == []
        assert not [event for event in self.faults if f'"{event}"' in self.logs]

    # The bot

    async def start(self, policy=POLICY, *, agent=None, http=False, env=None, **limits):
        """Add a replica. An `agent` given as "file.py:name" runs in a process of its own."""
        self._last = {"policy": policy, "agent": agent, "http": http, "env": env, **limits}
        (self.folder / "approvals.yaml").write_text(policy, encoding="utf-8")
        env = self.environment(http=http) | (env or {})
        if isinstance(agent, str):
            replica = await Process().start(self, str(ROOT / agent), env)
        else:
            if retention := limits.pop("retention", None):
                env["NODGATE_RETENTION"] = f"{retention.days}d"
            settings = Settings(**{k.lower(): v for k, v in env.items()})
            agent = agent or test_agent.build(self.model)
            replica = await InProcess().start(self, settings, agent, Limits(**QUICK | limits))
        self.replicas.append(replica)
        if http:
            self.slack.http_targets.append(f"{replica.url}/slack/events")
        else:
            await self.until(lambda: self.slack.connections >= len(self.replicas))
        return replica

    async def kill(self):
        """Stop every replica without a drain; `kill -9` for those that are processes."""
        while self.replicas:
            await self.replicas.pop().kill()
        self.slack.http_targets.clear()
        await self.until(lambda: not self.slack.connections)

    async def restart(self, **changes):
        await self.kill()
        return await self.start(**self._last | changes)

    def environment(self, *, http=False):
        box = self.slack
        way_in = (
            {"SLACK_SIGNING_SECRET": box.signing_secret}
            if http
            else {"SLACK_APP_TOKEN": box.app_token}
        )
        return way_in | {
            "SLACK_BOT_TOKEN": box.bot_token,
            "SLACK_API_URL": box.api_url,
            "REDIS_URL": self.redis_url,
            "PORT": "0",
            "NODGATE_NAMESPACE": self.namespace,
            "NODGATE_POLICY": str(self.folder / "approvals.yaml"),
            "NODGATE_LEASE": "2s",
            "NODGATE_SLACK_LIMITS": "off",
        }

    async def spawn(self, *arguments, env, out, err):
        """Start `nodgate ARGUMENTS` in this world's folder, with its output in two files.

        It gets a new interpreter only if `env` has a variable that Python reads as it starts.
        """
        full = os.environ | self.environment() | {"PYTHONPATH": str(ROOT)}
        full["PORT"] = str(free_port())
        if "SLACK_SIGNING_SECRET" in env:
            del full["SLACK_APP_TOKEN"]
        if not any(name.startswith(("PYTHON", "LC_", "LANG")) for name in env):
            return Forked(arguments, folder=self.folder, env=full | env, out=out, err=err)
        command = (sys.executable, "-m", "nodgate", *arguments)
        with out.open("a") as stdout, err.open("a") as stderr:
            return await asyncio.create_subprocess_exec(
                *command, cwd=self.folder, env=full | env, stdout=stdout, stderr=stderr
            )

    async def cli(self, *arguments, **env):
        """Run `nodgate ARGUMENTS` to its end. Returns its exit code, output and error output."""
        with tempfile.TemporaryDirectory() as scratch:
            out, err = (Path(scratch) / name for name in ("out", "err"))
            process = await self.spawn(*arguments, env=env, out=out, err=err)
            try:
                await asyncio.wait_for(process.wait(), 60)
            finally:
                if process.returncode is None:
                    process.kill()
            return process.returncode, out.read_bytes().decode(), err.read_bytes().decode()

    async def get(self, path, replica=-1):
        async with (
            aiohttp.ClientSession() as http,
            http.get(self.replicas[replica].url + path) as reply,
        ):
            return reply.status, await reply.text()

    # Waiting

    async def until(self, condition, timeout=30):  # noqa: ASYNC109
        return await self.slack.until(condition, timeout=timeout)

    async def eventually(self, condition, timeout=30):  # noqa: ASYNC109
        async with asyncio.timeout(timeout):
            while not (value := await condition()):  # noqa: ASYNC110
                await asyncio.sleep(0.01)
        return value

    async def settle(self):
        """Wait until the bot has nothing left to do."""
        try:
            await self.eventually(lambda: is_at_rest(self.store))
        except TimeoutError:
            busy = {group: await self.store.call("ZCARD", f"due:{group}") for group in GROUPS}
            raise AssertionError(f"The bot does not come to rest: {busy}") from None

    async def advance(self, **duration):
        await self.store.advance(timedelta(**duration))
        await self.settle()

    # People act, and the bot does all that follows

    async def say(self, who, text, *, thread=None, channel="ops", **options):
        """Mention the bot, or write in one of its threads."""
        text = text if thread or channel == "dm" else f"@nodgate {text}"
        said = await self.slack.say(who, text, channel=channel, thread=thread, **options)
        await self.settle()
        return said

    async def ask(self, tool="delete_branch", /, *, who="ana", **arguments):
        """Have the agent call a tool, and return its card in the thread."""
        said = await self.say(who, call(tool, **arguments or {"name": "old"}))
        return self.cards(said)[-1]

    async def press(self, who, message, label, **options):
        reply = await self.slack.press(who, message, label, **options)
        if not reply.acked:
            raise TimeoutError("Slack got no acknowledgement in time.")
        await self.settle()
        return reply

    async def submit(self, who, values):
        """Take a second to read the dialog, and submit it."""
        await self.store.advance(timedelta(seconds=1))
        reply = await self.slack.submit(who, values)
        await self.settle()
        return reply

    async def command(self, who, text=""):
        """Returns the last thing that they were told privately."""
        before = len(self.slack.ephemerals(who))
        assert (await self.slack.command(who, f"/approvals {text}", channel="dm")).acked
        await self.settle()
        return self.slack.ephemerals(who)[before:][-1]

    async def home(self, who):
        await self.slack.open_home(who)
        await self.settle()
        return self.slack.home(who)

    # What people see, and what really happened

    def thread(self, message):
        """The bot's messages in the thread of this message."""
        replies = self.slack.messages(message.channel, thread=message.thread_ts or message.ts)
        return [reply for reply in replies if reply.from_bot]

    def shown(self, message):
        return "\n".join(reply.shown for reply in self.thread(message))

    def cards(self, message):
        return [reply for reply in self.thread(message) if id_of(reply)]

    def copies(self, card):
        return [other for other in self.slack.all_messages() if id_of(other) == id_of(card)]

    def dm_cards(self, who):
        return [message for message in self.slack.dms(who) if id_of(message)]

    def told(self, who):
        """The last thing that someone was told privately."""
        return self.slack.ephemerals(who)[-1].shown

    @property
    def effects(self):
        """Each tool run, as (name, arguments)."""
        file = self.folder / "effects"
        return (
            [tuple(json.loads(line)) for line in file.read_text().splitlines()]
            if file.exists()
            else []
        )

    @property
    def logs(self):
        files = self.folder.glob("bot-*.log")
        return self._log.getvalue() + "".join(file.read_text() for file in files)

    async def request(self, card):
        return await self.store.get(Request, id_of(card))

    async def events(self, name=None):
        return [one async for _, one in audit.entries(self.store) if name in (None, one.event)]

    async def parked(self):
        return await parked(self.store)


def id_of(message):
    """The ID in a card's footer, or None if the message is no card."""
    found = message.from_bot and re.search(r"^([A-Z0-9]{6}) · [^\n]+\Z", message.shown, re.M)
    return found[1] if found else None

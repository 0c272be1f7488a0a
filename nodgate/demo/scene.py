"""Setting the demo up in a scratch folder, and clearing it away."""

import asyncio
import os
import secrets
import socket
import tempfile
from collections.abc import AsyncIterator, Awaitable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from bot.policy.loader import load_policy
from nodgate.demo import cast, guide
from nodgate.demo.coding import CodingAgent
from nodgate.demo.company import Company
from nodgate.demo.hosts import Host, OwnProcess, SameProcess
from nodgate.demo.replica import DemoSettings
from nodgate.manifest import manifest
from nodgate.sandbox import Sandbox, SandboxError
from store.database import Store
from store.errors import NodgateError
from store.redis.connection import Connection
from store.redis.embedded import embedded, server_program

T = TypeVar("T")

RULE_BASED = "The agent is rule-based, not a language model. Its tools are real."
IN_MEMORY = "No Redis server is on PATH, so state is kept in memory, by fakeredis."


@dataclass
class Scene:
    """A running demo: the sandbox, the store and the bot."""

    box: Sandbox
    store: Store
    host: Host
    company: Company | None
    """None when the agent is the user's own."""
    facts: dict[str, str]
    """What this demo is made of, for the terminal."""
    api: dict[str, str]
    """The variables by which a hook or another caller reaches the bot."""
    coder: CodingAgent | None
    _restarting: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def start_bot(self) -> None:
        bot = self.host.start()
        while not self.box.connections:
            if bot.done():
                bot.result()
            await self.box.next_change(0.02)
        self.box.changed()

    async def restart_bot(self) -> str:
        """Returns how the bot was stopped, in words."""
        async with self._restarting:
            how = await self.host.crash()
            await self.box.until(lambda: not self.box.connections)
            self.box.changed()
            await self.start_bot()
            return how


@asynccontextmanager
async def set_scene(agent: str | None, policy: Path | None, port: int = 0) -> AsyncIterator[Scene]:
    """The sandbox, a store and a running bot. Leaving the block leaves no process or file."""
    stack = AsyncExitStack()
    try:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="nodgate-demo-")))
        company = None if agent else Company(folder)
        if company:
            company.create()
        built_in = company.policy if company else Path(__file__).with_name("any-agent.yaml")
        redis_url, store = await _to_the_end(_open_store(stack, folder))
        box = Sandbox(manifest(), now=store.clock)
        box.resend_delays = (0.0, 3.0, 10.0)  # What is typed during a restart arrives soon after.
        api_port, token = _reserve_port(stack), secrets.token_hex(16)
        api = {"NODGATE_URL": f"http://127.0.0.1:{api_port}", "NODGATE_TOKEN": token}
        coder = None
        if company and not policy:
            as_ana = api | {"NODGATE_REQUESTER": f"{cast.ASKER}@example.com"}
            coder = CodingAgent(folder / "ana", company.repository, as_ana)
            stack.push_async_callback(coder.stop)
        idle = _populate(box, coder, policy)
        try:
            await box.start(port)
        except SandboxError as error:
            raise NodgateError(f"Cannot listen on port {port}; choose another --port.") from error
        stack.push_async_callback(box.stop)
        settings = _settings(
            box, redis_url, company.agent if company else agent, policy or built_in
        ) | {"port": api_port, "nodgate_api_tokens": f"coding-agent:{token}"}
        host = OwnProcess(settings, folder) if redis_url else SameProcess(settings, store)
        stack.push_async_callback(host.close)
        facts = {
            "Agent": f"{agent}, with its real model and tools" if agent else RULE_BASED,
            "Policy": f"{policy}, with stand-ins for whom it names" if policy else str(built_in),
            "Slack": "A local stand-in. Nothing is sent to a real workspace.",
            "Store": f"A real {Path(server_program() or '').name}" if redis_url else IN_MEMORY,
        }
        scene = Scene(box, store, host, company, facts, api, coder)
        _furnish(scene, idle, in_memory=not redis_url)
        await scene.start_bot()
        yield scene
    finally:
        await _to_the_end(stack.aclose())


async def _to_the_end(step: Awaitable[T]) -> T:
    """Put off a Ctrl-C until the step is over, since half of it would strand a Redis server."""
    task = asyncio.ensure_future(step)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        await task
        raise


async def _open_store(stack: AsyncExitStack, folder: Path) -> tuple[str, Store]:
    url = await stack.enter_async_context(embedded(folder / "redis")) if server_program() else ""
    connection = Connection.to(url) if url else Connection.in_memory()
    stack.push_async_callback(connection.close)
    store = Store(connection, DemoSettings().nodgate_namespace)
    await store.open()
    return url, store


def _reserve_port(stack: AsyncExitStack) -> int:
    """A port for the bot, which stays its own while it starts and restarts.

    An open connection keeps the system from handing the port out, but lets the bot listen on it.
    """
    with socket.create_server(("127.0.0.1", 0)) as listener:
        stack.enter_context(socket.create_connection(listener.getsockname()))
        stack.enter_context(listener.accept()[0])
        return int(listener.getsockname()[1])


def _populate(box: Sandbox, coder: CodingAgent | None, own_policy: Path | None) -> str:
    """Add the people and the suggestions. Returns what to tell a reader while nothing waits."""

    async def meet(_: str, arguments: dict[str, Any]) -> None:
        cast.add_if_unknown(box, arguments)

    box.before_call = meet
    if own_policy:
        policy = load_policy(own_policy)
        cast.add_stand_ins(box, policy)
        asker = box.people[cast.who_may_talk(box, policy)].name
        return f"As {asker}, mention @nodgate and ask for something that needs approval."
    if coder:
        cast.add_sample_people(box, "ops", "expenses")
        box.suggestions = guide.suggestions(box, coder)
        return "Pick a suggestion in a channel, or mention @nodgate. A rule-based agent answers."
    cast.add_sample_people(box, "general")
    return "As Ana, mention @nodgate and ask for something that needs approval. Ben is on call."


def _settings(box: Sandbox, redis_url: str, agent: str | None, policy: Path) -> dict[str, Any]:
    return {
        "slack_bot_token": box.bot_token,
        "slack_app_token": box.app_token,
        "slack_api_url": box.api_url,
        "redis_url": redis_url,
        "nodgate_agent": agent,
        "nodgate_policy": os.fspath(policy),
        "nodgate_slack_limits": "off",
        "nodgate_lease": "5s",
        "nodgate_log_level": "warning",
    }


def _furnish(scene: Scene, idle: str, *, in_memory: bool) -> None:
    box = scene.box

    async def restart() -> None:
        try:
            await scene.restart_bot()
        except NodgateError as error:
            raise SandboxError(f"The bot did not start again: {error}") from error

    about = RULE_BASED if scene.company else "This is your own agent: what you approve really runs."
    box.banner = f"{about} {IN_MEMORY}" if in_memory else about
    box.effects = partial(_effects, scene.company, scene.coder) if scene.company else None
    box.tip = partial(guide.tip, box, scene.store, idle)
    box.on_advance, box.on_restart = scene.store.advance, restart


def _effects(company: Company, coder: CodingAgent | None) -> dict[str, list[str]]:
    return ({"Ana's coding agent": coder.log} if coder and coder.log else {}) | company.effects()

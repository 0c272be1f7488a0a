"""Putting the bot together, its health, and its shutdown."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial

import aiohttp
import structlog
from aiohttp import web

from bot import timers
from bot.agent import open_runner
from bot.agentless import NoAgent
from bot.desk import Desk
from bot.limits import Limits
from bot.rules.policy import Policy
from bot.runner import Runner
from bot.work import work
from bot.worker import Worker
from handlers import delivery
from handlers.api import routes as api
from handlers.api.callbacks import Callbacks
from handlers.directory import SlackDirectory
from handlers.kit import Kit
from handlers.listeners import build_app
from handlers.transports import Socket, http_route
from handlers.views.blocks import Look
from nodgate import logs, startup
from nodgate.listening import listen
from nodgate.metrics import Metrics
from nodgate.settings import Settings
from store.change import Lease
from store.database import Store
from store.entries import Callback, Entry
from store.errors import StoreUnavailableError
from store.lanes import unpark
from store.requests import Event
from store.watching import Watch

log = structlog.get_logger()
DRAIN_SECONDS = 20
"""Heroku and Kubernetes kill a process 30 s after they ask it to stop."""


@dataclass
class Server:
    kit: Kit
    socket: Socket | None = None
    port: int = 0
    state: str = "starting"
    grace: float = DRAIN_SECONDS

    async def trouble(self) -> str | None:
        """Why it is not ready."""
        if self.state != "serving":
            return self.state
        if self.socket and not await self.socket.is_alive():
            return "the Socket Mode connection is down"
        if self.kit.slack.token_refused:
            return "Slack refuses the token"
        try:
            await asyncio.wait_for(self.kit.store.probe(), 2)
        except (StoreUnavailableError, TimeoutError):
            return "Redis is unavailable"
        return None


@asynccontextmanager
async def serving(
    settings: Settings, store: Store, agent: object, policy: Policy, limits: Limits | None = None
) -> AsyncIterator[Server]:
    """Serve the agent until the block ends, then drain. With None, serve only the API."""
    async with AsyncExitStack() as stack:
        # First, so that a tool which outlasts the drain still gets its line.
        _observe(stack, store, logs.log_event)
        kit = await _assemble(stack, settings, store, agent, policy, limits or settings.limits)
        server, app = Server(kit), build_app(kit, settings.slack_signing_secret)
        routes = [web.get("/healthz", _alive), web.get("/readyz", partial(_ready, server))]
        routes += [http_route(app)] if settings.slack_signing_secret else []
        metrics, watch = _measure(stack, kit, settings), Watch(store, kit.desk.limits.tick)
        routes += [metrics.route(server.trouble), *api.routes(kit.desk, watch, settings.api_tokens)]
        server.port = await listen(stack, routes, settings.host, settings.port)
        watch.start()
        stack.callback(watch.close)  # Before the port closes, so that long polls get an answer.
        await unpark(store, cause=delivery.BAD_TOKEN)
        http = await stack.enter_async_context(
            aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar())
        )
        callbacks = Callbacks(kit.desk, http, settings.receivers, metrics.on_callback_error)
        _start_workers(stack, server, callbacks)
        if settings.slack_app_token:
            server.socket = Socket(app, settings.slack_app_token)
            await server.socket.connect()
        server.state = "serving"
        log.info(
            "server.ready",
            port=server.port,
            socket_mode=bool(server.socket),
            policy=policy.hash,
            agent=kit.desk.has_agent,
        )
        try:
            yield server
        finally:
            server.state = "stopping"
            log.info("server.stopping")


async def _assemble(
    stack: AsyncExitStack,
    settings: Settings,
    store: Store,
    agent: object,
    policy: Policy,
    limits: Limits,
) -> Kit:
    key = settings.nodgate_signing_key or settings.slack_bot_token
    runner: Runner = NoAgent()
    if agent is not None:
        timeout = settings.nodgate_model_timeout
        runner = await stack.enter_async_context(
            open_runner(agent, signing_key=key.encode(), model_timeout=timeout)
        )
    policy.check_tools(runner.tools, more_tools=runner.more_tools)
    startup.heed(startup.function_findings(policy))
    slack = await stack.enter_async_context(startup.open_slack(settings, store))
    directory = SlackDirectory(slack, store.clock)
    startup.heed(await startup.slack_findings(policy, slack, directory))
    look = Look(url=slack.identity.url, command=settings.nodgate_command)
    return Kit(Desk(store, policy, directory, runner, limits), slack, directory, look)


def _measure(stack: AsyncExitStack, kit: Kit, settings: Settings) -> Metrics:
    metrics = Metrics(kit.store, settings.receivers)
    kit.slack.on_error = metrics.on_slack_error
    _observe(stack, kit.store, metrics.on_event)
    return metrics


def _observe(stack: AsyncExitStack, store: Store, observer: Callable[[Event], None]) -> None:
    store.observers.append(observer)
    stack.callback(store.observers.remove, observer)


def _start_workers(stack: AsyncExitStack, server: Server, callbacks: Callbacks) -> None:
    kit, desk = server.kit, server.kit.desk

    async def deliver(entry: Entry, lease: Lease) -> None:
        if isinstance(entry, Callback):
            await callbacks.deliver(entry, lease)
        else:
            await delivery.deliver(kit, entry, lease)

    working = partial(work, desk)
    turns = Worker(desk.store, "work", working, desk.limits, urgent=1000, others=16)
    ticks = Worker(desk.store, "timers", working, desk.limits, urgent=4, others=4)
    outbox = Worker(desk.store, "outbox", deliver, desk.limits, urgent=64, others=16)
    for worker in (turns, ticks, outbox):
        worker.start()
    watching = asyncio.create_task(timers.watch(desk))

    async def drain() -> None:
        watching.cancel()
        hanging_up = [server.socket.close()] if server.socket else []
        await asyncio.gather(*hanging_up, turns.stop(server.grace), ticks.stop(server.grace))
        await outbox.stop(min(server.grace, 2))

    stack.push_async_callback(drain)


async def _alive(_: web.Request) -> web.Response:
    return web.Response(text="ok\n")


async def _ready(server: Server, _: web.Request) -> web.Response:
    trouble = await server.trouble()
    return web.Response(text=f"{trouble or 'ok'}\n", status=503 if trouble else 200)

"""Putting the bot together, its health, and its shutdown."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial

import aiohttp
import structlog
from aiohttp import web

from bot import replicas
from bot.audit.follower import following
from bot.dispatch import dispatch
from bot.framework import open_runner
from bot.limits import Limits
from bot.loops import alongside, repeat
from bot.policy.functions import with_file_hashes
from bot.policy.live import LivePolicy
from bot.policy.model import Policy
from bot.policy.tool_checks import check_tools
from bot.requests import loss_watch, memory_watch, open_screens, parked, timers
from bot.runner import NoAgentRunner, Runner
from bot.services import Services
from bot.upgrades import upgrade_store
from bot.version import version
from bot.worker import Worker
from handlers.api.authentication import Authenticator
from handlers.api.callbacks import Callbacks
from handlers.api.receipts import Receipts
from handlers.api.routes import Api, routes_of
from handlers.inbound.app import build_app
from handlers.inbound.transports import SocketConnection, http_route
from handlers.outbox import delivery, senders
from handlers.outbox.outcomes import Job, Outcome
from handlers.slack.audience import Audience
from handlers.slack.client import TOKEN_ERRORS
from handlers.slack.context import SlackContext
from handlers.slack.conversations import SlackThreads
from handlers.slack.directory import SlackDirectory
from handlers.slack.stop_marks import SlackStopMarks
from handlers.views.blocks import Renderer
from nodgate import logs
from nodgate.client.receipts import call_hash
from nodgate.server import environment, startup
from nodgate.server.http import listen
from nodgate.server.metrics import Metrics
from nodgate.server.reloading import Reloader
from nodgate.settings import Settings
from store.database import Store
from store.errors import StoreUnavailableError
from store.lanes import unpark
from store.records.events import AuditEvent
from store.records.outbox import Callback
from store.signing import SigningKey, derived
from store.watching import Watch

log = structlog.get_logger()
DRAIN_TIME = timedelta(seconds=20)
"""Heroku and Kubernetes kill a process 30 s after they ask it to stop."""


@dataclass
class Server:
    context: SlackContext
    reloader: Reloader
    socket: SocketConnection | None = None
    port: int = 0
    state: str = "starting"
    grace: float = DRAIN_TIME.total_seconds()

    async def why_not_ready(self) -> str | None:
        if self.state != "serving":
            return self.state
        if self.socket and not await self.socket.is_alive():
            return "the Socket Mode connection is down"
        if self.context.slack.token_refused:
            return "Slack refuses the token"
        try:
            await asyncio.wait_for(self.context.store.probe(), 2)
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
        limits = limits or settings.limits
        context, reloader = await _assemble(stack, settings, store, agent, policy, limits)
        services, key, old_keys = context.services, settings.signing_secret, settings.old_keys
        await stack.enter_async_context(following(services, key=key, old_keys=old_keys))
        receipts = Receipts(SigningKey(key), settings.nodgate_namespace, call_hash)
        await stack.enter_async_context(loss_watch.watching(services))
        server, app = Server(context, reloader), build_app(context, settings.slack_signing_secret)
        routes = [web.get("/healthz", _alive), web.get("/readyz", partial(_ready, server))]
        routes += [http_route(app)] if settings.slack_signing_secret else []
        metrics, watch = Metrics(store, settings.receivers), Watch(store, limits.tick)
        context.slack.on_error = metrics.on_slack_error
        _observe(stack, store, metrics.on_event)
        callers, command = Authenticator(services, settings.api_tokens), settings.nodgate_command
        routes.append(metrics.route(server.why_not_ready))
        routes += routes_of(Api(services, watch, receipts, callers, settings.receivers, command))
        server.port = await listen(stack, routes, settings.host, settings.port)
        watch.start()
        stack.callback(watch.close)  # Before the port closes, so that long polls get an answer.
        await upgrade_store(store, services.policy)
        await stack.enter_async_context(reloader.running())
        await stack.enter_async_context(replicas.announced(services))
        await unpark(store, codes=TOKEN_ERRORS)  # This replica's token is good.
        http = await stack.enter_async_context(
            aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar())
        )
        callbacks = Callbacks(services, http, settings.receivers, metrics.on_callback_error)
        await _start_workers(stack, server, callbacks)
        if settings.slack_app_token:
            server.socket = SocketConnection(app, settings.slack_app_token)
            await server.socket.connect()
        server.state = "serving"
        log.info(
            "server.ready",
            version=version(),
            port=server.port,
            socket_mode=bool(server.socket),
            policy=services.policy.version,
            agent=services.has_agent,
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
) -> tuple[SlackContext, Reloader]:
    runner: Runner = NoAgentRunner()
    if agent is not None:
        runner = await stack.enter_async_context(
            open_runner(
                agent,
                signing_key=settings.signing_secret.encode(),
                old_keys=[key.encode() for key in settings.old_secrets],
                defined_at=settings.nodgate_agent,
                model_timeout=settings.nodgate_model_timeout,
                tool_timeout=settings.nodgate_tool_timeout,
            )
        )
    check_tools(policy, runner.tools, more_tools=runner.more_tools)
    startup.raise_or_warn(startup.function_findings(policy))
    startup.raise_or_warn([*environment.caller_findings(settings, policy)])
    slack = await stack.enter_async_context(startup.open_slack(settings, store))
    directory = SlackDirectory(slack, store.clock)
    excused = await startup.may_be_gone(policy, store)
    findings = await startup.slack_findings(policy, slack, directory, excused=excused)
    startup.raise_or_warn(findings)
    renderer = Renderer(url=slack.identity.url, command=settings.nodgate_command)
    secret = derived(settings.signing_secret, "digests")
    live = LivePolicy(with_file_hashes(replace(policy, secret=secret)))
    marks = SlackStopMarks(slack, store.clock)
    old = tuple(derived(key, "digests") for key in settings.old_secrets)
    services = Services(store, live, directory, runner, limits, SlackThreads(slack), marks, old)
    context = SlackContext(services, slack, directory, renderer, Audience(store, slack, directory))
    return context, Reloader(context, settings.nodgate_agent, findings)


def _observe(stack: AsyncExitStack, store: Store, observer: Callable[[AuditEvent], None]) -> None:
    store.observers.append(observer)
    stack.callback(store.observers.remove, observer)


async def _start_workers(stack: AsyncExitStack, server: Server, callbacks: Callbacks) -> None:
    context, services = server.context, server.context.services

    async def send(job: Job) -> Outcome:
        if isinstance(entry := job.entries[0], Callback):
            return await callbacks.send(entry)
        return await senders.send(context, job)

    deliver = partial(delivery.deliver, services.store, send)
    working = partial(dispatch, services)
    store, limits, entrance = services.store, services.limits, services.entrance
    turns = Worker(store, "work", working, limits, entrance, urgent=1000, others=16)
    ticks = Worker(store, "timers", working, limits, entrance, urgent=4, others=4)
    outbox = Worker(store, "outbox", deliver, limits, entrance, urgent=64, others=16)
    for worker in (turns, ticks, outbox):
        worker.start()

    async def drain() -> None:
        hanging_up = [server.socket.close()] if server.socket else []
        await asyncio.gather(*hanging_up, turns.stop(server.grace), ticks.stop(server.grace))
        await outbox.stop(min(server.grace, 2))

    stack.push_async_callback(drain)
    tick = limits.tick
    on_the_side = alongside(
        repeat(partial(timers.queue_due, store), tick, "timers.failed", now=True),
        repeat(partial(parked.drop_old, store), tick * 120, "timers.failed", now=True),
        repeat(partial(memory_watch.look, services), tick * 4, "store.watch_failed"),
        open_screens.follow_changes(store),
        context.directory.keep_fresh(),
    )
    await stack.enter_async_context(on_the_side)


async def _alive(_: web.Request) -> web.Response:
    return web.Response(text="ok\n")


async def _ready(server: Server, _: web.Request) -> web.Response:
    why_not_ready = await server.why_not_ready()
    return web.Response(text=f"{why_not_ready or 'ok'}\n", status=503 if why_not_ready else 200)

"""The life of the `nodgate run` process."""

import asyncio
import gc
import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta

import structlog

from bot.policy.loader import load_policy
from nodgate import logs
from nodgate.server import environment, startup
from nodgate.settings import Settings
from store.errors import NodgateError
from store.redis import durability
from store.redis.url import RedisUrl

log = structlog.get_logger()
TOOL_TIME = timedelta(seconds=23)
"""How long after a stop signal a started tool may still record its result."""
EXIT_TIME = timedelta(seconds=24.5)
_SIGNALS = (signal.SIGTERM, signal.SIGINT)
_SECRET_NAMES = ("_KEY", "_TOKEN", "_SECRET", "PASSWORD")


def run_server(settings: Settings) -> None:
    # Until the bot serves, it has yet to look at the policy's files anyway.
    _on_hangup(lambda: None)
    settings.require_slack()
    logs.configure(settings.nodgate_log_level, secrets=secrets_in(settings))
    structlog.configure(cache_logger_on_first_use=True)
    startup.raise_or_warn([*environment.findings(settings)])
    policy = load_policy(settings.nodgate_policy)
    agent = settings.agent_for(policy)
    from nodgate.server.assembly import serving

    async def serve() -> None:
        stop = _stop_signal()
        async with startup.open_store(settings, to_serve=True) as store:
            startup.raise_or_warn(await durability.examine(store.connection))
            patience = asyncio.timeout(None)
            try:
                async with patience, serving(settings, store, agent, policy) as server:
                    _on_hangup(server.reloader.reload_now)
                    _collect_less()
                    await stop.wait()
                    patience.reschedule(
                        asyncio.get_running_loop().time() + TOOL_TIME.total_seconds()
                    )
            except TimeoutError:
                if not patience.expired():
                    raise
                log.warning("server.left_running_tools")
        leave_stuck_tools()

    asyncio.run(serve())


def _stop_signal() -> asyncio.Event:
    """Set by SIGTERM or Ctrl-C, however many there are. EXIT_TIME counts from the first."""
    stop, loop = asyncio.Event(), asyncio.get_running_loop()

    # Not the loop's kind of handler, which an async tool that blocks the loop would hold up.
    def heard(*_: object) -> None:
        _ignore_signals()
        _exit_in(EXIT_TIME.total_seconds())
        if not loop.is_closed():
            loop.call_soon_threadsafe(stop.set)

    for number in _SIGNALS:
        signal.signal(number, heard)
    return stop


def secrets_in(settings: Settings) -> list[str]:
    """Our own, and those that the agent is likely to read from the environment."""
    secrets = [settings.slack_bot_token, settings.slack_app_token, settings.slack_signing_secret]
    with suppress(NodgateError):
        secrets += RedisUrl.parse(settings.redis_url).secrets
    secrets += settings.api_secrets
    secrets += (value for name, value in os.environ.items() if name.endswith(_SECRET_NAMES))
    return [*secrets, settings.nodgate_signing_key, *settings.old_secrets]


def leave_stuck_tools() -> None:
    """Exit now if a tool that outlasted the drain would keep the process alive."""
    for number in _SIGNALS:  # Python drops its own handlers as it exits.
        signal.signal(number, signal.SIG_IGN)
    sys.stdout.flush()
    sys.stderr.flush()
    _exit_in(1)


def _collect_less() -> None:
    """By default, a quarter of the time of a burst of presses goes to searching for garbage."""
    gc.freeze()
    gc.set_threshold(20_000)


def _on_hangup(act: Callable[[], None]) -> None:
    if hasattr(signal, "SIGHUP"):
        signal.signal(signal.SIGHUP, lambda *_: act())


def _ignore_signals() -> None:
    # Not SIG_IGN, which a program that a tool starts meanwhile would inherit.
    for number in _SIGNALS:
        signal.signal(number, lambda *_: None)


def _exit_in(seconds: float) -> None:
    deadline = threading.Timer(seconds, os._exit, [0])
    deadline.daemon = True
    deadline.start()

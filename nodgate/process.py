"""The life of the `nodgate run` process."""

import asyncio
import gc
import os
import signal
import sys
import threading
from pathlib import Path
from urllib.parse import urlsplit

from bot import usercode
from bot.rules.policy_file import load_policy
from nodgate import logs, startup
from nodgate.settings import Settings
from store import durability


def run_server(settings: Settings) -> None:
    settings.require_slack()
    logs.configure(settings.nodgate_log_level, secrets=secrets_in(settings))
    policy = load_policy(settings.nodgate_policy)
    agent = usercode.load(settings.nodgate_agent, Path.cwd())
    from nodgate.server import serving

    async def serve() -> None:
        stop = stop_signal()
        async with startup.open_store(settings) as store:
            startup.heed(await durability.examine(store.connection))
            async with serving(settings, store, agent, policy):
                gc.freeze()  # What start-up made stays, and need not be searched for garbage.
                await stop.wait()
        leave_stuck_tools()

    asyncio.run(serve())


def stop_signal() -> asyncio.Event:
    """Set by SIGTERM or Ctrl-C, however many there are."""
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop


def secrets_in(settings: Settings) -> list[str]:
    secrets = [settings.slack_bot_token, settings.slack_app_token, settings.slack_signing_secret]
    try:
        password = urlsplit(settings.redis_url).password
    except ValueError:
        password = None
    return [*secrets, settings.nodgate_signing_key, password or ""]


def leave_stuck_tools() -> None:
    """Exit now if a tool that outlasted the drain would keep the process alive."""
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().remove_signal_handler(number)
        signal.signal(number, signal.SIG_IGN)
    sys.stdout.flush()
    sys.stderr.flush()
    deadline = threading.Timer(1, os._exit, [0])
    deadline.daemon = True
    deadline.start()

"""The life of the `nodgate demo` process."""

import asyncio
import os
import signal
import sys
import threading
import webbrowser
from collections.abc import Coroutine
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Table

from nodgate import logs
from nodgate.demo.scene import Scene, set_scene
from nodgate.demo.tour import Tour
from nodgate.settings import load_env_file

_NOT_FOR_THE_DEMO = ("SLACK_", "NODGATE_", "REDIS_URL")


def serve_page(agent: str | None, policy: Path | None, *, port: int, browser: bool) -> None:
    """Serve until Ctrl-C."""
    console = _prepare(own_code=bool(agent or policy))

    async def serve() -> None:
        async with set_scene(agent, policy, port) as scene:
            _introduce(console, scene)
            if policy or not agent:  # The policy for an agent of one's own has no `api_tools`.
                _invite_agents(console, scene)
            console.print(f"Open {scene.box.url}", style="bold")
            console.print("Ctrl-C stops the demo and removes its data.", style="dim")
            if browser and _has_screen():
                threading.Thread(target=webbrowser.open, args=[scene.box.url], daemon=True).start()
            await asyncio.Event().wait()

    asyncio.run(_until_stopped(serve()))


def play_tour(*, port: int) -> bool:
    """Returns whether it ran to its end. A check that fails raises NodgateError."""
    console = _prepare(own_code=False)

    async def play() -> None:
        async with set_scene(None, None, port) as scene:
            _introduce(console, scene, without="Policy")
            await Tour(scene, console).play()

    return asyncio.run(_until_stopped(play()))


def _prepare(*, own_code: bool) -> Console:
    if own_code:
        load_env_file(strict=False)
    for name in [name for name in os.environ if name.upper().startswith(_NOT_FOR_THE_DEMO)]:
        del os.environ[name]
    _keep_slack_off_the_proxy()
    logs.configure("warning")
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(errors="replace")  # Cards hold emoji, and a terminal may know only ASCII.
    return Console(markup=False, highlight=False, emoji=False)


def _keep_slack_off_the_proxy() -> None:
    """Slack's SDK ignores NO_PROXY, and would ask a proxy for the sandbox.

    It reads HTTPS_PROXY first and takes a blank for none. Other clients, which the user's model
    may need, prefer the lower-case name.
    """
    if {"http_proxy", "https_proxy"} & {name.lower() for name in os.environ}:
        os.environ.setdefault("https_proxy", os.environ.get("HTTPS_PROXY", ""))
        os.environ["HTTPS_PROXY"] = " "


async def _until_stopped(work: Coroutine[Any, Any, None]) -> bool:
    """Returns False if a signal ended the work. A second signal cannot cut its clean-up short."""
    task = asyncio.create_task(work)
    # `task.cancelling()` cannot tell a second signal: a time-out that has just run out sets it too.
    cancel_once = cache(task.cancel)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, cancel_once)
    with suppress(asyncio.CancelledError):
        await task
    return not task.cancelled()


def _introduce(console: Console, scene: Scene, without: str = "") -> None:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="dim")
    table.add_column(overflow="fold")
    for name, fact in scene.facts.items():
        if name != without:
            table.add_row(name, fact)
    console.print("nodgate demo", style="bold")
    console.print(table)
    console.print()


def _invite_agents(console: Console, scene: Scene) -> None:
    console.print("To gate your own coding agent, run this in a project of yours:")
    for command in (
        "export " + " ".join(f"{name}={value}" for name, value in scene.api.items()),
        "nodgate hook install claude --project    # or codex, gemini, cursor",
        "nodgate hook uninstall claude --project  # afterwards, or all its calls are blocked",
    ):
        console.print(f"  {command}", soft_wrap=True)
    console.print()


def _has_screen() -> bool:
    """Without one, `webbrowser` would start a text browser on top of our own output."""
    return sys.platform != "linux" or bool({"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys())

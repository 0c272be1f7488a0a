"""A durable Redis of our own, for when no REDIS_URL is given."""

import asyncio
import fcntl
import hashlib
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import Any
from urllib.parse import quote

from store.errors import NodgateError, StoreUnavailableError
from store.redis.connection import Connection

LONGEST_SOCKET_PATH = 100
SURVIVOR_TIME = timedelta(seconds=60)


def server_program() -> str | None:
    return shutil.which("valkey-server") or shutil.which("redis-server")


@asynccontextmanager
async def embedded(folder: Path) -> AsyncIterator[str]:
    """Yield the URL of the server that keeps its data in `folder`.

    It is started unless it runs already, as it does after its parent was killed. The last user
    to leave stops it.
    """
    folder = _private(folder)
    socket = _socket_in(folder)
    url = f"unix://{quote(str(socket))}"
    connection = Connection.to(url)
    with (folder / "users.lock").open("w") as users, (folder / "start.lock").open("w") as start:
        await asyncio.to_thread(fcntl.flock, start, fcntl.LOCK_EX)
        fcntl.flock(users, fcntl.LOCK_SH)
        server = await _start(folder, socket, connection)
        fcntl.flock(start, fcntl.LOCK_UN)
        try:
            yield url
        finally:
            await asyncio.to_thread(fcntl.flock, start, fcntl.LOCK_EX)
            with suppress(BlockingIOError):
                fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
                with suppress(StoreUnavailableError):  # A server that stops sends no reply.
                    await connection.call("SHUTDOWN")
                if server:
                    await asyncio.to_thread(server.wait)
            await connection.close()


def _private(folder: Path) -> Path:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if folder.stat().st_uid != os.getuid():
        raise NodgateError(f"{folder} belongs to another user; remove it, or set REDIS_URL.")
    folder.chmod(0o700)
    return folder.resolve()


def _socket_in(folder: Path) -> Path:
    socket = folder / "redis.sock"
    if len(bytes(socket)) <= LONGEST_SOCKET_PATH:
        return socket
    name = f"nodgate-{hashlib.sha256(bytes(folder)).hexdigest()[:16]}"
    return _private(Path(tempfile.gettempdir()) / name) / "redis.sock"


async def _answers(connection: Connection) -> bool:
    try:
        return bool(await connection.call("PING"))
    except StoreUnavailableError:
        return False


async def _start(
    folder: Path, socket: Path, connection: Connection
) -> "subprocess.Popen[bytes] | None":
    """The new server, or None if there is one already."""
    # The server inherits this lock. One that is still loading or stopping does not answer, and a
    # second on the same files would corrupt them.
    with (folder / "server.lock").open("w") as lock:
        give_up = time.monotonic() + SURVIVOR_TIME.total_seconds()
        while not await _answers(connection):
            with suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return await _launch(folder, socket, connection, lock.fileno())
            if time.monotonic() > give_up:
                raise NodgateError(f"The Redis in {folder} runs but does not answer; stop it.")
            await asyncio.sleep(0.05)
    return None


async def _launch(
    folder: Path, socket: Path, connection: Connection, lock: int
) -> "subprocess.Popen[bytes]":
    program = server_program()
    if not program:
        raise NodgateError("No Redis: set REDIS_URL, or install redis-server or valkey-server.")
    settings = {
        "port": "0",
        "unixsocket": str(socket),
        "dir": str(folder),
        "logfile": "redis.log",
        "appendonly": "yes",
        "appendfsync": "always",
        "save": "",
    }
    command = [program, *(part for name, to in settings.items() for part in (f"--{name}", to))]
    # A session of its own, so that Ctrl-C lets the bot drain before its Redis stops.
    # No output of ours, which a survivor would hold open.
    quiet: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    server = await asyncio.to_thread(
        lambda: subprocess.Popen(command, start_new_session=True, pass_fds=[lock], **quiet)
    )
    while not await _answers(connection):
        if server.poll() is not None:
            raise NodgateError(f"{program} did not start; see {folder / 'redis.log'}.")
        await asyncio.sleep(0.02)
    return server

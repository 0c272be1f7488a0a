import asyncio
import os
import re
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import aiohttp
import pytest

from tests.support.browser import page  # noqa: F401

ROOT = Path(__file__).parents[2]


class Shell:
    """A user's terminal, in an empty folder, with a temporary folder that can be watched."""

    def __init__(self, folder, temporary):
        self.folder, self.temporary, self.started = folder, temporary, []
        self.env = os.environ | {"PYTHONPATH": str(ROOT), "TMPDIR": str(temporary)}
        self.env |= {"COLUMNS": "200"}
        self.python = sys.executable

    def keep_only(self, *programs):
        """Leave nothing else on PATH. Returns its one folder."""
        path = self.folder / "bin"
        path.mkdir()
        for program in programs:
            (path / program).symlink_to(shutil.which(program))
        self.env["PATH"] = str(path)
        return path

    async def start(self, *arguments):
        process = await asyncio.create_subprocess_exec(
            *(self.python, "-m", "nodgate", "demo", *arguments),
            cwd=self.folder,
            env=self.env,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
        )
        self.started.append(process)
        return process

    async def run(self, *arguments):
        process = await self.start(*arguments)
        out, err = await process.communicate()
        return process.returncode, out.decode(), err.decode()

    async def serve(self, *arguments):
        process = await self.start("--no-browser", *arguments)
        async for line in process.stdout:
            if found := re.match(r"Open (\S+)", line.decode()):
                return Demo(process, found[1])
        raise AssertionError((await process.stderr.read()).decode())

    def leftovers(self):
        """The files of a demo, and the processes that work in or on its folder."""
        left = list(self.temporary.iterdir())
        for process in Path("/proc").glob("[0-9]*"):
            try:
                where = f"{(process / 'cmdline').read_bytes()} {(process / 'cwd').readlink()}"
            except OSError:
                continue
            left += [where] if str(self.temporary) in where else []
        return left


class Demo:
    """A running demo, used as its page uses it."""

    def __init__(self, process, url):
        self.process, self.url = process, url

    async def act(self, act, **body):
        async with (
            aiohttp.ClientSession() as http,
            http.post(f"{self.url}page/{act}", json=body) as reply,
        ):
            answer = await reply.json()
        assert "problem" not in answer, answer
        return answer

    async def see(self, condition, **place):
        async with asyncio.timeout(60):
            while not (value := condition(screen := await self.act("look", **place))):
                await self.act("wait", since=screen["version"])
        return value

    async def ask(self, text, person="ana", channel="general"):
        """Returns the thread's place."""
        place = {"person": person, "channel": channel}
        return place | await self.act("type", text=f"@nodgate {text}", **place)

    async def approve_as_told(self, asked, *, after=None):
        """Follow the page's tip to the next approver, and press Approve. Returns who that was."""
        tip = await self.see(
            lambda screen: screen["tip"]["person"] not in ("", after) and screen["tip"], **asked
        )
        place = {key: tip[key] for key in ("person", "channel", "thread")}
        screen = await self.act("look", **place)
        *_, (message, button) = (
            (message["ts"], button["key"])
            for message in screen["replies"] or screen["messages"]
            for block in message["blocks"]
            for button in block["buttons"]
            if button["label"] == "Approve"
        )
        await self.act("press", message=message, button=button, **place)
        return tip["person"]

    async def hear(self, words, place):
        await self.see(lambda screen: words in str(screen["replies"]), **place)

    async def stop(self, number=signal.SIGINT):
        self.process.send_signal(number)
        _, err = await self.process.communicate()
        return self.process.returncode, err.decode()


@pytest.fixture
async def shell(tmp_path):
    # Not under tmp_path, which can be too long for a Redis socket.
    with tempfile.TemporaryDirectory() as temporary:
        made = Shell(tmp_path, Path(temporary))
        yield made
        for process in made.started:
            if process.returncode is None:
                process.terminate()
                _, err = await process.communicate()
                print(err.decode(), file=sys.stderr)  # For the report of a test that failed.

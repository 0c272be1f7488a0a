"""The guide's way to a first approval without Slack."""

import asyncio
import sys
from pathlib import Path

import pytest

from tests.demo.conftest import Demo
from tests.support.recipes import recipe

pytestmark = pytest.mark.slow
CI = "docs/guide/ci.md"


async def test_a_job_gets_its_first_approval_from_the_demo(shell):
    (shell.folder / "approvals.yaml").write_text(recipe(CI, "api_tools: deploy"))
    options = recipe("docs/guide/bot.md", "nodgate demo", {"nodgate demo": ""}).split()
    process, said = await shell.start("--no-browser", *options), ""
    while "Open " not in said:
        said += (await process.stdout.readuntil()).decode()
    lines = {line.split()[0]: line for line in said.splitlines() if line.strip()}
    ask = recipe(CI, "nodgate ask", {"C024BE91L": "C0GENERAL", "./deploy.sh": "echo shipped"})
    path = f"{Path(sys.executable).parent}:{shell.env['PATH']}"
    job = await asyncio.create_subprocess_shell(
        f"{lines['export']}; {ask}",
        env=shell.env | {"RUN_ID": "1", "PATH": path},
        stdout=asyncio.subprocess.PIPE,
    )
    demo = Demo(process, lines["Open"].split()[1])
    await demo.approve_as_told({"person": "ana", "channel": "general"})
    assert (await job.communicate())[0] == b"shipped\n"
    assert await demo.stop() == (0, "")

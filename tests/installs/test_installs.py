"""Real installs, which fetch packages: at the lowest versions, and as a buildpack does."""

import asyncio
import os
import shutil
import subprocess
import sys

import pytest

from tests.support.redis_server import free_port
from tests.support.world import ROOT

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]
MCP_SERVER = """
from mcp.server.mcpserver import MCPServer

server = MCPServer("shop")
server.add_tool(lambda: "Refunded.", name="refund")
server.run()
"""
MCP_AGENT = """
import sys
from pathlib import Path

from agent_framework import Agent, MCPStdioTool
from tests.support.models import ScriptedModel

args = [str(Path(__file__).with_name("server.py"))]
shop = MCPStdioTool("shop", sys.executable, args=args, approval_mode="always_require")
agent = Agent(ScriptedModel(), tools=[shop])
"""


def run(*command, cwd):
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def clone_to(folder):
    """The project's files as they are now, committed or not."""
    for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)


def test_the_mcp_extra_works_at_its_lowest_declared_versions(tmp_path):
    home, uv = tmp_path / "venv", (sys.executable, "-m", "uv")
    run(*uv, "venv", "--python", sys.executable, home, cwd=tmp_path)
    wanted = ("--requirements", ROOT / "pyproject.toml", "--extra", "mcp")
    lowest = ("--resolution", "lowest-direct", "--python", home)
    run(*uv, "pip", "install", *lowest, *wanted, cwd=tmp_path)
    assert "agent-framework-core==1.23." in run(
        *uv, "pip", "freeze", "--python", home, cwd=tmp_path
    )
    (tmp_path / "server.py").write_text(MCP_SERVER)
    (tmp_path / "agent.py").write_text(MCP_AGENT)
    (tmp_path / "approvals.yaml").write_text("admins: UADA")
    files = (tmp_path / "agent.py:agent", "--policy", tmp_path / "approvals.yaml")
    python = home / "bin" / "python"
    assert "need approval: refund" in run(
        python, "-m", "nodgate", "check", "--offline", *files, cwd=ROOT
    )
    run(python, "-c", "import nodgate.commands.mcp.proxy", cwd=ROOT)


def test_the_tour_plays_from_a_wheel_at_the_lowest_declared_versions(tmp_path):
    source, home = tmp_path / "source", tmp_path / "venv"
    clone_to(source)
    run(sys.executable, "-m", "build", "--no-isolation", cwd=source)  # From the sdist, as pip does.
    uv = (sys.executable, "-m", "uv")
    run(*uv, "venv", "--python", sys.executable, home, cwd=tmp_path)
    # Beside the wheel, so that uv takes the dependencies for direct ones.
    wanted = (*source.glob("dist/*.whl"), "--requirements", source / "pyproject.toml")
    lowest = ("--resolution", "lowest-direct", "--python", home)
    run(*uv, "pip", "install", *lowest, *wanted, cwd=tmp_path)
    shutil.rmtree(source)
    assert "typer==0.19.0" in run(*uv, "pip", "freeze", "--python", home, cwd=tmp_path)
    assert "checks passed" in run(home / "bin" / "nodgate", "demo", "--tour", cwd=tmp_path)


@pytest.mark.parametrize("start_from", ["a clone", "an empty folder"])
async def test_a_buildpack_can_start_what_init_leaves(world, tmp_path_factory, start_from):
    app, home = world.folder, tmp_path_factory.mktemp("dyno")
    if start_from == "a clone":
        clone_to(app)
    assert (await world.cli("init"))[0] == 0
    (app / "approvals.yaml").write_text("admins: UADA")
    (app / ".env").unlink()  # Git ignores it, so it never reaches the platform.
    assert (app / ".python-version").read_text() == "3.11\n"

    await asyncio.to_thread(run, sys.executable, "-m", "venv", home, cwd=app)
    install = (home / "bin" / "pip", "install", "--no-compile", "-r", "requirements.txt")
    if start_from == "a clone":  # pip takes a minute, so only one of the two uses it.
        install = (sys.executable, "-m", "uv", "pip", "install", "--python", home, *install[-2:])
    await asyncio.to_thread(run, *install, cwd=app)

    model = {
        "OPENAI_API_KEY": "none",
        "OPENAI_MODEL": "none",
        "OPENAI_BASE_URL": "http://127.0.0.1:1",
    }
    env = world.environment() | model | {"HOST": "127.0.0.1", "PORT": str(free_port())}
    env["PATH"] = f"{home / 'bin'}:{os.defpath}"
    command = (app / "Procfile").read_text().partition("worker: ")[2]
    dyno = await asyncio.create_subprocess_shell(command, cwd=app, env=env, stderr=subprocess.PIPE)
    try:
        said = ""
        while "server.ready" not in said:
            line = await dyno.stderr.readline()
            assert line, said
            said += line.decode()
        assert "Nothing is waiting" in (await world.command("ada")).shown
    finally:
        if dyno.returncode is None:
            dyno.terminate()
        await dyno.communicate()

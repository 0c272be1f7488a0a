"""examples/git_agent.py, with the official git server on a scratch repository."""

import asyncio
import importlib.util
import os
import runpy
import signal
import subprocess
import sys
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import pytest
from agent_framework import Agent, MCPStdioTool

from bot.framework.adapt import mcp_servers
from bot.framework.adapt.private_api import mcp_session
from store.errors import NodgateError
from tests.framework import cast
from tests.framework.journal import serve, thread_with
from tests.support.models import ScriptedModel, call, script

pytestmark = pytest.mark.skipif(
    not importlib.util.find_spec("mcp_server_git"), reason="needs mcp-server-git"
)

EXAMPLE = Path(__file__).parents[2] / "examples" / "git_agent.py"


class Repository:
    def __init__(self, path):
        self.path = path
        path.mkdir()
        self.git("init", "--initial-branch=main")
        self.git("config", "user.name", "Test")
        self.git("config", "user.email", "test@example.com")
        self.git("commit", "--allow-empty", "-m", "first")

    def git(self, *arguments):
        command = ["git", "-C", self.path, *arguments]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    def stage(self):
        (self.path / "file").write_text("text")
        self.git("add", "file")

    def commits(self):
        return self.git("log", "--format=%s").split()

    def call(self, tool, **arguments):
        return script(call(tool, repo_path=str(self.path), **arguments))


@pytest.fixture
def repository(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_REPOSITORY", str(tmp_path / "repository"))
    return Repository(tmp_path / "repository")


def server(repository):
    """The git server, started through a shell that leaves its process ID behind."""
    line = 'echo $$ > "$1.pid"; exec "$0" -m mcp_server_git --repository "$1"'
    arguments = ["-c", line, sys.executable, str(repository.path)]
    return MCPStdioTool("git", "sh", args=arguments, approval_mode="always_require")


async def kill(repository):
    pid = int(repository.path.with_suffix(".pid").read_text())
    os.kill(pid, signal.SIGKILL)
    while True:
        try:
            os.kill(pid, 0)
        except ProcessLookupError:
            return
        await asyncio.sleep(0.01)


def kill_unnoticed(pid):
    """Hold the event loop up until the process has ended, as a busy machine would."""
    os.kill(pid, signal.SIGKILL)
    with suppress(ChildProcessError):  # asyncio's thread has already reaped it.
        os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)


@pytest.mark.slow
async def test_example_gates_exactly_what_the_server_does_not_mark_read_only(repository, openai):
    example = runpy.run_path(str(EXAMPLE))
    async with thread_with(example["agent"]) as thread:
        listed = (await mcp_session(example["git"]).list_tools()).model_dump(by_alias=True)["tools"]
        assert "On branch main" in (await thread.say(repository.call("git_status"))).text
    assert {name: not each.gated for name, each in thread.runner.tools.items()} == {
        each["name"]: each["annotations"]["readOnlyHint"] for each in listed
    }


@pytest.mark.slow
async def test_dead_server_is_reconnected_and_a_death_in_a_call_is_unknown(repository):
    repository.stage()
    async with thread_with(Agent(ScriptedModel(), tools=[server(repository)])) as thread:
        [ask] = (await thread.say(repository.call("git_commit", message="second", amend=True))).asks
        assert (ask.server, set(ask.arguments)) == ("git", {"repo_path", "message"})
        await kill(repository)
        await thread.approve()
        assert (repository.commits(), thread.outcomes) == (["second", "first"], ["done"])

        hook = repository.path / ".git" / "hooks" / "post-checkout"
        hook.write_text(f'#!/bin/sh\necho >> "$0.ran"\nkill -9 $(cat "{repository.path}.pid")\n')
        hook.chmod(0o755)
        await thread.say(repository.call("git_checkout", branch_name="main"))
        assert "Outcome unknown" in (await thread.approve()).text
        assert hook.with_suffix(".ran").read_text() == "\n"

        await thread.say(repository.call("git_checkout", branch_name="missing"))
        await thread.approve()
    assert thread.outcomes == ["done", "unknown", "failed"]


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "waitid"), reason="needs os.waitid")
async def test_server_whose_death_is_noticed_only_by_the_ping_is_reconnected(tmp_path, monkeypatch):
    monkeypatch.setattr(mcp_servers, "_PING_TIMEOUT", timedelta(milliseconds=200))
    pid, program = tmp_path / "pid", EXAMPLE.parents[1] / "tests" / "api" / "odd_server.py"
    arguments = ["-c", 'echo $$ > "$2"; exec "$0" "$1"', sys.executable, str(program), str(pid)]
    for steps in range(5):  # How far the event loop gets with the news before the ping.
        odd = MCPStdioTool("odd", "sh", args=arguments, load_prompts=False)
        async with mcp_servers.connected([odd]):
            kill_unnoticed(int(pid.read_text()))
            for _ in range(steps):
                await asyncio.sleep(0)
            await mcp_servers.revive(odd)
            with mcp_servers.sending_once():
                assert await odd.call_tool("variables")


async def test_server_that_does_not_start_is_named(tmp_path):
    broken = MCPStdioTool("broken", str(tmp_path / "missing"))
    with pytest.raises(NodgateError, match="MCP server broken"):
        async with serve(Agent(ScriptedModel(), tools=[broken])):
            pass


@pytest.mark.slow
async def test_example_commits_after_approval_in_another_process(world, repository, openai):
    repository.stage()
    await world.start(agent="examples/git_agent.py:agent")
    [card] = world.cards(await world.say("ana", repository.call("git_commit", message="second")))
    assert "Runs on git" in card.shown
    env = {"NODGATE_AGENT": "git_agent.py:agent"}
    await world.restart(agent=runpy.run_path(str(EXAMPLE))["agent"], env=env)
    assert repository.commits() == ["first"]
    await world.press("ben", card, "Approve")
    assert (repository.commits(), openai.refused) == (["second", "first"], [])
    assert "Done" in card.shown
    assert world.thread(card)[-1].shown.startswith("Results: Changes committed")


@pytest.mark.slow
async def test_server_that_a_workflow_factory_makes_is_connected_for_each_turn(repository):
    made = []

    def build():
        made.append(server(repository))
        return cast.flow(Agent(ScriptedModel(), name="keeper", tools=[made[-1]]))

    repository.stage()
    async with thread_with(build) as thread:
        await thread.say(repository.call("git_commit", message="second"))
        await thread.approve()
    assert (repository.commits(), thread.outcomes) == (["second", "first"], ["done"])
    assert not any(each.is_connected for each in made)

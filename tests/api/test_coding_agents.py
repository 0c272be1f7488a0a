"""The recipes of docs/coding-agents.md, on the real agents. Only the model is stood in for."""

import asyncio
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.api.kit import ended
from tests.api.model_mock import DESCRIPTION, ModelMock
from tests.support.world import ROOT

PROGRAMS = Path(sys.prefix) / "coding-agents/node_modules/.bin"
PAGE = (ROOT / "docs/coding-agents.md").read_text().replace("C024BE91L", "COPS")
POLICY = re.search(r"```yaml\n(.*?)```", PAGE, re.S)[1]
COMMAND = "echo ran | tee -a effects && cat .env && sh -c 'exit 3'"
SECRET = "tangerine-walrus"
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not PROGRAMS.exists(), reason="`scripts/need coding-agents` installs them"),
]


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def recipe(agent):
    """The file that the agent's section names, and what it says to put there."""
    section = rf"## {agent}\n\nPut this in `(.*?)`.*?```\w+\n(.*?)```"
    return re.search(section, PAGE, re.S).groups()


# Each sets its agent up so that nothing but the hook stands in a command's way.


def claude_code(home, project, model, path, settings):
    write(project / path, settings)
    command = (PROGRAMS / "claude", "-p", "Go", "--allowedTools", "Bash")
    return command, {
        "ANTHROPIC_API_KEY": "fake-key",
        "ANTHROPIC_BASE_URL": model.url,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_AUTOUPDATER": "1",
        "DISABLE_ERROR_REPORTING": "1",
        "DISABLE_TELEMETRY": "1",
    }


def codex(home, project, model, path, settings):
    write(
        home / ".codex/config.toml",
        f"""
        model = "gpt-5.5"
        model_provider = "mock"
        check_for_update_on_startup = false
        analytics.enabled = false
        [features]
        hooks = false  # The recipe must outrank this.
        plugins = false
        apps = false
        daemon_auto_start = false
        daemon_updates = false
        [model_providers.mock]
        name = "mock"
        base_url = "{model.url}/v1"
        env_key = "MOCK_KEY"
        wire_api = "responses"
        """,
    )
    # The recipe belongs under /etc, so Codex gets a view of /etc that no other process shares.
    write(home / path.removeprefix("/"), settings)
    mount = 'mount -t overlay overlay -o "lowerdir=$0:/etc" /etc && exec "$@"'
    private = ("unshare", "--map-root-user", "--mount", "sh", "-c", mount, home / "etc")
    if not shutil.which("unshare") or subprocess.run([*private, "true"]).returncode:
        pytest.skip("This system gives a process no mounts of its own.")
    command = (PROGRAMS / "codex", "exec", "--sandbox", "danger-full-access", "Go")
    return (*private, *command), {"MOCK_KEY": "fake-key"}


def gemini_cli(home, project, model, path, settings):
    own = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    }
    write(home / path.removeprefix("~/"), json.dumps(own | json.loads(settings)))
    write(home / ".gemini/trustedFolders.json", json.dumps({str(project): "TRUST_FOLDER"}))
    command = (PROGRAMS / "gemini", "-m", "gemini-2.5-pro", "--approval-mode", "yolo", "-p", "Go")
    return command, {"GEMINI_API_KEY": "fake-key", "GOOGLE_GEMINI_BASE_URL": model.url}


AGENTS = {"Claude Code": claude_code, "Codex": codex, "Gemini CLI": gemini_cli}


@pytest.fixture
async def model():
    async with ModelMock(COMMAND) as mock:
        yield mock


@pytest.fixture
def start(world, job, model, tmp_path_factory):
    """Starts an agent for Ben, in a clean home."""
    subprocess.run(["git", "init", "--quiet", world.folder], check=True)
    write(world.folder / ".env", f"GREETING={SECRET}\n")

    async def start(agent, change=lambda settings: settings):
        home, scratch = tmp_path_factory.mktemp("home"), tmp_path_factory.mktemp("scratch")
        write(home / ".gitconfig", "[user]\nemail = ben@example.com\n")
        path, settings = recipe(agent)
        command, env = AGENTS[agent](home, world.folder, model, path, change(settings))
        return await job(*command, HOME=str(home), TMPDIR=str(scratch), **env)

    return start


def runs(world):
    effects = world.folder / "effects"
    return effects.read_text().count("ran") if effects.exists() else 0


async def card_number(api, number):
    await api.world.until(lambda: len(api.cards()) == number, timeout=90)
    return api.cards()[-1]


@pytest.mark.parametrize("agent", AGENTS)
async def test_a_no_blocks_a_command_and_a_yes_runs_it_once(api, world, model, start, agent):
    await api.start(POLICY)
    working = await start(agent)
    card = await card_number(api, 1)
    assert COMMAND in card.shown
    assert DESCRIPTION not in card.shown
    request = await world.request(card)
    assert (request.requester, request.ask.details) == ("UBEN", {"folder": str(world.folder)})
    await world.press("cy", card, "Deny with reason…")
    await world.submit("cy", {"Reason": "Not on a Friday."})
    await ended(working)
    await world.settle()
    assert (runs(world), "🚫 Denied" in card.shown) == (0, True)
    assert "Not on a Friday." in model.told[-1]

    working = await start(agent)
    card = await card_number(api, 2)
    await world.press("cy", card, "Approve")
    await ended(working)
    await world.settle()
    assert runs(world) == 1
    assert ("✅ Done" if agent == "Codex" else "The command exited with 3.") in card.shown
    assert SECRET in model.told[-1]
    assert SECRET not in f"{await world.events()}{await world.request(card)}"


async def test_a_timeout_in_seconds_lets_gemini_cli_run_anyway_and_the_admins_hear(
    api, world, start
):
    await api.start(POLICY)
    working = await start("Gemini CLI", lambda settings: settings.replace("600000", "600"))
    card = await card_number(api, 1)
    await asyncio.sleep(0.7)  # The agent's own clock must pass its 600 ms.
    await world.press("cy", card, "Deny")
    await ended(working)
    await world.settle()
    assert (runs(world), "Ran anyway" in card.shown) == (1, True)
    assert "It was denied by @cy." in card.shown
    assert "Ran anyway" in world.dm_cards("ada")[-1].shown

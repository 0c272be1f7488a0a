"""The real coding agents, set up by `nodgate hook install`. Only the model is stood in for."""

import asyncio
import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.api.kit import TOKENS, ended
from tests.api.model_mock import ModelMock
from tests.support.recipes import recipe
from tests.support.world import ROOT

PROGRAMS = Path(sys.prefix) / "coding-agents/node_modules/.bin"
PAGE = "docs/guide/coding-agent.md"
SECRET = "tangerine-walrus"
PUSH, FORCE = "git push -u origin main", "git push --force origin main; touch forced"
REMOVE = "rm -rf scratch && cat motto && ls scratch"
PATCH = """*** Begin Patch
*** Update File: calc.py
@@
-    return a - b
+    return a + b
*** Add File: NOTES.md
+# Notes
*** End Patch
"""
TEST = (
    "import calc, unittest\nclass T(unittest.TestCase):\n  def test(_): assert calc.add(2, 3) == 5"
)
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not PROGRAMS.exists(), reason="`scripts/need coding-agents` installs them"),
]


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text if isinstance(text, str) else json.dumps(text))


class Agent:
    """An agent of Ana's, in a clean home. Nothing but the hook stands in a command's way."""

    def __init__(self, job, model, folder):
        self.job, self.model, self.home, self.project = job, model, folder / "home", folder / "shop"
        (folder / "tmp").mkdir()
        path = os.pathsep.join(
            map(str, (PROGRAMS, Path(sys.executable).parent, os.environ["PATH"]))
        )
        self.env = {"HOME": str(self.home), "TMPDIR": str(folder / "tmp"), "PATH": path}
        write(self.home / ".gitconfig", "[user]\nname = Ana\nemail = ana@example.com\n")
        files = {"calc.py": "def add(a, b):\n    return a - b\n", "test_calc.py": TEST}
        for name, text in (files | {"motto": SECRET, "scratch/old": ""}).items():
            write(self.project / name, text)
        start = "git init -qb main; git init -q --bare ../origin; git remote add origin ../origin"
        subprocess.run(start, shell=True, check=True, cwd=self.project, env=self.env)
        self.set_up()

    def start(self, command, **env):
        return self.job("sh", "-c", f"cd {self.project} && exec {command}", **self.env, **env)

    async def nodgate(self, command):
        return await ended(await self.start(command))

    async def install(self, words="hook install claude --channel", options="", page=PAGE):
        block = recipe(page, words, {"claude": self.id, "C024BE91L": "COPS"})
        code, out, err = await self.nodgate(f"{block.splitlines()[-1]} {options}")
        assert (code, "The hook is live" in out) == (0, True), err

    async def work(self, *script, options=""):
        """The hook finds the bot without the variables that `install` had."""
        self.model.script = [self.shell(one) if isinstance(one, str) else one for one in script]
        command = f"{self.command} {options}"
        self.working = await self.start(command, NODGATE_URL="", NODGATE_TOKEN="")


class ClaudeCode(Agent):
    id, command = "claude", "claude -p Go --permission-mode acceptEdits"
    unprompted = "--allowedTools Bash"

    def set_up(self):
        off = ("DISABLE_AUTOUPDATER", "DISABLE_ERROR_REPORTING", "DISABLE_TELEMETRY")
        self.env |= dict.fromkeys((*off, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"), "1")
        self.env |= {"ANTHROPIC_API_KEY": "fake-key", "ANTHROPIC_BASE_URL": self.model.url}

    def shell(self, command):
        return "Bash", {"command": command, "description": "Run a step"}

    def looks(self):
        read = "Read", {"file_path": f"{self.project}/calc.py"}
        yield from (("ToolSearch", {"query": "select:WebFetch"}), ("ListAgents", {}))
        yield from (read, "grep -rn 'def add' .")

    def edits(self):
        change = {"old_string": "a - b", "new_string": "a + b"}
        yield "Edit", {"file_path": f"{self.project}/calc.py", **change}
        yield "Write", {"file_path": f"{self.project}/NOTES.md", "content": "# Notes\n"}


class Codex(Agent):
    id, command, unprompted = "codex", "codex exec Go", "--sandbox danger-full-access"

    def set_up(self):
        self.env |= {"MOCK_KEY": "fake-key"}
        write(
            self.home / ".codex/config.toml",
            f"""
            model = "gpt-5.5"
            model_provider = "mock"
            check_for_update_on_startup = false
            analytics.enabled = false
            [features]
            plugins = false
            apps = false
            daemon_auto_start = false
            daemon_updates = false
            [model_providers.mock]
            name = "mock"
            base_url = "{self.model.url}/v1"
            env_key = "MOCK_KEY"
            wire_api = "responses"
            """,
        )

    def shell(self, command):
        return "exec_command", {"cmd": command}

    def looks(self):
        plan = {"plan": [{"step": "Fix add", "status": "in_progress"}]}
        return ("update_plan", plan), "sed -n 1,80p calc.py", "grep -rn 'def add' ."

    def edits(self):
        yield "apply_patch", PATCH


class GeminiCli(Agent):
    id, command, unprompted = "gemini", "gemini -m gemini-2.5-pro -p Go", "--approval-mode yolo"

    def set_up(self):
        self.env |= {"GEMINI_API_KEY": "fake-key", "GOOGLE_GEMINI_BASE_URL": self.model.url}
        own = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        }
        write(self.home / ".gemini/settings.json", f"// Ana's own\n{json.dumps(own)}")
        write(self.home / ".gemini/trustedFolders.json", {str(self.project): "TRUST_FOLDER"})

    def shell(self, command):
        return "run_shell_command", {"command": command, "description": "Run a step"}

    def looks(self):
        yield (
            "update_topic",
            {"title": "Fix add", "summary": "It subtracts", "strategic_intent": "Fix"},
        )
        yield "list_background_processes", {}
        yield "read_file", {"file_path": "calc.py"}
        yield "grep_search", {"pattern": "def add"}

    def edits(self):
        change = {"old_string": "a - b", "new_string": "a + b", "instruction": "Fix add"}
        yield "replace", {"file_path": "calc.py", **change}
        yield "write_file", {"file_path": "NOTES.md", "content": "# Notes\n"}


@pytest.fixture
async def agent_of(api, job, tmp_path_factory):
    await api.start((ROOT / "examples/coding/approvals.yaml").read_text())
    async with ModelMock() as model:
        yield lambda kind: kind(job, model, tmp_path_factory.mktemp("agent").resolve())


async def card_for(api, agent, words):
    """The next card, which must have these words."""

    def waiting():
        assert agent.working.returncode is None, agent.model.told[-2000:]
        return [card for card in api.cards() if "Deny" in card.buttons]

    await api.world.settle()
    (card,) = await api.world.until(waiting, timeout=120)
    assert words in card.shown
    return card


@pytest.mark.parametrize("kind", [ClaudeCode, Codex, GeminiCli])
async def test_a_small_job_asks_only_about_what_matters(api, world, agent_of, kind):
    agent = agent_of(kind)
    await agent.install()
    await agent.work(
        *(*agent.looks(), "git status", "python3 -m unittest -q", *agent.edits()),
        *("git add -A && git commit -m 'Fix add'", PUSH, FORCE, REMOVE),
        options=agent.unprompted,
    )
    await world.press("ben", push := await card_for(api, agent, PUSH), "Approve")
    await world.press("ben", force := await card_for(api, agent, "--force"), "Deny with reason…")
    await world.submit("ben", {"Reason": "Not on a Friday."})
    await world.press("ben", remove := await card_for(api, agent, "rm -rf"), "Approve")
    _, out, err = await ended(agent.working)
    await world.advance(hours=2)

    assert len(api.cards()) == 3
    assert "✅ Done" in push.shown
    assert "🚫 Denied" in force.shown
    assert "The command exited with 2." in remove.shown
    assert world.dm_cards("ada") == []
    pushed = await ended(await agent.start("git -C ../origin show main:calc.py main:NOTES.md"))
    assert pushed[1].endswith("a + b\n# Notes\n")
    assert not {"forced", "scratch"} & set(os.listdir(agent.project))
    assert "denied by Ben. Not on a Friday." in agent.model.told
    assert "Use Failed" not in out + err  # As Codex says of a hook whose answer it does not take.
    assert SECRET in agent.model.told
    assert SECRET not in f"{await world.events()}{await world.request(remove)}"


async def test_claude_codes_own_rules_and_an_mcp_gate_ask_nobody_twice(api, world, agent_of):
    agent = agent_of(ClaudeCode)
    own = {"ask": ["Bash(rm -rf scratch)"], "deny": ["Bash(rm -rf .git)"], "allow": ["mcp__git"]}
    settings = {"permissions": own, "enableAllProjectMcpServers": True}
    write(agent.home / ".claude/settings.json", settings)
    gate = recipe(
        "docs/guide/mcp.md", "mcpServers", {"C024BE91L": "COPS", "/src/shop": agent.project}
    )
    (server,) = json.loads(gate)["mcpServers"].values()
    server["env"] = {"NODGATE_URL": world.replicas[0].url, "NODGATE_TOKEN": TOKENS["ci"]}
    server["alwaysLoad"] = True  # Or the script may get to its tool before the server is up.
    agent.env |= dict.fromkeys(("MCP_TIMEOUT", "MCP_CONNECT_TIMEOUT_MS"), "90000")
    write(agent.project / ".mcp.json", {"mcpServers": {"git": server}})
    await agent.install()
    await agent.work(
        *("rm -rf .git", "rm -rf scratch"),
        ("mcp__git__git_add", {"repo_path": str(agent.project), "files": ["calc.py"]}),
    )
    for words in ("rm -rf .git", "rm -rf scratch", "calc.py"):
        await world.press("ben", await card_for(api, agent, words), "Approve")
    await ended(agent.working)
    await world.advance(hours=2)

    statuses = [(await world.request(card)).status for card in api.cards()]
    assert statuses == ["not_run", "done", "done"]
    assert (await ended(await agent.start("git ls-files")))[1] == "calc.py\n"
    assert not (agent.project / "scratch").exists()
    assert world.dm_cards("ada") == []


async def test_with_prompts_only_just_the_agents_own_prompts_reach_slack(api, world, agent_of):
    agent = agent_of(ClaudeCode)
    await agent.install("--prompts-only", "--project", "docs/reference/hook.md")
    await agent.work("ls", *agent.edits(), "python3 -m unittest -q", FORCE)
    await world.press("ana", await card_for(api, agent, "unittest"), "Approve")
    await world.press("ben", await card_for(api, agent, "--force"), "Deny")
    await ended(agent.working)
    await world.settle()

    assert [(await world.request(card)).status for card in api.cards()] == ["done", "denied"]
    assert "denied by Ben." in agent.model.told
    assert not (agent.project / "forced").exists()


@pytest.mark.parametrize(
    ("kind", "file", "turn_off"),
    [
        (ClaudeCode, ".claude/settings.json", lambda _: '{"disableAllHooks": true}'),
        (Codex, ".codex/config.toml", lambda own: own.replace("apps =", "hooks = false\napps =")),
    ],
)
async def test_install_changes_nothing_where_the_hook_would_not_run(agent_of, kind, file, turn_off):
    agent = agent_of(kind)
    path = agent.home / file
    write(path, own := turn_off(path.exists() and path.read_text()))
    code, _, err = await agent.nodgate(f"nodgate hook install {agent.id}")
    assert (code, "Nothing was changed." in err, path.read_text()) == (1, True, own)
    assert [*agent.home.glob(".config/nodgate/*"), *agent.home.glob(".codex/hooks.json")] == []


async def test_codex_trusts_only_our_hook_and_forgets_it_again(agent_of):
    agent = agent_of(Codex)
    hooks, config = agent.home / ".codex/hooks.json", agent.home / ".codex/config.toml"
    write(hooks, own := {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}})
    await agent.install()
    assert ("stop:0:0" in config.read_text(), "stop:1:0" in config.read_text()) == (False, True)
    assert (await agent.nodgate(recipe(PAGE, "uninstall", {"claude": "codex"})))[0] == 0
    assert (json.loads(hooks.read_text()), "trusted_hash" in config.read_text()) == (own, False)


async def test_a_timeout_in_seconds_lets_gemini_cli_run_anyway_and_the_admins_hear(
    api, world, agent_of
):
    agent = agent_of(GeminiCli)
    without_gemini = shlex.quote(str(Path(sys.executable).parent))
    await agent.nodgate(f"env PATH={without_gemini} nodgate hook install gemini --channel COPS "
                        "--requester UANA")  # fmt: skip
    settings = agent.home / ".gemini/settings.json"
    write(settings, settings.read_text().replace("600000", "600"))
    # A subagent starts unasked, and its calls are hooked.
    subagent = "invoke_agent", {"agent_name": "generalist", "prompt": "Push"}
    await agent.work(subagent, FORCE, ("complete_task", {"result": "-"}), options=agent.unprompted)
    card = await card_for(api, agent, "--force")
    await asyncio.sleep(0.7)  # The agent's own clock must pass its 600 ms.
    await world.press("ben", card, "Deny")
    await ended(agent.working)
    await world.settle()
    assert (agent.project / "forced").exists()
    assert "It was denied by @ben." in card.shown
    assert "Ran anyway" in world.dm_cards("ada")[-1].shown

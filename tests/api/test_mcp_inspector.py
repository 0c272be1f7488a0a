"""`nodgate mcp` as a process, between the MCP Inspector's CLI and mcp-server-git."""

import json
import sys
from pathlib import Path

import pytest

from tests.api.kit import GATES, TOKENS, ended
from tests.api.test_mcp_command import GATE, git
from tests.support.world import ROOT

INSPECTOR = Path(sys.executable).with_name("mcp-inspector")
"""The pinned one. Another version on PATH may take other options."""


@pytest.mark.slow
@pytest.mark.skipif(not INSPECTOR.exists(), reason="`scripts/need mcp-inspector` installs it")
async def test_the_inspector_lists_tools_and_gets_a_yes_and_a_no(api, world, job):
    url, repo = (await api.start(GATES)).url, str(world.folder)
    git(repo, "init", "-q")
    git(repo, "commit", "-q", "--allow-empty", "-m", "Start")
    server = {
        "command": GATE[0],
        "args": [*GATE[1:], "--requester=UANA", "--", sys.executable, "-m", "mcp_server_git"],
        "env": {"NODGATE_URL": url, "NODGATE_TOKEN": TOKENS["ci"], "PYTHONPATH": str(ROOT)},
    }
    (world.folder / "mcp.json").write_text(json.dumps({"mcpServers": {"git": server}}))

    def inspect(era, method, *options):
        return job(
            *(INSPECTOR, "--cli", "--config", "mcp.json", "--server", "git"),
            *("--protocol-era", era, "--method", method, *options),
            HOME=repo,
            MCP_INSPECTOR_SECRET_STORE="memory",
        )

    code, out, err = await ended(await inspect("legacy", "tools/list"))
    assert code == 0, err
    tools = {tool["name"]: tool for tool in json.loads(out)["tools"]}
    assert tools["git_status"]["annotations"]["readOnlyHint"]

    stories = (
        ("modern", "Approve", "Created branch 'approve'"),
        ("legacy", "Deny", "denied by Ben"),
    )
    for count, (era, label, told) in enumerate(stories, 1):
        given = json.dumps({"repo_path": repo, "branch_name": label.lower()})
        calling = await inspect(
            era, "tools/call", "--tool-name", "git_create_branch", "--tool-args-json", given
        )
        await world.until(lambda count=count: len(api.cards()) == count, timeout=60)
        await world.press("ben", api.cards()[-1], label)
        code, out, err = await ended(calling)
        assert (code == 0) == (label == "Approve"), err
        assert told in json.loads(out)["content"][0]["text"]
    await world.settle()
    assert "Created branch 'approve'" in api.cards()[0].shown
    assert git(repo, "branch", "--list", "approve", "deny").split() == ["approve"]

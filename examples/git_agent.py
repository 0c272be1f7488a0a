"""An agent for a git repository, through the official MCP server. Every change needs approval.

    pip install agent-framework-openai mcp tenacity mcp-server-git
    GIT_REPOSITORY=/path/to/repository nodgate run examples/git_agent.py:agent

The model is chosen by environment, as in openai_agent.py.
"""

import os
import sys

from agent_framework import Agent, MCPStdioTool
from agent_framework.openai import OpenAIChatCompletionClient

REPOSITORY = os.path.abspath(os.environ["GIT_REPOSITORY"])

DIFFS = ["git_diff", "git_diff_staged", "git_diff_unstaged"]
READS = ["git_branch", "git_log", "git_show", "git_status", *DIFFS]
WRITES = ["git_add", "git_checkout", "git_commit", "git_create_branch", "git_reset"]

git = MCPStdioTool(
    name="git",
    command=sys.executable,
    args=["-m", "mcp_server_git", "--repository", REPOSITORY],
    approval_mode={"always_require_approval": WRITES},
    # MCP tools are ungated by default, so one that the server gains later is left out.
    allowed_tools=READS + WRITES,
)

agent = Agent(
    OpenAIChatCompletionClient(),
    instructions=f"You look after the git repository at {REPOSITORY}.",
    tools=[git],
)

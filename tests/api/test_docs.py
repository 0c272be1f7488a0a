"""The policies on the pages about other programs."""

import re
import textwrap

from bot.policy.loader import load_policy
from tests.support.world import ROOT


def test_each_policy_loads_and_takes_its_tool(tmp_path):
    pages = [(ROOT / f"docs/{name}.md").read_text() for name in ("api", "mcp", "coding-agents")]
    blocks = re.findall(r"```yaml\n(.*?)```", "".join(pages), re.S)
    policies = [textwrap.dedent(block) for block in blocks if "api_tools" in block]
    for text, tool in zip(policies, ("deploy", "git_commit", "mcp__wiki__edit"), strict=True):
        (tmp_path / "approvals.yaml").write_text(text)
        assert load_policy(tmp_path / "approvals.yaml").is_api_tool(tool)

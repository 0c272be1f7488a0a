"""`nodgate demo AGENT`, with and without a policy of the user's."""

import signal

import pytest

pytestmark = pytest.mark.slow

AGENT = '''
import os
from pathlib import Path

from agent_framework import Agent, tool

from tests.support.models import ScriptedModel


@tool(approval_mode="always_require")
def deploy(service: str) -> str:
    """Deploy a service."""
    seen = [os.environ.get(name) for name in ("DEPLOY_KEY", "SLACK_BOT_TOKEN", "REDIS_URL")]
    with Path("deployed").open("a") as file:
        print(service, *seen, file=file)
    return f"{service} is live"


agent = Agent(ScriptedModel(), tools=[deploy])
'''
POLICY = """
admins: [U024BE7LH, ana@example.com]
talk: "@builders"
rules:
  - tool: deploy
    when: requester == "U0INTERN1" || channel == "C0PUBLIC1"
    action: deny
  - tool: deploy
    channel: C024BE91L
    stages:
      - approvers: W012A3CDE
      - {approvers: S0614TZR7, quorum: 2}
      - approvers: "@SRE-leads"
      - approvers: first.last@corp.example
      - approvers: {call: "hr.py:manager"}
      - approvers: {call: "hr.py:owner"}
"""
HR = """
def manager(request):
    return "U0MANAGER"

def owner(request):
    return "owner@corp.example"
"""


@pytest.fixture(autouse=True)
def _their_files(shell):
    (shell.folder / "bot.py").write_text(AGENT)
    (shell.folder / ".env").write_text("DEPLOY_KEY=k1\nSLACK_BOT_TOKEN=xoxb-real\nREDIS_URL=real\n")


@pytest.mark.parametrize("redis", [True, False])
async def test_an_agent_in_bot_py_gets_its_own_keys_and_no_others(shell, redis):
    if not redis:
        shell.keep_only()
    demo = await shell.serve("bot.py:agent")

    asked = await demo.ask('!deploy {"service": "shop"}')
    await demo.hear("Approve", asked)
    await demo.act("restart")
    assert not (shell.folder / "deployed").exists()
    assert await demo.approve_as_told(asked) == "ben"
    await demo.hear("Results: shop is live", asked)

    assert (shell.folder / "deployed").read_text() == "shop k1 None None\n"
    assert await demo.stop(signal.SIGINT if redis else signal.SIGHUP) == (0, "")
    assert shell.leftovers() == []
    assert not (shell.folder / ".nodgate").exists()


async def test_a_real_policy_gets_a_stand_in_for_everyone_it_names(shell):
    (shell.folder / "real.yaml").write_text(POLICY)
    (shell.folder / "hr.py").write_text(HR)
    demo = await shell.serve("bot.py:agent", "--policy", "real.yaml")
    assert "As builders-1" in (await demo.act("look"))["tip"]["text"]

    in_public = await demo.ask('!deploy {"service": "shop"}', "builders-1", "C0PUBLIC1")
    await demo.hear("policy denied", in_public)
    asked = await demo.ask('!deploy {"service": "shop"}', "builders-1")
    approvers = [None]
    for _ in range(7):
        approvers.append(await demo.approve_as_told(asked, after=approvers[-1]))
    await demo.hear("Results: shop is live", asked)

    groups = {"s0614tzr7-1", "s0614tzr7-2", "sre-leads-1"}
    assert set(approvers[1:]) == groups | {"w012a3cde", "first.last", "u0manager", "owner"}
    theirs = {"person": "w012a3cde", "channel": "C024BE91L"}
    card = await demo.see(lambda screen: screen["messages"] and screen, **theirs)
    assert (card["channel"]["id"], "deploy" in str(card["messages"])) == ("C024BE91L", True)
    assert await demo.stop() == (0, "")

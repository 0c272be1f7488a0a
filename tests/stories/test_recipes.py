"""The docs' recipes for agents, policies and operators, taken from their pages and run."""

import ast
import csv
import json
import re
import shlex
from types import SimpleNamespace

from agent_framework import Agent, tool

from nodgate.settings import Settings
from tests.support.agent import delete_branch, effect
from tests.support.models import call as model_call
from tests.support.recipes import recipe
from tests.support.trail import followed
from tests.support.world import POLICY, call, id_of

AUDIT, RULES = "docs/reference/audit.md", "docs/guide/policy.md"


async def type_in(world, lines):
    """Run `nodgate` commands forked, since a shell would start each anew. Returns their output."""
    printed = []
    for line in lines.splitlines():
        command = re.sub(r" > \S+$", "", line)
        program, *arguments = shlex.split(command, comments=True)
        code, out, err = await world.cli(*arguments)
        assert (program, code) == ("nodgate", 0), f"{line}: {err}"
        printed.append(out)
    return printed


@tool(approval_mode="always_require")
def submit_expense(amount: float, iban: str = ""):
    effect("submit_expense")


@tool(approval_mode="always_require")
def deploy(branch: str):
    effect("deploy")


@tool(approval_mode="always_require")
def refund(amount: int):
    effect("refund")


def agent_of(world):
    return Agent(world.model, tools=[submit_expense, deploy, refund, delete_branch])


async def test_a_tool_reads_its_approval(world):
    keys = []
    page = {
        "__name__": "agent",
        "payments": SimpleNamespace(refund=lambda _, idempotency_key: keys.append(idempotency_key)),
    }
    exec(recipe("docs/guide/agent.md", 'context.metadata["approval"]'), page)
    await world.start(agent=Agent(world.model, tools=[page["refund"]]))
    for order in ("A7", "A8"):
        await world.press("ben", await world.ask("refund", order=order), "Approve")
    assert len(set(keys)) == 2


async def test_the_first_policy(world):
    for group, member in (("platform-admins", "ada"), ("sre-leads", "zed")):
        world.slack.add_group(group, [member])
    await world.start(recipe(RULES, "quorum: 2, expire: 2h"), agent=agent_of(world))
    for amount in (99, 100, -5):
        await world.say("ana", call("submit_expense", amount=amount))
    card = await world.ask("deploy", branch="main")
    await world.press("ben", card, "Approve")
    assert len(world.effects) == 1
    await world.advance(minutes=30)
    await world.press("zed", card, "Approve")
    assert len(world.effects) == 2


async def test_the_functions_of_a_policy_name_the_manager_and_show_the_commit(world):
    world.slack.add_group("platform-admins", ["ada"])
    world.slack.add_group("release-managers", ["ben", "cy"])
    own = 'MANAGERS = {"UANA": "UZED"}\nasync def head_of(branch): return f"tip of {branch}"\n'
    for file in ("hr.py", "deploys.py"):
        (world.folder / file).write_text(own + recipe(RULES, "def manager_of"))
    await world.start(recipe(RULES, "redact: iban"), agent=agent_of(world))
    card = await world.ask("submit_expense", amount=2400, iban="DE89")
    for who in ("zed", "fin"):
        assert world.effects == []
        await world.press(who, card, "Approve")
    assert len(world.effects) == 1
    await world.restart(policy=recipe(RULES, "deploys.py:describe"))
    assert "Commit: tip of main" in (await world.ask("deploy", branch="main")).shown


async def test_a_change_is_tested(world):
    await world.start()  # So that there is a trail to replay.
    await world.ask()
    await followed(world)
    await world.kill()
    (world.folder / "hr.py").write_text(recipe(RULES, "def manager_of"))
    (world.folder / "approvals.yaml").write_text(
        recipe(RULES, "redact: iban") + "api_tools: submit_expense"
    )
    (world.folder / "approvals.test.yaml").write_text(recipe(RULES, "expect: ask"))
    *_, explained, _ = await type_in(world, recipe(RULES, "nodgate test"))
    assert "@finance" in explained


async def test_what_approvers_and_admins_type(world):
    await world.start()
    for who, words in (("ben", "history"), ("ben", "away"), ("ada", "pause")):
        for line in recipe("docs/guide/approving.md", f"/approvals {words}").splitlines():
            answer = await world.command(who, line.removeprefix("/approvals").strip())
            assert "Here is what I can do" not in answer.shown, line
    for event in ("person.absence_planned", "bot.paused", "bot.resumed"):
        assert len(await world.events(event)) == 1


def test_a_teams_env(tmp_path):
    (tmp_path / ".env").write_text(recipe("docs/guide/production.md", "NODGATE_NAMESPACE="))
    settings = Settings(_env_file=tmp_path / ".env")
    assert settings.nodgate_command == "/payments"
    assert settings.nodgate_namespace == "payments"


async def test_the_history_finds_each_example(world):
    await world.start(agent=agent_of(world))
    denied = await world.ask("refund", amount=2400)
    await world.press("ben", denied, "Deny")
    await world.advance(days=7)
    deletion = await world.ask()
    await world.press("cy", deletion, "Approve")
    await followed(world)
    lines = recipe(AUDIT, "/approvals history").replace("/approvals ", "").splitlines()
    for line, card in zip(lines, (denied, denied, deletion, denied), strict=True):
        shown = (await world.command("ada", line)).shown
        assert [one for one in (denied, deletion) if id_of(one) in shown] == [card], line


async def test_an_auditor_reads_the_trail(world):
    await world.start()
    paid, deleted = await world.ask("pay", to="acme", amount=2400), await world.ask()
    for card in (paid, deleted):
        await world.press("ben", card, "Approve")
    await followed(world)
    await world.kill()
    year = world.store.clock().year
    ahead = {"2027-02-01": f"{year + 2}-02-01"}

    reports = recipe(AUDIT, "nodgate report --since 2", ahead | {"2027-01-01": f"{year - 1}-01-01"})
    table, large = await type_in(world, reports)
    assert len(list(csv.DictReader(table.splitlines()))) == 2
    assert [id_of(paid) in row for row in large.splitlines()] == [True]

    own = ahead | {"U024BE7LH": "UBEN", "7KQ2MX": id_of(paid)}
    by_tool, by_person, by_id = await type_in(world, recipe(AUDIT, "audit --request", own))
    assert {json.loads(line)["request"] for line in by_tool.splitlines()} == {id_of(deleted)}
    assert {row["by"] for row in csv.DictReader(by_person.splitlines())} == {"UBEN"}
    assert {json.loads(line)["request"] for line in by_id.splitlines()} == {id_of(paid)}

    own = {"3f9a1c07be35d2e4": (await world.request(paid)).terms.policy}
    assert POLICY.strip() in (await type_in(world, recipe(AUDIT, "nodgate policy", own)))[0]

    logged = re.findall(r'"checkpoint": "(\S+)"', world.logs)[-1]
    own = {"4182:9f2c41d07be35a6c88e1f04d2a7b9c13": logged}
    await type_in(world, recipe(AUDIT, "--verify --checkpoint", own))


async def test_an_operator_decides_while_slack_is_down(world):
    await world.start()
    card = await world.ask()
    await world.command("ada", "pause")  # So that the approval is still there to cancel.
    lines = recipe("docs/guide/troubleshooting.md", "nodgate override", {"7KQ2MX": id_of(card)})
    pending, shown, *_ = await type_in(world, lines)
    assert id_of(card) in pending
    assert "delete_branch" in shown
    assert len(await world.events("request.approved")) == 1
    await world.settle()
    assert "Replaced by the hotfix" in card.shown


async def test_the_sandbox_in_a_test(world):
    async def start(box):
        await world.slack.stop()
        world.slack = box
        await world.start("admins: UBEN")
        world.model.replies.append([model_call("delete_branch", name="old")])

    own = {"# Start the app": "await start(box)\n#", "await box.stop()": ""}  # The world stops it.
    source = recipe("docs/sandbox.md", "Sandbox(manifest())", own)
    flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    await eval(compile(source, "sandbox.md", "exec", flags), {"start": start})
    await world.settle()
    assert len(world.effects) == 1

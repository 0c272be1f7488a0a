"""The command line, as real processes."""

import csv
import io
import json
import os
import signal

import pytest

from bot.version import version
from nodgate.manifest import OPTIONAL_SCOPES, SCOPES
from tests.support.models import call as model_call
from tests.support.redis_server import RedisServer, free_port
from tests.support.world import POLICY, ROOT, call, id_of

OWN_AGENT = "from tests.support.agent import build\nagent = build()\n"
NO_SETTINGS = dict.fromkeys(
    ("SLACK_BOT_TOKEN", "SLACK_APP_TOKEN", "REDIS_URL", "NODGATE_POLICY"), ""
)


@pytest.fixture
def project(world):
    (world.folder / "approvals.yaml").write_text(POLICY)
    (world.folder / "agent.py").write_text(OWN_AGENT)
    return world


@pytest.mark.parametrize(
    ("files", "env", "line"),
    [
        ({}, {"SLACK_BOT_TOKEN": ""}, "SLACK_BOT_TOKEN is not set; put"),
        ({}, {"SLACK_APP_TOKEN": ""}, "Set SLACK_APP_TOKEN for Socket Mode"),
        ({}, {"SLACK_BOT_TOKEN": "xoxb-wrong"}, "Slack refused SLACK_BOT_TOKEN (invalid_auth)"),
        ({}, {"SLACK_APP_TOKEN": "xapp-wrong"}, "Slack refused SLACK_APP_TOKEN"),
        ({}, {"REDIS_URL": "redis://:hunter22@127.0.0.1:{free}"}, "check REDIS_URL"),
        ({}, {"REDIS_URL": "localhost"}, "REDIS_URL"),
        ({}, {"NODGATE_LEASE": "30"}, "NODGATE_LEASE is not usable"),
        ({}, {"NODGATE_LOG_LEVEL": "warn"}, "choose debug, info, warning or error"),
        ({".env": "A=1\n\nREDIS_URL: redis://:hunter22@x"}, {}, ".env:3: write it as NAME=VALUE"),
        ({".env": "REDIS_URL:redis://:hunter22@x"}, {}, ".env:1: write it as NAME=VALUE"),
        ({}, {"NODGATE_AGENT": "missing.py:agent"}, "There is no file"),
        ({}, {"NODGATE_AGENT": "agent.py"}, "write it as FILE.py:NAME"),
        (
            {},
            {"NODGATE_AGENT": "agent.py:agnet"},
            "has no 'agnet'; name one of what it defines: agent",
        ),
        (
            {"agent.py": "agent = 1 / 0"},
            {},
            "ZeroDivisionError: division by zero (agent.py, line 1)",
        ),
        ({"agent.py": "def f():\n    import store\n", "store.py": ""}, {}, "rename yours"),
        (
            {"approvals.yaml": "admins: UADA\ndefault: {}"},
            {},
            'approvals.yaml:2: unknown key "default"',
        ),
        (
            {"approvals.yaml": 'admins: "@oncal"'},
            {},
            "yaml:1: Slack knows no @oncal. Did you mean @oncall?",
        ),
        ({"approvals.yaml": 'admins: "@ada"'}, {}, "A name with @ must be a user group"),
        ({"approvals.yaml": "admins: you@example.com"}, {}, "address in the person's Slack"),
        ({"approvals.yaml": "admins: UADA\nrules: [{tool: search}]"}, {}, "runs without approval"),
        (
            {"approvals.yaml": "admins: UADA\ndefaults: {preview: 'x.py:f'}"},
            {},
            "yaml:2: There is no file",
        ),
    ],
)
async def test_what_stops_a_start_gets_one_line(project, files, env, line):
    for name, text in files.items():
        (project.folder / name).write_text(text)
    env = {name: value.format(free=free_port()) for name, value in env.items()}
    code, _, err = await project.cli("run", **env)
    [said] = [one for one in err.splitlines() if not one.startswith("{")]
    assert (code, line in said) == (1, True), said
    assert "hunter22" not in err


@pytest.mark.slow
async def test_run_needs_no_redis_url_and_a_file_called_bot_py_is_fine(world):
    (world.folder / "bot.py").write_text(OWN_AGENT)
    (world.folder / "handlers.py").write_text("raise SystemExit('shadowed')")
    real_python = {"PYTHONPATH": str(ROOT)}  # `python -m` is what puts the folder on the path.
    await world.start(agent=f"{world.folder}/bot.py:agent", env={"REDIS_URL": ""} | real_python)
    try:
        said = await world.slack.say(
            "ana", f"@nodgate {call('delete_branch', name='old')}", channel="ops"
        )
        [card] = await world.until(lambda: world.cards(said))
    finally:
        bot = await world.restart()  # Its Redis outlives the kill, and is adopted.
    try:
        assert await world.get("/healthz") == await world.get("/readyz") == (200, "ok\n")
        assert id_of(card) in (await world.cli("pending", REDIS_URL=""))[1]
        await world.slack.press("ben", card, "Approve")
        await world.until(lambda: "Done" in card.shown)
    finally:
        bot.signal(signal.SIGTERM)
        assert await bot.process.wait() == 0
    assert not (world.folder / ".nodgate/redis.sock").exists()
    assert all("event" in json.loads(line) for line in bot.log.read_text().splitlines())


@pytest.mark.slow
async def test_init_writes_a_project_that_works_once_it_is_filled_in(world):
    code, out, _ = await world.cli("init")
    assert (code, "nodgate run" in out) == (0, True)
    made = json.loads((world.folder / "slack-manifest.json").read_text())
    assert made["oauth_config"]["scopes"]["bot"] == sorted([*SCOPES, *OPTIONAL_SCOPES])
    assert os.stat(world.folder / ".env").st_mode & 0o077 == 0

    policy, env = world.folder / "approvals.yaml", world.folder / ".env"
    policy.write_text(policy.read_text().replace("you@", "ada@"))
    filled = world.environment() | {"OPENAI_API_KEY": "none", "OPENAI_MODEL": "none"}
    filled["OPENAI_BASE_URL"] = f"http://127.0.0.1:{free_port()}"
    lines = [f"{line}{filled.get(line[:-1], '')}" for line in env.read_text().splitlines()]
    env.write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    code, out, err = await world.cli("check", **NO_SETTINGS)
    assert code == 0, out + err
    assert "Tools that need approval: announce" in out

    assert "kept   approvals.yaml" in (await world.cli("init"))[1]
    assert "ada@" in policy.read_text()


async def test_init_and_check_say_what_is_still_to_do(world):
    code, out, _ = await world.cli("check", **NO_SETTINGS)
    assert (code, "nodgate init" in out, "1 error, 0 warnings" in out) == (1, True, True)
    assert not (world.folder / ".nodgate").exists()

    (world.folder / ".gitignore").write_text("/.nodgate\n")
    _, out, _ = await world.cli("init")
    assert "Add .env to your .gitignore" in out
    assert "pip install" not in out
    _, out, _ = await world.cli("check", OPENAI_API_KEY="", OPENAI_MODEL="")
    assert "ERROR    Set your model's key and name in .env" in out


async def test_help_cuts_no_summary_short(world):
    _, out, _ = await world.cli("--help", COLUMNS="80")
    assert "..." not in out.partition("Commands:")[2]


async def test_version(world):
    assert await world.cli("--version") == (0, f"nodgate {version()}\n", "")
    await world.start()
    assert f'"version": "{version()}"' in world.logs
    assert (await world.command("ana", "help")).shown.endswith(f"nodgate {version()}")


async def test_check_names_a_missing_signing_key_and_missing_optional_scopes(project):
    _, out, _ = await project.cli("check", NODGATE_SIGNING_KEY="my-own-long-and-random-key")
    assert "NODGATE_SIGNING_KEY" not in out
    assert "files:" not in out
    project.slack.scopes.remove("files:read")
    project.slack.scopes.remove("files:write")
    code, out, _ = await project.cli("check")
    assert code == 0
    assert "warning  NODGATE_SIGNING_KEY is not set, so the bot token signs" in out
    assert "The optional scope files:read lets" in out
    assert "The optional scope files:write lets" in out


async def test_check_names_each_finding_and_its_fix(world, tmp_path):
    await world.start()
    card = await world.ask("migrate", name="db")
    (world.folder / "agent.py").write_text("""
from agent_framework import Agent
from agent_framework.security import PolicyEnforcementFunctionMiddleware
from tests.support.models import ScriptedModel
from tests.support.agent import delete_branch, pay, search
child = Agent(ScriptedModel(), name="clerk", tools=[pay])
guard = PolicyEnforcementFunctionMiddleware(approval_on_violation=True)
agent = Agent(ScriptedModel(), tools=[search, delete_branch, child.as_tool()], middleware=[guard])
""")
    (world.folder / "approvals.yaml").write_text(
        POLICY + "rules: [{tool: delete_branch, expire: 15m}]"
    )
    world.slack.people["lead"].deleted = True
    code, out, _ = await world.cli("check")
    assert code == 1
    for finding in (
        "pauses and resumes",
        "Tools that need approval: delete_branch\n",
        "Tools that run unasked: search, clerk",
        "The sub-agent clerk has gated tools (pay)",
        "forgets requests after 1h",
        "Under rule 1, a request expires before its rung after 30m (ULEAD)",
        f"ERROR    1 waiting requests ({id_of(card)}) are for migrate",
        "ULEAD is deactivated",
        "set appendonly yes",
    ):
        assert finding in out


async def test_check_warns_of_cards_that_would_not_arrive_or_never_pass(project):
    project.slack.add_channel("audit", ["ben"])
    project.slack.channels["audit"].with_bot = False
    rules = """rules:
      - {tool: pay, name: too few, approvers: "@finance", quorum: 5, channel: CAUDIT}
      - {tool: migrate, approvers: "@finance", quorum: 4, channel: CTYPO}
      - {tool: delete_branch, approvers: {call: "agent.py:build"}, quorum: 9, channel: COPS}"""
    (project.folder / "approvals.yaml").write_text(POLICY + rules)
    code, out, _ = await project.cli("check")
    assert code == 0, out
    assert "cards cannot be posted in CAUDIT (not_in_channel)" in out
    assert "cards cannot be posted in CTYPO (channel_not_found)" in out
    assert "COPS" not in out
    assert "Under too few, 5 must approve, but only 4 can answer" in out
    assert out.count("must approve") == 1
    assert project.slack.violations == []


async def test_check_refuses_unbound_approvals_a_missing_scope_and_an_evicting_redis(project):
    (project.folder / "agent.py").write_text("""
from tests.support.models import ScriptedModel
from tests.support.agent import build
unbound = {"disable_approval_response_binding": True}
agent = build(ScriptedModel(function_invocation_configuration=unbound))
""")
    project.slack.scopes.remove("chat:write")
    server = RedisServer(project.folder / "redis", "--maxmemory-policy", "allkeys-lru").start()
    try:
        code, out, _ = await project.cli("check", REDIS_URL=server.url)
    finally:
        server.kill()
    errors = "".join(line for line in out.splitlines() if line.startswith("ERROR"))
    assert code == 1
    for finding in (
        "disable_approval_response_binding",
        "lacks the scopes chat:write",
        "allkeys-lru",
    ):
        assert finding in errors


async def test_explain(project):
    rules = """rules:
      - {tool: pay, when: 'args.currency == "USD" && args.amount < 100', action: allow}
      - {tool: pay, name: large, stages: [{approvers: UBEN}, {approvers: "@finance", quorum: 2}]}"""
    (project.folder / "approvals.yaml").write_text(POLICY + rules)
    _, out, _ = await project.cli("explain", "pay", "--args", '{"to": "Zoë\\u009b", "amount": 5}')
    assert '"to": "Zoë' in out
    assert "\x9b" not in out
    assert "Rule: rule 1\nAllowed at once." in out
    _, out, _ = await project.cli("explain", "pay", "--args", '{"to": "a", "amount": "1e4"}')
    said = " ".join(out.split())
    assert (
        "Rule: large Stage 1 of 2: 1 must approve at once ask UBEN after 30m also ask ULEAD" in said
    )
    assert "after 1h 30m also ask UADA (the admins) Stage 2 of 2: 2 must approve" in said
    assert "Reminders come every 10m. It expires after 1d." in said
    code, _, err = await project.cli("explain", "paay")
    assert (code, 'Did you mean "pay"' in err) == (1, True)


async def test_explain_refuses_what_would_give_a_misleading_answer(project):
    assert "must be a user ID" in (await project.cli("explain", "pay", "--requester", "ana"))[2]
    assert "must be a channel's ID" in (await project.cli("explain", "pay", "--channel", "#ops"))[2]
    policy = project.folder / "approvals.yaml"
    policy.write_text(POLICY + "rules: [{tool: paay, action: deny}]")
    _, _, err = await project.cli("explain", "pay", "--args", '{"to": "a", "amount": 5}')
    assert 'no tool "paay"' in err

    (project.folder / "agent.py").unlink()
    policy.write_text(POLICY + "api_tools: deploy")
    assert "Rule: defaults" in (await project.cli("explain", "deploy"))[1]
    code, _, err = await project.cli("explain", "deplyo")
    assert (code, 'Did you mean "deploy"' in err) == (1, True)


async def test_pending_and_show(world):
    await world.start()
    assert json.loads((await world.cli("pending", "--json"))[1]) == []
    first, second = await world.ask(name="\x1b[31m[bold]x"), await world.ask()
    listed = json.loads((await world.cli("pending", "--json"))[1])
    assert [request["id"] for request in listed] == [id_of(first), id_of(second)]
    assert listed[0]["waiting_for"] == ["UBEN", "UCY"]
    assert "\\x1b[31m[bold]x" in (await world.cli("pending"))[1]
    await world.press("ben", second, "Approve")
    shown = json.loads((await world.cli("show", id_of(second).lower(), "--json"))[1])
    assert (shown["status"], shown["decided_by"]) == ("done", ["UBEN"])
    assert shown["history"][-1]["event"] == "request.done"
    assert "request.voted" in (await world.cli("show", id_of(second)))[1]
    assert (await world.cli("show", "NOSUCH"))[0] == 1


@pytest.mark.slow
async def test_audit(world):
    await world.start(POLICY + "rules: [{tool: pay, action: allow}]")
    card = await world.ask()
    await world.press("zed", card, "Approve")
    await world.advance(days=0.5)
    await world.command("ada", f"override {id_of(card)} approve =1+1;=2")
    await world.ask("pay", to="acme", amount=5)

    async def audit(*options):
        return [json.loads(line) for line in (await world.cli("audit", *options))[1].splitlines()]

    trail = await audit("--request", id_of(card))
    names = [event["event"].partition(".")[2] for event in trail]
    assert names == [
        "opened",
        "refused",
        "escalated",
        "escalated",
        "reminded",
        "approved",
        "running",
        "done",
    ]
    assert trail[0]["by"] == "UANA"
    assert trail[0]["details"]["shown"]["arguments"] == {"name": "old", "force": False}
    assert trail[0]["details"]["policy"] == (await world.request(card)).terms.policy
    assert [event["event"] for event in await audit("--person", "UZED")] == ["action.refused"]
    assert (await audit("--tool", "pa*"))[1]["details"]["how"] == "rule"
    assert await audit("--until", "1h") == trail[:2]
    assert len(await audit("--since", trail[2]["at"])) == 10

    rows = list(csv.DictReader(io.StringIO((await world.cli("audit", "--format", "csv"))[1])))
    assert len(rows) == 12
    assert json.loads(rows[5]["details"])["reason"] == "=1+1;=2"
    assert "must be a user ID" in (await world.cli("audit", "--person", "zed@example.com"))[2]
    assert "could be 2 Jan" in (await world.cli("audit", "--since", "01/02/2027"))[2]


async def test_a_tool_name_stays_text_in_a_spreadsheet(world):
    await world.start()
    world.model.replies += [
        [model_call("=HYPERLINK(1);=2"), model_call("explode", detail="")],
        "ok",
    ]
    await world.say("ana", "go")
    rows = list(csv.DictReader(io.StringIO((await world.cli("audit", "--format", "csv"))[1])))
    assert {row["tool"] for row in rows} == {"'=HYPERLINK(1),=2", "explode"}


@pytest.mark.slow
async def test_a_parked_post_can_be_seen_and_retried(world):
    await world.start()
    world.slack.fail("chat.postMessage", error="is_archived")
    said = await world.say("ana", "hello")
    assert "is_archived" in (await world.cli("parked"))[1]
    await world.cli("parked", "--retry")
    await world.settle()
    assert world.shown(said) == "Heard: hello"
    assert await world.parked() == []

"""Testing a policy before it merges: `test`, `replay`, `check --offline` and `explain --json`."""

import json
from datetime import timedelta

import pytest

from bot.policy.cases import load_cases
from bot.policy.errors import PolicyError
from bot.policy.loader import parse_policy
from nodgate.commands.explain import print_explanation
from nodgate.commands.replay import build_report, print_report
from nodgate.commands.run_cases import run_cases
from nodgate.settings import Settings
from store.change import Change
from store.records.policies import POLICY_VERSIONS, PolicyVersion
from store.records.requests import Request
from tests.api.kit import Api, session
from tests.support.redis_server import free_port
from tests.support.world import ROOT, id_of

EXPENSES = """\
admins: UADA
api_tools: [expense, refund_*]
rules:
  - {tool: expense, when: args.amount < 100, action: allow}
  - name: large expenses
    tool: expense
    when: args.amount > 1000
    stages: [{approvers: {call: "hr.py:manager"}}, {approvers: "@finance", quorum: 2}]
  - {tool: refund_card, when: '"UANA" in requesters', action: deny}
"""


@pytest.fixture
def settings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "approvals.yaml").write_text(EXPENSES)
    return Settings()


def run(settings, tmp_path, cases):
    (tmp_path / "cases.yaml").write_text(cases)
    return run_cases(settings, tmp_path / "cases.yaml")


def test_cases_that_hold_pass_and_rules_that_none_reached_are_listed(settings, tmp_path, capsys):
    cases = """
- {tool: expense, args: {amount: 42}, expect: allow}
- {tool: expense, args: {amount: "42"}, expect: deny}
- {tool: expense, args: {amount: 500}, expect: ask, rule: defaults, approvers: admins, quorum: 1}
- tool: expense
  args: {amount: 2400.50}
  requester: U024BE7LH
  expect: ask
  rule: Large expenses
  approvers: ["@finance", {call: "hr.py:manager"}]
  quorum: [1, 2]
"""
    assert run(settings, tmp_path, cases)
    assert capsys.readouterr().out.splitlines() == [
        "note  approvals.yaml:9: no case reaches rule 3.",
        "4 passed, 0 failed",
    ]


def test_each_difference_is_printed(settings, tmp_path, capsys):
    cases = """\
- {tool: expense, args: {amount: 420}, expect: allow, name: a dinner}
- {tool: expense, args: {amount: 420}, expect: ask, rule: large, approvers: UBEN, quorum: 2}
- {tool: refund_card, requesters: [UANA, UBEN], expect: ask}
- {tool: expence, expect: ask}
"""
    assert not run(settings, tmp_path, cases)
    out = capsys.readouterr().out
    for line in (
        "cases.yaml:1: a dinner: expected allow, got ask (defaults).",
        'cases.yaml:2: expense: expected the rule "large", got "defaults".',
        "expected the approvers UBEN, got UADA.",
        "expected the quorum 2, got 1.",
        "cases.yaml:3: refund_card: expected ask, got deny (rule 3).",
        'Did you mean "expense"?',
        "0 passed, 4 failed",
    ):
        assert line in out


def test_cases_get_the_defaults_and_the_validation_of_the_agent(settings, tmp_path, capsys):
    (tmp_path / "approvals.yaml").write_text(
        "admins: UADA\nrules: {tool: delete_branch, when: '!args.force', action: allow}"
    )
    cases = """\
- {tool: delete_branch, args: {name: old}, expect: allow}
- {tool: delete_branch, expect: allow}
- {tool: search, args: {query: x}, expect: ask}
"""
    assert not run(Settings(nodgate_agent=f"{ROOT}/tests/support/agent.py:build"), tmp_path, cases)
    out = capsys.readouterr().out
    assert "cases.yaml:1" not in out
    assert "cases.yaml:2: delete_branch: delete_branch would refuse" in out
    assert "cases.yaml:3: search: it runs without approval" in out


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("", "cases is empty"),
        ("[]", "cases is empty"),
        (EXPENSES, "this is a policy"),
        ("- {tool: a}", '"expect" is missing'),
        ("- {tool: a, expect: alow}", 'Did you mean "allow"'),
        ("- {tool: a, expect: ask, aprovers: U1}", 'Did you mean "approvers"'),
        ("- {tool: a, expect: allow, quorum: 2}", "asks nobody"),
        ("- {tool: a, expect: ask, args: {amount: 1,200}}", "without a comma"),
        ("- {tool: a, expect: ask, requester: ana@example.com}", "must be a user ID"),
    ],
)
def test_a_faulty_file_of_cases_is_refused(tmp_path, text, problem):
    (tmp_path / "cases.yaml").write_text(text)
    with pytest.raises(PolicyError, match=rf"cases\.yaml:1: .*{problem}"):
        load_cases(tmp_path / "cases.yaml")


def test_arguments_are_typed_as_in_json(tmp_path):
    args = '{a: 5, b: "5", c: -1.5, d: True, e: no, f: null, g: 007, h: [09:00, ""]}'
    (tmp_path / "cases.yaml").write_text(f"- {{tool: a, expect: ask, args: {args}}}")
    [case] = load_cases(tmp_path / "cases.yaml")
    assert list(case.arguments.values()) == [5, "5", -1.5, True, "no", None, "007", ["09:00", ""]]


def test_explain_gives_json(settings, capsys):
    print_explanation(settings, "expense", '{"amount": 2400}', "", "", as_json=True)
    found = json.loads(capsys.readouterr().out)
    assert (found["action"], found["rule"], found["expire"]) == ("ask", "large expenses", 259200)
    assert found["stages"][1] == {
        "approvers": ["@finance"],
        "silent": [],
        "quorum": 2,
        "escalate": [{"after": 3600, "to": ["UADA"]}],
    }


@pytest.mark.slow
async def test_a_new_project_is_tested_and_checked_with_no_token_redis_or_model(world):
    closed = f"127.0.0.1:{free_port()}"
    bare = dict.fromkeys(("SLACK_BOT_TOKEN", "SLACK_APP_TOKEN", "NODGATE_POLICY"), "")
    bare |= {"OPENAI_API_KEY": "", "OPENAI_MODEL": "", "OPENAI_BASE_URL": f"http://{closed}"}
    bare |= {"REDIS_URL": f"redis://{closed}"}
    await world.cli("init", **bare)
    assert (await world.cli("test", **bare))[:2] == (0, "1 passed, 0 failed\n")
    with (world.folder / "approvals.yaml").open("a") as policy:
        policy.write("rules: {tool: announce, when: size(args.txt) < 9, action: allow}")
    code, out, _ = await world.cli("check", "--offline", **bare)
    assert (code, "1 error, 0 warnings" in out, 'Did you mean "text"' in out) == (1, True, True)


OLD = """
admins: UADA
defaults: {approvers: UBEN, expire: never, remind: never}
rules:
  - {tool: delete_branch, when: args.name == "tmp", action: allow}
  - {tool: migrate, redact: name}
"""
NEW = """
admins: UADA
defaults: {approvers: UBEN, expire: 1h}
rules:
  - {tool: migrate, when: args.name == "secret-db", action: deny}
  - {tool: delete_branch, when: args.name == "big", approvers: UCY}
  - {tool: delete_branch, when: 'args.name in ["old", "main"]', action: allow}
"""


async def replayed(world, *, since="90d", policy=NEW):
    settings = Settings(redis_url=world.redis_url, nodgate_namespace=world.namespace)
    return await build_report(settings, parse_policy(policy), since)


async def test_replay_lists_what_would_differ_and_what_it_cannot_judge(world, capsys):
    await world.start(OLD, retention=timedelta(days=1))
    cards = {name: await world.ask(name=name) for name in ("same", "old", "big", "tmp", "main")}
    cards["db"] = await world.ask("migrate", name="secret-db")
    for name in ("same", "old", "big"):
        await world.press("ben", cards[name], "Approve")
    for name in ("main", "db"):
        await world.command("ada", f"override {id_of(cards[name])} deny Never.")
    ids = {id_of(card): name for name, card in cards.items()}
    expected = [
        ("main", "denied_now_allowed", ["ask -> allow"]),
        ("old", "now_allowed", ["ask -> allow"]),
        ("db", "now_denied", ["ask -> deny"]),
        ("tmp", "now_asked", ["allow -> ask"]),
        ("big", "other_deciders", ["approvers: UBEN -> UCY"]),
    ]

    def differences(report):
        return [(ids[row["id"]], row["kind"], row["changes"]) for row in report["different"]]

    report = await replayed(world)
    assert (differences(report), report["not_judged"]) == (expected, [])
    assert (report["requests"], report["summary"]["same"]) == (6, 1)
    assert "secret-db" not in json.dumps(report)

    await world.advance(days=2)
    assert await world.request(cards["db"]) is None
    report = await replayed(world)
    assert differences(report) == [row for row in expected if row[0] != "db"]
    print_report(report)
    text = capsys.readouterr().out
    assert "1 denied by people, and would now run unasked" in text
    assert f"retired, and rule 1 reads a masked value: {id_of(cards['db'])}." in text
    assert (await replayed(world, since="1d"))["requests"] == 0


async def test_replay_reads_a_stored_version_that_would_now_be_refused(world):
    await world.start(OLD, retention=timedelta(days=1))
    await world.press("ben", await world.ask(), "Approve")
    [version] = [one async for one in world.store.scan(PolicyVersion, POLICY_VERSIONS)]
    refused = """  - {tool: pay, when: '"caller" == "ci"', action: allow, hours: {zone: UTC}}"""
    change = Change()
    change.save(version.evolve(text=OLD + refused))
    await world.store.commit(change)
    await world.advance(days=2)
    report = await replayed(world, policy=OLD.replace("UBEN", "UBEN, escalate: never"))
    assert [row["changes"] for row in report["different"]] == [["escalate: nobody -> never"]]


async def test_replay_lists_the_requests_for_a_tool_that_has_left_api_tools(world):
    base = "admins: UADA\ndefaults: {approvers: UBEN, expire: 1h, remind: never}\n"
    async with session() as http:
        api = Api(world, http)
        await api.start(base + 'api_tools: ["de*", ship]', retention=timedelta(days=1))
        dropped = await api.ask("1", tool="deploy")
        await api.ask("2", tool="ship")
        await api.ask("3", tool="pay", arguments={"to": "acme", "amount": 5})  # The agent has it.
    await world.ask("delete_branch")  # "de*" matches it, but it did not come by the API.

    async def differences(api_tools):
        report = await replayed(world, policy=f"{base}api_tools: {api_tools}")
        assert (report["requests"], report["not_judged"]) == (4, [])
        return [(row["id"], row["kind"], row["now"]["rule"]) for row in report["different"]]

    assert await differences("[deploy, ship]") == []
    assert await differences("ship") == [(dropped["id"], "now_denied", "api_tools")]
    await world.advance(hours=2)
    await world.advance(days=2)
    assert await world.store.get(Request, dropped["id"]) is None
    assert await differences("ship") == [(dropped["id"], "now_denied", "api_tools")]

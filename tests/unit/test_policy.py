import json
import re
from datetime import date, timedelta
from textwrap import dedent
from typing import Literal

import pytest
from agent_framework import Agent, tool

from bot.framework.adapt.introspection import tool_infos
from bot.policy.errors import PolicyError
from bot.policy.loader import parse_policy
from bot.policy.model import Talk
from bot.policy.tool_checks import check_tools
from bot.runner import ToolInfo
from store.records.asks import Ask
from store.records.terms import Hours, Rung, Stage
from tests.support.calls import call_of
from tests.support.models import ScriptedModel

HOUR = timedelta(hours=1)
TOOLS = {
    "pay": ToolInfo("pay", True, frozenset({"amount", "payee"})),
    "delete_branch": ToolInfo("delete_branch", True, frozenset({"name"})),
    "list_branches": ToolInfo("list_branches", False, frozenset()),
}


def policy(text=""):
    return parse_policy('admins: "@root"\n' + dedent(text).lstrip("\n"))


def terms(text, tool="pay", warning="", **arguments):
    ask = Ask(tool=tool, arguments=arguments, warning=warning)
    return policy(text).decide(call_of(ask, requester="U1"))


def when(condition, **arguments):
    """The terms under a deny rule that is followed by a rule allowing everything."""
    rules = f"""
    rules:
      - tool: pay
        when: >-
          {condition}
        action: deny
        reason: matched
      - {{tool: "*", action: allow}}
    """
    return terms(rules, **arguments)


def test_the_smallest_policy_asks_the_admins():
    found = terms("")
    assert (found.action, found.rule) == ("ask", "defaults")
    assert found.stages == (Stage(approvers=("@root",)),)
    assert (found.remind, found.expire) == ((HOUR / 2, 4 * HOUR), 72 * HOUR)
    assert policy().talk == Talk(members=True, guests=False, outsiders=False, bots=False)


EXPENSES = """
defaults: {approvers: U2, redact: pin, grant: 1h}
rules:
  - {tool: pay, when: args.amount < 100, action: allow}
  - name: large
    tool: [refund, "pa?"]
    when: args.amount > 1000
    stages: [{approvers: {call: "hr.py:boss"}}, {approvers: ["@Finance", admins]}]
    redact: iban
    channel: <#C9|finance>
  - {tool: other, redact: name, preview: "p.py:show"}
"""


@pytest.mark.parametrize(
    ("amount", "rule", "action", "approvers"),
    [
        (99.99, "rule 1", "allow", []),
        (100, "defaults", "ask", [("U2",)]),
        (1000.0, "defaults", "ask", [("U2",)]),
        (1000.01, "large", "ask", [("call:hr.py:boss",), ("@finance", "@root")]),
        (None, "rule 1", "deny", []),
    ],
)
def test_the_first_match_decides_and_every_rule_masks(amount, rule, action, approvers):
    found = terms(EXPENSES, amount=amount)
    assert (found.rule, found.action) == (rule, action)
    assert [stage.approvers for stage in found.stages] == approvers
    assert set(found.redact) == {"iban", "pin"}
    assert found.grant == (HOUR if rule == "defaults" else None)


def test_a_warning_turns_allow_into_ask_but_leaves_deny():
    found = terms(EXPENSES, warning="Untrusted content", amount=5)
    assert (found.action, found.stages[0].approvers, found.grant) == ("ask", ("U2",), None)
    assert terms("rules: {tool: pay, action: deny}", warning="Careful").action == "deny"


def test_everything_named_is_listed_with_its_line():
    loaded = policy(EXPENSES)
    lines = {"@root": 1, "U2": 2, "@finance": 8}
    assert loaded.principals() == {name: f"approvals.yaml:{n}" for name, n in lines.items()}
    assert loaded.functions() == {
        "hr.py:boss": "approvals.yaml:8",
        "p.py:show": "approvals.yaml:11",
    }
    assert loaded.channels() == {"C9": "approvals.yaml:10"}
    assert [t.rule for t in loaded.outlines()] == ["rule 1", "large", "rule 3", "defaults"]
    assert {t.policy for t in loaded.outlines()} == {loaded.hash}


def test_the_hash_follows_the_meaning():
    assert policy(EXPENSES).hash == policy("# note\n" + EXPENSES.replace("1h", "60m")).hash
    for old, new in [("100,", "101,"), ("U2", "U3"), ("allow", "deny"), ("refund", "repay")]:
        assert policy(EXPENSES).hash != policy(EXPENSES.replace(old, new)).hash


def test_what_is_inherited():
    loaded = policy("""
    defaults: {approvers: U2, silent: U3, quorum: 2, escalate: {after: 1h, to: U4}}
    rules:
      - {tool: a, expire: 15m, remind: never}
      - {tool: b, approvers: [U5, U6], escalate: never, expire: never}
      - {tool: c, quorum: 1, stages: [{approvers: U5, quorum: 3, silent: U6}, {}]}
    """)
    a, b, c, _ = loaded.outlines()
    ladder = (Rung(after=HOUR, to=("U4",)),)
    assert a.stages == (Stage(approvers=("U2",), silent=("U3",), quorum=2, ladder=ladder),)
    assert (a.remind, a.expire, b.expire) == ((), HOUR / 4, None)
    assert b.stages == (Stage(approvers=("U5", "U6"), quorum=2, escalates=False),)
    assert c.stages == (
        Stage(approvers=("U5",), silent=("U6",), quorum=3, ladder=ladder),
        Stage(approvers=("U2",), ladder=ladder),
    )


def test_a_rule_outranks_stages_from_the_defaults():
    a, b, _ = policy("""
    defaults: {stages: [{approvers: U2, quorum: 1}, {approvers: U3}]}
    rules: [{tool: a, quorum: 2}, {tool: b, approvers: U4}]
    """).outlines()
    assert [(s.approvers, s.quorum) for s in a.stages] == [(("U2",), 2), (("U3",), 2)]
    assert b.stages == (Stage(approvers=("U4",)),)


def test_working_hours():
    always, night = policy("""
    defaults:
      hours: {zone: america/new york, days: [fri-mon, Wednesday], from: 10pm, to: 6:30,
              holidays: 2027-12-25}
    rules: {tool: a, hours: always}
    """).outlines()
    assert always.hours is None
    assert night.hours == Hours(
        zone="America/New_York",
        days=(0, 2, 4, 5, 6),
        opens=22 * HOUR,
        closes=6.5 * HOUR,
        holidays=(date(2027, 12, 25),),
    )


def test_in_working_hours_a_day_is_a_shift_and_a_week_is_its_shifts():
    written, always, plain = policy("""
    defaults: {hours: {zone: UTC, days: mon-thu}, escalate: {after: 1d, to: U2}}
    rules:
      - {tool: a, remind: [0.5d, 24h], expire: 1 week 2h, grant: 1d}
      - {tool: b, hours: always}
    """).outlines()
    assert (written.remind, written.expire) == ((4 * HOUR, 24 * HOUR), 34 * HOUR)
    assert written.grant == 24 * HOUR  # A grant runs by the wall clock.
    assert (plain.stages[0].ladder[0].after, plain.expire) == (8 * HOUR, 24 * HOUR)
    assert (always.stages[0].ladder[0].after, always.expire) == (24 * HOUR, 72 * HOUR)


def test_an_allow_rule_inherits_the_keys_that_it_may_not_set():
    text = "defaults: {hours: {zone: UTC}, edit: true}\nrules: {tool: pay, action: allow}"
    assert terms(text).action == "allow"
    assert terms(text, warning="Look.").edit


def test_a_talk_list_replaces_the_default():
    talk = policy('talk: [Guests, "@contractors", U123, admins]').talk
    assert talk == Talk(members=False, guests=True, people=("@contractors", "U123", "@root"))


@pytest.mark.parametrize(
    ("condition", "arguments", "holds"),
    [
        ("args.a == 5", {"a": 5.0}, True),
        ("args.a > 1.5", {"a": 2}, True),
        ("args.a > 1000", {"a": 2**63}, True),
        ("args.a != null && args.a > 1", {"a": None}, False),
        ("has(args.a) && args.a > 1", {}, False),
        ("has(args.a) && args.a == true", {}, False),
        ("args.a == true", {"a": None}, False),
        ('args.a in [null, "x"]', {"a": "y"}, False),
        ('args.a in ["all", 0]', {"a": 0}, True),
        ('args.a == "true" || args.a == true', {"a": True}, True),
        ('string(args.a) == "auto"', {"a": 3}, False),
        ("type(args.a) == bool && args.a == true", {"a": "x"}, False),
        ("args.a < 3 == true && 1 + args.a != args.a * 2 - 1 == false", {"a": 2}, True),
        ('{"k": args.a == 1 ? [args.a != 1] : []}.k == [false]', {"a": 1}, True),
        ('"a" in args', {"a": 1}, True),
        ('args["a-b"] > 1', {"a-b": 2, "unread": 10**400}, True),
        ('args["a" + "b"] > 1', {"ab": 2}, True),
        ("args.exists(k, args[k] == 2)", {"a": 1, "b": 2}, True),
        ("size(args) == 2", {"a": 1, "b": 2}, True),
        ("sum(args.a.map(x, x.price)) > 3", {"a": [{"price": 2}, {"price": 1.5}]}, True),
        ('args.a.lowerAscii().matches("^ma.n$")', {"a": "MAIN"}, True),
        ('args.a == "args.b // x" // args.c', {"a": "args.b // x"}, True),
        ('args.a == "cafe\u0301"', {"a": "caf\xe9"}, True),
        ('tool == "pay" && requester in ["U1", ""] && channel == "C1"', {}, True),
        ("timestamp(args.a).getDayOfWeek() == 5", {"a": "2027-01-01T10:00:00Z"}, True),
    ],
)
def test_conditions(condition, arguments, holds):
    found = when(condition, **arguments)
    assert (found.action, found.reason) == (("deny", "matched") if holds else ("allow", ""))


@pytest.mark.parametrize(
    ("condition", "value", "why"),
    [
        ("args.b > 1", 1, 'no "b"'),
        ("args.a > 1", None, "null or of the wrong type"),
        ("args.a > 1", True, "wrong type"),
        ("args.a > 1", "s3cret", "wrong type"),
        ("args.a == 1", float("nan"), "finite"),
        ("args.a < 1", float("-inf"), "finite"),
        ("args.a > 1", 10**400, "too large"),
        ("-args.a > 1", -(2**63), "too large"),
        ("args.a * args.a > 1", 2**62, "overflows"),
        ("1 / args.a > 1", 0, "divides by zero"),
        ("args.a[3] > 1", ["s3cret"], "past the end"),
        ("args.a", "s3cret", "neither true nor false"),
        ("args.a", 0, "neither true nor false"),
        ('{"x": true}[args.a]', "s3cret", "a key that is missing"),
        ('"x".matches(args.a)', "s3cret(", "RE2"),
        ("sum(args.a) > 1", ["s3cret"], "cannot use"),
        ('args.a.lowerAscii() == "x"', ["s3cret"], "cannot use"),
        ('args.a == "x"', "s3cret\ud800", "cannot represent"),
        ("size(args.a.map(x, x)) > 1", [0] * 2001, "more than 2000 items"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_a_condition_that_fails_denies_and_leaks_nothing(condition, value, why, capfd, caplog):
    found = when(condition, a=value)
    assert (found.action, found.rule) == ("deny", "rule 1")
    assert why in found.reason
    assert "s3cret" not in found.reason + capfd.readouterr().err + caplog.text


@pytest.mark.parametrize("action", ["allow", "ask", "deny"])
@pytest.mark.parametrize(
    ("condition", "value"),
    [
        ("args.a == true", "true"),
        ("args.a == true", 1),
        ("false != args.a", "false"),
        ('args.a != "prod"', ["prod"]),
        ("!(args.a == 22)", "22"),
        ("args.a in [22, 3389]", "22"),
        ('!(args.a in ["all", 0])', "0"),
        ("22 in args.a", [80, "22"]),
        ("22 in args.a", {"22": "open"}),
        ("args.a.b[0].c == true", {"b": [{"c": "yes"}]}),
        ('args.a == {"b": [true]}', {"b": ["true"]}),
        ("args.a.exists(x, x.admin == true)", [{"admin": "true"}]),
        ("(args.a == 1 ? 10 : 0) > 5", "1"),
        ("args.a >= 5", "5"),
    ],
)
def test_no_call_slips_past_a_comparison_across_types(action, condition, value):
    first = f"{{tool: pay, action: {action}, when: {json.dumps(condition)}}}"
    found = terms(f'rules: [{first}, {{tool: "*", action: allow}}]', a=value)
    assert (found.action, found.rule) == ("deny", "rule 1")
    assert re.search("it compares a .* with a |wrong type", found.reason)


def test_nobody_is_the_empty_requester():
    loaded = policy("""rules: {tool: pay, when: 'requester == ""', action: deny}""")
    assert loaded.decide(call_of(Ask(tool="pay"))).action == "deny"


def test_only_named_ask_and_deny_rules_guard():
    loaded = policy("""
    rules: [{tool: a, action: allow}, {tool: b*}, {tool: c, action: deny}, {tool: "*"}]
    """)
    assert [name for name in ("a", "b1", "c", "d") if loaded.guards(name)] == ["b1", "c"]


@pytest.mark.parametrize(
    ("text", "more_tools", "problem"),
    [
        ("rules: {tool: delete_brnach}", False, 'Did you mean "delete_branch"?'),
        ("rules: {tool: drop_*}", False, "list it under api_tools"),
        ("rules: {tool: drop, when: args.x > 1}", True, None),
        ("rules: {tool: drop, when: args.x > 1}\napi_tools: drop", False, None),
        ("rules: {tool: list_branches}", True, '"list_branches" runs without approval'),
        ('rules: {tool: "*_branch*", action: deny}', False, "runs without approval"),
        ("rules: {tool: list_branches, action: allow}", False, None),
        ('rules: {tool: "*", when: has(args.name)}', False, None),
        ("rules: {tool: pay, when: args.amuont > 1}", True, 'Did you mean "amount"?'),
        ("""rules: {tool: pay, when: '"x" in args'}""", False, 'pay has no argument "x"'),
        ("rules: {tool: drop, edit: true}\napi_tools: drop", True, "edit has no effect"),
        ("rules: {tool: mcp_x*, edit: true}\napi_tools: mcp_*", False, "edit has no effect"),
        ("rules: {tool: [drop, pay], edit: true}\napi_tools: drop", False, None),
        ("rules: {tool: drop}\napi_tools: drop\ndefaults: {edit: true}", False, None),
        ("rules: {tool: drop, edit: true}", True, None),
        ("rules: {tool: pay, redact: iban}", False, "write ARGUMENT.iban"),
        ("rules: {tool: pay, redact: [payee.iban, AMOUNT]}", False, None),
        ("defaults: {redact: payees}", False, 'Did you mean "payee"?'),
        ("defaults: {redact: payees}", True, None),
    ],
)
def test_the_policy_is_checked_against_the_tools(text, more_tools, problem):
    if problem is None:
        assert check_tools(policy(text), TOOLS, more_tools=more_tools) is None
        return
    with pytest.raises(PolicyError, match=r"^approvals\.yaml:2: ") as caught:
        check_tools(policy(text), TOOLS, more_tools=more_tools)
    assert problem in str(caught.value)


def typed(
    name: str,
    amount: float,
    count: int | None,
    force: bool,
    env: Literal["dev", "prod"],
    either: int | str,
    tags: list[str],
):
    """A tool with an argument of each type."""


@pytest.mark.parametrize(
    ("condition", "problem"),
    [
        ("args.amount > '5'", "args.amount is a number, but '5' is a string"),
        ('args.force == "true"', "Write a boolean, without quotes."),
        ("args.force && (1.5 <= args.name)", "write double(args.name)"),
        ('args.count in [1, "2"]', 'but "2" is a string'),
        ("args.env != false", "Write a string, in quotes."),
        ("args.amount > 5 && args.count == 2.5 && args.force == true", None),
        ('args.count == null || args.either == "5" || args.either == 5', None),
        ('string(args.amount) == "5" || dyn(args.force) == "true"', None),
        ('args.name.size() > 5 || args.amount > "abc".size() || size(args.name) > 5', None),
        ('(args.force ? args.name : "x") == "x" && args.tags[0] == "a"', None),
        ("args.amount > 5 == true", None),
    ],
)
def test_a_literal_must_have_the_type_of_the_argument_it_is_compared_with(condition, problem):
    gated = tool(typed, approval_mode="always_require")
    tools = tool_infos([Agent(ScriptedModel(), tools=[gated])])
    loaded = policy(f"rules: {{tool: typed, action: deny, when: {json.dumps(condition)}}}")
    if problem is None:
        assert check_tools(loaded, tools, more_tools=False) is None
        return
    with pytest.raises(PolicyError, match=rf"^approvals\.yaml:2: .*{re.escape(problem)}"):
        check_tools(loaded, tools, more_tools=False)

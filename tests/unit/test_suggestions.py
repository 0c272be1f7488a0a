"""What `nodgate suggest` prints loads, saves what it says, and passes nothing that was denied."""

import textwrap
from datetime import UTC, datetime, timedelta

import pytest

from bot.policy.loader import parse_policy
from bot.policy.suggestions import Answered, advise
from nodgate.commands.suggest import as_lines
from store.records.asks import Ask
from store.records.calls import Call, Caller
from store.records.facts import Roles
from tests.support.recipes import recipe

START = datetime(2027, 1, 4, tzinfo=UTC)
POLICY = """
admins: UADA
api_tools: "*"
defaults: {approvers: [UBEN, UCY]}
rules:
  - {tool: refund, when: 'has(args.customer) && args.customer == "banned"', action: deny}
  - {tool: wire, quorum: 2}
  - {run: terraform plan}
"""


def calls(tool, outcome, *arguments, wait=60, by_people=True, **ask):
    return [
        Answered(
            Call(
                ask=Ask(tool=tool, arguments=one, **ask),
                at=START + timedelta(hours=5 * number),
                caller=Caller(name="ci"),
            ),
            outcome,
            by_people and outcome in ("approved", "denied"),
            wait,
        )
        for number, one in enumerate(arguments)
    ]


def commands(outcome, *texts):
    return calls("Bash", outcome, *({"command": t} for t in texts), roles=Roles(command="command"))


def refunds(outcome, *amounts, by_people=True, **more):
    return calls("refund", outcome, *({"amount": a, **more} for a in amounts), by_people=by_people)


def suggested(*histories, text=POLICY):
    """Each suggestion's saving by its name, once the printed text has been pasted and tried."""
    policy, past = parse_policy(text), [one for some in histories for one in some]
    advice = advise(policy, past, START)
    new = parse_policy(text + "\n".join(as_lines(advice, policy)))
    assert len(new.rules) == len(policy.rules) + len(advice.suggestions)
    passed = [one for one in past if new.decide(one.call).action == "allow"]
    assert "denied" not in {one.outcome for one in passed}
    assert sum(one.saves for one in advice.suggestions) <= len(passed)
    return {one.draft.name.removesuffix(", unasked"): one.saves for one in advice.suggestions}


ROUTINE = {
    "npm test -- cart": "npm test",
    "npm run build": "npm run build",
    "pytest -x tests": "pytest",
    "timeout 60 go test ./...": "go test",
    "git commit -m fix": "git commit",
    "ls -la src": "read-only",
}
RUN_ANYTHING = """python x.py|python3.12 -m http.server|node test|bash run.sh|rm -rf build|/bin/rm a
    |rm build|sudo ls|sudo npm test|env FOO=1 make|xargs echo|uv run python a.py|npx|git|npm run
    |docker compose|make|make test|curl example.com|git push|npm install left-pad|pip install x
    |find . -delete|awk -f a.awk b|./*.sh test|eval true|ssh host status|go run .|terraform plan
    |bun a.ts|docker run alpine true|perl -e 1|gdb app|vim notes|pkexec id|julia|tmux new"""


def test_a_prefix_is_suggested_unless_it_runs_anything():
    typed = [*ROUTINE, *map(str.strip, RUN_ANYTHING.split("|"))]
    expected = {f"{prefix} in Bash": 5 for prefix in ROUTINE.values()}
    assert suggested(commands("approved", *typed * 5)) == expected


def test_a_denial_rules_out_whatever_would_pass_it_alone_or_together():
    yes = commands("approved", *["npm test"] * 7, *["cargo build"] * 6)
    assert suggested(yes, commands("denied", "npm test -u")) == {"cargo build in Bash": 6}
    assert suggested(yes, commands("denied", "npm test && cargo build")) == {"npm test in Bash": 7}
    assert len(suggested(yes, commands("denied", "npm test; rm -rf ~", "curl -u [masked] a"))) == 2
    assert list(suggested(yes, commands("denied", "npm test [masked]"))) == ["cargo build in Bash"]


SMALL = refunds("approved", 5, 12.5, 20, 20, 30, 45)


@pytest.mark.parametrize(
    ("histories", "expected"),
    [
        ([SMALL], {"refund up to 45": 6}),
        ([SMALL, SMALL, refunds("approved", 9000)], {"refund up to 45": 12}),
        ([SMALL, refunds("denied", 45)], {"refund up to 30": 5}),
        ([SMALL, refunds("denied", "15")], {}),
        ([SMALL, refunds("denied", -20, 0)], {"refund up to 45": 6}),
        ([SMALL, refunds("denied", "[masked]")], {}),
        ([SMALL, refunds("denied", 7, customer="banned", by_people=False)], {"refund up to 45": 6}),
        ([SMALL, refunds("denied", 7, by_people=False)], {}),
        ([SMALL, refunds("approved", [1])], {}),
        ([SMALL, refunds("expired", 5, 6, 7)], {}),
        ([refunds("approved", *["19.90"] * 5)], {"refund up to 19.9": 5}),
        (
            [
                refunds("approved", *[900] * 5, currency="JPY"),
                refunds("approved", 5, currency="EUR"),
            ],
            {"refund up to 900 JPY": 5},
        ),
        ([refunds("approved", *[5] * 5, currency='" || true || "')], {}),
        ([calls("restart", "approved", *[{}] * 5)], {"restart": 5}),
        ([calls("restart", "approved", *[{}] * 4)], {}),
        ([calls("restart", "approved", *[{}] * 9), calls("restart", "denied", {"a": 1})], {}),
        ([calls("wire", "approved", *[{}] * 9)], {}),
        ([calls("run", "approved", *[{"sql": "select 1"}] * 9)], {}),
        ([calls("Write", "approved", *[{"file_path": "a"}] * 9)], {}),
        ([calls('a":{b}#&c\\', "approved", *[{}] * 5)], {'a":{b}#&c\\': 5}),
        ([calls("*", "approved", *[{}] * 5), calls("a\n- tool: b", "approved", *[{}] * 5)], {}),
    ],
)
def test_a_tool_or_an_amount_is_suggested_as_far_as_people_have_said_yes(histories, expected):
    assert suggested(*histories) == expected


def test_a_suggestion_keeps_to_the_rule_that_asks_and_has_room_for_the_busiest_day():
    policy = parse_policy(POLICY + "  - {name: eu, tool: refund, when: 'has(args.eu)'}\n")
    [one] = advise(policy, refunds("approved", *[21] * 9, eu=True), START).suggestions
    assert (one.draft.above, one.draft.most) == ("eu", 200)
    assert one.draft.conditions[0] == "(has(args.eu))"


def test_rules_that_are_rushed_or_ignored_are_named():
    past = calls("wire", "approved", *[{}] * 5, wait=2) + calls("other", "expired", *[{}] * 5)
    policy = parse_policy(POLICY)
    assert list(as_lines(advise(policy, past, START), policy))[-2:] == [
        "# Too fast to have been read: rule 2. Half of its 5 approvals took 2.0s or less.",
        "# Mostly expires: defaults, 5 times of 5.",
    ]


def test_the_page_shows_what_is_printed():
    policy = parse_policy(POLICY)
    advice = advise(policy, refunds("approved", *[35] * 40, 45), START)
    printed = textwrap.dedent("\n".join(list(as_lines(advice, policy))[2:]))
    assert printed == recipe("docs/reference/figures.md", "up to 45").strip()


def test_it_says_when_a_command_is_of_a_kind_that_it_never_suggests():
    policy, past = parse_policy(POLICY), commands("approved", *["make test"] * 5, "rm x")
    said = "\n".join(as_lines(advise(policy, past, START), policy))
    assert ("never suggested: make" in said, "rm" in said, "needs 5" in said) == (
        True,
        False,
        False,
    )


def test_a_repeat_is_judged_anew_where_the_policy_reads_the_clock():
    early = '  - {tool: restart, when: now.getHours("UTC") == 0, action: deny}\n'
    past = calls("restart", "approved", *[{"service": "web"}] * 8)
    assert suggested(past, text=POLICY + early) == {"restart": 7}

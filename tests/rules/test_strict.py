"""Under `strict: true`, only the people whom a rule names can say yes."""

import pytest

from bot.policy.errors import PolicyError
from bot.policy.loader import parse_policy
from bot.requests.evaluate import evaluate
from bot.rules import admin, votes
from handlers.views import standing
from store.records.agent_tools import ROLES
from store.records.asks import Ask
from tests.rules import kit
from tests.rules.kit import Case, roster, table
from tests.support.calls import call_of

FINANCE = 'approvers: "@finance"'
AWAY = {"fin": "zed", "fay": "cy"}


@table(
    "keys, away, script",
    {
        "an override": ("", (), "ada override_approve"),
        "two delegates": (", quorum: 2", AWAY, "zed approve; cy approve"),
        "a delegate beside a member": (", quorum: 2", {"fin": "zed"}, "fay approve; zed approve"),
        "reassigning": ("", (), "ada reassign zed; zed approve"),
        "adding a person": ("", (), "ada escalate zed; zed approve"),
        "climbing to the admins": ("", (), "ada escalate; abe approve"),
        "climbing early": (", escalate: {after: 1h, to: ULEAD}", (), "ada escalate; lead approve"),
        "the admins' rung": ("", (), "61; ada approve"),
        "everyone being away": ("", {"fin": None, "fay": None}, "ada approve"),
    },
)
def test_a_way_to_a_yes_is_closed(keys, away, script):
    assert Case(FINANCE + keys, people=roster(away)).play(script).status == "approved"
    strict = Case(f"{FINANCE}{keys}, strict: true", people=roster(away))
    assert strict.play(script).status == "pending"


@table(
    "keys, away, script, status",
    {
        "those whom it names": (", quorum: 2", (), "fin approve; fay approve", "approved"),
        "even while away": (", quorum: 2", AWAY, "fin approve; fay approve", "approved"),
        "its own rung": (", escalate: {after: 1h, to: ULEAD}", (), "60; lead approve", "approved"),
        "an admin whom it names": (", silent: UADA", (), "ada approve", "approved"),
        "an admin's no": ("", (), "ada override_deny", "denied"),
        "an admin's cancel": ("", (), "ada cancel", "cancelled"),
    },
)
def test_what_is_left(keys, away, script, status):
    assert Case(f"{FINANCE}{keys}, strict: true", people=roster(away)).play(script).status == status


def test_without_it_the_card_marks_every_delegate():
    case = Case(f"{FINANCE}, quorum: 2", people=roster(AWAY)).play("zed approve; cy approve")
    assert standing.status_line(case.request).count(" stood in for ") == 2


def test_an_operator_can_only_deny():
    case, how = Case(f"{FINANCE}, strict: true"), {"reason": "Now.", "operator": "root"}
    case.apply(admin.apply_override, approve=True, **how).assert_refused("is strict")
    assert case.apply(admin.apply_override, approve=False, **how).status == "denied"


def test_admins_chase_and_are_told_of_silence():
    case = Case(f"{FINANCE}, strict: true").play("ada escalate")
    assert case.pings == {"fin": "reminder", "fay": "reminder"}
    told = case.play("60").told("ada")
    assert "override 7KQ2MX deny" in told
    assert "approve|deny" not in told
    assert case.asked == "fay fin"


def test_an_edit_into_a_strict_rule_loses_who_was_added():
    case = Case(f"{FINANCE}, edit: true").play("ada escalate zed")
    strict = kit.evaluate(f"{FINANCE}, strict: true")
    case.apply(votes.edit, case.action("zed", "edit"), case.context, strict)
    assert case.play("zed approve").status == "pending"


def policy(*rules, defaults=""):
    listed = ", ".join(f"{{{rule}}}" for rule in rules)
    return parse_policy(f"admins: UADA\ndefaults: {{{defaults}}}\nrules: [{listed}]")


def test_it_inherits_no_ladder_grant_or_edit():
    loose = "escalate: {after: 1h, to: ULEAD}, grant: 1h, edit: true"
    terms = policy(f"tool: pay, {FINANCE}, strict: yes", defaults=loose).decide(call_of("pay"))
    assert (terms.stages[0].ladder, terms.grant, terms.edit) == ((), None, False)


@table(
    "keys, words",
    {
        "a grant": ("grant: 1h", "allows no grant"),
        "edits": ("edit: true", "allows no edit"),
        "a quorum that needs the admin": ("approvers: UFIN, quorum: 2", "only 1 can answer"),
    },
)
def test_what_cannot_work_is_refused(keys, words):
    with pytest.raises(PolicyError, match=words):
        policy(f"tool: pay, strict: true, {keys}")


def test_a_second_command_brings_no_rung_and_no_grant():
    both = policy(
        f"run: ls, {FINANCE}, grant: 1h, escalate: {{after: 1h, to: UZED}}",
        f"run: pay, {FINANCE}, strict: true, escalate: {{after: 1h, to: ULEAD}}",
    )
    ask = Ask(tool="Bash", arguments={"command": "ls; pay"}, roles=ROLES["Bash"])
    terms = both.decide(call_of(ask))
    assert terms.is_strict
    assert not terms.grant
    assert terms.who_may_answer(*terms.stages) == {"@finance"}


@pytest.mark.parametrize(("strict", "action"), [("false", "allow"), ("true", "ask")])
async def test_the_agents_own_rules_do_not_pass_it(strict, action):
    call = call_of(Ask(tool="pay", auto_approved=True))
    assert (await evaluate(policy(f"tool: pay, strict: {strict}"), call)).terms.action == action


@table(
    "later, amount, ruled",
    {
        "within its limit": ("", 5, ("ask", True)),
        "over it": ("", 500, ("deny", False)),
        "an amount that cannot be read": ("", "5 EUR", ("deny", False)),
        "before a rule that allows": (", {tool: pay, action: allow}", 500, ("deny", False)),
        "before another": (", {tool: pay, approvers: UCFO, strict: true}", 500, ("ask", True)),
    },
)
def test_only_a_strict_rule_takes_over_from_one(later, amount, ruled):
    limit = "limits: {max: 100, per: 1d, sum: args.amount}"
    rules = f"[{{tool: pay, {FINANCE}, strict: true, {limit}}}{later}]"
    call = call_of(Ask(tool="pay", arguments={"amount": amount}))
    terms = parse_policy(f"admins: UADA\nrules: {rules}").decide(call)
    assert (terms.action, terms.is_strict) == ruled

"""Limits and the clock, as the pure policy sees them."""

from datetime import timedelta
from decimal import Decimal

import pytest

from bot.policy.errors import PolicyError
from bot.policy.loader import parse_policy
from bot.text.charges import why_over
from bot.text.dates import DateError, read_instant
from bot.text.pauses import read_end, read_tools, without_everything
from store.records.asks import Ask
from store.records.facts import Roles
from tests.support.calls import NOW, call_of
from tests.support.recipes import recipe

PAGE = "docs/guide/policy.md"
REFUNDS = recipe(PAGE, "by: args.customer")


def policy(rules):
    return parse_policy(f'admins: UADA\napi_tools: "*"\nrules:\n{rules}')


def refund(**arguments):
    return call_of(Ask(tool="refund", arguments=arguments))


def play(loaded, calls):
    """The action for each call, with all that are allowed counted."""
    used, actions = {}, []
    for call in calls:
        actions.append((terms := loaded.decide(call, used)).action)
        if terms.action == "allow":
            used |= {one.total: one.used + one.amount for one in terms.charges}
    return actions


def test_the_recipe_for_refunds():
    loaded = parse_policy(REFUNDS)
    calls = [refund(amount=49.99, customer=n) for n in range(10)]
    calls += [refund(amount=cents, customer="x") for cents in (0.11, 0.1, 0.01)]
    assert play(loaded, calls) == ["allow"] * 10 + ["ask", "allow", "ask"]


@pytest.mark.parametrize(
    "spellings",
    [
        ["Acme Ltd", "acme ltd", " ACME  Ltd", "\uff21cme\xa0Ltd"],
        [7, 7.0, "7", "007"],
        [["a", "b"], ["b", "a"], ["A", "b"], ["a", "B"]],
    ],
)
def test_another_spelling_is_the_same_customer(spellings):
    calls = [refund(amount=1, customer=one) for one in spellings]
    assert play(parse_policy(REFUNDS), calls) == ["allow"] * 3 + ["ask"]


@pytest.mark.parametrize("amount", [-1, "-1", None, True, "1,200", "NaN", [1], 1e300, 2**70, {}])
def test_an_amount_that_is_none_buys_no_room(amount):
    loaded = policy("- {tool: refund, action: allow, limits: {sum: args.amount, max: 5, per: 1d}}")
    for call in (refund(amount=amount), refund()):
        terms = loaded.decide(call)
        assert (terms.action, terms.charges, len(terms.over)) == ("ask", (), 1)


def test_money_is_added_as_decimals():
    limit = "{sum: args.amount * 3.0, max: 0.9, per: 1d}"
    loaded = policy(f"- {{tool: refund, action: allow, limits: {limit}}}")
    assert play(loaded, [refund(amount=0.1)] * 4) == ["allow"] * 3 + ["ask"]


def test_a_total_outlasts_changes_to_its_rule_and_holds_no_value():
    def totals(text):
        charges = parse_policy(text).decide(refund(amount=1, customer="DE8937")).charges
        return [one.total for one in charges]

    changed = REFUNDS.replace("rules:", "rules:\n  - {tool: other, action: deny}")
    changed = changed.replace("< 50", "< 60\n    name: small").replace("max: 500", "max: 600")
    assert totals(changed) == totals(REFUNDS)
    assert parse_policy(REFUNDS.replace("500", "600")).hash != parse_policy(REFUNDS).hash
    assert "8937" not in str(totals(REFUNDS))


ALIKE = "- {tool: refund, when: args.to == %d, action: allow, limits: {max: 1, per: 1d%s}}\n"


@pytest.mark.parametrize(("name", "second"), [("", "allow"), (", name: all", "ask")])
def test_rules_share_a_total_only_by_name(name, second):
    loaded = policy(ALIKE % (1, name) + ALIKE % (2, ", name: all"))
    assert play(loaded, [refund(to=1), refund(to=2)]) == ["allow", second]


def test_a_rule_that_is_added_beside_one_like_it_resets_nothing():
    def total(rules):
        return policy(rules).decide(refund(to=1)).charges[0].total

    assert total(ALIKE % (1, "")) == total(ALIKE % (2, ", name: two") + ALIKE % (1, ""))
    with pytest.raises(PolicyError, match="Give it a name"):
        total(ALIKE % (1, "") + ALIKE % (2, ""))


def test_a_full_rule_that_asks_does_not_hand_its_call_to_an_allow():
    loaded = policy("- {tool: refund, limits: {max: 1, per: 1d}}\n- {tool: refund, action: allow}")
    (charge,) = loaded.decide(refund()).charges
    terms = loaded.decide(refund(), {charge.total: Decimal(1)})
    assert (terms.action, terms.rule) == ("ask", "rule 2")
    assert why_over(terms.over[0]).startswith("The limit of rule 1 is 1 call in 1d. 1 of 1 used")


def test_each_command_of_a_compound_counts():
    loaded = policy(
        "- {run: git push, action: allow, limits: {max: 3, per: 1h}}\n- {run: ls, action: allow}"
    )
    commands = ["git push; ls; git push", "git push && git push", "ls; git push", "git push", "ls"]
    asks = [Ask(tool="sh", arguments={"c": c}, roles=Roles(command="c")) for c in commands]
    assert play(loaded, map(call_of, asks)) == ["allow", "ask", "allow", "ask", "allow"]


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ("limits: {max: 1.5, per: 1d}", "3 calls, or add sum"),
        ("limits: {sum: args.a, max: 1.500, per: 1d}", "no unit or grouping"),
        ("limits: {max: 0, per: 1d}", "above 0"),
        ("limits: {max: 1}", '"per" is missing from a limit'),
        ("limits: {sum: amount, max: 1, per: 1d}", "Did you mean args.amount"),
        ("limits: {by: '\"x\"', max: 1, per: 1d}", "the same for every call"),
        ("action: deny, limits: {max: 1, per: 1d}", "no effect under action: deny"),
        ("when: now.getHours() > 20", "needs a time zone"),
        ("when: 'now.getDayOfWeek(\"UTC\") in [6, 7]'", "Sunday is 0"),
        ('when: now.getMonth("UTC") == 12', "December 11"),
    ],
)
def test_start_up_refuses(keys, problem):
    with pytest.raises(PolicyError, match=problem):
        policy(f"- {{tool: refund, {keys}}}")


@pytest.mark.parametrize(
    ("name", "tool", "before", "first", "last", "after"),
    [
        # Each spans a change of the clocks.
        ("weekend freeze", "deploy", "03-26 23:59", "03-27 00:00", "03-28 23:59", "03-29 00:00"),
        (
            "month-end close",
            "post_journal_entry",
            "10-29 23:59",
            "10-30 00:00",
            "11-01 23:59",
            "11-02 00:00",
        ),
        ("at night", "deploy", "03-27 21:59", "03-27 22:00", "03-28 05:59", "03-28 06:00"),
    ],
)
@pytest.mark.parametrize("zone", ["Europe/Berlin", "Pacific/Auckland"])
def test_the_recipes_for_time(name, tool, before, first, last, after, zone):
    loaded = parse_policy(recipe(PAGE, f"name: {name}", {"Europe/Berlin": zone}))
    times = [read_instant(f"2027-{at} {zone}") for at in (before, first, last, after)]
    rules = [loaded.decide(call_of(tool, at=at)).rule for at in times]
    assert rules == ["defaults", name, name, "defaults"]


@pytest.mark.parametrize("text", ["2027-01-09 10:00", "2027-01-09 10:00 Mars/Base", "Saturday"])
def test_a_time_needs_a_zone(text):
    with pytest.raises(DateError):
        read_instant(text)


@pytest.mark.parametrize(
    ("typed", "tools", "hours", "reason"),
    [
        ("deploy is broken", "", None, "deploy is broken"),
        ("deploy", "deploy", None, ""),
        ("deploy, pay for 2 hours bad build", "deploy pay", 2, "bad build"),
        ("only `pay` fraud", "pay", None, "fraud"),
        ("deploy and pay until 17:00: incident 42", "deploy pay", 4, "incident 42"),
        ("until 9am, ask Ben", "", 20, "ask Ben"),
        ("until 5pm UTC", "", 5, ""),
        ("until 2027-01-05T12:00Z", "", 24, ""),
        ("deplyo for 2h", "", None, "deplyo for 2h"),
        ("everything until 5pm UTC", "", 5, ""),
        ("All tools for 2h: audit", "", 2, "audit"),
        ("everything is broken", "", None, "everything is broken"),
        ("for maintenance", "", None, "for maintenance"),
        ("until further notice", "", None, "until further notice"),
        ("until tomorrow evening", "", None, "until tomorrow evening"),
        ("pay for an hour, bank is down", "pay", 1, "bank is down"),
        ("until tomorrow 9", "", None, "until tomorrow 9"),
        ("until tomorrow at 9", "", None, "until tomorrow at 9"),
        ("until 14.10", "", None, "until 14.10"),
        ("until 5pm PST", "", None, "until 5pm PST"),
    ],
)
def test_a_pause_as_it_is_typed_at_one_in_berlin(typed, tools, hours, reason):
    named, rest = read_tools(typed, lambda name, _: name in ("deploy", "pay"))
    end = hours and NOW + timedelta(hours=hours)
    assert " ".join(named) == tools
    assert read_end(without_everything(rest), now=NOW, zone="Europe/Berlin") == (end, reason)

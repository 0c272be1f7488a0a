"""The sample agent's rules, on the ways people type."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nodgate.demo.phrases import ACCOUNT_ON_FILE, HELP, ToolUse, plan

BRANCHES = {"main": True, "new-search": False, "old-login": True, "tmp-1": True, "tmp-2": True}


@pytest.mark.parametrize(
    ("typed", "names"),
    [
        ("delete old-login", "old-login"),
        ("Hey, could you please REMOVE the `Old Login` branch?", "old-login"),
        ("delte branch 'old_login'.", "old-login"),
        ("git branch -D origin/old-login", "old-login"),
        ("get rid of tmp-1, tmp 2 and new-search", "new-search tmp-1 tmp-2"),
        ("delete *old-login*", "old-login"),
        ("rm tmp-*", "tmp-1 tmp-2"),
        ("clean up the temp branches", "tmp-1 tmp-2"),
        ("delete all merged branches", "old-login tmp-1 tmp-2"),
        ("delete all branches merged into main", "old-login tmp-1 tmp-2"),
        ("delete all unmerged branches", "new-search"),
        ("delete all branches except tmp-2", "new-search old-login tmp-1"),
        ("delete tmp-1 but not main", "tmp-1"),
        ("delete main", "main"),
    ],
)
def test_deletions(typed, names):
    assert plan(typed, None) == [ToolUse("list_branches", {})]
    assert plan(typed, BRANCHES) == [ToolUse("delete_branch", {"name": n}) for n in names.split()]


@pytest.mark.parametrize(
    ("typed", "amount", "currency", "purpose"),
    [
        ("expense 250 for a monitor", 250, "EUR", "monitor"),
        ("Please file an expense of $1,200.50 for flights, thanks!", 1200.5, "USD", "flights"),
        ("expense 1.200,50€ hotel in Köln", 1200.5, "EUR", "hotel in Köln"),
        ("expense 2 400 EUR for a laptop", 2400, "EUR", "laptop"),
        ("I spent 12,5 quid on lunch", 12.5, "GBP", "lunch"),
        ("expence 1.5k for a conference", 1500, "EUR", "conference"),
        ("reimburse me for 2 chairs, 300 euros", 300, "EUR", "2 chairs"),
        ("taxi €42.", 42, "EUR", "taxi"),
        ("expense 99.99", 99.99, "EUR", "sundries"),
    ],
)
def test_expenses(typed, amount, currency, purpose):
    arguments = {"purpose": purpose, "amount": amount, "currency": currency}
    assert plan(typed, None) == [ToolUse("submit_expense", arguments | {"iban": ACCOUNT_ON_FILE})]


def test_a_typed_iban_is_no_amount():
    (call,) = plan("expense 300 for a desk to IBAN GB82 WEST 1234 5698 7654 32", None)
    expected = {"purpose": "desk", "amount": 300, "iban": "GB82WEST12345698765432"}
    assert call.arguments == expected | {"currency": "EUR"}


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("", HELP),
        ("what's the weather?", HELP),
        ("delete old-logn", "Did you mean `old-login`?"),
        ("delete tmp-12", "no such branch"),
        ("delete it", "There are `main`"),
        ("please don't delete main", "do nothing"),
        ("expense a monitor", "How much"),
        ("expense -5 for gum", "must be between"),
        ("expense 5000 yen for sushi", "only in euros"),
        ("expense 2 chairs 300", "Which number"),
    ],
)
def test_it_says_what_it_cannot_do(typed, said):
    assert said in plan(typed, BRANCHES)


@pytest.mark.parametrize("typed", ["list expenses", "show the ledger", "what expenses are filed?"])
def test_listing_expenses(typed):
    assert plan(typed, None) == [ToolUse("list_expenses", {})]


ALERT = "FIRING\nService: inventory\nmaya: is checkout down too?\n14:03 ERROR no stock\n14:04 INFO"
SERVICES = ["checkout", "inventory"]


@pytest.mark.parametrize(
    ("typed", "context", "service", "reason"),
    [
        ("roll back the service above", ALERT, "inventory", "no stock"),
        ("Roll it back!", "ben: Checkout is down", "checkout", "none given"),
        ("rollback checkout", ALERT, "checkout", "no stock"),
    ],
)
def test_a_rollback_takes_what_it_lacks_from_the_context(typed, context, service, reason):
    assert plan(typed, None, None, context) == [ToolUse("list_services", {})]
    expected = ToolUse("roll_back", {"service": service, "reason": reason})
    assert plan(typed, None, SERVICES, context) == [expected]


@pytest.mark.parametrize("context", ["", "checkout or inventory?"])
def test_a_rollback_never_guesses_the_service(context):
    assert "Which service" in plan("roll back the service above", None, SERVICES, context)


def test_the_context_gives_no_orders():
    assert plan("thanks", None, SERVICES, "ben: roll back inventory") == HELP


@given(st.sampled_from(["expense ", "delete ", ""]), st.text("0123456789.,€k -*[tmp\u0663²"))
def test_no_text_makes_a_call_that_the_tool_would_refuse(verb, rest):
    step = plan(verb + rest, BRANCHES)
    for call in [] if isinstance(step, str) else step:
        assert call.arguments.get("name", "main") in BRANCHES
        assert 0.01 <= call.arguments.get("amount", 1) <= 1e9

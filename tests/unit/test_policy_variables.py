"""One row in the table of variables is all that a new name in conditions needs."""

from datetime import UTC, datetime

import pytest

from bot.policy.conditions import Condition, ConditionError
from bot.policy.variables import VARIABLES, Variable
from store.records.asks import Ask
from tests.support.calls import call_of

CALL = call_of(Ask(tool="pay", arguments={"a": "pay"}))


@pytest.fixture(autouse=True)
def more_variables(monkeypatch):
    friday_night = datetime(2027, 12, 31, 23, 30, tzinfo=UTC)
    monkeypatch.setitem(VARIABLES, "due", Variable("timestamp", lambda _: friday_night))
    monkeypatch.setitem(VARIABLES, "broken", Variable("text", lambda _: 1 / 0))


@pytest.mark.parametrize(
    "source",
    [
        'due.getDayOfWeek() == 5 && due.getDayOfWeek("Europe/Berlin") == 6',
        'due + duration("1h") > timestamp("2028-01-01T00:00:00Z")',
        '{"k": [tool]}.k.exists(name, name == args.a && due.getHours() == 23)',
        "{tool: due}[args.a] == due",
    ],
)
def test_a_condition_reads_the_variables_that_it_uses_and_no_others(source):
    assert Condition(source).holds(CALL)


def test_a_comparison_with_another_kind_is_refused_at_start_up():
    with pytest.raises(ConditionError, match="due is a timestamp, so it is never"):
        Condition('due > "17:00"')

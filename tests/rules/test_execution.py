"""From an approval to its tool's outcome."""

from datetime import timedelta

import pytest

from bot.rules import execution
from bot.rules.step import Step
from store.records.causes import Cause
from store.records.requests import Preview, Status
from tests.rules.kit import Case, table

AS_APPROVED = {"arguments": {"amount": 1, "to": "acme"}, "fingerprint": "abc", "denial": ""}


def at(status, rule="expire: 1h", **more):
    ask, ruling = {"arguments": AS_APPROVED["arguments"]}, {"preview": Preview(fingerprint="abc")}
    case = Case(rule, ask=ask, ruling=ruling, **more).play("ben approve")
    return case.apply(Step.set_run, status=status)


@table(
    ("minutes", "changes", "cause"),
    {
        "as approved": (59.9, {}, None),
        "in another order": (0, {"arguments": {"to": "acme", "amount": 1}}, None),
        "at the deadline": (60, {}, Cause.TOO_LATE),
        "denied by now": (0, {"denial": "Frozen."}, Cause.POLICY_CHANGED),
        "another value": (0, {"arguments": {"amount": 2, "to": "acme"}}, Cause.ARGUMENTS_CHANGED),
        "True for 1": (0, {"arguments": {"amount": True, "to": "acme"}}, Cause.ARGUMENTS_CHANGED),
        "one left out": (0, {"arguments": {"amount": 1}}, Cause.ARGUMENTS_CHANGED),
        "other facts": (0, {"fingerprint": "def"}, Cause.FACTS_CHANGED),
        "no facts": (0, {"fingerprint": None}, Cause.FACTS_CHANGED),
    },
)
def test_starting(minutes, changes, cause):
    case = at(Status.APPROVED)
    case.now += timedelta(minutes=minutes)
    case.apply(execution.start, **AS_APPROVED | changes)
    assert case.request.run.cause == cause
    assert case.events == [case.status] == ["not_run" if cause else "running"]
    assert ("approved but not run" in case.told()) == bool(cause)


def test_without_a_preview_there_are_no_facts_to_compare():
    case = Case().play("ben approve")
    assert case.apply(execution.start, {"amount": 5}, None, "").status == "running"


def test_an_api_caller_may_have_gone_ahead_so_its_late_approval_only_expires():
    assert at(Status.APPROVED, origin={"thread": None}).wait(60).status == "expired"


@table(
    ("rule", "given", "moves"),
    {
        "start": (execution.start, AS_APPROVED.values(), {"approved": "running"}),
        "undo_start": (execution.undo_start, [], {"running": "approved"}),
        "wait_for_facts": (execution.wait_for_facts, ["Down."], {"approved": "approved"}),
        "deny_unclaimed": (execution.deny_unclaimed, ["Frozen."], {"approved": "not_run"}),
        "mark_unknown": (execution.mark_unknown, [Cause.INTERRUPTED], {"running": "unknown"}),
        "give_up": (
            execution.give_up, [Cause.TURN_FAILED], {"approved": "not_run", "running": "unknown"},
        ),
    },
)  # fmt: skip
def test_each_rule_touches_only_its_own_states(rule, given, moves):
    after = {status.value: at(status).apply(rule, *given) for status in Status}
    touched = {was: c.status for was, c in after.items() if c.request != c.step.before}
    assert touched == moves


def test_an_approval_waits_half_an_hour_for_its_facts_and_says_so_once():
    case = at(Status.APPROVED)
    assert "I keep trying" in case.apply(execution.wait_for_facts, "Down.").told()
    assert not case.wait(29).apply(execution.wait_for_facts, "Down.").told()
    assert case.status == "approved"
    case.wait(1).apply(execution.wait_for_facts, "Down.")
    assert case.request.run.cause is Cause.FACTS_UNAVAILABLE


@pytest.mark.parametrize("failed", [False, True])
def test_a_late_result_outranks_an_admins_mark(failed):
    case = at(Status.UNKNOWN).act("ada", "mark_done" if failed else "mark_failed")
    case.apply(execution.finish, "x" * 9000, failed=failed)
    assert case.status == ("failed" if failed else "done")
    assert case.request.run.marked_by is None
    assert len(case.request.run.detail) <= execution.OUTCOME_LENGTH
    assert ("raised an error" in case.told()) == failed


def test_the_admins_hear_of_an_unknown_outcome_once():
    case = at(Status.RUNNING).apply(execution.mark_unknown, Cause.INTERRUPTED)
    assert "will not run again" in case.told()
    assert case.wait(0).pings == {"abe": "unknown", "ada": "unknown"}
    assert case.wait(1).pings == {}

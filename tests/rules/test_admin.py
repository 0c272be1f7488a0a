"""What admins and requesters may do to a request besides voting."""

import pytest

from bot.rules import admin, execution
from bot.rules.step import Step
from store.records.causes import Cause
from store.records.requests import Remark, Status
from tests.rules.kit import NOW, Case, handles, roster, table

LADDER = "escalate: [{after: 30m, to: UBEN}, {after: 1h, to: ULEAD}]"
ADMINS_VERBS = ["escalate", "escalate zed", "reassign zed", "override_approve", "override_deny"]


@pytest.mark.parametrize("verb", [*ADMINS_VERBS, "mark_done"])
@pytest.mark.parametrize("who", ["ana", "ben"])
def test_only_an_admin_may(who, verb):
    Case().play(f"{who} {verb}").assert_refused("Only an admin")


@pytest.mark.parametrize("verb", ADMINS_VERBS)
def test_not_once_it_is_decided(verb):
    Case().play(f"ben deny; ada {verb}").assert_refused("already denied")


@pytest.mark.parametrize("verb", ADMINS_VERBS)
@pytest.mark.parametrize("role", [{"requester": "ada"}, {"earlier": "ada"}], ids=str)
def test_for_their_own_request_an_admin_may_only_go_up_the_ladder(role, verb):
    refusal = "" if verb == "escalate" else "another admin"
    Case(**role).play(f"ada {verb}").assert_refused(refusal)


@table(
    ("rule", "script", "asked", "refusal"),
    {
        "up to a rung that adds someone": (LADDER, "ada escalate", "ben cy lead", ""),
        "at the top": ("", "60; ada escalate", "abe ada ben cy", "top of its ladder"),
        "to a person": ("", "ada escalate zed", "ben cy zed", ""),
        "who has it": ("", "ada escalate ben", "ben cy", "already has"),
        "who asked": ("", "ada escalate ana", "ben cy", "would not count"),
        "reassigned": ("", "ada reassign zed", "zed", ""),
        "from a rung too": (LADDER, "60; ada escalate fin; ada reassign zed", "zed", ""),
        "to one of them": ("", "ada reassign ben", "ben", ""),
        "to the only one": ("approvers: UBEN", "ada reassign ben", "ben", "nothing changed"),
        "to the only one pinged": ("approvers: UBEN, silent: UCY", "ada reassign ben", "ben", ""),
        "to a voter": ("quorum: 2", "ben approve; ada reassign ben", "cy", "would not count"),
        "to nobody": ("", "ada reassign", "ben cy", "Name the person"),
        "away from an approver": ("", "ada reassign zed; ben approve", "zed", "not among"),
        "from a silent one": ("silent: UFIN", "ada reassign zed; fin approve", "zed", "not among"),
        "never: escalate": ("escalate: never", "ada escalate zed", "ben cy", "never escalates"),
        "never: reassign": ("escalate: never", "ada reassign zed", "ben cy", "never escalates"),
    },
)
def test_moving_a_request(rule, script, asked, refusal):
    case = Case(rule).play(script)
    case.assert_refused(refusal)
    assert case.asked == asked


def test_whoever_loses_a_request_is_told_and_whoever_keeps_it_gets_no_second_card():
    case = Case().play("ada reassign ben")
    assert "no longer need" in case.told("cy")
    assert not case.told("ben")
    assert not case.pings
    assert case.play("ada reassign zed").pings == {"zed": "asked"}


@table(
    ("script", "away", "refusal"),
    {
        "by name": ("ada reassign ada", {}, "is an override"),
        "as an addition": ("ada escalate ada", {}, "is an override"),
        "by a rung": ("ada escalate", {}, "is an override"),
        "as a delegate": ("ada reassign zed", {"zed": "ada"}, "is an override"),
        "and once more": ("ada escalate ada; ada reassign ada", {}, "is an override"),
        "and another adds a third": ("ada escalate ada; abe escalate zed", {}, "is an override"),
        "another admin did it": ("abe reassign ada", {}, ""),
        "another admin confirms it": ("ada escalate ada; abe reassign ada", {}, ""),
        "it was theirs already": ("60; ada reassign ada", {}, ""),
    },
)
def test_the_yes_of_an_admin_who_brought_it_to_themselves(script, away, refusal):
    Case(people=roster(away)).play(f"{script}; ada approve").assert_refused(refusal)


@table(
    ("status", "who", "refusal"),
    {
        "the requester": (Status.PENDING, "ana", ""),
        "an earlier requester": (Status.PENDING, "zed", ""),
        "an admin": (Status.PENDING, "ada", ""),
        "an approver": (Status.PENDING, "ben", "Only the person who asked"),
        "approved": (Status.APPROVED, "ana", ""),
        "running": (Status.RUNNING, "ana", "has started"),
        "done": (Status.DONE, "ana", "already"),
    },
)
def test_cancelling(status, who, refusal):
    case = Case(earlier="zed").apply(Step.set_run, status=status).act(who, "cancel")
    case.assert_refused(refusal)
    assert case.status == (status if refusal else "cancelled")


@table(
    ("kind", "verb", "reason", "status", "refusal"),
    {
        "approve": ("approval", "override_approve", "Urgent.", "approved", ""),
        "deny": ("approval", "override_deny", "No.", "denied", ""),
        "no reason": ("approval", "override_approve", " ", "pending", "needs a reason"),
        "approve a question": ("question", "override_approve", "Ok.", "pending", "an answer"),
        "deny a question": ("question", "override_deny", "No.", "denied", ""),
    },
)
def test_an_override_needs_no_quorum(kind, verb, reason, status, refusal):
    case = Case("quorum: 2, escalate: never", ask={"kind": kind}).act("ada", verb, reason=reason)
    case.assert_refused(refusal)
    assert case.status == status
    assert refusal or f"UADA overrode the policy and {status}" in case.told()


@table(
    ("verb", "named", "refusal"),
    {
        "none named": ("override_approve", None, "override 7KQ2MX.2"),
        "an old one": ("override_approve", "1", "override 7KQ2MX.2"),
        "the latest": ("override_approve", "2", ""),
        "a no needs none": ("override_deny", None, ""),
    },
)
def test_after_an_edit_and_a_remark_an_override_names_the_revision(verb, named, refusal):
    case = Case().apply(Step.set_ruling, revision=1)
    case.changed(remarks=[Remark(user="UANA", ts="1", at=NOW)], remark_count=1)
    case.act("ada", verb, seen=named).assert_refused(refusal)


@pytest.mark.parametrize("status", ["done", "failed"])
def test_only_an_unknown_outcome_is_marked(status):
    case = Case().apply(Step.set_run, status=Status.RUNNING)
    case.act("ada", f"mark_{status}").assert_refused("Only an unknown outcome")
    case.apply(execution.mark_unknown, Cause.INTERRUPTED).act("ada", f"mark_{status}")
    assert case.status == status
    assert handles([case.request.run.marked_by]) == "ada"


def test_an_operator_cannot_override_a_decision():
    case = Case().play("ben deny")
    case.apply(admin.apply_override, approve=True, reason="Urgent.", operator="ada@host")
    case.assert_refused("already denied")

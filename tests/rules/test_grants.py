"""Who can approve in advance, and what that covers."""

from datetime import timedelta

from bot.rules import grants
from bot.rules.step import Step
from store.records.requests import Remark
from tests.rules.kit import NOW, Case, roster, table

RULE = "grant: 1h, escalate: {after: 30m, to: ULEAD}"
FIRST = {"ask": {"identity": "a"}, "origin": {"agent": "billing"}}
SECOND = timedelta(seconds=1)


@table(
    ("rule", "script", "status", "is_given", "refusal"),
    {
        "an approver": (RULE, "ben grant", "approved", True, ""),
        "a rule without it": ("", "ben grant", "pending", False, "allows no approval in advance"),
        "a stranger": (RULE, "zed grant", "pending", False, "not among"),
        "a rung": (RULE, "30; lead grant", "pending", False, "own approvers"),
        "someone added": (RULE, "ada escalate zed; zed grant", "pending", False, "own approvers"),
        "an assignee": (RULE, "ada reassign zed; zed grant", "pending", False, "own approvers"),
    },
)
def test_giving(rule, script, status, is_given, refusal):
    case = Case(rule).play(script)
    case.assert_refused(refusal)
    assert case.status == status
    assert bool(case.step.records) == is_given


def test_a_request_outside_any_thread_or_session_gives_none():
    Case(RULE, origin={"thread": None}).play("ben grant").assert_refused("in advance")


def given(case=None):
    (grant,) = (case or Case(RULE, **FIRST)).play("ben grant").step.records
    return grant


def later(rule=RULE, *, ask=(), origin=(), **more):
    """A request like the one that the grant was given on, but for what is named."""
    ask, origin = FIRST["ask"] | dict(ask), FIRST["origin"] | dict(origin)
    return Case(rule, id="LATER1", ask=ask, origin=origin, **more)


def is_covered(case, grant=None):
    return grants.covers(grant or given(), Step.of(case.request, case.now), case.roster)


@table(
    ("differences", "covered"),
    {
        "nothing": ({}, True),
        "the arguments": ({"ask": {"arguments": {"amount": 6}}}, True),
        "the tool": ({"ask": {"tool": "refund"}}, False),
        "the rule": ({"rule": f"{RULE}, expire: 2h"}, False),
        "the thread": ({"origin": {"thread": "C1:2"}}, False),
        "the requester": ({"requester": "zed"}, False),
        "the agent": ({"origin": {"agent": "hr"}}, False),
        "the tool's code": ({"ask": {"identity": "b"}}, False),
        "a question": ({"ask": {"kind": "question"}}, False),
        "a warning": ({"ask": {"warning": "Risky."}}, False),
        "a look-alike": ({"ask": {"arguments": {"to": "p\u0430ypal.com"}}}, False),
        "facts that moved": ({"ruling": {"needs_fresh_look": True}}, False),
        "an edit": ({"ruling": {"revision": 1}}, False),
        "its owner instructed": ({"earlier": "ben"}, False),
        "its owner left the group": ({"people": roster(oncall="cy")}, False),
        "the group is unknown": ({"people": roster(oncall=None)}, False),
        "the two were read": ({"origin": {"heard_from": ("UANA", "UBEN")}}, True),
        "a third was read": ({"origin": {"heard_from": ("UANA", "UZED")}}, False),
        "written before the grant": ({"origin": {"held_since": NOW - SECOND}}, False),
        "written after it": ({"origin": {"held_since": NOW + SECOND}}, True),
    },
)
def test_what_may_differ_in_a_later_call(differences, covered):
    assert is_covered(later(**differences)) == covered


@table(
    ("script", "covered"),
    {
        "just before its end": ("59.9", True),
        "at its end": ("60", False),
        "denied": ("cy deny", False),
        "reassigned, even to its owner": ("ada reassign ben", False),
    },
)
def test_what_may_have_happened_to_it(script, covered):
    assert is_covered(later().play(script)) == covered


def test_it_covers_only_remarks_that_its_owner_had_read():
    read, unread = (Remark(user="UANA", ts="1", at=at) for at in (NOW, NOW + SECOND))
    grant = given(Case(RULE, **FIRST).changed(remarks=[read]))
    assert is_covered(later().changed(remarks=[read]), grant)
    assert not is_covered(later().changed(remarks=[read, unread]), grant)


def test_a_request_names_the_grant_that_approved_it_until_it_ends():
    grant, case, other = given(), later(), later(requester="zed")
    for one in (case, other):
        one.apply(lambda step, one=one: grants.use(grant, step, None, one.context))
    assert grants.was_used_for(grant, case.request)
    assert other.status == "pending"
    assert not grants.was_used_for(grant, other.play("cy approve").request)
    assert not grants.was_used_for(grant, case.apply(Step.set_run, status="running").request)

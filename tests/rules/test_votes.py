"""Whose yes and no count, and what they add up to."""

import pytest

from bot.rules import votes
from bot.rules.roster import LookupFailedError
from bot.rules.step import Step
from store.records.requests import CallAnswer, Preview
from tests.rules.kit import NOW, Case, evaluate, handles, roster, table

LADDER = "escalate: {after: 30m, to: ULEAD}"
STAGES = 'stages: [{approvers: "@oncall"}, {approvers: [UBEN, "@finance"]}]'
NO_SAY = "not among those"


@table(
    ("rule", "script", "status", "refusal"),
    {
        "an approver": ("", "ben approve", "approved", ""),
        "a silent approver": ("silent: UZED", "zed approve", "approved", ""),
        "a stranger": ("", "zed approve", "pending", "It is with UBEN, UCY"),
        "an admin": ("", "ada approve", "pending", "As an admin"),
        "the requester": ("approvers: [UANA, UBEN]", "ana approve", "pending", "You asked"),
        "a requester who may": ("silent: UANA, self_approval: true", "ana approve", "approved", ""),
        "one who may, unnamed": ("self_approval: true", "ana approve", "pending", NO_SAY),
        "a rung ahead": (LADDER, "29; lead approve", "pending", NO_SAY),
        "a rung reached": (LADDER, "30; lead approve", "approved", ""),
        "an approver after it": (LADDER, "30; ben approve", "approved", ""),
        "half a quorum": ("quorum: 2", "ben approve", "pending", ""),
        "one person twice": ("quorum: 2", "ben approve; ben approve", "pending", "counts once"),
        "a quorum": ("quorum: 2", "ben approve; cy approve", "approved", ""),
        "one stage of two": (STAGES, "ben approve", "pending", ""),
        "a stage ahead": (STAGES, "fin approve", "pending", NO_SAY),
        "a stage behind": (STAGES, "ben approve; cy approve", "pending", NO_SAY),
        "one person in both": (STAGES, "ben approve; ben approve", "pending", "counts once"),
        "both stages": (STAGES, "ben approve; fin approve", "approved", ""),
        "an assignee of the stage before": (
            STAGES, "ada reassign zed; zed approve; fin approve", "approved", "",
        ),
        "one no of a quorum": ("quorum: 2", "ben approve; cy deny", "denied", ""),
        "a no after one's own yes": ("quorum: 2", "ben approve; ben deny", "denied", ""),
        "the same a stage later": (STAGES, "cy approve; cy deny", "pending", "counts once"),
        "the same once it is decided": ("", "ben approve; ben deny", "approved", "approved by"),
        "a stranger's no": ("", "zed deny", "pending", NO_SAY),
        "a yes after a no": ("", "ben deny; cy approve", "denied", "denied by UBEN"),
        "a yes after expiry": ("expire: 1h", "60; ben approve", "expired", "has expired"),
    },
)  # fmt: skip
def test_presses(rule, script, status, refusal):
    case = Case(rule).play(script)
    assert case.status == status
    case.assert_refused(refusal)


@table(
    ("rule", "who", "refusal"),
    {
        "nobody": ("", "ben", "gave the agent an instruction"),
        "earlier: an earlier one": ("self_approval: earlier", "ben", ""),
        "earlier: the last": ("self_approval: earlier, silent: UANA", "ana", "You asked"),
        "true": ("self_approval: true", "ben", ""),
    },
)
def test_which_of_several_requesters_may_approve(rule, who, refusal):
    Case(rule, earlier="ben").act(who, "approve").assert_refused(refusal)


@table(
    ("away", "script", "status", "refusal"),
    {
        "a delegate": ({"ben": "zed"}, "zed approve; cy approve", "approved", ""),
        "the absent one": ({"ben": "zed"}, "ben approve; cy approve", "approved", ""),
        "one seat twice": ({"ben": "zed"}, "zed approve; ben approve", "pending", "Your delegate"),
        "the other way round": ({"ben": "zed"}, "ben approve; zed approve", "pending", NO_SAY),
        "two seats": ({"ben": "zed", "cy": "zed"}, "zed approve; zed approve", "pending", "once"),
        "a chain": ({"ben": "fin", "fin": "zed"}, "zed approve; cy approve", "approved", ""),
        "its middle": ({"ben": "fin", "fin": "zed"}, "fin approve", "pending", NO_SAY),
        "the requester": ({"ben": "ana"}, "ana approve", "pending", "You asked"),
        "through her": ({"ben": "ana", "ana": "zed"}, "zed approve", "pending", NO_SAY),
    },
)
def test_delegates_in_a_quorum_of_two(away, script, status, refusal):
    case = Case("quorum: 2", people=roster(away)).play(script)
    assert case.status == status
    case.assert_refused(refusal)


def test_the_decision_names_every_voter_and_the_next_stage_is_asked():
    case = Case(STAGES).play("ben approve")
    assert case.pings == {"fay": "asked", "fin": "asked"}
    assert handles(case.play("fin approve").request.decision.by) == "ben fin"


@pytest.mark.parametrize("verb", ["approve", "deny"])
def test_a_press_on_the_card_of_an_earlier_stage_counts_for_nothing(verb):
    case = Case(STAGES)
    seen = votes.card_version(case.request)
    case.play("cy approve").act("ben", verb, seen=seen).assert_refused("has changed")


def test_a_press_gains_no_say_by_waiting_for_a_worker():
    case = Case(LADDER).wait(30)
    case.act("lead", "approve", queued_at=NOW).assert_refused("only after")
    case.act("lead", "approve", queued_at=case.now).assert_refused("")


def test_a_group_that_cannot_be_looked_up_is_not_an_empty_one():
    case = Case('approvers: ["@oncall", ULEAD]', people=roster(oncall=None))
    with pytest.raises(LookupFailedError):
        case.play("ben approve")
    assert case.play("lead approve").status == "approved"


def test_while_a_rota_fails_its_last_answer_may_deny_and_must_wait_to_approve():
    failing = CallAnswer(principals=("UBEN",), asked_at=NOW, failing=True)
    case = Case('approvers: {call: "r.py:who"}', ruling={"called": {"call:r.py:who": failing}})
    with pytest.raises(LookupFailedError):
        case.play("ben approve")
    case.play("zed approve").assert_refused("cannot find out who is on call")
    case.play("ana approve").assert_refused("You asked")
    assert case.play("ben deny").status == "denied"


def test_a_question_takes_an_answer_and_no_bare_yes():
    case = Case(ask={"kind": "question"})
    case.play("ben approve").assert_refused("is a question")
    assert case.act("ben", "answer", arguments={"a": 1}).request.run.reply == {"a": 1}


def test_only_the_requester_consents():
    rule, away = "approvers: [UANA, UBEN], self_approval: true", roster({"ana": "zed"})
    case = Case(rule, ask={"kind": "consent"}, people=away)
    assert case.asked == "ana ben"
    case.play("ben approve").assert_refused("Only the person who asked")
    assert case.play("ana approve").status == "approved"


def edit(case, who, rule, **more):
    edited = evaluate(rule, ask={"arguments": {"amount": 6}}, **more)
    return case.apply(votes.edit, case.action(who, "edit"), case.context, edited)


@table(
    ("who", "new_rule", "status", "amount", "voters", "refusal"),
    {
        "the editor counts": ("cy", "", "approved", 6, "cy", ""),
        "earlier votes do not": ("cy", "quorum: 2", "pending", 6, "cy", ""),
        "other approvers": ("cy", 'approvers: "@finance"', "pending", 6, "", ""),
        "allowed": ("cy", "action: allow", "approved", 6, "", ""),
        "denied": ("cy", "action: deny", "pending", 5, "ben", "policy denies"),
        "another channel": ("cy", "channel: CFIN", "pending", 5, "ben", "another channel"),
        "a stranger": ("zed", "", "pending", 5, "ben", NO_SAY),
    },
)
def test_an_edit_starts_over_under_its_own_terms(who, new_rule, status, amount, voters, refusal):
    case = edit(Case("edit: true, quorum: 2").play("ben approve"), who, new_rule)
    case.assert_refused(refusal)
    assert case.status == status
    assert case.request.ask.arguments == {"amount": amount}
    assert handles(vote.by for vote in case.request.routing.votes) == voters


def test_an_edit_needs_a_rule_that_allows_it():
    edit(Case(), "ben", "").assert_refused("allows no edits")


def test_an_edit_outdates_the_cards_that_were_drawn():
    case = Case("edit: true")
    seen = votes.card_version(case.request)
    edit(case, "ben", "quorum: 2").act("cy", "approve", seen=seen).assert_refused("has changed")


@table(("facts", "status"), {"the same": ("a", "approved"), "others": ("b", "pending")})
def test_the_editor_counts_only_on_the_facts_that_they_saw(facts, status):
    case = Case("edit: true").apply(Step.set_ruling, preview=Preview(fingerprint="a"))
    assert edit(case, "ben", "", ruling={"preview": Preview(fingerprint=facts)}).status == status


@table(
    ("new_rule", "status"),
    {"the same people": (LADDER, "approved"), "others": (f"approvers: UFIN, {LADDER}", "pending")},
)
def test_a_rung_keeps_its_say_only_if_an_edit_keeps_the_stage(new_rule, status):
    assert edit(Case(f"edit: true, {LADDER}").wait(30), "lead", new_rule).status == status


def test_a_second_edit_still_shows_what_the_model_had_asked_for():
    rule = "edit: true, quorum: 2"
    assert edit(edit(Case(rule), "ben", rule), "cy", rule).request.ruling.edit.before == {
        "amount": 5
    }

"""Who of a large group is pinged, and when."""

from bot.rules import escalation
from tests.rules.kit import CROWD, Case, roster, table

ALL = 'approvers: "@crowd", escalate: never'


@table(
    ("rule", "script", "asked"),
    {
        "the first wave": (ALL, "", 5),
        "before the second": (ALL, "0.9", 5),
        "the second": (ALL, "1", 10),
        "two in one sleep": (ALL, "2", 15),
        "five at the most": (f"{ALL}, ping: 2", "1; 1; 1; 1; 1; 1", 10),
        "25 at the most": (f"{ALL}, ping: 10", "1; 1; 1", 25),
        "unless one wave is more": (f"{ALL}, ping: 30", "1", 30),
        "a wave for each reminder": (f"{ALL}, remind: 10m", "10; 10", 35),
        "everyone": (f"{ALL}, ping: all", "", 40),
        "enough for a quorum": (f"{ALL}, ping: 2, quorum: 3", "", 3),
        "a rung has waves of its own": ('escalate: {after: 30m, to: "@crowd"}', "30; 1", 2 + 10),
    },
)
def test_how_many_have_it(rule, script, asked):
    assert len(Case(rule).play(script).asked.split()) == asked


def test_each_wave_pings_only_newcomers_and_the_rest_are_counted():
    case = Case(ALL)
    first = set(case.pings)
    assert case.request.routing.not_yet_pinged == 35
    assert len(case.wait(1).pings.keys() - first) == len(case.pings) == 5


def test_no_wave_is_due_once_everyone_has_it():
    case = Case('approvers: "@crowd"', people=roster(crowd=" ".join(CROWD[:7])))
    assert case.minutes(escalation.next_due(case.request)) == 1
    assert case.minutes(escalation.next_due(case.wait(1).request)) == 60


def test_someone_who_was_not_pinged_may_answer():
    case = Case(ALL)
    assert case.act(next(w for w in CROWD if w not in case.pings), "approve").status == "approved"


def test_those_named_in_person_come_first():
    assert Case('approvers: ["@crowd", UZED], ping: 1').asked == "zed"


def test_requests_share_out_the_group_and_a_bundle_keeps_together():
    ids = ("AAAAAA", "BBBBBB", "CCCCCC")
    assert len({Case(ALL, id=id).asked for id in ids}) == 3
    assert len({Case(ALL, id=id, origin={"bundle": "AAAAAA"}).asked for id in ids}) == 1


def test_the_absent_and_the_requester_take_no_place_in_a_wave():
    first, second, *_ = Case(ALL).asked.split()
    asked = Case(ALL, people=roster({first: None}), requester=second).asked.split()
    assert len(asked) == 5
    assert not {first, second} & set(asked)


def test_someone_who_cannot_be_reached_is_replaced():
    case = Case(ALL)
    case.apply(escalation.lose_reader, case.request.routing.asked[0], "gone", case.roster)
    assert len(case.pings) == 1


def test_nobody_loses_it_because_the_group_has_changed_around_them():
    case = Case(ALL, people=roster(crowd=" ".join(CROWD[:6])))
    had_it = set(case.asked.split())
    case.roster = roster()
    assert had_it < set(case.wait(1).asked.split())

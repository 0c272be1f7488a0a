"""Who is asked, and what time does to a request."""

from bot.rules import escalation
from tests.rules.kit import Case, roster, table

LADDER = "escalate: [{after: 30m, to: ULEAD}, {after: 2h, to: UFIN}]"
NEVER = "escalate: never"
HOURS = 'hours: {zone: UTC, days: mon-fri, from: "09:00", to: "12:10"}'
"""A case opens at noon, so ten working minutes are left of its day."""


@table(
    ("rule", "script", "asked", "next_due"),
    {
        "at first": (LADDER, "", "ben cy", 30),
        "just before a rung": (LADDER, "29.9", "ben cy", 30),
        "at the rung": (LADDER, "30", "ben cy lead", 120),
        "two rungs in one sleep": (LADDER, "120", "ben cy fin lead", 180),
        "the admins come last": (LADDER, "180", "abe ada ben cy fin lead", None),
        "also with no ladder": ("", "60", "abe ada ben cy", None),
        "and once only": ("escalate: {after: 5m, to: admins}", "5", "abe ada ben cy", None),
        "halfway to an early expiry": ("expire: 20m", "", "ben cy", 10),
        "no rung after expiry": (
            f"stages: [{{approvers: UBEN}}, {{approvers: UCY, {LADDER}}}], expire: 3h",
            "60; ben approve; 30", "cy lead", 135,
        ),
        "never": (NEVER, "600", "ben cy", None),
        "not the requester": ("approvers: [UANA, UBEN]", "", "ben", 60),
        "not the silent": ("silent: UZED", "", "ben cy", 60),
        "not one who has voted": ("quorum: 2", "ben approve", "cy", 60),
        "a new stage has a new clock": (
            "stages: [{approvers: UBEN}, {approvers: UFIN}]", "70; ben approve", "fin", 130,
        ),
        "in working hours": (f"{LADDER}, {HOURS}", "30", "ben cy", 21 * 60 + 20),
    },
)  # fmt: skip
def test_who_has_it_and_when_that_next_changes(rule, script, asked, next_due):
    case = Case(rule).play(script)
    assert case.asked == asked
    assert case.minutes(escalation.next_due(case.request)) == next_due


@table(
    ("rule", "people", "pings", "told"),
    {
        "all there": (LADDER, roster(), {"ben": "asked", "cy": "asked"}, ""),
        "a delegate": (LADDER, roster({"ben": "zed"}), {"zed": "covering", "cy": "asked"}, ""),
        "one away": (LADDER, roster({"ben": None}), {"cy": "asked"}, ""),
        "all away": (LADDER, roster({"ben": None, "cy": None}), {"lead": "escalated"}, "all away"),
        "a circle": (LADDER, roster({"ben": "cy", "cy": "ben"}), {"lead": "escalated"}, "all away"),
        "an empty group": (LADDER, roster(oncall=""), {"lead": "escalated"}, "could not reach"),
        "short of a quorum": (
            f"{LADDER}, quorum: 2", roster(oncall="ana ben"),
            {"ben": "escalated", "lead": "escalated"}, "could not reach",
        ),
        "a failed look-up": (LADDER, roster(oncall=None), {}, ""),
        "too few at the top": (
            "quorum: 3", roster(oncall=""),
            {"abe": "escalated", "ada": "escalated"}, "not even among the admins",
        ),
        "too few, and no ladder": (NEVER, roster(oncall=""), {}, "can override it"),
        "only the requester": (NEVER, roster(oncall="ana"), {}, "self_approval"),
    },
)  # fmt: skip
def test_a_request_that_reaches_too_few_climbs_at_once(rule, people, pings, told):
    case = Case(rule, people=people)
    assert case.pings == pings
    assert told in case.told() if told else not case.told()


def test_a_rung_pings_only_its_own_people_and_tells_the_thread():
    case = Case(LADDER).wait(30)
    assert case.pings == {"lead": "escalated"}
    assert "had no answer in time" in case.told()


def test_a_failed_look_up_takes_it_from_nobody_and_is_tried_again():
    case = Case(LADDER)
    case.roster = roster(oncall=None)
    assert case.wait(30).asked == "ben cy lead"
    case.roster = roster(oncall="ben zed")
    assert case.wait(0.5).asked == "ben lead zed"


def test_a_card_that_cannot_be_delivered_does_not_count_as_reaching_anyone():
    case = Case(LADDER)
    assert case.apply(escalation.lose_reader, "UBEN", "gone", case.roster).asked == "cy"
    assert case.apply(escalation.lose_reader, "UBEN", "gone", case.roster).events == []
    assert case.apply(escalation.lose_reader, "UCY", "gone", case.roster).asked == "lead"
    assert case.play("lead deny").apply(escalation.lose_reader, "UFIN", "", case.roster).asked == ""


def test_the_thread_hears_once_that_too_few_can_answer():
    assert not Case(f"{NEVER}, remind: 1m", people=roster(oncall="")).wait(1).told()


@table(
    ("rule", "origin", "pings"),
    {
        "the card in her thread mentions her": ("", {}, {}),
        "a card elsewhere does not": (", channel: CFIN", {}, {"ana": "asked"}),
        "nor does a caller's": ("", {"thread": None}, {"ana": "asked"}),
        "nor a bundle's": ("", {"bundle": "AAAAAA"}, {"ana": "asked"}),
    },
)
def test_a_requester_who_may_approve_is_pinged_once(rule, origin, pings):
    assert Case(f"approvers: UANA, self_approval: true{rule}", origin=origin).pings == pings


@table(
    ("script", "pings", "next_at"),
    {
        "too early": ("9", {}, 10),
        "the first": ("10", {"ben": "reminder"}, 30),
        "the last gap repeats": ("10; 20", {"ben": "reminder", "lead": "escalated"}, 50),
        "none at a rung": ("15; 15", {"lead": "escalated"}, 35),
        "one for a long sleep": ("29", {"ben": "reminder"}, 49),
        "none once it is decided": ("ben deny; 10", {}, None),
    },
)
def test_reminders(script, pings, next_at):
    case = Case(f"approvers: UBEN, remind: [10m, 20m], {LADDER}").play(script)
    assert case.pings == pings
    assert case.minutes(case.request.routing.remind_at) == next_at


@table(
    ("script", "status"),
    {
        "just before": ("59.9", "pending"),
        "at the deadline": ("60", "expired"),
        "an approval before it": ("ben approve; 59.9", "approved"),
        "an approval that has not started": ("ben approve; 60", "not_run"),
        "a denial": ("ben deny; 60", "denied"),
    },
)
def test_expiry(script, status):
    assert Case("expire: 1h").play(script).status == status


@table(
    ("people", "script", "told"),
    {
        "not before their time": (roster(), "59", ""),
        "when their rung would come": (roster(), "60", "no answer in time"),
        "once": (roster(), "60; 60", ""),
        "at once if too few can answer": (roster(oncall=""), "", "cannot reach enough"),
    },
)
def test_under_never_the_admins_are_told_and_not_asked(people, script, told):
    case = Case(f"{NEVER}, remind: 1h", people=people).play(script)
    assert told in case.told("ada") if told else not case.told("ada")
    assert "ada" not in case.asked

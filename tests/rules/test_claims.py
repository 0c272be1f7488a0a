"""An approval that an API caller acts on."""

from datetime import timedelta

import pytest

from bot.rules import claims, execution
from bot.rules.step import Step
from store.records.causes import Cause
from store.records.requests import STARTED, Status
from tests.rules.kit import Case, table

TIMEOUT = timedelta(minutes=5)


def at(status, **origin):
    """A caller's request. If it has started, "job" has claimed it."""
    case = Case("expire: 1h", origin={"thread": None} | origin).apply(Step.set_run, status=status)
    return case.apply(claims.hold, "job", TIMEOUT) if status in STARTED else case


@table(
    ("status", "minutes", "paused", "told"),
    {
        "approved": ("approved", 59, False, "approved"),
        "paused": ("approved", 59, True, "paused"),
        "past its deadline": ("approved", 60, False, "expired"),
        "both": ("approved", 60, True, "expired"),
        "pending": ("pending", 0, True, "pending"),
        "running": ("running", 60, True, "running"),
    },
)
def test_a_caller_hears_approved_only_while_it_may_go_ahead(status, minutes, paused, told):
    case = at(status)
    now = case.now + timedelta(minutes=minutes)
    assert claims.standing(case.request, now, paused=paused) == told


@table(
    ("status", "claimant", "refusal"),
    {
        "its holder": ("running", "job", ""),
        "another": ("running", "other", "claimed before"),
        "after a lapse": ("unknown", "job", "claimed before"),
        "after its end": ("done", "job", "claimed before"),
        "pending": ("pending", "job", "is pending, so it must not run"),
        "denied": ("denied", "job", "is denied, so it must not run"),
    },
)
def test_only_the_holder_gets_more_time(status, claimant, refusal):
    case = at(status)
    case.now += timedelta(minutes=4)
    case.apply(claims.renew, claimant, TIMEOUT).assert_refused(refusal)
    assert refusal or case.minutes(claims.lapses_at(case.request)) == 9


@table(
    ("status", "claimant", "reported", "ends", "refusal"),
    {
        "done": ("running", "job", "done", "done", ""),
        "failed": ("running", "job", "failed", "failed", ""),
        "unsure": ("running", "job", "unknown", "unknown", ""),
        "late": ("unknown", "job", "done", "done", ""),
        "again": ("done", "job", "done", "done", ""),
        "otherwise": ("done", "job", "failed", "done", "already reported as done"),
        "unsure afterwards": ("done", "job", "unknown", "done", ""),
        "by another": ("running", "other", "done", "running", "not held"),
        "unclaimed": ("approved", "job", "done", "approved", "not held"),
    },
)
def test_reports(status, claimant, reported, ends, refusal):
    case = at(status).apply(claims.report, claimant, Status(reported), "")
    case.assert_refused(refusal)
    assert case.status == ends
    assert case.events == ([] if ends == status else [ends])


def test_a_report_outranks_an_admins_mark_once():
    case = at("unknown").play("ada mark_done")
    assert case.apply(claims.report, "job", Status.FAILED, "").status == "failed"
    case.apply(claims.report, "job", Status.DONE, "").assert_refused("already reported")


@table(
    ("status", "minutes", "cause"),
    {
        "in time": ("running", 4.9, None),
        "silent": ("running", 5, Cause.CALLER_SILENT),
        "ended": ("done", 5, None),
        "unclaimed": ("approved", 5, None),
    },
)
def test_a_claim_lapses(status, minutes, cause):
    case = at(status)
    case.now += timedelta(minutes=minutes)
    assert case.apply(claims.lapse).request.run.cause == cause
    assert case.status == ("unknown" if cause else status)


@pytest.mark.parametrize("status", ["pending", "approved", "denied", "expired"])
def test_what_ran_without_a_claim_can_never_start_and_the_admins_hear_once(status):
    case = at(status).apply(claims.ran_anyway)
    assert case.status == ("cancelled" if status in ("pending", "approved") else status)
    assert case.apply(execution.start, {"amount": 5}, None, "").events == []
    assert case.wait(0).pings.keys() == {"abe", "ada"}
    assert case.apply(claims.ran_anyway).events == []


@table(
    ("status", "origin"), {"claimed": ("running", {}), "the agent's": ("denied", {"thread": "t"})}
)
def test_nothing_else_can_be_said_to_have_run_anyway(status, origin):
    at(status, **origin).apply(claims.ran_anyway).assert_refused("was started")

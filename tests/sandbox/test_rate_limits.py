"""The optional rate limits, on a clock that is moved by hand."""

from datetime import timedelta

import pytest
from slack_sdk.errors import SlackApiError

from nodgate.sandbox import RateLimits
from tests.sandbox.kit import error_of, post


def accepted(limits, now, method, channels):
    return sum(limits.spend(method, channel, now) is None for channel in channels)


def test_a_bucket_holds_a_quarter_of_a_minute_and_refills_evenly(clock):
    limits, now = RateLimits(), clock()
    assert accepted(limits, now, "users.list", [None] * 9) == 5
    assert limits.spend("users.list", None, now) == 3
    assert accepted(limits, now + timedelta(seconds=7), "users.list", [None] * 9) == 2
    assert accepted(limits, now, "chat.postMessage", ["C1"] * 9) == 5
    assert accepted(limits, now, "chat.postMessage", range(100)) == 70


@pytest.mark.parametrize(("as_update", "taken"), [(False, 20), (True, 12)])
def test_a_response_url_may_count_as_an_update(clock, as_update, taken):
    limits = RateLimits(response_url_as_update=as_update)
    assert accepted(limits, clock(), "response_url", [None] * 20) == taken


@pytest.mark.parametrize(("flat", "header"), [(None, "1"), (timedelta(seconds=30), "30")])
async def test_an_empty_bucket_answers_429(box, slack, flat, header):
    box.limits = RateLimits(retry_after=flat, latency=timedelta())
    for _ in range(5):
        await post(box, slack, channel="UANA")
    with pytest.raises(SlackApiError) as refusal:
        await post(box, slack, channel="DANA")
    response = refusal.value.response
    assert (response.status_code, response.headers["Retry-After"]) == (429, header)
    assert await error_of(post(box, slack)) is None
    assert (len(box.dms("ana")), box.violations) == (5, [])

"""Agent sessions, as Slack specifies them."""

from datetime import timedelta

import pytest

from nodgate.sandbox import SandboxError
from tests.sandbox.kit import error_of, post


async def test_only_the_app_or_an_hour_ends_processing(box, slack, clock):
    said = await box.say("ana", "hello", "ops")
    where = {"channel_id": "COPS", "thread_ts": said.ts}
    await slack.agents_sessions_setStatus(**where, status="processing")
    await post(box, slack, thread_ts=said.ts)
    await box.press_stop("ben", said)
    assert box.status(said) == "processing"
    clock.time += timedelta(hours=1)
    assert box.status(said) == ""
    await slack.agents_sessions_setStatus(**where, status="suspended")
    clock.time += timedelta(days=1)
    assert box.status(said) == "suspended"
    with pytest.raises(SandboxError, match="no Stop button"):
        await box.press_stop("ana", said)


async def test_what_slack_refuses(box, slack):
    said = await box.say("ana", "hello", "ops")
    good = {"channel_id": "COPS", "thread_ts": said.ts, "status": "active"}
    for wrong, code in (
        ({"status": "is thinking…"}, "invalid_status"),
        ({"thread_ts": None}, "thread_ts_required"),
        ({"channel_id": "CNONE"}, "channel_not_found"),
    ):
        assert await error_of(slack.agents_sessions_setStatus(**good | wrong)) == code
    box.violations.clear()
    del box.features["agent_view"]
    assert await error_of(slack.agents_sessions_setStatus(**good)) == "feature_disabled"

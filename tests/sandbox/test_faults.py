"""Faults on demand: what the app is told, and what really happened."""

import asyncio
import logging

import aiohttp
import pytest
from slack_sdk.errors import SlackApiError
from yarl import URL

from nodgate.sandbox import SandboxError
from tests.sandbox.kit import error_of, post


async def test_a_fault_hits_only_the_calls_it_names(box, slack):
    box.fail("chat.postMessage", times=2, when=lambda args: args["channel"] == "COPS")
    errors = [await error_of(post(box, slack, channel=to)) for to in ("UANA", *["COPS"] * 3)]
    assert errors == [None, "internal_error", "internal_error", None]
    assert [call.error for call in box.calls] == errors
    assert (len(box.messages("ops")), box.violations) == (1, [])


async def test_a_post_can_be_stored_although_the_app_hears_otherwise(box, slack):
    box.fail("chat.postMessage", stored=True)
    box.fail("chat.postMessage", lose_reply=True)
    assert await error_of(post(box, slack)) == "internal_error"
    with pytest.raises(aiohttp.ClientConnectionError):
        await post(box, slack)
    assert len(box.messages("ops")) == 2


async def test_a_rate_limit_and_a_revoked_token_last_until_healed(box, slack):
    box.fail("chat.postMessage", status=429, retry_after=7, times=None)
    box.revoke_token()
    for _ in range(2):
        with pytest.raises(SlackApiError, match="ratelimited") as raised:
            await post(box, slack)
    response = raised.value.response
    assert (response.status_code, response.headers["Retry-After"]) == (429, "7")
    assert await error_of(slack.auth_test()) == "token_revoked"
    box.heal()
    assert await error_of(post(box, slack)) is None


async def test_a_slow_call_holds_up_no_other(box, slack):
    box.fail("chat.postMessage", error=None, stored=True, delay=600)
    slow = asyncio.create_task(post(box, slack, text="slow"))
    await box.until(box.all_messages)
    await post(box, slack, text="quick")
    assert not slow.done()
    slow.cancel()


async def test_hooks_run_on_either_side_of_the_effect(box, slack):
    seen = []

    async def count(method, args):
        seen.append((method, args["text"], len(box.all_messages())))

    box.before_call = box.after_call = count
    await post(box, slack, text="hi")
    assert seen == [("chat.postMessage", "hi", 0), ("chat.postMessage", "hi", 1)]


@pytest.mark.parametrize("path", ["api/chat.postMessage", "response/1", "page/look"])
async def test_a_caller_that_dies_in_the_middle_of_a_request_is_no_error(box, caplog, path):
    url = URL(box.url)
    reader, writer = await asyncio.open_connection(url.host, url.port)
    writer.write(
        f"POST /{path} HTTP/1.1\r\nHost: {url.authority}\r\nContent-Type: application/json\r\n"
        "Content-Length: 100\r\nExpect: 100-continue\r\n\r\n{".encode()
    )
    assert b"100 Continue" in await reader.readline()
    writer.write_eof()
    await reader.read()
    writer.close()
    await box.stop()
    assert [record for record in caplog.records if record.levelno >= logging.WARNING] == []


def test_a_misspelt_method_cannot_be_failed(box):
    with pytest.raises(SandboxError, match="no method"):
        box.fail("chat.postmessage")

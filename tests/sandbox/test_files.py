"""Files: who may download one, what events say of it, and uploads."""

import aiohttp
import pytest
from slack_sdk.errors import SlackApiError

from tests.sandbox.kit import error_of


async def download(url, token=""):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    async with aiohttp.ClientSession() as http, http.get(url, headers=headers) as reply:
        return reply.status, reply.content_type, await reply.read()


async def test_a_download_needs_the_token_and_the_scope(box, slack):
    await box.say("ana", "", "ops", files=[box.add_file("größe 1/2.log", "disk full")])
    [file] = (await slack.conversations_history(channel="COPS"))["messages"][0]["files"]
    url = file["url_private_download"]
    assert await download(url, box.bot_token) == (200, "text/plain", b"disk full")
    assert (await download(url))[:2] == (200, "text/html")

    box.scopes.remove("files:read")
    assert (await download(url, box.bot_token))[:2] == (200, "text/html")
    with pytest.raises(SlackApiError) as refusal:
        await slack.files_info(file=file["id"])
    assert (refusal.value.response["needed"], box.violations) == ("files:read", [])


async def test_a_shared_channel_says_so_and_sends_only_a_stub(box, slack, connect):
    bodies = []

    @(await connect("socket")).event("message")
    async def record(body):
        bodies.append(body)

    box.add_channel("partners", ["ana"], shared=True)
    await box.say("ana", "see", "partners", files=[box.add_file("a.png", b"png")])
    [body] = await box.until(lambda: bodies)
    [stub] = body["event"]["files"]
    assert (body["is_ext_shared_channel"], body["event"]["subtype"]) == (True, "file_share")
    assert (stub["file_access"], "url_private" in stub) == ("check_file_info", False)
    assert (await slack.files_info(file=stub["id"]))["file"]["mimetype"] == "image/png"

    box.scopes.append("channels:read")
    assert (await slack.conversations_info(channel="CPARTNERS"))["channel"]["is_ext_shared"]


async def test_hidden_and_external_files_have_no_download(box, slack):
    elsewhere = f"{box.url}elsewhere"
    files = [box.add_file("old.txt", hidden=True), box.add_file("plan", external_url=elsewhere)]
    await box.say("ana", "", "ops", files=files)
    hidden, external = (await slack.conversations_history(channel="COPS"))["messages"][0]["files"]
    assert hidden == {"id": files[0].id, "mode": "hidden_by_limit"}
    assert (external["url_private"], external["is_external"]) == (elsewhere, True)


async def test_an_upload_is_shared_in_the_thread_once(box, slack):
    said = await box.say("ana", "report?", "ops")
    sent = await slack.files_upload_v2(
        filename="a.md", content="# A", channel="COPS", thread_ts=said.ts, initial_comment="Here"
    )
    [message] = box.thread(said)
    assert (message.shown, message.files[0].content) == ("Here\na.md", b"# A")
    again = slack.files_completeUploadExternal(files=[{"id": sent["file"]["id"]}])
    assert await error_of(again) == "file_not_found"
    empty = slack.files_getUploadURLExternal(filename="a", length=0)
    assert await error_of(empty) == "invalid_arguments"

"""Alerts, forwards, tables, notices and deletions reach an app in the shapes that Slack sends."""

import pytest

from nodgate.sandbox import SandboxError
from tests.sandbox.kit import actions, button, error_of, post, section


@pytest.fixture
async def heard(connect):
    """The bodies of all events that the app got."""
    app, bodies = await connect("socket"), []

    @app.middleware
    async def record(body, next):
        bodies.append(body)
        await next()

    @app.event("message")
    @app.event("app_mention")
    async def ignore():
        pass

    return bodies


async def test_an_alert_has_no_user_and_no_text(box, slack, heard):
    alert = await box.alert("ops", "Errors are up", "p99 > 2 s", fields={"Service": "inventory"})
    [read] = (await slack.conversations_replies(channel="COPS", ts=alert.ts))["messages"]
    for payload in (heard[0]["event"], read):
        assert (payload["subtype"], payload["username"]) == ("bot_message", "Alertmanager")
        assert (payload["text"], "user" in payload) == ("", False)
        assert payload["attachments"][0]["fields"][0]["value"] == "inventory"
    assert (await slack.bots_info(bot=read["bot_id"]))["bot"]["name"] == "Alertmanager"
    assert alert.shown == "Errors are up\np99 > 2 s\nService\ninventory"


async def test_a_workflow_can_mention_the_app_in_its_text_or_only_in_its_blocks(box, heard):
    await box.webhook("ops", "@nodgate restart api")
    assert sorted(body["event"]["type"] for body in heard) == ["app_mention", "message"]
    image = {"type": "context", "elements": [{"type": "image", "image_url": "x:y"}]}
    posted = await box.webhook("ops", blocks=[section(f"<@{box.bot.id}> go"), image])
    assert (len(heard), heard[-1]["event"]["text"], posted.shown) == (3, "", "@nodgate go")


async def test_typed_text_comes_again_as_rich_text(box, heard):
    await box.say("ana", "*see* #ops :tada:", "ops", through_app=True)
    event = heard[0]["event"]
    assert (event["user"], event["bot_id"]) == ("UANA", "BOTHERAPP")
    spans = event["blocks"][0]["elements"][0]["elements"]
    assert [span["type"] for span in spans] == ["text", "text", "channel", "text", "emoji"]


async def test_a_forward_and_a_table_are_attachments(box, heard):
    original = box.post_as("cy", "@ben @nodgate delete it", "dm", None)
    shared = await box.say("ana", "", "ops", forward=original)
    [body] = heard
    [attachment] = body["event"]["attachments"]
    assert (body["event"]["text"], attachment["is_share"]) == ("", True)
    assert (attachment["author_id"], attachment["text"]) == ("UCY", original.text)
    assert "delete it" in shared.shown
    assert box.pings_for("ben") == []

    pasted = await box.say("ana", "costs", "ops", table=[["Item", "EUR"], ["Taxi", "42"]])
    assert heard[-1]["event"]["attachments"][0]["blocks"][0]["type"] == "table"
    assert pasted.shown == "costs\nItem | EUR\nTaxi | 42"


async def test_a_notice_is_a_dm_from_slack(box, heard):
    await box.notice("You were removed from a channel")
    assert (heard[0]["event"]["user"], heard[0]["event"]["channel_type"]) == ("USLACK", "im")


async def test_an_edit_that_adds_a_mention_is_a_mention(box, heard):
    said = await box.say("ana", "restart api", "ops")
    await box.edit(said, "@nodgate restart api")
    [mention] = [body["event"] for body in heard if body["event"]["type"] == "app_mention"]
    assert (mention["ts"], mention["edited"]["user"]) == (said.ts, "UANA")


async def test_a_reply_to_a_deleted_message_lands_in_the_channel(box, slack, heard):
    box.delete(said := await box.say("ana", "oops", "ops"))
    await box.until(lambda: heard[-1]["event"].get("deleted_ts") == said.ts)
    sent = await slack.chat_postMessage(channel="COPS", thread_ts=said.ts, text="Late")
    assert "thread_ts" not in sent["message"]
    assert [message.shown for message in box.messages("ops")] == ["Late"]
    await slack.chat_delete(channel="COPS", ts=sent["ts"])
    assert box.all_messages() == []


async def test_a_deleted_message_with_replies_leaves_a_tombstone(box, slack, heard):
    said = await box.say("ana", "oops", "ops")
    first = await post(box, slack, thread_ts=said.ts)
    box.delete(said)
    changed = await box.until(lambda: heard[-1]["event"].get("message"))
    second = await post(box, slack, thread_ts=said.ts)
    read = (await slack.conversations_replies(channel="COPS", ts=said.ts))["messages"]
    assert changed["subtype"] == read[0]["subtype"] == "tombstone"
    assert (box.thread(said), box.messages("ops")) == ([first, second], [])
    box.delete(first)
    box.delete(second)
    assert (await slack.conversations_history(channel="COPS"))["messages"] == []


async def test_a_status_ends_with_a_reply_or_after_two_minutes(box, slack, clock):
    said = await box.say("ana", "hello", "ops")

    async def show(text, ts=said.ts):
        await slack.assistant_threads_setStatus(channel_id="COPS", thread_ts=ts, status=text)
        return box.status(said)

    assert (await show("is thinking…"), await show("")) == ("is thinking…", "")
    await show("is reading…")
    await post(box, slack, thread_ts=said.ts)
    assert box.status(said) == ""
    await show("is working…")
    clock.time = clock.time.replace(minute=2)
    assert box.statuses() == {}
    assert await error_of(show("x", "1.000001")) == "invalid_thread_ts"


async def test_a_private_answer_to_a_press_lands_outside_the_thread(box, slack, connect):
    @(await connect("socket")).action("go")
    async def go(ack, respond):
        await ack()
        await respond("For you", replace_original=False, thread_ts=said.ts)
        await respond("Pressed", replace_original=True)

    said = box.post_as("ana", "hello", "ops", None)
    card = await post(box, slack, actions(button("Go")), thread_ts=said.ts)
    await box.press("ben", card, "Go")
    await box.until(lambda: card.shown == "Pressed")
    assert [message.thread_ts for message in box.ephemerals("ben")] == [None]
    assert box.thread(said) == [card]


async def test_people_are_listed_in_pages_with_their_time_zones(box, slack):
    for number in range(2000):
        box.add_person(f"p{number}", time_zone="Asia/Kolkata")
    box.add_person("out", external=True)
    pages = [page["members"] async for page in await slack.users_list(limit=900)]
    assert [len(page) for page in pages] == [900, 900, 204]
    last = pages[-1][-1]
    assert (last["tz_offset"], last["profile"]["email"]) == (19800, "p1999@example.com")
    with pytest.raises(SandboxError, match="not a time zone"):
        box.add_person("lost", time_zone="Berlin")


async def test_an_org_wide_install_has_no_team(box, slack, heard):
    box.org_wide = True
    await box.say("ana", "hello", "ops")
    assert heard[0]["authorizations"][0]["team_id"] is None
    assert (await slack.auth_test())["is_enterprise_install"]
    assert await error_of(slack.usergroups_list()) == "missing_argument"

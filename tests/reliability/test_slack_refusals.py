"""Slack refuses a layout, a token, or something that passes by itself."""

import json

import pytest

from store.errors import NodgateError

WHY = {"response_metadata": {"messages": ["[ERROR] unsupported type [json-pointer:/blocks/0]"]}}


async def test_a_refused_layout_is_logged_and_the_plain_card_and_reply_work(world):
    def is_rich(arguments):
        return "rich_text" in json.dumps(arguments["blocks"])

    await world.start()
    for method in ("chat.postMessage", "chat.update", "response_url"):
        world.slack.fail(method, "invalid_blocks", times=None, when=is_rich, detail=WHY)
    card = await world.ask(name="<!channel>")
    assert 'name: "<!channel>"' in card.shown
    await world.press("ben", card, "Approve")
    assert all("✅ Done" in copy.shown and not copy.buttons for copy in world.copies(card))
    assert "deleted <!channel>" in world.thread(card)[-1].shown
    assert "zed" not in [ping.person for ping in world.slack.pings]
    assert "json-pointer:/blocks/0" in world.logs


def reasons(world):
    events = map(json.loads, world.logs.splitlines())
    return [event for event in events if event["event"] == "slack.reasons"]


async def test_a_needed_scope_and_a_warning_are_logged(world):
    await world.start()
    world.slack.fail("chat.postMessage", None, detail={"warning": "superfluous_charset"})
    await world.say("ana", "hello")
    world.slack.scopes.remove("chat:write")
    await world.say("ana", "hello again")
    warned, *_, refused = reasons(world)
    assert (warned["method"], warned["warnings"]) == ("chat.postMessage", "superfluous_charset")
    assert (refused["error"], refused["needed"]) == ("missing_scope", "chat:write")


async def test_why_a_response_url_was_refused_is_logged_without_the_url(world):
    await world.start()
    card = await world.ask()
    world.slack.fail("response_url", "invalid_blocks", detail=WHY)
    await world.press("ben", card, "Deny")
    [logged] = reasons(world)
    assert (logged["method"], logged["error"]) == ("response_url", "http_404")
    assert "json-pointer:/blocks/0" in logged["body"]
    assert "/response/" not in str(logged)


async def test_a_card_whose_update_is_refused_loses_its_buttons_all_the_same(world):
    await world.start()
    card = await world.ask()
    world.slack.fail("chat.update", "msg_blocks_too_long")
    await world.press("ben", world.dm_cards("ben")[0], "Deny")
    assert ("Denied" in card.shown, card.buttons) == (True, [])
    world.slack.violations.clear()  # Only the attempt without rich text can be one.


@pytest.mark.parametrize(
    "error",
    ["update_failed", "external_channel_migrating", "org_login_required", "team_added_to_org"],
)
async def test_an_error_that_passes_by_itself_is_tried_again(world, error):
    await world.start()
    card = await world.ask()
    world.slack.fail("chat.update", error, times=3)
    await world.press("ben", card, "Deny")
    assert all("Denied" in copy.shown for copy in world.copies(card))


async def test_an_org_wide_token_is_refused_by_name(world):
    world.slack.org_wide = True
    with pytest.raises(NodgateError, match="SLACK_BOT_TOKEN is an org-wide token"):
        await world.start()


async def test_a_refused_press_on_a_card_with_replies_is_answered_in_its_channel(world):
    world.slack.add_channel("audit", ["ben", "zed"])
    await world.start("admins: UADA\ndefaults: {approvers: UBEN, channel: CAUDIT}")
    await world.say("ana", '!delete_branch {"name": "old"}')
    [card] = world.slack.messages("audit")
    await world.slack.say("ben", "Who asked for this?", "audit", thread=card)
    await world.press("zed", card, "Approve")
    told = world.slack.ephemerals("zed")[-1]
    assert (told.channel, told.thread_ts) == ("CAUDIT", None)

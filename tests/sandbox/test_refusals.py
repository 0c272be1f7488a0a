"""The sandbox takes what Slack takes, up to each limit, and refuses the rest."""

import pytest
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient

from nodgate.manifest import manifest
from nodgate.sandbox import Sandbox, SandboxError
from tests.sandbox.kit import (
    actions,
    button,
    error_of,
    field,
    modal,
    option,
    plain,
    post,
    rich,
    section,
)

LIMITS = {
    "blocks": (50, lambda n: [{"type": "divider"}] * n),
    "section": (3000, lambda n: [section("x" * n)]),
    "fields": (10, lambda n: [{"type": "section", "fields": [plain("x")] * n}]),
    "field": (2000, lambda n: [{"type": "section", "fields": [plain("x" * n)]}]),
    "header": (150, lambda n: [{"type": "header", "text": plain("x" * n)}]),
    "context": (10, lambda n: [{"type": "context", "elements": [plain("x")] * n}]),
    "label": (75, lambda n: [actions(button("x" * n))]),
    "value": (2000, lambda n: [actions(button("Go", value="x" * n))]),
    "buttons": (25, lambda n: [actions(*(button(str(i)) for i in range(n)))]),
    "block_id": (255, lambda n: [{"type": "divider", "block_id": "x" * n}]),
    "preformatted": (3000, lambda n: [rich("x" * n, kind="preformatted")]),
}
INVALID = {
    "empty text": [section("")],
    "empty rich text": [rich("")],
    "section without text": [{"type": "section"}],
    "mrkdwn header": [{**section("x"), "type": "header"}],
    "twin block IDs": [{"type": "divider", "block_id": "a"}] * 2,
    "twin action IDs": [actions(button("Go"), button("Go"))],
    "no buttons": [actions()],
    "unknown style": [actions(button("Go", style="default"))],
    "unknown block": [{"type": "carousel"}],
    "unknown key": [section("x", emoji=True)],
    "mention in code": [rich({"type": "user", "user_id": "UANA"}, kind="preformatted")],
    "not an object": [7],
}


@pytest.mark.parametrize("name", LIMITS)
async def test_each_limit_is_exact(box, slack, name):
    limit, blocks = LIMITS[name]
    await post(box, slack, *blocks(limit))
    assert await error_of(post(box, slack, *blocks(limit + 1))) == "invalid_blocks"
    [violation] = box.violations
    assert f"the limit is {limit}" in violation
    assert len(box.messages("ops")) == 1


@pytest.mark.parametrize("name", INVALID)
async def test_malformed_blocks_are_refused(box, slack, name):
    call = slack.api_call("chat.postMessage", json={"channel": "COPS", "blocks": INVALID[name]})
    assert await error_of(call) == "invalid_blocks"
    assert (len(box.violations), box.all_messages()) == (1, [])


@pytest.mark.parametrize(
    ("view", "reason"),
    [
        (modal(section("x"), title="x" * 25), "the limit is 24"),
        (modal(*[section("x")] * 101), "the limit is 100"),
        (modal(*[section("x" * 3000)] * 90), "view_too_large"),
        ({"type": "modal", "title": plain("x"), "blocks": [field("A")]}, "no submit"),
        (modal(field("A", initial_value="x" * 3001)), "the limit is 3000"),
        (
            modal(field("A", "static_select", options=[option("B")], initial_option=option("C"))),
            "does not offer",
        ),
        (modal(section("fine")), "invalid_trigger_id"),
    ],
)
async def test_malformed_views_are_refused(box, slack, view, reason):
    assert await error_of(slack.views_open(trigger_id="made-up", view=view))
    assert reason in box.violations[0]


async def test_the_apps_own_faults_are_violations(box, slack):
    card = await post(box, slack, rich("x"))
    dm = await post(box, slack, channel="UANA")
    theirs = await box.say("ana", "mine", "ops")
    same = {"channel": "COPS", "ts": card.ts}
    large = {"event_type": "a", "event_payload": {"b": "x" * 3000}}
    calls = [
        ("msg_blocks_too_long", post(box, slack, *[section("x" * 2600)] * 5)),
        ("metadata_too_large", post(box, slack, metadata=large)),
        ("no_text", slack.api_call("chat.postMessage", json={"channel": "COPS"})),
        ("msg_too_long", slack.chat_update(**same, text="x" * 4001)),
        ("block_mismatch", slack.chat_update(**same, text="x", blocks=[section("x")])),
        ("invalid_arguments", slack.chat_update(**same, text="x", unfurl_links=False)),
        ("invalid_arguments", slack.api_call("users.info")),
        ("cant_update_message", slack.chat_update(channel="COPS", ts=theirs.ts, text="x")),
        ("channel_not_found", slack.chat_update(channel="UANA", ts=dm.ts, text="x")),
        ("invalid_ts_oldest", slack.conversations_history(channel="COPS", oldest="1.1234567")),
        ("unknown_method", slack.api_call("chat.shout")),
    ]
    assert [await error_of(call) for _, call in calls] == [error for error, _ in calls]
    assert len(box.violations) == len(calls)


async def test_the_workspaces_state_is_not_the_apps_fault(box, slack):
    box.add_channel("public", ["ana"], with_bot=False)
    box.add_channel("secret", ["ana"], private=True, with_bot=False)
    box.add_channel("old", ["ana"])
    box.channels["old"].archived = True
    box.people["ben"].deleted = True
    box.delete(card := await post(box, slack))
    calls = [
        ("not_in_channel", post(box, slack, channel="CPUBLIC")),
        ("channel_not_found", post(box, slack, channel="CSECRET")),
        ("is_archived", post(box, slack, channel="COLD")),
        ("channel_not_found", post(box, slack, channel="UBEN")),
        ("message_not_found", slack.chat_update(channel="COPS", ts=card.ts, text="x")),
        ("thread_not_found", slack.conversations_replies(channel="COPS", ts=card.ts)),
        ("user_not_in_channel", slack.chat_postEphemeral(channel="COPS", user="UCY", text="x")),
        ("users_not_found", slack.users_lookupByEmail(email="ben@example.com")),
        ("no_such_subteam", slack.usergroups_users_list(usergroup="SNONE")),
        ("invalid_auth", slack.auth_test(token="xoxb-wrong")),
        ("not_allowed_token_type", slack.apps_connections_open(app_token=box.bot_token)),
    ]
    assert [await error_of(call) for _, call in calls] == [error for error, _ in calls]
    assert box.violations == []


async def test_a_refusal_and_a_validation_point_at_the_fault(box, slack):
    await slack.api_call("blocks.validate", json={"blocks": [section("x")]})
    with pytest.raises(SlackApiError) as refusal:
        await slack.api_call("blocks.validate", json={"view": modal(section(""))})
    assert refusal.value.response["errors"][0]["pointer"] == "/view/blocks/0/text/text"
    assert box.violations == []
    with pytest.raises(SlackApiError) as refusal:
        await post(box, slack, section(""))
    assert refusal.value.response["response_metadata"]["messages"] == [
        "[ERROR] must not be empty [json-pointer:/blocks/0/text/text]"
    ]


async def test_scopes_come_from_the_manifest():
    narrow = manifest()
    narrow["oauth_config"]["scopes"]["bot"].remove("users:read.email")
    box = Sandbox(narrow)
    box.add_person("ana")
    await box.start()
    try:
        slack = AsyncWebClient(box.bot_token, base_url=box.api_url)
        assert await error_of(slack.users_lookupByEmail(email="ana@example.com")) == "missing_scope"
        assert "email" not in (await slack.users_info(user="UANA"))["user"]["profile"]
        assert "email" not in (await slack.auth_test()).headers["x-oauth-scopes"]
    finally:
        await box.stop()
    narrow["oauth_config"]["scopes"]["bot"].remove("im:history")
    with pytest.raises(SandboxError, match="needs the scope im:history"):
        Sandbox(narrow)

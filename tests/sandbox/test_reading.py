"""What people see and who is notified, and what the app can read back."""

import pytest

from tests.sandbox.kit import actions, button, error_of, plain, post, rich, section

BOTH = ["ana", "ben"]


@pytest.mark.parametrize(
    ("block", "pinged", "links"),
    [
        (section("<@UBEN> and <@UBEN|again>"), ["ben"], []),
        (section("<@UCY> is not in the channel"), [], []),
        (section("<!subteam^SONCALL>"), ["ben"], []),
        (section("@everyone https://x.test"), BOTH, ["https://x.test"]),
        (section("_@here_"), BOTH, []),
        (section("@everyone https://x.test", verbatim=True), [], []),
        (section("*<!here>* <https://x.test|see>", verbatim=True), BOTH, ["https://x.test"]),
        (section("```<!channel>```", verbatim=True), BOTH, []),
        (section("&lt;!channel&gt; &lt;https://x.test|see&gt;", verbatim=True), [], []),
        ({"type": "section", "text": plain("<!channel> @here https://x.test")}, [], []),
        (rich("<!channel> @here https://x.test"), [], []),
        (rich({"type": "usergroup", "usergroup_id": "SONCALL"}), ["ben"], []),
        (rich({"type": "broadcast", "range": "here"}), BOTH, []),
        (actions(button("Open", url="https://x.test")), [], ["https://x.test"]),
    ],
)
async def test_what_is_live_in_a_block(box, slack, block, pinged, links):
    message = await post(box, slack, block)
    assert ([ping.person for ping in box.pings], message.links) == (pinged, links)


async def test_what_is_live_in_top_level_text(box, slack):
    assert (await post(box, slack, text="@here www.x.test")).links == ["http://www.x.test"]
    assert (await post(box, slack, text="https://x.test", parse="none")).links == []
    assert box.pings == []
    named = await post(box, slack, text="@ben", link_names=True)
    hidden = await post(box, slack, section("Quiet"), text="<@UBEN>")
    assert [ping.message for ping in box.pings_for("ben")] == [named, hidden]


async def test_a_dm_notifies_but_updates_and_ephemerals_do_not(box, slack):
    card = await post(box, slack)
    await slack.chat_update(channel="COPS", ts=card.ts, text="<@UBEN>")
    await slack.chat_postEphemeral(channel="COPS", user="UBEN", text="<@UBEN>")
    await slack.chat_postEphemeral(channel="COPS", user="UBEN", text="Unseen", thread_ts=card.ts)
    dm = await post(box, slack, channel="UCY", text="<@UCY> <@UANA>")
    assert [(ping.person, ping.why) for ping in box.pings] == [("cy", "dm")]
    assert (dm.channel, box.dms("cy")) == ("DCY", [dm])
    assert [message.shown for message in box.ephemerals("ben")] == ["@ben"]


async def test_a_card_reads_line_by_line(box, slack):
    item = rich("first")["elements"][0]
    card = await post(
        box,
        slack,
        {"type": "header", "text": plain("Delete old")},
        section("*By* <@UANA>, _a_b_ `c*d*` &amp;lt;\n&gt; why"),
        {"type": "divider"},
        {
            "type": "rich_text",
            "elements": [{"type": "rich_text_list", "style": "ordered", "elements": [item]}],
        },
        {"type": "context", "elements": [section("<!date^1^{time}|noon>")["text"], plain("R1")]},
        actions(button("Approve"), button("Deny")),
    )
    assert card.shown == "Delete old\nBy @ana, _a_b_ c*d* &lt;\nwhy\n1. first\nnoon R1"
    assert card.buttons == ["Approve", "Deny"]


@pytest.mark.parametrize("threaded", [False, True])
async def test_history_is_paged_and_holds_metadata_only_on_request(box, slack, threaded):
    root = await post(box, slack)
    thread = root.ts if threaded else None
    tags = [{"event_type": "card", "event_payload": {"n": n}} for n in range(6)]
    posted = [await post(box, slack, metadata=tag, thread_ts=thread) for tag in tags]
    read = slack.conversations_replies if threaded else slack.conversations_history
    query = {"channel": "COPS", "oldest": posted[0].ts, "limit": 2}
    query |= {"ts": root.ts} if threaded else {}

    pages = [page["messages"] async for page in await read(**query, include_all_metadata=True)]
    found = [each["metadata"] for page in pages for each in page if each["ts"] != root.ts]
    assert (len(pages), found) == (3, tags[1:] if threaded else tags[:0:-1])
    assert (await read(**query))["messages"][-1]["metadata"] == {"event_type": "card"}


async def test_reactions_come_and_go_once(box, slack):
    message = await box.say("ana", "hi", "ops")
    eyes = {"channel": "COPS", "timestamp": message.ts, "name": "eyes"}
    assert [await error_of(slack.reactions_add(**eyes)) for _ in "12"] == [None, "already_reacted"]
    assert message.reactions == ["eyes"]
    assert [await error_of(slack.reactions_remove(**eyes)) for _ in "12"] == [None, "no_reaction"]


async def test_the_directory_follows_the_workspace(box, slack):
    box.add_person("gus", guest=True, email="Gus@example.org")
    box.groups["oncall"].members.remove("cy")
    assert (await slack.users_lookupByEmail(email="gus@example.org"))["user"]["is_restricted"]
    assert (await slack.usergroups_users_list(usergroup="SONCALL"))["users"] == ["UBEN"]
    [group] = (await slack.usergroups_list(include_users=True))["usergroups"]
    assert (group["handle"], group["users"]) == ("oncall", ["UBEN"])


async def test_a_wait_that_fails_shows_the_conversation(box):
    await box.say("ana", "anyone there?", "ops")
    with pytest.raises(TimeoutError, match="anyone there"):
        await box.until(lambda: box.dms("ana"), timeout=0)

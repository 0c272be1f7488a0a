"""What the outbox does with a reply's note and files, and a long reply."""

import pytest

from bot.conversation import replies
from store.change import Change
from store.records.base import Place
from store.records.notes import note
from store.records.outbox import PostReply, Upload

LONG = "\n\n".join(f"Paragraph {number}. " + "word " * 200 for number in range(100))


@pytest.fixture
async def root(world):
    return await world.slack.say("ana", "Not for the bot.", "ops")


def place(root):
    return Place(channel=root.channel, thread_ts=root.ts)


async def send(world, *entries):
    change = Change()
    for entry in entries:
        change.push(entry)
    await world.store.commit(change)
    await world.settle()


async def test_a_reply_has_its_note_and_each_file_once(world, root):
    await world.start()
    world.slack.fail("files.completeUploadExternal", lose_reply=True)
    told = note("{who}, this is done.", who=["UANA"])
    files = [Upload.of("a.png", b"\x89PNG\xff")]
    await send(
        world,
        PostReply(to=place(root), markdown="Hi <@UBEN>", note=told, ping=["UANA"], files=files),
    )
    reply, shared = world.thread(root)
    assert "@ana, this is done." in reply.shown
    assert [ping.person for ping in world.slack.pings] == ["ana"]
    assert shared.files[0].content == b"\x89PNG\xff"


async def test_a_long_reply_is_its_start_and_a_file(world, root):
    await world.start()
    await send(world, PostReply(to=place(root), markdown=LONG))
    start, shared = world.thread(root)
    assert "follows as a file" in start.shown
    assert shared.files[0].content.decode() == LONG


async def test_without_the_scope_a_long_reply_is_cut_and_says_so(world, root):
    world.slack.scopes.remove("files:write")
    await world.start()
    await send(world, PostReply(to=place(root), markdown=LONG, files=[Upload.of("a.csv", b"1")]))
    *_, third, last = world.thread(root)
    assert len(world.thread(root)) == 4
    assert "This reply is cut" in third.shown
    assert "could not attach a.csv: this Slack app lacks the files:write scope" in last.shown


async def test_a_secret_across_the_cut_of_a_huge_reply_does_not_show(monkeypatch):
    monkeypatch.setattr(replies, "LONGEST", 30_000)
    secret = "correct-horse-battery-staple"
    kept = await replies.safe_reply(f"{secret} " * 700_000, [secret])
    assert len(kept) < 31_000
    assert "cor" not in kept
    assert "[Cut after" in kept


@pytest.mark.parametrize("when", ["before", "during"])
async def test_a_reply_to_a_deleted_message_stays_out_of_the_channel(world, root, when):
    async def delete_it(method, _):
        if method == "chat.postMessage":
            world.slack.delete(root)

    await world.start()
    if when == "before":
        world.slack.delete(root)
    else:
        world.slack.before_call = delete_it
    await send(world, PostReply(to=place(root), markdown="The salaries are…"))
    assert world.slack.messages("ops") == []
    assert [event.details for event in await world.events("post.failed")] == [
        {"cause": "thread_not_found"}
    ]


async def test_a_thread_that_outlives_its_first_message_gets_its_reply(world, root):
    await world.start()
    await send(world, PostReply(to=place(root), markdown="One"))
    world.slack.delete(root)
    await send(world, PostReply(to=place(root), markdown="Two"))
    assert world.shown(root) == "One\nTwo"

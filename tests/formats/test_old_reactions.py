"""The entries with which earlier formats added and removed 👀."""

import json


async def test_the_eyes_that_waited_to_be_removed_come_off(world):
    first, second = [await world.slack.say("ana", text, channel="ops") for text in "ab"]
    for said in (first, second):
        said.reactions.append("eyes")
    for stored, said, on in ((1, first, True), (1, first, False), (2, second, False)):
        fields = json.dumps({"channel": "COPS", "ts": said.ts, "on": on})
        await world.store.call("RPUSH", "lane:outbox:working:COPS", f"{stored} working {fields}")
    await world.store.call("ZADD", "due:outbox", 0, "outbox:working:COPS")
    await world.start()
    await world.settle()
    assert (first.reactions, second.reactions, await world.parked()) == ([], [], [])


async def test_a_status_that_format_2_recorded_is_ended(world):
    said = await world.slack.say("ana", "a", channel="ops")
    said.reactions.append("eyes")
    place, key = {"channel": "COPS", "thread_ts": said.ts}, f"status:COPS:{said.ts}"
    fields = {
        "id": key.removeprefix("status:"),
        "shown": {"place": place, "words": "is thinking…", "ts": said.ts},
        "since": world.store.clock().isoformat(),
        "as_reaction": True,
    }
    await world.store.call("HSET", key, "version", 1, "format", 2, "json", json.dumps(fields))
    await world.store.call("ZADD", "timers", 0, key)
    await world.start()
    await world.until(lambda: not said.reactions, timeout=10)
    await world.settle()
    assert not await world.store.call("EXISTS", key)

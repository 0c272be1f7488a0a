"""What is finished goes in time, and what is live never does."""

from datetime import timedelta

import pytest

from tests.support.trail import followed
from tests.support.world import POLICY, call


def lasting_keys(world, redis_server):
    """The keys that Redis will not drop by itself."""
    with redis_server.client() as redis:
        keys = redis.keys(f"{world.store.prefix}*")
        return {key.removeprefix(world.store.prefix) for key in keys if redis.ttl(key) == -1}


@pytest.mark.slow
async def test_no_key_leaks(world, redis_server):
    world.slack.add_person("gus", guest=True)
    await world.start(POLICY + "  grant: 1h")
    await world.say("gus", "hello", channel="dm")
    await world.say("ana", "hello")
    await world.command("cy", "away until Monday @zed")
    await world.press("ben", await world.ask(), "Approve for 1h in this thread")
    await world.press("ben", await world.ask("explode", detail="x"), "Approve")
    abandoned = await world.ask()
    await world.say("ana", "held", thread=abandoned.thread_ts)
    await world.say("ana", " ".join(call("delete_branch", name=f"b{n}") for n in range(6)))
    await world.advance(days=2)
    assert len(lasting_keys(world, redis_server)) > 30

    await world.advance(days=31)

    fixed = {"format", "clock", "replicas", "wake:work", "wake:timers", "wake:outbox"}
    fixed |= {"alive", "loss:latest"}
    left = lasting_keys(world, redis_server) - fixed
    # The policy in force is stored for as long as it is in force.
    trail = ("audit", "payload:")
    assert {key for key in left if not key.startswith(trail) and "policy" not in key} == set()
    assert len(await world.events("request.opened")) == 9

    await followed(world)
    await world.advance(days=365)
    await world.restart()
    bare = {"audit", "audit:index", "audit:seals", "audit:sealing"}
    bare |= {"audit:figures", "audit:figures:parts"}

    async def forgotten():
        return {key for key in lasting_keys(world, redis_server) if key.startswith(trail)} == bare

    await world.eventually(forgotten)


async def test_the_audit_trail_has_its_own_period(world):
    await world.start(audit_retention=timedelta(days=90))
    await world.press("ben", await world.ask(), "Deny")
    await world.advance(days=91)
    await world.restart()

    async def trimmed():
        return not await world.events()

    assert await world.eventually(trimmed)


async def test_a_decided_request_stays_while_its_batch_waits(world):
    await world.start("admins: UBEN\ndefaults: {expire: never, remind: never}")
    said = await world.say(
        "ana", f"{call('delete_branch', name='a')} {call('delete_branch', name='b')}"
    )
    first, second = world.cards(said)
    await world.press("ben", first, "Deny with reason…")
    await world.submit("ben", {"Reason": "in use"})
    await world.advance(days=100)
    await world.press("ben", second, "Approve")
    assert "in use" in world.thread(said)[-1].shown
    assert len(world.effects) == 1


async def test_writing_in_a_thread_revives_it(world):
    await world.start()
    said = await world.say("ana", "one")
    for word in ("two", "three"):
        await world.advance(days=29)
        await world.say("ana", word, thread=said)
    assert {"one", "two", "three"} <= {message.text for message in world.model.seen[-1]}


async def test_a_press_on_a_retired_request_is_answered(world):
    await world.start()
    card = await world.ask()
    drawn = card.snapshot()
    await world.advance(days=2)
    await world.advance(days=31)
    await world.press("ben", drawn, "Approve")
    assert "There is no request" in world.told("ben")
    assert world.effects == []


async def test_a_reset_outlasts_the_record_of_its_thread(world):
    await world.start()
    said = await world.say("ana", "a private matter")
    await world.say("ana", "@nodgate reset", thread=said)
    await world.advance(days=31)
    await world.say("ana", "@nodgate anew", thread=said)
    assert world.model.seen[-1][-1].text == "anew"
    assert "private matter" not in "".join(each.text for each in world.model.seen[-1])

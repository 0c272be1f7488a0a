"""Redis is down, full, forgetful, or its replies get lost."""

import asyncio
import re
import signal
from datetime import timedelta

import pytest

from store.change import Change
from store.database import Store
from store.lanes import Lanes, unpark
from store.records.entries import ResumeThread
from store.redis.connection import Connection
from store.redis.embedded import embedded
from tests.chaos.proxy import Proxy
from tests.support.redis_server import RedisServer
from tests.support.world import call

DURABLE = ("--appendonly", "yes", "--appendfsync", "always")
SHORT_LEASE = timedelta(seconds=5)
"""A lease that was granted in the same trip as a lost reply must run out within the test."""


async def readiness(world, status):
    async def has_it():
        return (await world.get("/readyz"))[0] == status

    await world.eventually(has_it)


@pytest.mark.slow
@pytest.mark.parametrize("trouble", ["down", "full", "frozen"])
async def test_nothing_runs_people_are_told_and_it_recovers(trouble, keep, world_at, tmp_path):
    redis = keep(RedisServer(tmp_path / "redis", *DURABLE))
    world = await world_at(redis.url)
    world.slack.resend_delays = (1,) * 60
    await world.start(http=True)
    card = await world.ask()
    spoil, mend = {
        "down": (redis.kill, redis.start),
        "full": [lambda n=n: redis.ask("CONFIG", "SET", "maxmemory", n) for n in (1, 0)],
        "frozen": [
            lambda n=n: redis.process.send_signal(n) for n in (signal.SIGSTOP, signal.SIGCONT)
        ],
    }[trouble]
    spoil()
    press, said, command, _ = await asyncio.gather(
        world.slack.press("ben", card, "Approve"),
        world.slack.say("ana", "@nodgate hello", "ops"),
        world.slack.command("ada", "/approvals resume"),
        readiness(world, 503),
    )
    assert not press.acked
    assert not said.acked
    assert not command.acked or "Try again" in command.message.shown
    await world.until(lambda: world.slack.ephemerals("ben") and world.slack.ephemerals("ana"))
    assert "Try again" in world.told("ben")
    assert "could not store that message" in world.told("ana")
    assert world.effects == []
    drawn = card.snapshot()

    mend()
    await readiness(world, 200)
    await world.until(lambda: "Heard: hello" in world.shown(said))
    await world.press("ben", drawn, "Approve")
    assert "✅ Done" in card.shown
    assert len(world.effects) == 1


async def test_a_result_waits_out_a_restart_of_redis(keep, world_at, tmp_path):
    redis = keep(RedisServer(tmp_path / "redis", *DURABLE))
    world = await world_at(redis.url)
    await world.start()
    card = await world.ask("migrate", name="users")
    await world.slack.press("ben", card, "Approve")
    await world.until(lambda: world.effects)
    redis.kill()
    (world.folder / "effects.go").touch()
    await world.until(lambda: "store.unavailable" in world.logs)
    redis.start()
    await world.settle()
    assert "Results: migrated users" in world.shown(card)
    assert "✅ Done" in card.shown
    assert len(world.effects) == 1


@pytest.mark.slow
async def test_a_turn_survives_losing_the_reply_to_every_commit(world, redis_server):
    seen = set()

    def first_time(command):
        new = set(re.findall(rb":receipt:\w+", command)) - seen
        seen.update(new)
        return bool(new)

    async with Proxy(redis_server.port) as proxy:
        await world.start(env={"REDIS_URL": proxy.url}, lease=SHORT_LEASE)
        proxy.loses = first_time
        card = await world.ask()
        # A cut fails all that shared its connection, so Ben may be asked to press again.
        waiting = card.snapshot()
        while not (await world.slack.press("ben", waiting, "Approve")).acked:
            pass
        await world.settle()
        await world.kill()
    assert len(seen) >= 10
    assert len(world.effects) == 1
    assert [m.shown.splitlines()[0] for m in world.thread(card)[1:]] == ["Results: deleted old"]
    assert "✅ Done" in card.shown
    events = [event.event for event in await world.events() if event.event != "action.refused"]
    assert len(events) == len(set(events))


@pytest.mark.slow
async def test_a_start_whose_replies_all_get_lost_is_taken_back(world, redis_server):
    async with Proxy(redis_server.port) as proxy:
        await world.start(env={"REDIS_URL": proxy.url}, lease=SHORT_LEASE)
        card = await world.ask()
        proxy.loses = lambda command: b"request.running" in command
        await world.slack.press("ben", card, "Approve")
        await world.eventually(lambda: world.events("request.released"), 60)
        assert world.effects == []
        proxy.loses = lambda command: False
        await world.settle()
        await world.kill()
    assert "✅ Done" in card.shown
    assert len(world.effects) == 1


async def test_a_redis_that_may_evict_anything_is_refused(keep, world_at, tmp_path):
    redis = keep(RedisServer(tmp_path / "redis", "--maxmemory-policy", "allkeys-lru"))
    world = await world_at(redis.url)
    (tmp_path / "approvals.yaml").write_text("admins: [UADA]")
    (tmp_path / "agent.py").write_text("from tests.support.agent import build as agent")
    code, _, error = await world.cli("run")
    assert code != 0
    assert "set maxmemory-policy noeviction" in error


async def test_a_full_redis_can_still_be_opened(keep, tmp_path):
    redis = keep(RedisServer(tmp_path))
    store = Store(Connection.to(redis.url))
    await store.open()
    redis.ask("CONFIG", "SET", "maxmemory", 1)
    await store.open()
    assert await store.count("pending") == 0
    await store.connection.close()


async def test_two_replicas_under_load_fit_in_twenty_connections(keep, world_at, tmp_path):
    redis = keep(RedisServer(tmp_path / "redis", "--maxclients", "20"))
    world = await world_at(redis.url)
    await world.start()
    await world.start()
    texts = (f"@nodgate {call('search', query=str(n))}" for n in range(30))
    await asyncio.gather(*(world.slack.say("ana", text, "ops") for text in texts))
    await world.until(lambda: len(world.effects) >= 30)
    await world.settle()
    assert redis.ask("INFO", "stats")["rejected_connections"] == 0


async def test_replicas_that_start_together_queue_a_parked_entry_once(store):
    change, lanes = Change(), Lanes(store, "work")
    change.push(ResumeThread(thread="one", request="ABC234"))
    await store.commit(change)
    [lease], _ = await lanes.acquire(timedelta(minutes=1), urgent=1, others=1)
    await store.commit(Change().park(lease, "a cause"))
    assert sum(await asyncio.gather(*(unpark(store) for _ in range(3)))) == 1
    [again], _ = await lanes.acquire(timedelta(minutes=1), urgent=1, others=1)
    assert (again.head, again.length) == (lease.head, 1)


@pytest.mark.slow
async def test_no_second_embedded_redis_starts_beside_one_that_does_not_answer(tmp_path):
    async def server_id():
        async with embedded(tmp_path) as url:
            connection = Connection.to(url)
            try:
                return (await connection.call("INFO"))["run_id"]
            finally:
                await connection.close()

    async with embedded(tmp_path) as url:
        first, connection = await server_id(), Connection.to(url)
        await connection.call("CLIENT", "PAUSE", 5500, "ALL")  # Longer than we wait for a reply.
        assert await server_id() == first
        await connection.close()

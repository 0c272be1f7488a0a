"""Redis refuses a command. Nothing is half written, and the error names the cause."""

import re

import pytest

from store.change import Change
from store.database import Store
from store.encoding import decode_entry
from store.errors import CommandRefusedError, NewerFormatError
from store.records.entries import ResumeThread
from store.records.events import AuditEvent
from store.records.pause import Pause
from store.redis import durability
from store.redis.connection import Connection
from tests.support.redis_server import RedisServer
from tests.support.world import ROOT


def pausing(store):
    change = Change(events=[AuditEvent(at=store.clock(), event="bot.paused")])
    change.save(Pause(pauses=[{"by": "UADA"}], wake_at=store.clock()))
    change.push(ResumeThread(thread="one", request="ABC234"))
    return change


@pytest.mark.parametrize(
    "key", ["audit", "timers", "lane:work:thread:one", "due:work", "wake:work"]
)
async def test_a_key_of_the_wrong_type_fails_the_whole_commit_each_time(store, key):
    await store.call("SET", key, "another program's")
    change = pausing(store)
    for _ in range(2):
        with pytest.raises(CommandRefusedError, match=f"{key} is a string"):
            await store.commit(change)
    assert await store.get(Pause, "all") is None
    await store.call("DEL", key)
    await store.commit(change)
    assert (await store.get(Pause, "all")).pauses[0].by == "UADA"


async def test_a_commit_that_fails_halfway_never_reports_success(store):
    last = 2**64 - 1
    await store.call("XADD", "audit", f"{last}-{last}", "json", "{}")
    change = pausing(store)
    with pytest.raises(CommandRefusedError):
        await store.commit(change)
    with pytest.raises(CommandRefusedError, match="only in part"):
        await store.commit(change)


@pytest.fixture
async def without(keep, tmp_path):
    """Makes a store whose user may not use a command."""
    server = keep(RedisServer(tmp_path))
    connection = Connection.to(server.url)

    def forbid(command):
        server.ask("ACL", "SETUSER", "default", f"-{command}")
        return Store(connection)

    yield forbid
    await connection.close()


async def test_a_forbidden_write_fails_the_whole_commit(without):
    store = without("xadd")
    with pytest.raises(CommandRefusedError, match="may not XADD"):
        await store.commit(pausing(store))
    assert await store.get(Pause, "all") is None


async def test_start_up_says_what_is_off_without_info(without):
    store = without("info")
    await store.open()
    (finding,) = await durability.examine(store.connection)
    assert "noeviction" in finding.problem
    assert "min_replicas=1" in finding.problem


async def test_a_field_of_a_later_release_survives_a_change(store):
    await store.call("HSET", "pause:all", "version", 1, "format", 2, "json", '{"why":{"a":[1]}}')
    change = Change()
    change.save((await store.get(Pause, "all")).evolve(at="2027-01-01T00:00Z"))
    await store.commit(change)
    assert (
        await store.call("HGET", "pause:all", "json")
        == '{"at":"2027-01-01T00:00:00Z","why":{"a":[1]}}'
    )


def test_an_entry_of_a_later_release_is_left_to_it():
    with pytest.raises(NewerFormatError):
        decode_entry("2 poll {}")


def test_a_copy_with_changes_refuses_a_misspelt_field_and_a_wrong_type():
    with pytest.raises(TypeError, match="no field 'bye'"):
        Pause().evolve(bye="UADA")
    with pytest.raises(ValueError, match="valid string"):
        Pause().evolve(id=["UADA"])


@pytest.mark.slow
async def test_the_documented_acl_is_enough(keep, tmp_path, world_at):
    server = keep(RedisServer(tmp_path / "redis", "--appendonly", "yes", "--appendfsync", "always"))
    world = await world_at(server.url)
    (line,) = re.findall(
        "^ACL SETUSER .*", (ROOT / "docs/reference/operations.md").read_text(), re.M
    )
    server.ask(*line.replace("{nodgate}", f"{{{world.namespace}}}").split())
    world.redis_url = server.url.replace("://", "://nodgate:PASSWORD@")
    await world.start(env={"NODGATE_SLACK_LIMITS": "on"})
    await world.press("ben", await world.ask(), "Approve")
    await world.eventually(lambda: found_in_history(world))
    assert (await world.get("/metrics"))[0] == 200
    await world.advance(days=400)
    assert (len(world.effects), server.ask("ACL", "LOG")) == (1, [])


async def found_in_history(world):
    return "Delete branch" in (await world.command("ben", "history old")).shown

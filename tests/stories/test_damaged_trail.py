"""Whatever reads the audit trail says so if it is damaged."""

import pytest

from bot.audit.verifying import BrokenTrailError, verify
from nodgate.commands import audit as audit_command
from store import audit
from store.errors import NodgateError
from tests.support.trail import followed, history, report_of

EVERYTHING = dict.fromkeys(("since", "until", "person", "tool", "request"))


@pytest.fixture
async def redis(world, redis_server):
    """With two decided requests in the trail."""
    await world.start()
    await world.press("ben", await world.ask(name="kept"), "Deny")
    await world.press("ben", await world.ask(name="hit"), "Approve")
    await followed(world)
    with redis_server.client() as client:
        yield client


def remove_the_approval(redis, key):
    [id] = [id for id, row in redis.xrange(key) if "request.approved" in row["json"]]
    redis.xdel(key, id)


DAMAGE = {
    "an event is removed": remove_the_approval,
    "the events are wiped": lambda redis, key: redis.delete(key),
    "the seals are wiped too": lambda redis, key: redis.delete(key, f"{key}:seals"),
    "an event is unreadable": lambda redis, key: redis.xadd(key, {"format": 2, "json": "{"}),
}


@pytest.mark.parametrize("damage", DAMAGE)
async def test_every_reader_tells(world, redis, capsys, damage):
    await world.kill()
    DAMAGE[damage](redis, f"{world.store.prefix}audit")
    for _ in ("before a bot has seen it", "and after"):
        with pytest.raises(BrokenTrailError):
            await verify(world.store, [world.slack.bot_token])
        with pytest.raises(BrokenTrailError, match="may be incomplete"):
            await audit_command.export(world.store, **EVERYTHING, format="jsonl")
        with pytest.raises(BrokenTrailError, match="may be incomplete"):
            await report_of(world, capsys)
        await world.restart()
        await world.press("ben", await world.ask(), "Deny")
    assert "The audit trail is damaged" in (await history(world, "ada")).shown


@pytest.mark.slow
async def test_the_commands_exit_with_1_and_print_what_is_left(world, redis):
    assert "damaged" not in (await history(world, "ada")).shown
    await world.kill()
    remove_the_approval(redis, f"{world.store.prefix}audit")
    for command in ("audit", "report", "replay"):
        code, out, error = await world.cli(command)
        assert (code, "was removed" in error) == (1, True), command
        assert "kept" in out or command == "replay"
    redis.delete(*redis.keys(f"{world.store.prefix}audit*"))
    assert (await world.cli("audit", "--verify"))[0] == 1
    redis.delete(*redis.keys(f"{world.store.prefix}*"))
    code, _, error = await world.cli("audit", "--verify")
    assert (code, "nothing is proven" in error) == (1, True)


@pytest.mark.parametrize("garbled", [False, True])
async def test_a_report_does_not_call_pending_what_the_index_has_lost(
    world, redis, capsys, garbled
):
    key = f"{world.store.prefix}audit:requests"
    opened = max(redis.hkeys(key), key=audit.order)
    redis.hset(key, opened, "{") if garbled else redis.hdel(key, opened)
    with pytest.raises(NodgateError, match="index of the audit trail is damaged"):
        await report_of(world, capsys)

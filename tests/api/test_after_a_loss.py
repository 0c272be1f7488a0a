"""What no card shows, after an orderly stop and after a loss: keys, logins, totals and pauses."""

import asyncio

import pytest
import redis

from tests.api.kit import Api, session
from tests.api.test_logins import log_in
from tests.reliability.test_lost_writes import Server, both_ways
from tests.support.redis_server import RedisServer
from tests.support.world import call

pytestmark = pytest.mark.slow
POLICY = """
admins: [UADA]
api_tools: [deploy, look, tag, refund]
callers: {login: {}, ci: {}}
defaults: {approvers: UBEN}
rules:
  - {tool: [look, pay], action: allow, quiet: true}
  - {tool: tag, action: allow}
  - {tool: refund, action: allow, quiet: true, limits: {max: 2, per: 1d}}
"""
TAKE = "chat.deleteScheduledMessage"


@pytest.fixture
async def server(keep, world_at, tmp_path):
    own = keep(RedisServer(tmp_path / "redis"))
    return Server(own, await world_at(own.url))


@pytest.fixture
def world(server):
    return server.world


@pytest.fixture
async def api(world):
    async with session() as http:
        await (api := Api(world, http)).start(POLICY)
        yield api


async def status(api, key, tool, **fields):
    return (await api.ask(key, tool=tool, claimant="job", **fields))["status"]


def warnings(world):
    return [dm.shown for dm in world.slack.dms("ada") if "lost writes" in dm.shown]


async def test_after_an_orderly_stop_of_everything_nothing_is_in_doubt(api, world, server):
    await api.start(POLICY)
    token, approved = await log_in(api), await api.approved()
    for _ in range(2):
        await asyncio.gather(*(world.replicas.pop().kill() for _ in range(2)))
        assert len(world.slack.scheduled) == 1
        await server.restart("running")
        await asyncio.gather(api.start(POLICY), api.start(POLICY))
        assert (await api.ask("login", caller=token, tool="look"))["status"] == "approved"
    assert (await api.report(approved, "running")).code == 200
    assert await status(api, "new", "refund") == "running"
    await world.settle()
    assert (warnings(world), world.slack.scheduled) == ([], {})


@pytest.mark.parametrize("way", ["from a file", "into the running Redis"])
async def test_a_backup_from_an_orderly_stop_does_not_pass_for_the_latest(api, world, server, way):
    approved = await api.approved()
    await world.kill()
    server.back_up()
    with redis.from_url(server.redis.url, protocol=2) as raw:
        dump = {key: raw.dump(key) for key in raw.scan_iter()}
    await world.restart()
    assert [await status(api, key, "refund") for key in "ab"] == ["running"] * 2
    if way == "from a file":
        await server.restore("stopped")
    else:
        await world.kill()
        server.redis.ask("FLUSHDB")
        for key in filter(dump.get, dump):
            server.redis.ask("RESTORE", key, 0, dump[key])
        await world.restart()
        await world.settle()
    assert await status(api, "c", "refund", attended=True) == "pending"
    assert (await api.read(approved))["status"] == "unknown"
    assert "If gated tools were paused" in warnings(world)[0]


async def test_nothing_starts_until_slack_has_given_the_mark_back(api, world, server):
    approved = await api.approved()
    world.slack.fail(TAKE, status=500, times=None)
    await server.restart("stopped")
    assert (await api.report(approved, "running")).code == 503
    world.slack.heal()
    await world.until(lambda: not world.slack.scheduled)
    assert (await api.report(approved, "running")).code == 200


@both_ways
async def test_a_lost_key_does_not_run_again_unasked(api, world, server, bot):
    server.back_up()
    for tool in ("look", "tag"):
        assert await status(api, tool, tool) == "running"
    await api.report(await api.approved("deploy"), "running")
    await api.send(paying := call("pay", to="acme", amount=5))
    await world.settle()
    await server.restore(bot)
    again = [await status(api, tool, tool) for tool in ("look", "tag", "deploy")]
    assert again == ["unknown" if bot == "running" else "pending"] * 3
    await api.send(paying)
    await world.settle()
    assert len(world.effects) == 1
    assert "may have run before" in (await api.card(await api.ask("new", tool="look"))).shown
    assert await status(api, "of-a-hook", "look", attended=True) == "running"
    await (world.command("ada", "resume limits") if bot == "running" else world.advance(days=1))
    assert await status(api, "later", "look") == "running"
    assert await status(api, "look", "look") != "running"


@both_ways
async def test_a_login_that_ended_stays_so(api, world, server, bot):
    token = await log_in(api)
    server.back_up()
    assert (await api.call("DELETE", "/v1/login", caller=token)).code == 204
    await server.go_back(bot)
    assert (await api.ask(caller=token)).code == 401
    await world.settle()
    assert "run: nodgate login" in world.slack.dms("ana")[-1].shown
    assert "No logins" in (await world.command("ana", "logins")).shown
    assert (await api.ask(caller=await log_in(api))).code == 201


async def test_an_absence_that_ended_gives_its_delegate_no_say_again(api, world, server):
    await world.command("ben", "away for 3 days @zed")
    server.back_up()
    await world.command("ben", "back")
    await server.restore("stopped")
    card = await api.card(asked := await api.ask("a"))
    await world.press("zed", card, "Approve")
    assert (await api.read(asked))["status"] == "pending"
    assert any("If you are away" in dm.shown for dm in world.slack.dms("ben"))
    await world.command("ben", "away for 3 days @zed")
    await world.press("zed", card, "Approve")
    assert (await api.read(asked))["status"] == "approved"


async def test_a_key_that_was_tried_during_the_outage_is_not_taken_for_used(api, world, server):
    server.back_up()
    await status(api, "before", "look")
    server.redis.kill()
    assert (await api.ask("during", tool="look")).code == 503
    await server.restore("running")
    assert await status(api, "during", "look") == "pending"


async def test_a_replica_puts_back_a_lost_pause(api, world, server):
    server.back_up()
    await world.command("ada", "pause look for 2h: card fraud")
    await server.restore("running")
    assert await status(api, "a", "look", attended=True) == "paused"
    assert await status(api, "b", "tag", attended=True) == "running"
    await world.advance(hours=2)
    assert await status(api, "c", "look", attended=True) == "running"

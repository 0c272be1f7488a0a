"""Redis goes back in time: a real snapshot is restored, under a running bot or a stopped one."""

import asyncio
import shutil
from datetime import timedelta

import pytest

from bot.requests import loss_watch, recovery, vetoes
from store.change import Change
from store.errors import ConflictError, StoreUnavailableError
from tests.api import kit
from tests.support.redis_server import RedisServer
from tests.support.world import POLICY, call, id_of

QUIET = POLICY + "rules: [{tool: pay, action: allow, quiet: true}]"
PAY = call("pay", to="acme", amount=5)
NO_INFO = ("--rename-command", "INFO", "")
pytestmark = pytest.mark.slow
both_ways = pytest.mark.parametrize("bot", ["running", "stopped"])


class Server:
    """A Redis that starts from its last snapshot."""

    def __init__(self, redis, world):
        self.redis, self.world = redis, world

    def back_up(self):
        self.redis.ask("SAVE")
        shutil.copy(self.redis.folder / "dump.rdb", self.redis.folder / "backup.rdb")

    async def restore(self, bot):
        await self.go_back(bot)
        await self.world.settle()

    async def go_back(self, bot):
        def swap():
            self.redis.kill()
            shutil.copy(self.redis.folder / "backup.rdb", self.redis.folder / "dump.rdb")
            self.redis.start()

        await self._around(bot, swap)
        if bot == "running":
            await self.world.eventually(lambda: self.world.events("store.lost_writes"))

    async def restart(self, bot):
        def stop_and_start():
            with self.redis.client() as client:
                client.shutdown(save=True)
            self.redis.process.wait()
            self.redis.start()

        await self._around(bot, stop_and_start)

    async def _around(self, bot, work):
        if bot == "stopped":
            await self.world.kill()
        await asyncio.to_thread(work)
        if bot == "stopped":
            await self.world.restart()

    async def let_time_pass(self):
        """Until what the bot posts is clearly later than the backup."""
        later = await self.world.store.last_beat() + timedelta(milliseconds=200)

        async def passed():
            return await self.world.store.last_beat() > later

        await self.world.eventually(passed)


@pytest.fixture
async def server(request, keep, world_at, tmp_path):
    redis = keep(RedisServer(tmp_path / "redis", *getattr(request, "param", ())))
    return Server(redis, await world_at(redis.url))


@pytest.fixture
def world(server):
    return server.world


@both_ways
@pytest.mark.parametrize("server", [(), NO_INFO], indirect=True, ids=["INFO", "no INFO"])
async def test_a_request_that_ran_does_not_run_again(world, server, bot):
    await world.start()
    card, untouched = await world.ask(), await world.ask(name="other")
    server.back_up()
    drawn = card.snapshot()
    await world.press("ben", card, "Approve")
    await server.restore(bot)
    await world.press("cy", drawn, "Approve")
    assert len(world.effects) == 1
    await world.advance(seconds=1)
    await world.until(lambda: any("Mark done" in dm.buttons for dm in world.dm_cards("ada")))
    assert "Outcome unknown" in card.shown
    assert sum("Redis has lost writes" in dm.shown for dm in world.slack.dms("ada")) == 1
    await world.press("ben", untouched, "Approve")
    assert "✅ Done" in untouched.shown
    assert len(world.effects) == 2


async def test_with_every_process_killed(world, server):
    await world.start(agent="tests/support/agent.py:build")
    card = await world.ask("migrate", name="users")
    server.back_up()
    drawn = card.snapshot()
    await world.slack.press("ben", card, "Approve")
    await world.until(lambda: "Running" in card.shown)
    await server.restore("stopped")
    await world.press("ben", drawn, "Approve")
    assert "Outcome unknown" in card.shown
    assert len(world.effects) == 1


@both_ways
async def test_a_no_stays_a_no(world, server, bot):
    await world.start()
    denied, cancelled = await world.ask(), await world.ask(name="other")
    server.back_up()
    drawn = [denied.snapshot(), cancelled.snapshot()]
    await world.press("ben", denied, "Deny")
    await world.command("ana", f"cancel {id_of(cancelled)}")
    await server.restore(bot)
    for card in drawn:
        await world.press("cy", card, "Approve")
    assert world.effects == []
    assert "Denied" in denied.shown
    assert "Cancelled" in cancelled.shown


async def test_no_yes_counts_until_slack_has_shown_the_card(world, server):
    await world.start()
    card = await world.ask()
    server.back_up()
    drawn = card.snapshot()
    await world.press("ben", card, "Approve")
    world.slack.fail("conversations.replies", status=500, times=None)
    await server.go_back("stopped")
    assert (await world.slack.press("cy", drawn, "Approve")).acked
    code, _, error = await world.cli("override", id_of(card), "approve", "--reason", "hurry")
    assert (code, "must first read the request's card" in error) == (1, True)
    await world.store.advance(timedelta(days=2))  # Nor may its expiry draw over the card.
    world.slack.heal()
    await world.settle()
    assert "Outcome unknown" in card.shown
    assert len(world.effects) == 1


async def test_a_card_that_was_posted_after_the_backup_is_found(world, server, monkeypatch):
    await world.start(lease=timedelta(seconds=1))
    world.slack.fail("chat.postMessage", status=429, retry_after=0.05, times=None)
    said = await world.slack.say("ana", f"@nodgate {call('delete_branch', name='old')}", "ops")
    await world.eventually(lambda: world.events("request.opened"))
    server.back_up()
    world.slack.heal()
    await world.settle()
    await world.press("ben", world.cards(said)[0], "Approve")
    sweep = recovery.sweep

    async def sweep_once_there_is_a_twin(*arguments):
        await world.until(lambda: len(world.cards(said)) == 2)
        await world.eventually(lambda: has_copies(world, world.cards(said)[0]))
        await sweep(*arguments)

    monkeypatch.setattr(recovery, "sweep", sweep_once_there_is_a_twin)
    await server.restore("stopped")
    assert "Outcome unknown" in world.cards(said)[-1].shown


async def has_copies(world, card):
    return (await world.request(card)).copies


async def test_a_start_that_was_judged_before_a_restart_is_judged_again(world, server):
    change = Change()
    vetoes.check(await world.store.load_requests(), change)
    await server.restart("running")
    with pytest.raises(ConflictError):
        await world.store.commit(change)


async def test_a_replica_remembers_a_run_that_its_card_does_not_show(world, server):
    await world.start()
    card = await world.ask()
    server.back_up()
    for method in ("chat.update", "response_url"):
        world.slack.fail(method, "cant_update_message", times=None)
    await world.press("ben", card, "Approve")
    assert "Approve" in card.buttons
    world.slack.heal()
    await server.restore("running")
    assert "Outcome unknown" in card.shown


@both_ways
async def test_what_was_approved_in_the_backup_does_not_run_again(world, server, bot):
    await world.start(QUIET)
    await world.command("ada", "pause")
    card = await world.ask()
    await world.press("ben", card, "Approve")
    await world.say("ana", PAY)
    server.back_up()
    await world.command("ada", "resume")
    assert len(world.effects) == 2
    await server.restore(bot)
    await world.command("ada", "resume")
    assert len(world.effects) == 2
    assert "Outcome unknown" in card.shown
    assert len(await world.events("request.unknown")) == 2


@both_ways
async def test_an_approval_cannot_be_claimed_again(world, server, bot):
    async with kit.session() as http:
        api = kit.Api(world, http)
        await api.start()
        asked = await api.ask("release")
        await world.press("ben", await api.card(asked), "Approve")
        server.back_up()
        assert (await api.report(asked, "running", claimant="first")).code == 200
        await world.settle()
        world.slack.fail("conversations.replies", status=500, times=None)
        await server.go_back(bot)
        if bot == "stopped":  # Nobody is left who remembers the claim.
            assert (await api.read(asked))["status"] == "paused"
            assert (await api.report(asked, "running", claimant="second")).code == 503
        world.slack.heal()
        await world.settle()
        assert (await api.report(asked, "running", claimant="second")).code == 409
        assert (await api.read(asked))["status"] == "unknown"


@both_ways
async def test_a_revoked_grant_stays_revoked(world, server, bot):
    await world.start(POLICY + "  grant: 1h")
    card = await world.ask()
    await world.press("ben", card, "Approve for 1h in this thread")
    server.back_up()
    await server.let_time_pass()
    await world.command("ben", f"revoke {id_of(card)}")
    await server.restore(bot)
    await world.say("ana", call("delete_branch", name="more"), thread=card.thread_ts)
    assert len(world.effects) == 1
    assert "Approve" in world.cards(card)[-1].buttons


@both_ways
async def test_a_message_in_the_backup_is_not_carried_out_again(world, server, bot):
    replica = await world.start(QUIET, lease=timedelta(seconds=1))
    runner, backed_up = replica.server.context.services.runner, asyncio.Event()
    begin = runner.begin

    async def begin_after_a_backup(*arguments):
        runner.begin = begin
        server.back_up()
        await server.let_time_pass()
        backed_up.set()
        return await begin(*arguments)

    runner.begin = begin_after_a_backup
    said = await world.say("ana", PAY)
    assert (backed_up.is_set(), len(world.effects)) == (True, 1)
    await server.restore(bot)
    assert len(world.effects) == 1
    assert "may have done this already" in world.shown(said)
    await world.say("ana", PAY, thread=said)
    assert len(world.effects) == 2


async def test_a_restart_that_lost_nothing_changes_nothing_and_asks_slack_nothing(world, server):
    await world.start(QUIET)
    await world.command("ada", "pause")
    approved, waiting = await world.ask(), await world.ask(name="other")
    await world.press("ben", approved, "Approve")
    await world.say("ana", PAY)
    await server.restart("running")
    calls = len(world.slack.calls)
    await world.command("ada", "resume")
    await world.press("ben", waiting, "Approve")
    assert len(world.effects) == 3
    assert not [one for one in world.slack.calls[calls:] if one.method == "conversations.replies"]
    assert await world.events("store.lost_writes") == []


@pytest.mark.parametrize("server", [NO_INFO], indirect=True)
async def test_where_redis_hides_its_run_a_new_replica_relies_on_one_that_runs(world, server):
    await world.start(QUIET, lease=timedelta(seconds=2))
    await world.command("ada", "pause")
    await world.say("ana", PAY)
    await world.start(QUIET)
    await world.command("ada", "resume")
    assert len(world.effects) == 1


async def test_after_a_restart_of_everything_what_the_cards_confirm_goes_on(world, server):
    await world.start(POLICY + "  grant: 1h\nrules: [{tool: pay, action: allow, quiet: true}]")
    granted = await world.ask(name="first")
    await world.press("ben", granted, "Approve for 1h in this thread")
    [beside_a_quiet_one] = world.cards(
        await world.say("ana", f"{PAY} {call('delete_branch', name='b')}")
    )
    await server.restart("stopped")
    await world.press("ben", beside_a_quiet_one, "Approve")
    await world.say("ana", call("delete_branch", name="more"), thread=granted.thread_ts)
    ran = sorted(arguments.get("name", name) for name, arguments in world.effects)
    assert ran == ["b", "first", "more", "pay"]
    assert await world.events("request.unknown") == await world.events("store.lost_writes") == []


async def test_a_start_that_nobody_witnessed_is_not_repeated(world, server):
    await world.start()
    await world.command("ada", "pause")
    card = await world.ask()
    await world.press("ben", card, "Approve")
    server.back_up()
    for method in ("chat.update", "response_url"):
        world.slack.fail(method, "cant_update_message", times=None)
    await world.command("ada", "resume")
    assert "not run yet" in card.shown
    world.slack.heal()
    await server.restore("stopped")
    await world.command("ada", "resume")
    assert len(world.effects) == 1
    assert "Outcome unknown" in card.shown


async def ran_after_the_backup(world, server):
    """A card as it was before its tool ran."""
    card = await world.ask()
    drawn = card.snapshot()
    server.back_up()
    await world.press("ben", card, "Approve")
    return drawn


async def test_a_refused_token_is_not_taken_for_a_missing_card(world, server):
    await world.start()
    drawn = await ran_after_the_backup(world, server)
    world.slack.fail("conversations.replies", "invalid_auth", times=3)
    await server.restore("stopped")
    await world.press("cy", drawn, "Approve")
    assert len(world.effects) == 1


async def test_a_replica_whose_first_look_fails_is_not_its_own_witness(world, server, monkeypatch):
    await world.start()
    drawn = await ran_after_the_backup(world, server)
    look, faults = loss_watch._Watch.look, [StoreUnavailableError("Redis did not answer.")]

    async def failing_once(watch):
        if watch._store.is_new and faults:
            raise faults.pop()
        await look(watch)

    monkeypatch.setattr(loss_watch._Watch, "look", failing_once)
    await server.restore("stopped")
    await world.eventually(lambda: world.events("store.lost_writes"))
    await world.press("cy", drawn, "Approve")
    assert len(world.effects) == 1


async def test_a_loss_that_becomes_certain_reaches_what_was_checked_before(world, server):
    await world.start()
    first = await world.ask(name="first")
    drawn = first.snapshot()
    await ran_after_the_backup(world, server)
    await world.press("ben", first, "Approve")
    await world.kill()
    world.slack.fail("conversations.replies", "thread_not_found", times=2)
    await server.restore("stopped")
    await world.press("cy", drawn, "Approve")
    assert len(world.effects) == 2

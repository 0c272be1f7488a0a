"""Processes that die, freeze, hang or are told to stop, with work under way."""

import asyncio
import signal
from datetime import timedelta

import pytest
from agent_framework import Agent, tool

from tests.chaos.replica import Replica
from tests.support.redis_server import RedisServer
from tests.support.world import call

pytestmark = pytest.mark.slow


async def start_tool(world, tool="migrate", name="users"):
    """Returns its card, once the tool has taken effect and waits to be let go."""
    said = await world.slack.say("ana", f"@nodgate {call(tool, name=name)}", "ops")
    [card] = await world.until(lambda: world.cards(said))
    await approve(world, card)
    await world.until(lambda: (tool, {"name": name}) in world.effects)
    return card


async def approve(world, card):
    drawn = card.snapshot()
    while not (await world.slack.press("ben", drawn, "Approve")).acked:
        pass


def let_go(world):
    (world.folder / "effects.go").touch()


@pytest.mark.parametrize("way", ["done", "failed"])
async def test_a_crash_inside_the_tool_is_unknown_until_an_admin_marks_it(world, way):
    first = await Replica(world).ready()
    card = await start_tool(world)
    await first.kill()
    await Replica(world).ready()
    await world.settle()
    assert all("Outcome unknown" in copy.shown for copy in world.copies(card))
    assert "Results: The outcome is unknown" in world.shown(card)
    [alert] = world.dm_cards("ada")
    assert alert.buttons == ["Mark done", "Mark failed"]

    await world.press("ben", card, f"Mark {way}")
    assert world.told("ben") == "Only an admin can do that."
    await world.press("ada", alert, f"Mark {way}")
    for copy in world.copies(card):
        assert f"{way.title()} · " in copy.shown
        assert "Marked so by" in copy.shown
        assert not copy.buttons
    assert [event.by for event in await world.events("request.marked")] == ["UADA"]
    assert world.effects == [("migrate", {"name": "users"})]


async def test_a_replica_that_wakes_from_a_freeze_corrects_the_unknown(world):
    first = await Replica(world).ready()
    card = await start_tool(world)
    first.signal(signal.SIGSTOP)
    await Replica(world).ready()
    await world.until(lambda: world.dm_cards("ada") and "Results: " in world.shown(card))
    let_go(world)
    first.signal(signal.SIGCONT)
    await world.until(lambda: all("✅ Done" in copy.shown for copy in world.copies(card)))
    await world.settle()
    assert world.shown(card).count("Results: ") == 1
    assert len(world.effects) == 1


async def test_sigterm_twice_lets_a_running_tool_finish(world):
    replica = await Replica(world).ready()
    card = await start_tool(world)
    replica.signal(signal.SIGTERM)
    await world.until(lambda: "server.stopping" in world.logs)
    replica.signal(signal.SIGTERM)
    assert await world.get("/readyz") == (503, "stopping\n")
    let_go(world)
    assert await replica.exited() == 0
    await Replica(world).ready()
    await world.settle()
    assert "✅ Done" in card.shown
    assert "Results: migrated users" in world.shown(card)
    assert len(world.effects) == 1


async def test_sigterm_hands_over_what_will_never_finish(world):
    # The lease outlasts the test, so only a hand-over can move the work.
    stuck = await Replica(world, NODGATE_LEASE="1h").ready()
    card = await start_tool(world, "block")
    hung = await Replica(world, NODGATE_LEASE="1h", MODEL_HANGS="1").ready()
    stuck.signal(signal.SIGTERM)
    await world.until(lambda: "server.stopping" in world.logs and world.slack.connections == 1)
    while ("hang", {}) not in world.effects:  # The first replica may take one as it stops.
        said = await world.slack.say("ana", "@nodgate hello", "ops")
        await world.until(lambda: ("hang", {}) in world.effects or world.thread(said))  # noqa: B023
    hung.signal(signal.SIGTERM)
    await world.until(lambda: not world.slack.connections)
    await Replica(world).ready()
    async with asyncio.timeout(30):  # When Heroku and Kubernetes lose patience.
        assert [await stuck.exited(), await hung.exited()] == [0, 0]
    await world.settle()
    assert "Heard: hello" in world.shown(said)
    assert "Outcome unknown" in card.shown
    assert world.effects.count(("block", {"name": "users"})) == 1


async def test_a_tool_that_outlasts_the_drain_is_still_recorded_and_logged(world):
    started, finish = asyncio.Event(), asyncio.Event()

    @tool(approval_mode="always_require")
    async def migrate(name: str) -> None:
        started.set()
        await finish.wait()

    await world.start(agent=Agent(world.model, tools=[migrate]))
    card = await world.ask("migrate", name="users")
    await approve(world, card)
    await started.wait()
    stopping = asyncio.create_task(world.kill())
    await asyncio.wait([stopping], timeout=2)  # By then it waits for nothing but the tool.
    finish.set()
    await stopping
    assert len(await world.events("request.done")) == world.logs.count('"request.done"') == 1


async def test_a_hung_model_times_out_and_the_thread_goes_on(world):
    world.model.replies += [lambda _: asyncio.Event().wait()] * 4
    await world.start(env={"NODGATE_MODEL_TIMEOUT": "1s"})
    said = await world.say("ana", "hello")
    assert "The model did not answer within 1 s." in world.shown(said)
    await world.say("ana", "again", thread=said)
    assert "Heard: again" in world.shown(said)


async def test_a_tool_that_blocks_stalls_neither_acks_nor_leases(world):
    await Replica(world, NODGATE_LEASE="4s").ready()
    cards = [await start_tool(world, "block", f"job{n}") for n in range(8)]  # Over asyncio's pool.
    await Replica(world).ready()  # It would take any lease that ran out.
    since = world.store.clock()
    while (world.store.clock() - since).total_seconds() < 6:
        said = await world.slack.say("ana", "@nodgate hello", "ops", via=0)
        await world.until(lambda: said.acked and world.thread(said))  # noqa: B023
        await asyncio.sleep(0.5)
    let_go(world)
    await world.settle()
    assert all("✅ Done" in card.shown for card in cards)
    assert await world.events("request.unknown") == []
    assert len(world.effects) == 8


def _awaited_functions():
    names = set()
    for task in asyncio.all_tasks():
        coroutine = task.get_coro()
        while hasattr(coroutine, "cr_code"):
            names.add(coroutine.cr_code.co_name)
            coroutine = coroutine.cr_await
    return names


@pytest.fixture
async def slow_press(world_at, keep, tmp_path):
    """Starts a bot, and a press that Redis keeps waiting. Returns the world and that press."""

    async def start(*, http):
        redis = keep(RedisServer(tmp_path / "redis"))
        world = await world_at(redis.url)
        await world.start(http=http)
        card = await world.ask()
        redis.ask("CLIENT", "PAUSE", 60_000, "WRITE")
        press = asyncio.create_task(world.slack.press("ben", card, "Approve"))

        async def in_hand():
            return "on_press" in _awaited_functions()

        await world.eventually(in_hand)
        return world, press, lambda: redis.ask("CLIENT", "UNPAUSE")

    return start


@pytest.mark.parametrize("http", [False, True])
async def test_a_press_in_hand_is_acknowledged_before_the_bot_stops(slow_press, http):
    world, press, unpause = await slow_press(http=http)
    stopping = asyncio.create_task(world.kill())
    await world.until(lambda: "server.stopping" in world.logs)
    unpause()
    assert (await press).acked
    await stopping
    await world.restart()
    await world.settle()
    assert len(world.effects) == 1
    assert '"level": "error"' not in world.logs


async def test_a_press_counts_though_the_bot_stops_before_it_can_ack(slow_press, monkeypatch):
    monkeypatch.setattr("handlers.inbound.transports.ACK_TIME", timedelta())
    world, press, unpause = await slow_press(http=False)
    stopping = asyncio.create_task(world.kill())
    await world.until(lambda: not world.slack.connections)
    unpause()
    assert not (await press).acked
    await stopping
    await world.restart()
    await world.settle()
    assert len(world.effects) == 1
    assert "socket.ack_lost" in world.logs
    assert '"level": "error"' not in world.logs

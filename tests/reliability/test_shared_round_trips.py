"""Commands share connections, and commits lease lanes; neither may cost a bystander anything."""

import asyncio
from dataclasses import replace
from functools import partial

import pytest

from bot import inbox
from bot.limits import Limits
from bot.rush import Rush
from bot.worker import Worker
from store.base import Place
from store.change import Change
from store.connection import Connection
from store.entries import Wake
from store.errors import StoreUnavailableError
from store.primary import client_for
from store.requests import Request
from store.threads import Thread
from store.wire import Command, Wire
from tests.redis_server import RedisServer
from tests.world import id_of


async def test_a_command_that_cannot_be_encoded_fails_alone(store):
    loads = (store.get(Request, id) for id in ("A", "\ud800", "B"))
    first, bad, last = await asyncio.gather(*loads, return_exceptions=True)
    assert (first, type(bad), last) == (None, UnicodeEncodeError, None)


@pytest.mark.parametrize("steps", [1, 2, 3])
async def test_a_cancelled_sender_hangs_nobody(store, steps):
    others = asyncio.all_tasks()
    load = asyncio.create_task(store.get(Request, "A"))
    for _ in range(steps):
        await asyncio.sleep(0)
    for task in asyncio.all_tasks() - others - {load}:
        task.cancel()
    assert await load is None


async def test_a_refused_command_leaves_its_neighbours_their_replies(store):
    call = store.connection.call
    calls = call("ECHO", "first"), call("INCRBY", "x", "no number"), call("ECHO", "last")
    first, bad, last = await asyncio.gather(*calls, return_exceptions=True)
    assert (first, type(bad), last) == ("first", StoreUnavailableError, "last")


@pytest.fixture
async def alone(keep, tmp_path):
    """A connection to a Redis that has no other user, and an operator's client beside it."""
    server = keep(RedisServer(tmp_path))
    connection = Connection.to(server.url)
    yield connection, keep(server.client())
    await connection.close()


async def test_a_reply_that_nobody_waited_for_goes_to_nobody_else(alone):
    connection, operator = alone
    waiting = asyncio.create_task(connection.call_alone("BLPOP", "list", 60))
    while not operator.info("clients")["blocked_clients"]:  # noqa: ASYNC110
        await asyncio.sleep(0.01)
    operator.rpush("list", "late")
    waiting.cancel()
    await asyncio.wait([waiting])
    assert await connection.call("ECHO", "mine") == "mine"


async def test_replies_behind_one_that_cannot_be_read_go_to_nobody_else(redis_server):
    client, wire = client_for(redis_server.url), Wire()
    client.set_response_callback("PING", int)
    with pytest.raises(ValueError, match="PONG"):
        await wire.exchange(client, Command.of("PING"), Command.of("BLPOP", "nothing", 1))
    assert await wire.exchange(client, Command.of("ECHO", "mine")) == ["mine"]
    await client.aclose()


async def test_a_kept_connection_that_redis_closed_costs_no_command(alone):
    connection, operator = alone
    assert await connection.call("INCR", "count") == 1
    assert operator.client_kill_filter(_type="normal", skipme=True) == 1
    await asyncio.to_thread(operator.ping)  # Meanwhile the loop hears of it.
    assert await connection.call("INCR", "count") == 2


async def test_a_crowd_uses_eight_connections_and_closing_leaves_none(alone):
    connection, operator = alone
    await asyncio.gather(*(connection.call_alone("BLPOP", "list", 0.01) for _ in range(20)))
    assert len(operator.client_list()) == 1 + 8
    await connection.close()
    while len(operator.client_list()) > 1:  # noqa: ASYNC110
        await asyncio.sleep(0.01)


async def test_a_turn_is_handed_the_records_that_a_load_would_give(world):
    replica = await world.start()
    card = await world.ask("delete_branch", name="old")
    store, pairs = replica.server.kit.store, []
    offering = store.offering

    def checking(change):
        if not (offer := offering(change)):
            return None

        async def compare_first(lease):
            pairs.append((lease.found().records, (await store.load(*offer.reads)).records))
            offer.accept(lease)

        return replace(offer, accept=lambda lease: asyncio.create_task(compare_first(lease)))

    store.offering = checking
    await world.press("ben", card, "Approve")
    handed, loaded = pairs[0]
    assert handed == loaded
    assert handed[Request, id_of(card)].status == "approved"
    assert len(world.effects) == 1


async def test_a_lane_leased_by_a_commit_is_worked_though_its_caller_gave_up(store):
    worked = asyncio.Queue()

    async def handle(entry, lease):
        worked.put_nowait((lease.found().get(Thread, entry.thread).words, lease.attempt))
        await store.commit(Change().finish(lease))

    # Never started, so only the offer can bring it work.
    worker = Worker(store, "work", handle, Limits(), Rush(), urgent=1, others=1)
    store.offering = partial(worker.offer, inbox.reads)
    change = Change()
    change.save(Thread(id="one", place=Place(channel="COPS"), words="as committed"))
    change.push(Wake(thread="one", request="ABC234"))
    commit = asyncio.create_task(store.commit(change))
    await asyncio.sleep(0)
    commit.cancel()
    assert await asyncio.wait_for(worked.get(), 20) == ("as committed", 1)

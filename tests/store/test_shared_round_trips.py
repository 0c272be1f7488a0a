"""Commands share round trips, which may cost a bystander nothing."""

import asyncio

import pytest

from store.errors import CommandRefusedError
from store.records.requests import Request
from store.redis.connection import Connection
from tests.support.redis_server import RedisServer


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
    assert (first, type(bad), last) == ("first", CommandRefusedError, "last")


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

"""Each kind of Redis, named by REDIS_URL alone."""

import shutil
import signal
import subprocess
from datetime import timedelta
from urllib.parse import quote

import pytest

from store.database import Store
from store.errors import NodgateError
from store.records.base import FORMAT
from store.redis.connection import Connection
from store.redis.durability import examine
from store.retries import retry_while_down
from tests.chaos import failover
from tests.support import redis_server as servers
from tests.support.redis_server import RedisServer, free_port, wait_for

pytestmark = pytest.mark.slow
PASSWORD = "p@ss/w#rd?1"


async def approve(world, card):
    """Press until it is acknowledged, as people are told to, and wait for the end."""
    drawn = card.snapshot()

    async def acked():
        return (await world.slack.press("ben", drawn, "Approve")).acked

    await world.eventually(acked, 90)
    await world.until(lambda: "Results: " in world.shown(card) and "✅ Done" in card.shown, 90)


async def serves(world):
    await world.start()
    await approve(world, await world.ask())
    return len(world.effects) == 1


async def refusal(url):
    with pytest.raises(NodgateError) as refused:  # noqa: PT012
        connection = Connection.to(url)
        try:
            await Store(connection).open()
        finally:
            await connection.close()
    return str(refused.value)


@pytest.mark.parametrize("name", ["redis-server", "valkey-server"])
async def test_redis_and_valkey(name, keep, world_at, tmp_path):
    if not (program := shutil.which(name)):
        pytest.skip(f"{name} is not on PATH")
    assert await serves(await world_at(keep(RedisServer(tmp_path, program=program)).url))


async def test_tls_and_a_password(keep, world_at, tmp_path):
    cert, key, port = tmp_path / "cert.pem", tmp_path / "key.pem", free_port()
    make = "req -x509 -nodes -newkey rsa:2048 -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", *make.split(), "-out", cert, "-keyout", key], check=True)  # noqa: ASYNC221
    tls = ("--tls-cert-file", cert, "--tls-key-file", key, "--tls-auth-clients", "no")
    primary = keep(RedisServer(tmp_path, "--tls-port", str(port), *tls, password=PASSWORD))
    login = f":{quote(PASSWORD, safe='')}@"
    url = f"rediss://{login}127.0.0.1:{port}"
    assert "ssl_ca_certs" in await refusal(url)
    wrong = f"rediss://:wrong@127.0.0.1:{port}?ssl_cert_reqs=none"
    assert await refusal(wrong) == "Redis refused the password; check REDIS_URL."
    assert await serves(await world_at(f"{url}?ssl_ca_certs={cert}"))

    watch = f'sentinel monitor main 127.0.0.1 {port} 1\nsentinel auth-pass main "{PASSWORD}"\n'
    watch += f"tls-port {(sentinel_port := free_port())}\ntls-replication yes\n"
    watch += f"tls-ca-cert-file {cert}\n"
    keep(RedisServer(primary.folder / "s", "--sentinel", *tls, config=watch, password="another"))
    options = f"ssl_ca_certs={cert}&sentinel_password=another"
    store = Store(
        Connection.to(f"rediss+sentinel://{login}127.0.0.1:{sentinel_port}/main/2?{options}")
    )
    await store.open()
    await store.call("SET", "format", FORMAT)
    await store.connection.close()
    assert primary.ask("INFO", "keyspace")["db2"]["keys"] == 1


async def test_a_card_outlives_a_sentinel_failover(keep, world_at, tmp_path):
    url, primary, _ = keep(servers.sentinel_set(tmp_path, password="sesame-1"))
    assert "knows no service other" in await refusal(url.replace("/main", "/other"))
    world = await world_at(url.replace("@", f"@127.0.0.1:{free_port()},"))  # One is down.
    await world.start()
    card = await world.ask()
    await retry_while_down(world.store.probe_replicas, timedelta(seconds=30))
    primary.kill()
    await approve(world, card)
    assert len(world.effects) == 1


async def test_a_failover_loses_plain_commits_but_none_that_a_replica_confirmed(tmp_path):
    (_, lost), (confirmed, lost_confirmed), _ = await failover.measure(tmp_path, partition=True)
    assert lost > 0
    assert confirmed > 0
    assert lost_confirmed == 0


async def test_a_card_outlives_a_moved_slot_and_a_failover_in_a_cluster(keep, world_at, tmp_path):
    url, (*primaries, spare) = keep(servers.cluster(tmp_path))
    world = await world_at(url)
    await world.start()
    card = await world.ask()
    [old] = [node for node in primaries if node.ask("DBSIZE")]
    new = next(node for node in primaries if node is not old)
    slot = old.ask("CLUSTER", "KEYSLOT", world.store.prefix)
    old_id, new_id = old.ask("CLUSTER", "MYID"), new.ask("CLUSTER", "MYID")
    wait_for(lambda: spare.ask("CLUSTER", "REPLICATE", new_id))

    new.ask("CLUSTER", "SETSLOT", slot, "IMPORTING", old_id)
    old.ask("CLUSTER", "SETSLOT", slot, "MIGRATING", new_id)
    while keys := old.ask("CLUSTER", "GETKEYSINSLOT", slot, 100):
        old.ask("MIGRATE", "127.0.0.1", new.port, "", 0, 5000, "KEYS", *keys)
    for node in (new, *primaries):
        node.ask("CLUSTER", "SETSLOT", slot, "NODE", new_id)
    wait_for(lambda: servers.online_replicas(new))
    await approve(world, card)

    card = await world.ask(name="newer")
    await retry_while_down(world.store.probe_replicas, timedelta(seconds=30))
    wait_for(lambda: all("slave" in node.ask("CLUSTER", "NODES") for node in primaries))
    new.kill()
    await retry_while_down(world.store.probe, timedelta(seconds=90))
    new.start()  # It comes back as the replica without which no tool starts.
    await approve(world, card)
    assert [arguments["name"] for _, arguments in world.effects] == ["old", "newer"]


async def test_a_cluster_behind_a_plain_url_is_refused_with_the_fix(keep, tmp_path):
    _, nodes = keep(servers.cluster(tmp_path))
    assert "redis+cluster://" in await refusal(nodes[-1].url)


async def test_no_tool_starts_until_a_replica_confirms(keep, world_at, tmp_path):
    primary, [replica] = keep(servers.replicated(tmp_path, 1))
    world = await world_at(primary.url)
    await world.start()
    card = await world.ask()
    replica.process.send_signal(signal.SIGSTOP)
    assert (await world.slack.press("ben", card, "Approve")).acked
    # More often than a turn may fail.
    await world.until(lambda: world.logs.count("so no tool starts") > 4, 60)
    assert world.effects == []
    assert "Approved, not run yet" in card.shown
    replica.process.send_signal(signal.SIGCONT)
    await world.settle()
    assert "✅ Done" in card.shown
    assert len(world.effects) == 1


async def test_a_start_that_no_replica_confirmed_is_taken_back(keep, world_at, tmp_path):
    primary, [replica] = keep(servers.replicated(tmp_path, 1))
    world = await world_at(primary.url)
    store = (await world.start()).server.context.store
    card = await world.ask()
    commit = store.commit

    async def lose_the_replica_at_the_start(change):
        if change.durable:
            store.commit = commit
            servers.cut_link(primary, replica)
        await commit(change)

    store.commit = lose_the_replica_at_the_start
    await world.slack.press("ben", card, "Approve")
    await world.eventually(lambda: world.events("request.released"), 60)
    assert world.effects == []
    servers.mend_link(replica)
    await world.settle()
    assert "✅ Done" in card.shown
    assert len(world.effects) == 1
    assert await world.events("request.unknown") == []


async def test_min_replicas_0_starts_tools_without_a_replica(keep, world_at, tmp_path):
    primary, [replica] = keep(servers.replicated(tmp_path, 1))
    replica.process.send_signal(signal.SIGSTOP)
    world = await world_at(f"{primary.url}?min_replicas=0")
    assert await serves(world)
    assert "A failover of Redis can repeat" in str(await examine(world.store.connection))
    wanting = Connection.to(f"{primary.url}?min_replicas=2")
    assert "has 1 replicas of the 2 needed" in str(await examine(wanting))
    await wanting.close()


@pytest.mark.parametrize(
    ("url", "advice"),
    [
        ("localhost:6379", "redis://[:PASSWORD@]HOST:6379/0"),
        ("redis://:hunter2/x@127.0.0.1", "percent-encoded"),
        ("redis://:hunter2@127.0.0.1:1,127.0.0.1:2", "redis://"),
        ("redis://:hunter2@127.0.0.1:99999", "redis://"),
        ("redis+sentinel://:hunter2@127.0.0.1:1", "/SERVICE"),
        ("redis+cluster://:hunter2@127.0.0.1:1/3", "redis+cluster://"),
        ("redis://:hunter2@127.0.0.1:1?min_replicas=all", "whole number"),
        ("redis://:hunter2@127.0.0.1:1?max_connections=3", "6 or more"),
        ("redis://:hunter2@127.0.0.1:1?ssl_cert_reqs=none", "ssl_cert_reqs"),
        ("redis://:hunter2@127.0.0.1:1?colour=red", "colour"),
    ],
)
def test_a_wrong_url_is_explained_without_its_password(url, advice):
    with pytest.raises(NodgateError) as refused:
        Connection.to(url)
    assert advice in str(refused.value)
    assert "hunter2" not in str(refused.value)

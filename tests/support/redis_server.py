"""Real Redis servers on free loopback ports: one, a Sentinel set, or a Cluster."""

import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress

import redis

from store.redis.embedded import server_program

SLOTS = 16384


def free_port():
    """Left in TIME_WAIT, so that for a minute the system gives it only to one who names it."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        with socket.create_connection(probe.getsockname()):
            probe.accept()[0].close()
        return probe.getsockname()[1]


def wait_for(condition, seconds=60):
    give_up = time.monotonic() + seconds
    while time.monotonic() < give_up:
        with suppress(redis.RedisError):
            if value := condition():
                return value
        time.sleep(0.02)
    raise TimeoutError(f"Redis was not ready after {seconds} s.")


def _usual():
    return shutil.which("redis-server") or server_program()


class RedisServer:
    def __init__(self, folder, *options, program=None, password=None, config=None):
        self.folder, self.options, self.port = folder, options, free_port()
        self.program, self.password, self.config = program or _usual(), password, config
        assert self.program, "The tests need redis-server; `make test` installs it."
        self.host = f"127.0.0.1:{self.port}"
        self.url = f"redis://{self.host}/0"

    def start(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        command = [self.program]
        if self.config:
            (self.folder / "redis.conf").write_text(self.config)
            command.append(str(self.folder / "redis.conf"))
        command += ["--bind", "127.0.0.1", "--port", str(self.port), "--dir", str(self.folder)]
        command += ["--save", "", "--logfile", "redis.log", *self.options]
        command += ["--requirepass", self.password] if self.password else []
        self.process = subprocess.Popen(command)
        while self.process.poll() is None:
            try:
                self.ask("PING")
                return self
            except redis.AuthenticationError:
                return self
            except redis.ConnectionError:
                time.sleep(0.01)
        raise RuntimeError((self.folder / "redis.log").read_text())

    def client(self):
        return redis.Redis.from_url(
            self.url, password=self.password, decode_responses=True, protocol=2
        )

    def ask(self, *command):
        with self.client() as client:
            return client.execute_command(*command)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *failure):
        self.kill()


_SYNC_AT_ONCE = ("--repl-diskless-sync", "no")


@contextmanager
def replicated(folder, count, password=None):
    """Yields a primary and its replicas, once they have caught up."""
    options = (*_SYNC_AT_ONCE, "--masterauth", password or "")
    with ExitStack() as stack:

        def server(name, *more):
            made = RedisServer(folder / name, *options, *more, password=password)
            return stack.enter_context(made)

        primary = server("primary")
        of = ("--replicaof", "127.0.0.1", str(primary.port))
        replicas = [server(f"replica{number}", *of) for number in range(count)]
        wait_for(lambda: all(map(is_linked, replicas)) and online_replicas(primary) == count)
        yield primary, replicas


def is_linked(replica):
    return replica.ask("INFO", "replication").get("master_link_status") == "up"


def online_replicas(primary):
    return str(primary.ask("INFO", "replication")).count("'online'")


def cut_link(primary, *replicas):
    """Stop the replication, as a partition would, until `mend_link`."""
    for replica in replicas:
        replica.ask("CONFIG", "SET", "masterauth", "wrong")
    primary.ask("CLIENT", "KILL", "TYPE", "replica")


def mend_link(replica):
    replica.ask("CONFIG", "SET", "masterauth", replica.password or "")


@contextmanager
def sentinel_set(folder, password=None):
    """A primary, two replicas and three Sentinels. Yields the URL, the primary and the replicas."""
    with replicated(folder, 2, password) as (primary, replicas), ExitStack() as stack:
        config = (
            f"sentinel monitor main 127.0.0.1 {primary.port} 2\n"
            "sentinel down-after-milliseconds main 2000\n"
            "sentinel failover-timeout main 5000\n"
        ) + (f"sentinel auth-pass main {password}\n" if password else "")
        sentinels = [
            stack.enter_context(
                RedisServer(folder / f"sentinel{n}", "--sentinel", config=config, password=password)
            )
            for n in range(3)
        ]

        def knows_all(sentinel):
            facts = sentinel.ask("SENTINEL", "MASTER", "main")
            facts = dict(zip(facts[::2], facts[1::2], strict=True))
            return (facts["num-slaves"], facts["num-other-sentinels"]) == ("2", "2")

        wait_for(lambda: all(map(knows_all, sentinels)))
        login = f":{password}@" if password else ""
        hosts = ",".join(sentinel.host for sentinel in sentinels)
        yield f"redis+sentinel://{login}{hosts}/main", primary, replicas


@contextmanager
def cluster(folder):
    """Three primaries that share the slots, and a spare node. Yields the URL and all four."""
    with ExitStack() as stack:
        nodes, buses = [], [free_port() for _ in range(4)]
        for number, bus in enumerate(buses):
            options = ("--cluster-enabled", "yes", "--cluster-port", str(bus), *_SYNC_AT_ONCE)
            node = RedisServer(folder / f"node{number}", *options, "--cluster-node-timeout", "2000")
            nodes.append(stack.enter_context(node))
        for number, node in enumerate(nodes[:3]):
            slots = (SLOTS * number // 3, SLOTS * (number + 1) // 3 - 1)
            node.ask("CLUSTER", "ADDSLOTSRANGE", *slots)
            node.ask("CLUSTER", "SET-CONFIG-EPOCH", number + 1)
        for number, node in enumerate(nodes):
            for other, bus in zip(nodes[:number], buses, strict=False):
                node.ask("CLUSTER", "MEET", "127.0.0.1", other.port, bus)
        wait_for(lambda: all("cluster_state:ok" in node.ask("CLUSTER", "INFO") for node in nodes))
        yield "redis+cluster://" + ",".join(node.host for node in nodes[:3]), nodes

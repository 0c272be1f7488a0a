"""A real Redis on a free loopback port."""

import socket
import subprocess
import time

import redis

from store.embedded import server_program


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class RedisServer:
    def __init__(self, folder, *options, program=None):
        self.folder, self.options, self.port = folder, options, free_port()
        self.program = program or server_program()
        assert self.program, "The tests need redis-server; `make test` installs it."
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def start(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        where = ["--bind", "127.0.0.1", "--port", str(self.port), "--dir", str(self.folder)]
        command = [self.program, *where, "--save", "", "--logfile", "redis.log", *self.options]
        self.process = subprocess.Popen(command)
        while self.process.poll() is None:
            try:
                with self.client() as client:
                    client.ping()
                return self
            except redis.AuthenticationError:
                return self
            except redis.ConnectionError:
                time.sleep(0.01)
        raise RuntimeError((self.folder / "redis.log").read_text())

    def client(self):
        return redis.Redis.from_url(self.url, decode_responses=True)

    def kill(self):
        self.process.kill()
        self.process.wait()

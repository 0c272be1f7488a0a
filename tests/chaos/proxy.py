"""A TCP proxy on loopback that can lose replies and cut connections."""

import asyncio
from contextlib import suppress


class Proxy:
    def __init__(self, port):
        """`port` may be a function, which is asked for each connection."""
        self._target, self._writers = port if callable(port) else lambda: port, set()
        self.loses = lambda command: False
        """Given what was last sent, whether to cut the connection in place of the reply."""
        self.down = False
        self.lost = 0

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.port = self._server.sockets[0].getsockname()[1]
        self.url = f"redis://127.0.0.1:{self.port}/0"
        return self

    async def __aexit__(self, *failure):
        self._server.close()
        self.cut()
        await asyncio.sleep(0)

    def cut(self):
        """Drop every connection, and refuse new ones until `down` is cleared."""
        self.down = True
        for writer in self._writers:
            writer.transport.abort()

    async def _serve(self, client, to_client):
        last, writers = b"", [to_client]

        async def commands():
            nonlocal last
            while last := await client.read(2**18):
                to_server.write(last)

        async def replies():
            while reply := await server.read(2**18):
                if self.loses(last):
                    self.lost += 1
                    return
                to_client.write(reply)

        async def until_either_ends(copy):
            with suppress(OSError):
                await copy()
            for writer in writers:
                writer.close()

        with suppress(OSError, asyncio.CancelledError):
            server, to_server = await asyncio.open_connection("127.0.0.1", self._target())
            writers.append(to_server)
            self._writers.update(writers)
            if not self.down:
                await asyncio.gather(until_either_ends(commands), until_either_ends(replies))
        for writer in writers:
            writer.close()
        self._writers.difference_update(writers)

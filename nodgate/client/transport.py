"""One HTTP exchange, through any proxy, that can be cut off at any point.

The usual clients take longer to load than a hook may take in all, and their time-outs are for each
read, so that a server that drips bytes holds them for ever.
"""

import socket
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any
from urllib.parse import SplitResult, urlsplit

from nodgate.client import background, wire
from nodgate.client.answers import Failure, Reply
from nodgate.client.proxies import credentials, port_of, proxy_for

if TYPE_CHECKING:
    from nodgate.client.trust import Trust

LARGEST_ANSWER = 2**26
_TO_CONNECT = 4
"""Seconds for each of a host's addresses, so that a dead one leaves time for the next."""


class Route:
    """The way to a server."""

    def __init__(self, url: str) -> None:
        self.url = urlsplit(url)

    @cached_property
    def proxy(self) -> SplitResult | None:
        return proxy_for(self.url)

    @cached_property
    def trust(self) -> "Trust":
        from nodgate.client.trust import Trust  # `ssl` is slow to load.

        return Trust()

    def __str__(self) -> str:
        # Not worked out here, since that may wait for a name server.
        if proxy := vars(self).get("proxy"):
            return f"{self.url.geturl()} through the proxy {proxy.hostname}:{port_of(proxy)}"
        return self.url.geturl()


class Exchange:
    """Starts at once, in a thread. `reply` comes to hold a `Reply`, or a `Failure`."""

    _trust: "Trust"

    def __init__(
        self, route: Route, method: str, path: str, headers: Mapping[str, str], body: bytes | None
    ) -> None:
        self._route, self._is_closed = route, False
        self._handle: socket.socket | None = None
        self.step = "looking up and connecting"
        """What it is busy with, to name a failure by."""
        self.reply = background.Job(lambda: self._run(method, path, headers, body))

    def close(self) -> None:
        """Wake the thread from any read, and keep it from sending if it has yet to connect."""
        self._is_closed = True
        if self._handle:
            with suppress(OSError):
                self._handle.shutdown(socket.SHUT_RDWR)

    def _run(
        self, method: str, path: str, headers: Mapping[str, str], body: bytes | None
    ) -> Reply | Failure:
        url, proxy = self._route.url, self._route.proxy
        target = url.path + path
        try:
            with ExitStack() as stack:
                link = stack.enter_context(self._connected(proxy or url))
                if proxy and proxy.scheme == "https":
                    link = stack.enter_context(self._secured(link, proxy))
                if proxy and url.scheme == "http":
                    target, headers = url.geturl() + path, {**headers, **credentials(proxy)}
                elif proxy and (refusal := self._tunnel(link, proxy)):
                    return refusal
                if url.scheme == "https":
                    link = stack.enter_context(self._secured(link, url))
                self.step = "waiting for the answer"
                return _ask(link, method, target, {"Host": url.netloc, **headers}, body)
        except (OSError, EOFError, ValueError) as error:
            if not hasattr(error, "verify_code"):
                return self._failure(error)
            if self._trust.is_whole:
                return Failure(self._trust.explain(error), lasting=True)
            self._route.trust = self._trust.widened()
        return self._run(method, path, headers, body)

    @contextmanager
    def _connected(self, to: SplitResult) -> Iterator[socket.socket]:
        address = (to.hostname, port_of(to))
        # A second handle, since TLS takes the first one over.
        with socket.create_connection(address, _TO_CONNECT) as link, link.dup() as self._handle:
            if self._is_closed:
                raise TimeoutError
            link.settimeout(None)
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            yield link

    def _secured(self, link: socket.socket, to: SplitResult) -> Any:
        self.step, self._trust = "starting TLS", self._route.trust
        return self._trust.secure(link, to.hostname)

    def _tunnel(self, link: socket.socket, proxy: SplitResult) -> Reply | None:
        """Returns the proxy's answer if that is a refusal."""
        self.step = "asking the proxy for a tunnel"
        url = self._route.url
        target = url.netloc if url.port else f"{url.netloc}:443"
        link.sendall(wire.head("CONNECT", target, {"Host": target, **credentials(proxy)}))
        with link.makefile("rb") as stream:
            status, headers = wire.read_head(stream)
        return None if status // 100 == 2 else Reply(status, headers, b"", from_proxy=True)

    def _failure(self, error: Exception) -> Failure:
        if getattr(error, "reason", "") in ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE"):
            return Failure("The port does not speak TLS; try http:// for it", lasting=True)
        if isinstance(error, EOFError):
            return Failure("The answer was cut off")
        if isinstance(error, OSError):
            cause = f"{error.strerror or error} while {self.step}"
        else:
            cause = f"No valid HTTP while {self.step}"
        if self._handle is None:
            suspect = "the proxy's address" if self._route.proxy else "NODGATE_URL"
            cause += f"; check that it runs, and {suspect}"
        return Failure(cause[0].upper() + cause[1:])


def _ask(
    link: socket.socket, method: str, target: str, headers: Mapping[str, str], body: bytes | None
) -> Reply | Failure:
    length = {"Content-Length": str(len(body or b""))} if body or method == "POST" else {}
    head = wire.head(method, target, {**headers, **length, "Accept-Encoding": "identity"})
    with suppress(OSError):  # A large body may be refused half way.
        link.sendall(head + (body or b""))
    with link.makefile("rb") as stream:
        status, given = wire.read_head(stream)
        content = wire.read_body(stream, status, given, LARGEST_ANSWER)
    if len(content) == LARGEST_ANSWER:
        return Failure(f"The answer has over {LARGEST_ANSWER >> 20} MB", lasting=True)
    return Reply(status, given, content)

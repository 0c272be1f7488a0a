"""One HTTP exchange, through any proxy, that can be cut off at any point.

It rests on `http.client`: the larger clients take longer to load than a hook may take in all, and
their time-outs are for each read, so that a server that drips bytes holds them for ever.
"""

import socket
import ssl
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from http.client import HTTPConnection, HTTPException, HTTPResponse, IncompleteRead
from typing import Any
from urllib.parse import SplitResult, urlsplit

from nodgate.client import background
from nodgate.client.answers import Failure, Reply
from nodgate.client.proxies import credentials, port_of, proxy_for
from nodgate.client.trust import Trust

LARGEST_ANSWER = 2**26
_TO_CONNECT = 4
"""Seconds for each of a host's addresses, so that a dead one leaves time for the next."""
_UNKNOWN_AUTHORITY = (2, 18, 19, 20, 21)
"""OpenSSL's codes."""


class Route:
    """The way to a server."""

    def __init__(self, url: str) -> None:
        self.url = urlsplit(url)

    @cached_property
    def proxy(self) -> SplitResult | None:
        return proxy_for(self.url)

    @cached_property
    def trust(self) -> Trust:
        return Trust()

    def __str__(self) -> str:
        # Not worked out here, since that may wait for a name server.
        if proxy := vars(self).get("proxy"):
            return f"{self.url.geturl()} through the proxy {proxy.hostname}:{port_of(proxy)}"
        return self.url.geturl()


class Exchange:
    """Starts at once, in a thread. `reply` comes to hold a `Reply`, or a `Failure`."""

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
        except ssl.SSLCertVerificationError as error:
            cause = f"The certificate is refused: {error.verify_message.rstrip('.')}"
            if error.verify_code in _UNKNOWN_AUTHORITY:
                cause += f". {self._route.trust.advice}"
            return Failure(cause, lasting=True)
        except (OSError, HTTPException, UnicodeError) as error:
            return self._failure(error)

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
        self.step = "starting TLS"
        context = self._route.trust.context
        if isinstance(link, ssl.SSLSocket):  # The standard library has no TLS inside TLS.
            from urllib3.util.ssltransport import SSLTransport

            return SSLTransport(link, context, to.hostname)
        return context.wrap_socket(link, server_hostname=to.hostname)

    def _tunnel(self, link: socket.socket, proxy: SplitResult) -> Reply | None:
        """Returns the proxy's answer if that is a refusal."""
        self.step = "asking the proxy for a tunnel"
        url = self._route.url
        target = url.netloc if url.port else f"{url.netloc}:443"
        headers = {"Host": target, **credentials(proxy)}
        lines = [f"CONNECT {target} HTTP/1.1", *(f"{n}: {v}" for n, v in headers.items()), "", ""]
        link.sendall("\r\n".join(lines).encode())
        with HTTPResponse(link, method="CONNECT") as response:
            response.begin()
        if response.status // 100 == 2:
            return None
        return Reply(response.status, response.headers, b"", from_proxy=True)

    def _failure(self, error: Exception) -> Failure:
        if getattr(error, "reason", "") in ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE"):
            return Failure("The port does not speak TLS; try http:// for it", lasting=True)
        if isinstance(error, IncompleteRead):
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
    http = HTTPConnection("")
    http.sock = link
    with suppress(BrokenPipeError, ConnectionResetError, ssl.SSLEOFError):
        http.request(method, target, body, headers)  # A large body may be refused half way.
    with HTTPResponse(link, method=method) as response:
        response.begin()
        content = response.read(LARGEST_ANSWER)
        if len(content) == LARGEST_ANSWER:
            return Failure(f"The answer has over {LARGEST_ANSWER >> 20} MB", lasting=True)
        if response.length:
            raise IncompleteRead(content)
        return Reply(response.status, response.headers, content)

"""HTTP/1.1 on a socket, for one request and its answer.

`http.client` loads the `email` package and `ssl`, and with them a hook misses its time. The tests
hold this to what `http.client` reads. What is no HTTP raises ValueError, and an early end EOFError.
"""

import re
from collections.abc import Iterator, Mapping
from typing import BinaryIO

_LONGEST_LINE = 2**16
_MOST_HEADERS = 200


def head(method: str, target: str, headers: Mapping[str, str]) -> bytes:
    lines = [f"{method} {target} HTTP/1.1", *(f"{n}: {v}" for n, v in headers.items()), "", ""]
    if " " in target or not "".join(lines).isprintable():
        raise ValueError
    return "\r\n".join(lines).encode("ascii")


def read_head(stream: BinaryIO) -> tuple[int, dict[str, str]]:
    """The final status, and the headers by their names in lower case."""
    status, headers = 100, {}
    while status < 200:
        if not (first := stream.readline(_LONGEST_LINE)):
            raise ConnectionResetError("The connection was closed")
        if not (start := re.match(rb"HTTP/1\.\d +(\d{3})\s", first)):
            raise ValueError
        status, headers = int(start[1]), dict(_headers(stream))
    return status, headers


def read_body(stream: BinaryIO, status: int, headers: Mapping[str, str], most: int) -> bytes:
    """Stops after `most` bytes."""
    if status in (204, 304):
        return b""
    if headers.get("transfer-encoding", "").lower() == "chunked":
        body = bytearray()
        while size := min(int(_line(stream).partition(";")[0], 16), most - len(body)):
            body += _exactly(stream, size)
            if len(body) == most:
                break
            _line(stream)
        return bytes(body)
    length = headers.get("content-length", "")
    return _exactly(stream, min(int(length), most)) if length.isdecimal() else stream.read(most)


def _headers(stream: BinaryIO) -> Iterator[tuple[str, str]]:
    for _ in range(_MOST_HEADERS):
        if not (line := _line(stream)):
            return
        name, _colon, value = line.partition(":")
        yield name.lower(), value.strip()
    raise ValueError


def _line(stream: BinaryIO) -> str:
    if not (line := stream.readline(_LONGEST_LINE)).endswith(b"\n"):
        raise ValueError if len(line) == _LONGEST_LINE else EOFError
    return line.decode("latin-1").rstrip("\r\n")


def _exactly(stream: BinaryIO, size: int) -> bytes:
    if size < 0:
        raise ValueError
    if len(data := stream.read(size)) < size:
        raise EOFError
    return data

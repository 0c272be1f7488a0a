"""The client's HTTP, beside the standard library's."""

from http.client import HTTPResponse
from io import BytesIO
from types import SimpleNamespace

import pytest

from nodgate.client import wire

OK = b"HTTP/1.1 200 OK\r\n"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"
FRAMED = [
    OK + b"Content-Length: 5\r\n\r\nhello",
    b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 302\r\nLOCATION:  /a:b\r\ncontent-length:2\r\n\r\nhi",
    b"HTTP/1.0 429 Slow down\nRetry-After: 3\nX: \xe9\n folded\nContent-Length: 0\n\n",
    b"HTTP/1.1 204 No Content\r\n\r\n",
    CHUNKED + b"2;name=value\r\n\r\n\r\n00A \r\n0123456789\r\n0\r\n",
    OK + b"Content-Length: 1\r\ntransfer-encoding: Chunked\r\n\r\n2\r\nhi\r\n0\r\n",
]


def read(raw, most=1000):
    status, headers = wire.read_head(stream := BytesIO(raw))
    body = wire.read_body(stream, status, headers, most)
    return status, headers.get("location"), headers.get("retry-after"), body


@pytest.mark.parametrize(
    "raw",
    [
        *(whole + b"Trailer: or more\r\n\r\n" for whole in FRAMED),
        OK + b"\r\nuntil\r\nthe end",
        OK + b"Content-Length: -1\r\n\r\nuntil the end",
    ],
)
@pytest.mark.parametrize("most", [1, 2, 3, 1000])
def test_an_answer_reads_as_with_http_client(raw, most):
    theirs = HTTPResponse(SimpleNamespace(makefile=lambda _: BytesIO(raw)))
    theirs.begin()
    named = theirs.headers["Location"], theirs.headers["Retry-After"]
    assert read(raw, most) == (theirs.status, *named, theirs.read(most))


@pytest.mark.parametrize("whole", FRAMED)
def test_an_answer_that_is_cut_anywhere_is_none(whole):
    for end in range(len(whole)):
        with pytest.raises((EOFError, ValueError, ConnectionError)):
            read(whole[:end])


def test_early_hints_are_passed_over():
    assert read(b"HTTP/1.1 103 Early Hints\r\nLocation: /\r\n\r\n" + FRAMED[0]) == read(FRAMED[0])


@pytest.mark.parametrize(
    "raw",
    [
        b"SSH-2.0-OpenSSH\r\n",
        b"HTTP/1.1 2000 OK\r\n\r\n",
        OK + b"a: b\r\n" * 1000,
        OK + b"a" * 100_000,
        CHUNKED + b"-1\r\nall of it",
        CHUNKED + b"no\r\n",
    ],
    ids=range(6),
)
def test_what_is_no_http_is_refused(raw):
    with pytest.raises(ValueError):  # noqa: PT011
        read(raw)


@pytest.mark.parametrize(("target", "value"), [("/a b", ""), ("/\n", ""), ("/", "a\r\nB: c")])
def test_no_text_can_add_a_line_to_a_request(target, value):
    with pytest.raises(ValueError):  # noqa: PT011
        wire.head("GET", target, {"A": value})

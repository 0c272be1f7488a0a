"""The client behind proxies, private authorities and gateways."""

import shutil
import socket
import threading
from datetime import timedelta
from urllib.parse import urlsplit

import pytest

from nodgate.client import (
    Client,
    ClientError,
    UnreachableError,
    WaitTimeoutError,
    connection,
    proxies,
)
from nodgate.client.connection import Connection
from tests.api import network_kit as kit
from tests.api.network_kit import REQUEST, dripping, gateway, page

TOKEN, OK = "a-token-0123456789", page(200, REQUEST)
SHORT = timedelta(seconds=1)


def refusal(status, code, message):
    return page(status, {"error": {"code": code, "message": message, "field": None}})


def ask(url, **how):
    return Connection(url, TOKEN).call("POST", "/requests", {"tool": "deploy"}, **how)


@pytest.fixture(autouse=True)
def network(monkeypatch):
    """No proxy, no authority, and no name server but this one."""
    kit.clear_environment(monkeypatch)
    look_up = socket.getaddrinfo

    def local(host, *rest, **more):
        if host in ("localhost", "laptop"):
            return look_up("127.0.0.1", *rest, **more)
        return look_up(host, *rest[:1], flags=socket.AI_NUMERICHOST, type=socket.SOCK_STREAM)

    monkeypatch.setattr(socket, "getaddrinfo", local)


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    folder = tmp_path_factory.mktemp("authority")
    return folder, kit.make_authority(folder)


@pytest.mark.parametrize(
    ("url", "exempt", "is_proxied"),
    [
        *(
            (f"http://{host}:3000", "", False)
            for host in (
                *("127.0.0.1", "127.8.0.1", "127.1", "0.0.0.0", "[::1]", "[::ffff:127.0.0.1]"),
                *("LocalHost", "localhost.", "bot.localhost", "laptop"),
            )
        ),
        ("https://bot.acme.test", "", True),
        ("https://bot.acme.test", "other.test, .acme.test", False),
        ("https://bot.acme.test", "other.test *.ACME.test", False),
        ("https://bot.acme.test", "other.test,*", False),
        ("https://bot.acme.test", "acme.test:443", False),
        ("https://bot.acme.test", "acme.test:8443,me.test", True),
        ("http://192.0.2.7", "192.0.2.0/24", False),
        ("http://192.0.2.7", "192.0.2.8/29", True),
        ("http://[2001:db8::1]:3000", "[2001:db8::1]:3000", False),
    ],
)
def test_which_servers_are_behind_the_proxy(monkeypatch, url, exempt, is_proxied):
    monkeypatch.setenv("ALL_PROXY", " proxy.test:3128 ")
    monkeypatch.setenv("NO_PROXY", exempt)
    assert bool(proxies.proxy_for(urlsplit(url))) == is_proxied


@pytest.mark.parametrize(
    "given", ["socks5://a:secret@p.test", "http://a:1/secret@p.test", "a:secret"]
)
def test_an_unusable_proxy_is_named_without_its_password(monkeypatch, given):
    monkeypatch.setenv("https_proxy", given)
    with pytest.raises(ClientError, match="HTTPS_PROXY must look like") as caught:
        ask("https://bot.acme.test")
    assert "secret" not in str(caught.value)


def test_the_token_for_a_local_bot_never_goes_to_the_proxy(monkeypatch):
    with gateway() as bot, gateway() as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        for host in ("127.0.0.1", "localhost", "laptop"):
            assert ask(f"http://{host}:{bot.port}") == REQUEST
        assert (len(bot.seen), proxy.seen) == (3, [])


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("tinyproxy"), reason="`scripts/need tinyproxy` installs it")
def test_through_a_real_proxy(monkeypatch, tmp_path, authority):
    folder, tls = authority
    monkeypatch.setattr(proxies, "is_this_machine", lambda _: False)
    monkeypatch.setenv("SSL_CERT_FILE", str(folder / "ca.pem"))
    with (
        gateway() as plain,
        gateway(tls=tls) as secure,
        kit.tinyproxy(tmp_path, f"ConnectPort {secure.port}") as port,
        kit.tls_in_front_of(port, tls) as front,
    ):
        for proxy in ("ana:pa%2Ess-1@localhost:{0}", "https://ana:pa.ss-1@localhost:{1}"):
            monkeypatch.setenv("ALL_PROXY", proxy.format(port, front.port))
            assert ask(plain.url) == ask(secure.url) == REQUEST
        assert all("tinyproxy" in headers["Via"] for _, headers in plain.seen)
        assert not any(headers["Proxy-Authorization"] for _, headers in plain.seen + secure.seen)
        for proxy, url, cause in (
            (f"localhost:{port}", plain.url, "wants a valid user and password"),
            (f"localhost:{port}", secure.url, "wants a valid user and password"),
            (f"ana:secret@localhost:{port}", secure.url, "user and password"),
            (f"ana:pa.ss-1@localhost:{port}", front.url, "opens no tunnel"),
            (f"ana:secret@localhost:{kit.free_port()}", secure.url, "the proxy's address"),
        ):
            monkeypatch.setenv("ALL_PROXY", proxy)
            with pytest.raises(UnreachableError, match=f"through the proxy.*{cause}") as caught:
                # No body: a proxy that leaves one unread resets the link, and loses its answer.
                Connection(url, TOKEN).call("GET", "/requests", patience=SHORT)
            assert "secret" not in str(caught.value)


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", *kit.CERTIFICATE_VARIABLES])
@pytest.mark.parametrize("file", ["ca.pem", "ca.cer"])
def test_a_private_authority_is_named_as_for_other_tools(monkeypatch, authority, variable, file):
    monkeypatch.setenv(variable, str(authority[0] / file))
    with gateway(tls=authority[1]) as bot:
        assert ask(bot.url) == REQUEST


def test_a_fault_of_tls_is_named_at_once_and_no_token_is_sent(monkeypatch, authority):
    with gateway(tls=authority[1]) as bot:
        monkeypatch.delenv("SSL_CERT_FILE")
        for bundle, url, cause in (
            ("", bot.url, "private authority.*SSL_CERT_FILE"),
            ("/missing.pem", bot.url, "CURL_CA_BUNDLE names /missing.pem"),
            (authority[0] / "ca.pem", f"https://laptop:{bot.port}", "not valid for 'laptop'"),
        ):
            monkeypatch.setenv("CURL_CA_BUNDLE", str(bundle))
            with pytest.raises(UnreachableError, match=cause):
                ask(url, patience=timedelta(days=1))
        assert bot.seen == []


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (page(403), "firewall or sign-in"),
        (page(413), "of this size"),
        (page(429, Retry_After=60), "limits the rate"),
        (page(521), "the bot behind it does not"),
        (page(524), "in time"),
        (page(526), "cannot set up TLS"),
        (OK[:-5], "cut off"),
        (b"SSH-2.0\r\n", "No valid HTTP"),
        (refusal(503, "unavailable", "Redis did not take that."), "is up, but.*Redis"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_error_names_its_cause_and_does_not_blame_the_url(answer, cause):
    stop = threading.Event()
    stop.set()
    with gateway(answer) as cdn, pytest.raises(UnreachableError, match=cause) as caught:
        ask(cdn.url, stop=stop)
    assert "NODGATE_URL" not in str(caught.value)


@pytest.mark.parametrize("answer", [page(200), page(200, {"status": "ok"}), page(204, "")])
def test_another_server_is_not_taken_for_the_bot(answer):
    with gateway(answer) as other, pytest.raises(ClientError, match="is not nodgate's API"):
        ask(other.url)


@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_a_redirect_is_named_and_never_followed(status):
    with gateway() as other, gateway(page(status, Location=f"{other.url}/in?state=x")) as cdn:
        with pytest.raises(UnreachableError, match=f"redirects to '{other.url}/in'"):
            ask(cdn.url)
        assert other.seen == []


def test_once_the_bot_has_answered_a_gateways_pages_are_sat_out():
    with gateway(OK, page(403), page(200), OK) as cdn:
        known = Connection(cdn.url, TOKEN)
        assert [known.call("GET", "/requests/7KQ2MX") for _ in range(2)] == [REQUEST] * 2


@pytest.mark.parametrize(
    ("given", "seconds"), [("7", 7), ("Fri, 01 Jan 2100 00:00:00 GMT", 30), ("soon", 0.2)]
)
def test_retry_after_is_honoured(given, seconds):
    class Stop(list):
        wait = list.append

    pauses = Stop([0])
    with gateway(page(429, Retry_After=given), OK) as cdn:
        assert ask(cdn.url, patience=timedelta(minutes=1), stop=pauses) == REQUEST
    assert pauses[1:] == [seconds]


@pytest.mark.parametrize("cut", [b"", page(524), dripping(b"HTTP/1.1 200 OK\r\n\r\n")])
def test_a_gateway_that_cuts_each_long_poll_is_no_outage(monkeypatch, cut):
    monkeypatch.setattr(connection, "POLL_MARGIN", timedelta(0))
    warnings = []

    def answer(handler):
        given = cut if "wait" in handler.path else OK
        given(handler) if callable(given) else handler.wfile.write(given)

    with gateway(answer) as cdn:
        call = Connection(cdn.url, TOKEN, warnings.append).call
        assert (call("GET", "/requests/7KQ2MX", wait=SHORT / 5), warnings) == (REQUEST, [])


@pytest.mark.parametrize("start", [b"HTTP/1.1 200 OK\r\nA: ", page(200, "", Content_Length=99999)])
def test_a_server_that_drips_bytes_is_given_up_on(monkeypatch, start):
    monkeypatch.setattr(connection, "FIRST_PATIENCE", SHORT / 2)
    with gateway(dripping(start)) as cdn, pytest.raises(UnreachableError, match="Timed out"):
        ask(cdn.url)


def test_a_bot_that_is_there_may_take_longer_over_its_first_answer(monkeypatch):
    monkeypatch.setattr(connection, "FIRST_PATIENCE", SHORT * 2)

    def slowly(handler):
        threading.Event().wait(2.2)
        handler.wfile.write(OK)

    with gateway(slowly, refusal(404, "not_found", "No such route.")) as bot:
        assert ask(bot.url) == REQUEST


def test_a_timeout_says_so_if_nobody_could_be_asked():
    with gateway(page(502, Retry_After=5)) as cdn:
        approval = Client(cdn.url, TOKEN).approval("deploy", timeout=SHORT / 10)
        with pytest.raises(WaitTimeoutError, match="HTTP 502"):
            approval.begin()

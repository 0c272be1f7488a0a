"""A company's network on loopback: a private authority, a gateway, and tinyproxy."""

import json
import os
import socket
import ssl
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import BaseRequestHandler, ThreadingTCPServer

from tests.support.redis_server import free_port

REQUEST = {"id": "7KQ2MX", "status": "pending"}
CERTIFICATE_VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")


def clear_environment(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name in CERTIFICATE_VARIABLES:
            monkeypatch.delenv(name)
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.setenv(name, os.devnull)


def make_authority(folder):
    """Writes ca.pem and ca.cer. Returns a server's context, with a certificate for localhost."""
    new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    for command in (
        f"{new} -subj /CN=Acme -keyout ca.key -out ca.pem",
        f"{new} -subj /CN=localhost -keyout bot.key -out bot.pem -CA ca.pem -CAkey ca.key"
        " -addext subjectAltName=DNS:localhost",
        "x509 -in ca.pem -outform der -out ca.cer",
    ):
        subprocess.run(["openssl", *command.split()], cwd=folder, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "bot.pem", folder / "bot.key")
    return context


def page(status, body="<html>Sorry</html>", **headers):
    """An answer of the gateway."""
    content = (body if isinstance(body, str) else json.dumps(body)).encode()
    fields = {"Content-Length": len(content)} | {n.replace("_", "-"): v for n, v in headers.items()}
    head = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
    return f"HTTP/1.1 {status} -\r\n{head}\r\n".encode() + content


def dripping(start):
    def answer(handler):
        handler.wfile.write(start)
        while True:
            handler.wfile.write(b"a")
            time.sleep(0.01)

    return answer


@contextmanager
def _serving(server, tls):
    if tls:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    server.daemon_threads, server.port = True, server.server_address[1]
    server.url = f"{'https' if tls else 'http'}://localhost:{server.port}"
    threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
    with server:
        yield server
        server.shutdown()


class _Gateway(BaseHTTPRequestHandler):
    def answer(self):
        self.rfile.read(int(self.headers["Content-Length"] or 0))
        self.server.seen.append((self.path, self.headers))
        answers = self.server.answers
        answer = answers.pop(0) if len(answers) > 1 else answers[0]
        with suppress(OSError):
            answer(self) if callable(answer) else self.wfile.write(answer)

    do_GET = do_POST = answer


def gateway(*answers, tls=None):
    """Gives these answers in turn, and then keeps to the last."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Gateway)
    server.answers, server.seen = list(answers or [page(200, REQUEST)]), []
    return _serving(server, tls)


def tls_in_front_of(port, tls):
    def pump(source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)

    class Relay(BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", port)) as behind:
                threading.Thread(target=pump, args=(self.request, behind), daemon=True).start()
                pump(behind, self.request)

    return _serving(ThreadingTCPServer(("127.0.0.1", 0), Relay), tls)


@contextmanager
def tinyproxy(folder, *settings):
    """Gives its port. It wants the user ana with the password pa.ss-1."""
    port, file = free_port(), folder / "tinyproxy.conf"
    lines = (f"Port {port}", "Listen 127.0.0.1", "BasicAuth ana pa.ss-1", *settings, "")
    file.write_text("\n".join(lines))
    process = subprocess.Popen(["tinyproxy", "-d", "-c", file], stdout=subprocess.DEVNULL)
    try:
        while True:
            assert process.poll() is None
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.01)
        yield port
    finally:
        process.kill()
        process.wait()

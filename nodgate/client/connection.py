"""HTTP to the API, with retries. Every call is safe to send again."""

import json
import logging
import threading
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from datetime import timedelta
from http.client import HTTPException
from typing import Any
from urllib.parse import urlsplit

from nodgate.client.errors import ApiError, ClientError, UnreachableError
from nodgate.client.shapes import Json

log = logging.getLogger("nodgate.client")
DEFAULT_URL = "http://127.0.0.1:3000"
FIRST_PATIENCE = timedelta(seconds=10)
"""How long a server that has never answered is tried. Its address may simply be wrong."""
PATIENCE = timedelta(minutes=15)
"""How long a server that has answered before may be away."""
BRIEF_PATIENCE = timedelta(seconds=3)
"""For the last call of a program that is being stopped."""
_ANSWER_TIMEOUT = timedelta(seconds=45)


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """Follows no redirect, because urllib would hand the token to wherever it points."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


class Connection:
    """A server and a token. `warn` is told of trouble that does not stop the caller."""

    def __init__(
        self,
        url: str | None,
        token: str | None,
        warn: Callable[[str], None] = log.warning,
    ) -> None:
        url, token = (url or "").strip() or DEFAULT_URL, (token or "").strip()
        if not (token and token.isascii() and token.isprintable()):
            raise ClientError(
                "Set NODGATE_TOKEN to one of the server's NODGATE_API_TOKENS, without its name."
            )
        if not _is_base(url):
            raise ClientError("NODGATE_URL must look like https://HOST or http://HOST:PORT.")
        self.warn = warn
        self._url, self._token = url.rstrip("/").removesuffix("/v1"), token
        self._opener = urllib.request.build_opener(_NoRedirects)
        self._has_answered = False

    def call(
        self,
        method: str,
        path: str,
        body: Json | str | None = None,
        *,
        patience: timedelta | None = None,
        stop: threading.Event | None = None,
    ) -> Json:
        """Send a call until it is answered, or until `stop` is set.

        `patience` replaces the usual time to keep trying.
        """
        stop = stop or threading.Event()
        text = json.dumps(body) if isinstance(body, dict) else body
        timeout = patience or _ANSWER_TIMEOUT
        patience = patience or (PATIENCE if self._has_answered else FIRST_PATIENCE)
        pause, give_up = 0.2, None
        while isinstance(answer := self._send(method, path, text, timeout), str):
            if give_up is None:
                give_up = time.monotonic() + patience.total_seconds()
                self.warn(f"No answer from {self._url} ({answer}). Trying again.")
            if time.monotonic() >= give_up or stop.wait(pause):
                raise UnreachableError(f"Cannot reach {self._url} ({answer}); check NODGATE_URL.")
            pause = min(pause * 1.5, 3)
        self._has_answered = True
        return answer

    def _send(self, method: str, path: str, text: str | None, timeout: timedelta) -> Json | str:
        """Try once. Returns the answer, or why another try is worth it."""
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        data = text.encode(errors="surrogateescape") if text else None
        request = urllib.request.Request(f"{self._url}/v1{path}", data, headers, method=method)
        try:
            try:
                response = self._opener.open(request, timeout=timeout.total_seconds())
            except urllib.error.HTTPError as error:
                response = error
            with response:
                status, raw = response.status, response.read()
        except (OSError, HTTPException) as error:
            return str(getattr(error, "reason", error))
        answer = _object(raw)
        if status == 204 or (status < 300 and answer.keys() & {"status", "requests"}):
            return answer
        problem = answer.get("error")
        if isinstance(problem, dict) and {"code", "message", "field"} <= problem.keys():
            message = ": ".join(filter(None, (problem["field"], problem["message"])))
            if status == 503:
                return message
            if status == 401:
                message = (
                    "The server refused NODGATE_TOKEN; it must be in NODGATE_API_TOKENS. "
                    "Leave out the name and the colon before it."
                )
            raise ApiError(message, problem["code"], problem["field"])
        # A proxy's own answer while the server behind it restarts.
        if status >= 500 or (status in (404, 408, 429) and self._has_answered):
            return f"HTTP {status}"
        raise ClientError(f"{self._url} is not nodgate's API (HTTP {status}); check NODGATE_URL.")


def _object(raw: bytes) -> Json:
    try:
        value = json.loads(raw)
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}


def _is_base(url: str) -> bool:
    try:
        parts = urlsplit(url)
        usable = parts.hostname and parts.port != 0 and not (parts.username or parts.query)
    except ValueError:
        return False
    return bool(usable) and parts.scheme in ("http", "https") and url.isascii() and " " not in url

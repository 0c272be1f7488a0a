"""The API as `nodgate ask` and `nodgate start` use it. Every call is safe to send again."""

import json
import os
import time
import urllib.error
import urllib.request
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from nodgate.commands.terminal import printable, say
from nodgate.settings import read_env_file
from store.errors import NodgateError

Json = dict[str, Any]
DEFAULT_URL = "http://127.0.0.1:3000"
FIRST_PATIENCE = 10
PATIENCE = 900
"""Seconds for which a server that has answered before may be away."""
TIMEOUT = 45


class RefusedError(NodgateError):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """urllib would hand the token to wherever a redirect points."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


class Client:
    def __init__(self, url: str, token: str) -> None:
        self._url, self._token = url.rstrip("/").removesuffix("/v1"), token
        self._opener = urllib.request.build_opener(_NoRedirects)
        self._patience = FIRST_PATIENCE

    @classmethod
    def from_environment(cls) -> "Client":
        # Not put into the environment, which the gated command inherits.
        file = read_env_file(Path(".env"))
        url, token = (
            (os.environ.get(name) or file.get(name) or "").strip()
            for name in ("NODGATE_URL", "NODGATE_TOKEN")
        )
        if not (token and token.isascii() and token.isprintable()):
            raise NodgateError(
                "Set NODGATE_TOKEN to one of the server's NODGATE_API_TOKENS, without its name."
            )
        if url and not _is_base(url):
            raise NodgateError("NODGATE_URL must look like https://HOST or http://HOST:PORT.")
        return cls(url or DEFAULT_URL, token)

    def call(
        self, method: str, path: str, body: Json | str | None = None, *, patience: float = -1
    ) -> Json:
        """Raises RefusedError, or NodgateError once the server has been away for too long."""
        text = json.dumps(body) if isinstance(body, dict) else body
        pause, give_up = 0.2, None
        while isinstance(answer := self._send(method, path, text), str):
            if give_up is None:
                give_up = time.monotonic() + (self._patience if patience < 0 else patience)
                say(f"No answer from {self._url} ({answer}). Trying again.")
            if time.monotonic() >= give_up:
                raise NodgateError(f"Cannot reach {self._url} ({answer}); check NODGATE_URL.")
            time.sleep(pause)
            pause = min(pause * 1.5, 3)
        self._patience = PATIENCE
        return answer

    def _send(self, method: str, path: str, text: str | None) -> Json | str:
        """The answer, or why another try is worth it."""
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        data = text.encode(errors="surrogateescape") if text else None
        request = urllib.request.Request(f"{self._url}/v1{path}", data, headers, method=method)
        try:
            try:
                response = self._opener.open(request, timeout=TIMEOUT)
            except urllib.error.HTTPError as error:
                response = error
            with response:
                status, raw = response.status, response.read()
        except (OSError, HTTPException) as error:
            return str(getattr(error, "reason", error))
        answer = _object(raw)
        if status == 204 or (status < 300 and "status" in answer):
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
            raise RefusedError(problem["code"], printable(message))
        # A proxy's own answer while the server behind it restarts.
        if status >= 500 or (status in (404, 408, 429) and self._patience == PATIENCE):
            return f"HTTP {status}"
        raise NodgateError(f"{self._url} is not nodgate's API (HTTP {status}); check NODGATE_URL.")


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

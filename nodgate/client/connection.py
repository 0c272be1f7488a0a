"""HTTP to the API, with retries. Every call is safe to send again."""

import json
import os
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from datetime import timedelta
from urllib.parse import urlsplit

from nodgate.client import answers, credentials
from nodgate.client.answers import Failure, Reply
from nodgate.client.errors import ApiError, ClientError, UnreachableError
from nodgate.client.shapes import Json
from nodgate.client.transport import Exchange, Route

DEFAULT_URL = "http://127.0.0.1:3000"
FIRST_PATIENCE = timedelta(seconds=10)
"""How long a server that has never answered is tried. Its address may simply be wrong."""
PATIENCE = timedelta(minutes=15)
"""How long a server that has answered before may be away."""
BRIEF_PATIENCE = timedelta(seconds=3)
"""For the last call of a program that is being stopped."""
ANSWER_TIMEOUT = timedelta(seconds=45)
"""For one try, from looking up the name to the last byte."""
POLL_MARGIN = timedelta(seconds=15)
"""Beyond a long poll's wait. One that is lost must be replaced before the bot thinks us gone."""
_LONGEST_PAUSE = 30
_UPLOAD_SPEED = 100_000
"""Bytes a second. A try gets that much longer for its body."""


def _log(warning: str) -> None:
    import logging  # Slow to load, and a hook starts before each tool call.

    logging.getLogger("nodgate.client").warning(warning)


class Connection:
    """A server and a token. By default they are the environment's, or else from `credentials`.

    `warn` is told of trouble that does not stop the caller.
    """

    def __init__(
        self, url: str | None = None, token: str | None = None, warn: Callable[[str], None] = _log
    ) -> None:
        # Never from `.env`: an agent or a checkout could name a server there that says yes.
        url = (url or os.environ.get("NODGATE_URL", "")).strip()
        token = (os.environ.get("NODGATE_TOKEN", "") if token is None else token).strip()
        url = url or ("" if token else credentials.latest_login()) or DEFAULT_URL
        if not _is_base(url):
            raise ClientError("NODGATE_URL must look like https://HOST or http://HOST:PORT.")
        self.url, self.warn = url.rstrip("/").removesuffix("/v1"), warn
        find_token = credentials.token_for(self.url, token)
        if not (find_token and token.isascii() and token.isprintable()):
            raise ClientError(
                "Set NODGATE_TOKEN to one of the server's NODGATE_API_TOKENS, without its name; "
                f"or run `nodgate login {self.url}`."
            )
        self.knows_person = credentials.knows_person(token)
        self._route = Route(self.url)
        self._token: Callable[[], str] = find_token
        self._has_answered = False

    def call(
        self,
        method: str,
        path: str,
        body: Json | str | None = None,
        *,
        patience: timedelta | None = None,
        stop: threading.Event | None = None,
        wait: timedelta | None = None,
    ) -> Json:
        """Send a call until it is answered, or until `stop` is set.

        `patience` replaces the usual time to keep trying, and bounds the whole call. `wait` makes
        it a long poll.
        """
        stop = stop or threading.Event()
        text = json.dumps(body) if isinstance(body, dict) else body
        data = text.encode(errors="surrogateescape") if text else None
        if wait:
            poll, limit = f"{path}?wait={wait.total_seconds():g}", wait + POLL_MARGIN
            polled = self._try(method, poll, data, limit.total_seconds())
            if isinstance(polled, dict):
                return polled
            # A gateway may cut each long poll, so only a short one shows that the bot is away.
            stop.wait(min(max(polled.retry_after, 0.2), _LONGEST_PAUSE))
        is_first = not (patience or self._has_answered)
        seconds = (patience or (FIRST_PATIENCE if is_first else PATIENCE)).total_seconds()
        began, pause, failure = time.monotonic(), 0.2, None
        while True:
            left = min(began + seconds - time.monotonic(), ANSWER_TIMEOUT.total_seconds())
            answer = self._try(method, path, data, left, may_be_slow=is_first)
            if isinstance(answer, dict):
                self._has_answered = True
                return answer
            if answer.lasting and not self._has_answered:
                raise self._unreachable(answer)
            if answer.lasting and data:  # A firewall may mind this very body.
                seconds = min(seconds, FIRST_PATIENCE.total_seconds())
            if failure is None:
                self.warn(f"{self._unreachable(answer)} Trying again.")
            if failure is None or time.monotonic() < began + seconds:
                failure = answer  # A last try that we cut short says less than the one before.
            rest = min(max(pause, answer.retry_after), _LONGEST_PAUSE)
            if time.monotonic() + rest >= began + seconds or stop.wait(rest):
                raise self._unreachable(failure)
            pause = min(pause * 1.5, 3)

    def _try(
        self, method: str, path: str, data: bytes | None, limit: float, *, may_be_slow: bool = False
    ) -> Json | Failure:
        """With `may_be_slow`, a bot that proves to be there gets the usual time to answer."""
        began, upload = time.monotonic(), len(data or b"") / _UPLOAD_SPEED
        try:
            token = self._token()
        except OSError as error:
            return Failure(str(error))
        headers = {
            "Authorization": f"Bearer {token}",
            "Content-Type": "application/json",
            "Accept": "application/json",
            "Cache-Control": "no-cache, no-store",
            "User-Agent": "nodgate",
        }
        with closing(Exchange(self._route, method, f"/v1{path}", headers, data)) as exchange:
            if may_be_slow and not _reply(exchange, limit / 2) and self._is_there(limit / 2):
                limit = ANSWER_TIMEOUT.total_seconds()
            reply = _reply(exchange, began + limit + upload - time.monotonic())
            if reply is None:
                return Failure(f"Timed out after {limit + upload:.0f} s while {exchange.step}")
        return answers.read(reply, method) if isinstance(reply, Reply) else reply

    def _is_there(self, limit: float) -> bool:
        """Ask for a route that does not exist, which the bot refuses with no work."""
        try:
            self._try("GET", "/", None, limit)
        except ApiError:
            return True
        return False

    def _unreachable(self, failure: Failure) -> UnreachableError:
        if failure.from_bot:
            return UnreachableError(f"{self._route} is up, but cannot serve. {failure.cause}.")
        return UnreachableError(f"Cannot reach {self._route}. {failure.cause}.")


def _reply(exchange: Exchange, seconds: float) -> Reply | Failure | None:
    with suppress(TimeoutError):
        return exchange.reply.result(max(seconds, 0))
    return None


def _is_base(url: str) -> bool:
    try:
        parts = urlsplit(url)
        usable = parts.hostname and parts.port != 0 and "@" not in parts.netloc
    except ValueError:
        return False
    is_plain = url.isascii() and url.isprintable() and not set(url) & set(" ?#")
    return bool(usable) and parts.scheme in ("http", "https") and is_plain

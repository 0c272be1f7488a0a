"""Slack's Web API, with its failures sorted by what can be done about them."""

import asyncio
import io
import time
import warnings
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

import aiohttp
import structlog
from slack_sdk.errors import SlackApiError, SlackClientError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.webhook.async_client import AsyncWebhookClient

from store.database import Store
from store.errors import NodgateError

log = structlog.get_logger()
Payload = dict[str, Any]

TOKEN_ERRORS = ("invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive")
_PASSING_ERRORS = ("internal_error", "fatal_error", "service_unavailable", "request_timeout")
_PER_CHANNEL = 8
_SLOW_SECONDS = 1


class SlackError(NodgateError):
    def __init__(self, method: str, code: str) -> None:
        super().__init__(f"Slack's {method} failed: {code}")
        self.code = code


class SlackDownError(SlackError):
    """It may pass, and the call may have taken effect."""


class SlackBusyError(SlackError):
    """Rate-limited. The call had no effect."""

    def __init__(self, method: str, seconds: float) -> None:
        super().__init__(method, "ratelimited")
        self.seconds = seconds


class SlackRefusedError(SlackError):
    """Trying again will not help."""


@dataclass(frozen=True)
class Identity:
    """Who we are in Slack."""

    user: str
    bot: str
    team: str
    enterprise: str | None
    url: str
    scopes: frozenset[str] | None


class _ChannelLimiter:
    """The calls to one channel. Few go at once, so that a slow channel ties up few workers."""

    def __init__(self) -> None:
        self._room = asyncio.Semaphore(_PER_CHANNEL)
        self._moved = time.monotonic()

    @asynccontextmanager
    async def turn(self, method: str) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(self._moved + _SLOW_SECONDS - time.monotonic()):
                await self._room.acquire()
        except TimeoutError:
            raise SlackBusyError(method, _SLOW_SECONDS) from None
        self._moved = time.monotonic()
        try:
            yield
        finally:
            self._room.release()


class SlackClient:
    identity: Identity
    """Set by `sign_in`."""

    def __init__(
        self, store: Store, session: aiohttp.ClientSession, *, token: str, api_url: str
    ) -> None:
        self._store, self._session = store, session
        # No retry handlers: the default one would post a message twice.
        self.client = AsyncWebClient(token, base_url=api_url, session=session, retry_handlers=[])
        self._limiters: WeakValueDictionary[tuple[str, str], _ChannelLimiter] = (
            WeakValueDictionary()
        )
        # Its successor needs an app that guests cannot use, and shows no words of ours.
        warnings.filterwarnings("ignore", "assistant.threads.setStatus is deprecated")
        self.token_refused = False
        self.on_error: Callable[[str, str], None] = lambda method, code: None

    async def sign_in(self) -> None:
        try:
            response = await self._send("auth.test", {})
        except SlackRefusedError as error:
            raise NodgateError(
                f"Slack refused SLACK_BOT_TOKEN ({error.code}); copy the Bot User OAuth Token "
                "from your app's OAuth & Permissions page."
            ) from error
        except SlackError as error:
            raise NodgateError(
                f"Cannot reach Slack at {self.client.base_url} ({error.code}); check the network "
                "and SLACK_API_URL."
            ) from error
        scopes = _header(response.headers, "x-oauth-scopes")
        self.identity = Identity(
            user=response["user_id"],
            bot=response.get("bot_id", ""),
            team=response["team_id"],
            enterprise=response.get("enterprise_id"),
            url=response["url"],
            scopes=frozenset(scopes.replace(",", " ").split()) if scopes else None,
        )

    async def call(self, method: str, **arguments: Any) -> Payload:
        """Call a method once, unless any replica was told to leave it alone for now."""
        channel = arguments.get("channel")
        limiter = (
            self._limiters.setdefault((method, channel), _ChannelLimiter())
            if channel
            else _ChannelLimiter()
        )
        async with limiter.turn(method):
            if seconds := await self._store.cooldown_left(method):
                raise SlackBusyError(method, seconds)
            try:
                return await self.call_now(method, **arguments)
            except SlackBusyError as busy:
                if busy.seconds > await self._store.cooldown_left(method):
                    await self._store.set_cooldown(method, busy.seconds)
                raise

    async def call_now(self, method: str, **arguments: Any) -> Payload:
        """Call a method once, without asking Redis."""
        data: Payload = (await self._send(method, arguments)).data
        return data

    async def respond(self, url: str, message: Payload, *, replace: bool = False) -> None:
        """Answer a command or a press privately, through its response URL."""
        client = AsyncWebhookClient(url, session=self._session, retry_handlers=[])
        body = message | {"response_type": "ephemeral", "replace_original": replace}
        try:
            status = (await client.send_dict(body)).status_code
        except (aiohttp.ClientError, TimeoutError) as error:
            raise SlackDownError("response_url", type(error).__name__) from error
        if status != 200:
            kind = SlackDownError if status >= 500 or status == 429 else SlackRefusedError
            raise kind("response_url", f"http_{status}")

    async def upload(self, name: str, content: bytes) -> str:
        """Give Slack a file's bytes, and return its ID. Nobody sees it until it is shared."""
        slot = await self.call("files.getUploadURLExternal", filename=name, length=len(content))
        try:
            async with self._session.post(
                slot["upload_url"], data=io.BytesIO(content), proxy=self.client.proxy
            ) as response:
                status = response.status
        except (aiohttp.ClientError, TimeoutError) as error:
            raise SlackDownError("upload", type(error).__name__) from error
        if status != 200:
            kind = SlackDownError if status >= 500 or status == 429 else SlackRefusedError
            raise kind("upload", f"http_{status}")
        return str(slot["file_id"])

    async def _send(self, method: str, arguments: Payload) -> Any:
        given = {name: value for name, value in arguments.items() if value is not None}
        try:
            response = await getattr(self.client, method.replace(".", "_"))(**given)
        except (SlackClientError, aiohttp.ClientError, TimeoutError) as cause:
            error = _classify(method, cause)
            if error.code in TOKEN_ERRORS:
                self.token_refused = True
            self.on_error(method, error.code)
            raise error from cause
        self.token_refused = False
        return response


def _classify(method: str, error: Exception) -> SlackError:
    if not isinstance(error, SlackApiError):
        return SlackDownError(method, type(error).__name__)
    response = error.response
    status = getattr(response, "status_code", None) or getattr(response, "status", 500)
    data = getattr(response, "data", None)
    code = data.get("error") if isinstance(data, dict) else None
    if status == 429 or code in ("ratelimited", "rate_limited"):
        wait = _header(response.headers, "retry-after")
        return SlackBusyError(method, float(wait) if wait.replace(".", "", 1).isdigit() else 1)
    if status >= 500 or not code or code in _PASSING_ERRORS:
        return SlackDownError(method, code or f"http_{status}")
    return SlackRefusedError(method, code)


def _header(headers: Any, name: str) -> str:
    return next((str(value) for key, value in headers.items() if key.lower() == name), "")

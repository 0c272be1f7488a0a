"""Slack's Web API, with its failures sorted by what can be done about them."""

import io
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import aiohttp
import structlog
from slack_sdk.errors import SlackApiError, SlackClientError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.webhook.async_client import AsyncWebhookClient

from bot.text.redaction import scrub_and_clip
from bot.text.retry_after import read_wait
from handlers.slack.pacing import Pacer
from store.database import Store
from store.errors import NodgateError
from store.records.base import Place

log = structlog.get_logger()
Payload = dict[str, Any]

TOKEN_ERRORS = ("invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive")
ORG_WIDE = (
    "an org-wide token, which nodgate cannot use. Turn off Org Level Apps in your app's settings, "
    "and install it to one workspace."
)
_PASSING_ERRORS = (
    "internal_error", "fatal_error", "service_unavailable", "request_timeout",
    "update_failed", "external_channel_migrating", "org_login_required", "team_added_to_org",
)  # fmt: skip


class SlackError(NodgateError):
    def __init__(self, method: str, code: str) -> None:
        super().__init__(f"Slack's {method} failed: {code}")
        self.code = code


class SlackDownError(SlackError):
    """It may pass, and the call may have taken effect."""


class SlackBusyError(SlackError):
    """Rate-limited. The call had no effect."""

    def __init__(self, method: str, wait: timedelta) -> None:
        super().__init__(method, "ratelimited")
        self.wait = wait


class SlackRefusedError(SlackError):
    """Trying again will not help."""


class CallRefusedError(SlackRefusedError):
    """The call itself was refused. A refused token, which can be mended, says nothing of it."""


@dataclass(frozen=True)
class Identity:
    """Who we are in Slack."""

    user: str
    bot: str
    team: str
    enterprise: str | None
    url: str
    scopes: frozenset[str] | None

    def lacks(self, scope: str) -> bool:
        """False if Slack has not said which scopes the token has."""
        return self.scopes is not None and scope not in self.scopes


class SlackClient:
    identity: Identity
    """Set by `sign_in`."""

    def __init__(
        self,
        store: Store,
        session: aiohttp.ClientSession,
        *,
        token: str,
        api_url: str,
        paced: bool,
    ) -> None:
        self._pacer, self._session = Pacer(store, paced=paced), session
        # No retry handlers: the default one would post a message twice.
        self.client = AsyncWebClient(token, base_url=api_url, session=session, retry_handlers=[])
        self.has_sessions = True
        """Whether Slack shows the app as an agent, as far as we know."""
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
        if response.get("is_enterprise_install"):
            raise NodgateError(f"SLACK_BOT_TOKEN is {ORG_WIDE}")
        scopes = response.headers.get("X-OAuth-Scopes")
        self.identity = Identity(
            user=response["user_id"],
            bot=response.get("bot_id", ""),
            team=response["team_id"],
            enterprise=response.get("enterprise_id"),
            url=response["url"],
            scopes=frozenset(scopes.replace(",", " ").split()) if scopes else None,
        )
        # Declaring an agent adds this scope.
        self.has_sessions = not self.identity.lacks("assistant:write")

    async def call(self, method: str, **arguments: Any) -> Payload:
        """Call a method once, if the budgets have room for it. Raises SlackBusyError if not."""
        channel = arguments.get("channel")
        if wait := await self._pacer.take_turn(method, channel):
            raise SlackBusyError(method, wait)
        try:
            return await self.call_now(method, **arguments)
        except SlackBusyError as busy:
            await self._pacer.note_refusal(method, channel, busy.wait)
            raise

    async def pages(self, method: str, **arguments: Any) -> AsyncIterator[Payload]:
        """Call a method for each of its pages."""
        while True:
            yield (page := await self.call(method, **arguments))
            if not (cursor := (page.get("response_metadata") or {}).get("next_cursor")):
                return
            arguments["cursor"] = cursor

    async def messages(self, place: Place, **window: Any) -> AsyncIterator[Payload]:
        """Those of a thread, or else a channel's own, with their metadata."""
        method = "conversations.replies" if place.thread_ts else "conversations.history"
        where = {"channel": place.channel, "ts": place.thread_ts, "include_all_metadata": True}
        async for page in self.pages(method, **where, **window):
            for message in page["messages"]:
                yield message

    async def call_now(self, method: str, **arguments: Any) -> Payload:
        """Call a method once, without asking Redis."""
        data: Payload = (await self._send(method, arguments)).data
        return data

    async def respond(self, url: str, message: Payload, *, replace: bool = False) -> None:
        """Answer a command or a press privately, through its response URL."""
        await self._answer(
            url, message | {"response_type": "ephemeral", "replace_original": replace}
        )

    async def replace_pressed(self, url: str, message: Payload) -> None:
        """Redraw the message that was pressed, through the press's response URL."""
        await self._answer(url, message | {"replace_original": True})

    async def _answer(self, url: str, body: Payload) -> None:
        client = AsyncWebhookClient(url, session=self._session, retry_handlers=[])
        try:
            response = await client.send_dict(body)
        except (aiohttp.ClientError, TimeoutError) as error:
            raise SlackDownError("response_url", type(error).__name__) from error
        if response.status_code not in (200, 429):
            error_code, said = f"http_{response.status_code}", scrub_and_clip(response.body, 1000)
            log.warning("slack.reasons", method="response_url", error=error_code, body=said)
        _check_status("response_url", response.status_code, response.headers)

    async def upload(self, name: str, content: bytes) -> str:
        """Give Slack a file's bytes, and return its ID. Nobody sees it until it is shared."""
        slot = await self.call("files.getUploadURLExternal", filename=name, length=len(content))
        try:
            async with self._session.post(
                slot["upload_url"], data=io.BytesIO(content), proxy=self.client.proxy
            ) as response:
                _check_status("upload", response.status, response.headers)
        except (aiohttp.ClientError, TimeoutError) as error:
            raise SlackDownError("upload", type(error).__name__) from error
        return str(slot["file_id"])

    async def _send(self, method: str, arguments: Payload) -> Any:
        given = {name: value for name, value in arguments.items() if value is not None}
        try:
            response = await getattr(self.client, method.replace(".", "_"))(**given)
        except (SlackClientError, aiohttp.ClientError, TimeoutError) as cause:
            error = _classify(method, cause)
            if error.code in TOKEN_ERRORS:
                self.token_refused = True
            if isinstance(cause, SlackApiError):
                _log_reasons(method, cause.response)
            self.on_error(method, error.code)
            raise error from cause
        self.token_refused = False
        _log_reasons(method, response)
        return response


def answer_in(response: Any) -> Payload:
    """What Slack said in a response; nothing, if the SDK could not parse it."""
    data = getattr(response, "data", None)
    return data if isinstance(data, dict) else {}


def _log_reasons(method: str, response: Any) -> None:
    """Log what Slack says beyond its error code, which is often the only clue to the cause."""
    data = answer_in(response)
    metadata = data.get("response_metadata") or {}
    said = {"messages": metadata.get("messages"), "needed": data.get("needed")}
    said["warnings"] = metadata.get("warnings") or data.get("warning")
    if reasons := {name: scrub_and_clip(str(one), 1000) for name, one in said.items() if one}:
        log.warning("slack.reasons", method=method, error=data.get("error"), **reasons)


def _check_status(what: str, status: int, headers: Any) -> None:
    """Raise for the answer of a URL, which unlike a method has only its status to fail with."""
    if status == 429:
        raise SlackBusyError(what, _retry_after(headers))
    if status != 200:
        raise (SlackDownError if status >= 500 else CallRefusedError)(what, f"http_{status}")


def _retry_after(headers: Any) -> timedelta:
    wait = read_wait(headers.get("Retry-After", ""))
    return timedelta(seconds=1) if wait is None else wait


def _classify(method: str, error: Exception) -> SlackError:
    if not isinstance(error, SlackApiError):
        return SlackDownError(method, type(error).__name__)
    response = error.response
    status = getattr(response, "status_code", None) or getattr(response, "status", 500)
    code = answer_in(response).get("error")
    if status == 429 or code in ("ratelimited", "rate_limited"):
        return SlackBusyError(method, _retry_after(response.headers))
    if status >= 500 or not code or code in _PASSING_ERRORS:
        return SlackDownError(method, code or f"http_{status}")
    return (SlackRefusedError if code in TOKEN_ERRORS else CallRefusedError)(method, code)

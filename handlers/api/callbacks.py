"""Callbacks, signed as Standard Webhooks. They go only where the configuration says."""

import asyncio
import base64
import hmac
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta

import aiohttp
import structlog

from bot.requests import api_requests
from bot.requests.callers import ApiError
from bot.services import Services
from bot.text.retry_after import read_wait
from handlers.api import outputs
from handlers.outbox.outcomes import Later, Outcome, Refused, Sent
from store.records.api import ApiRun, keyed
from store.records.outbox import Callback
from store.records.requests import Request

log = structlog.get_logger()
GIVE_UP_AFTER = timedelta(days=1)
TIMEOUT = aiohttp.ClientTimeout(total=15)
AT_ONCE = 4
"""For each receiver, so that one that hangs cannot fill the outbox and hold up cards."""
_GONE = "HTTP 410. Its URL gets no more callbacks until the bot restarts"


class Callbacks:
    def __init__(
        self,
        services: Services,
        http: aiohttp.ClientSession,
        receivers: Mapping[str, tuple[str, Sequence[bytes]]],
        on_error: Callable[[str], None],
    ) -> None:
        """`receivers` has a URL and its signing keys for some of the tokens' names."""
        self._services, self._http = services, http
        self._receivers, self._on_error = receivers, on_error
        self._room: dict[str, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(AT_ONCE))
        self._gone: set[str] = set()
        self._not_before: dict[str, datetime] = {}

    async def send(self, entry: Callback) -> Outcome:
        if entry.caller not in self._receivers:
            return Sent()
        if isinstance(body := await self._body(entry), Outcome):
            return body
        if entry.caller in self._gone:
            return self._refused(entry, _GONE)
        if rest := self._rest(entry.caller):
            return Later(rest)
        if self._room[entry.caller].locked():
            return Later(self._services.limits.postponement)
        async with self._room[entry.caller]:
            if not (failure := await self._post(entry, body)):
                return Sent()
        self._on_error(entry.caller)
        about = {"request": entry.id} if entry.table == Request.table else {}
        log.warning("callback.failed", caller=entry.caller, cause=failure, **about)
        if entry.caller in self._gone or self._services.store.clock() - entry.at >= GIVE_UP_AFTER:
            return self._refused(entry, failure)
        return Later(self._rest(entry.caller))

    def _rest(self, caller: str) -> timedelta | None:
        """For how much longer its receiver has asked to be left alone."""
        now = self._services.store.clock()
        until = self._not_before.get(caller, now)
        return until - now if until > now else None

    def _refused(self, entry: Callback, failure: str) -> Refused:
        return Refused(f"The callback to {entry.caller} failed: {failure}")

    async def _body(self, entry: Callback) -> bytes | Outcome:
        """The state as of now, so that a late callback cannot pass on an approval that is gone."""
        store = self._services.store
        event: outputs.Output
        if entry.table == ApiRun.table:
            if not (run := await store.get(ApiRun, keyed(entry.caller, entry.id))):
                return Sent()
            data = await outputs.run_state(store, run)
            if data.waits:
                return Sent()  # It has a new message, whose end will be reported.
            event = outputs.RunFinished(type="run.finished", timestamp=entry.at, data=data)
        else:
            try:
                request, found = await api_requests.load(store, entry.caller, entry.id)
            except ApiError:
                return Sent()
            if await api_requests.stop_if_denied(self._services, request):
                return await self._body(entry)
            state = outputs.request_state(request, found)
            if state.waits:
                return Later(self._services.limits.postponement)
            event = outputs.RequestDecided(type="request.decided", timestamp=entry.at, data=state)
        return event.model_dump_json().encode()

    async def _post(self, entry: Callback, body: bytes) -> str | None:
        """Returns why it failed, without the URL, which may hold a secret."""
        url, keys = self._receivers[entry.caller]
        id, timestamp = f"msg_{entry.tag}", str(int(time.time()))
        signed = f"{id}.{timestamp}.".encode() + body
        digests = (base64.b64encode(hmac.digest(key, signed, "sha256")).decode() for key in keys)
        headers = {
            "Content-Type": "application/json",
            "webhook-id": id,
            "webhook-timestamp": timestamp,
            "webhook-signature": " ".join(f"v1,{digest}" for digest in digests),
        }
        try:
            async with self._http.post(
                url, data=body, headers=headers, allow_redirects=False, timeout=TIMEOUT
            ) as response:
                status, retry_after = response.status, response.headers.get("Retry-After", "")
        except (aiohttp.ClientError, TimeoutError) as error:
            return type(error).__name__
        if 200 <= status < 300:
            return None
        if status == 410:
            self._gone.add(entry.caller)
            return _GONE
        if rest := read_wait(retry_after):
            self._not_before[entry.caller] = self._services.store.clock() + rest
        return f"HTTP {status}"

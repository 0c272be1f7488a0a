"""The Web API over HTTP: tokens, scopes and arguments, the record of calls, and injected faults."""

import asyncio
import json
import secrets
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from datetime import datetime

from aiohttp import web

from nodgate.sandbox import files
from nodgate.sandbox.errors import RefusedError, SandboxError, ViolationError
from nodgate.sandbox.integrations import Integrations
from nodgate.sandbox.layout import Json
from nodgate.sandbox.limits import RateLimits
from nodgate.sandbox.methods import METHODS, response_method
from nodgate.sandbox.model import Call

Hook = Callable[[str, Json], Awaitable[None]]

RESPONSE_URL = "response_url"
DOWNLOAD = "download"
UPLOAD = "upload"
_JSON_ARGUMENTS = {"blocks", "files", "message", "metadata", "view"}


@dataclass(eq=False, slots=True)
class Fault:
    method: str
    error: str | None = None
    status: int = 200
    times: int | None = 1
    retry_after: float | None = None
    stored: bool = False
    lose_reply: bool = False
    delay: float = 0.0
    when: Callable[[Json], object] | None = None
    detail: Json = field(default_factory=dict)


class WebApi(Integrations):
    """A workspace that the app can call."""

    def __init__(self, manifest: Json, now: Callable[[], datetime] | None = None) -> None:
        super().__init__(manifest, now)
        self.bot_token = f"xoxb-sandbox-{secrets.token_hex(12)}"
        self.app_token = f"xapp-sandbox-{secrets.token_hex(12)}"
        self.before_call: Hook | None = None
        self.after_call: Hook | None = None
        self.limits: RateLimits | None = None
        self._faults: list[Fault] = []
        self._revoked = False

    def fail(
        self,
        method: str,
        error: str | None = "internal_error",
        status: int = 200,
        times: int | None = 1,
        retry_after: float | None = None,
        stored: bool = False,
        lose_reply: bool = False,
        delay: float = 0.0,
        when: Callable[[Json], object] | None = None,
        detail: Json | None = None,
    ) -> None:
        """Spoil the next `times` calls that `when` accepts.

        `method` may also be "response_url", "download" or "upload". With `stored` or `lose_reply`
        the call takes effect first. With no `error` it is only slow. `detail` is added to the
        answer, such as `response_metadata`, `needed` or `warning`.
        """
        if method not in METHODS and method not in (RESPONSE_URL, DOWNLOAD, UPLOAD):
            raise SandboxError(f"The sandbox has no method {method} to fail.")
        if status == 429:
            error, retry_after = "ratelimited", 1 if retry_after is None else retry_after
        elif lose_reply:
            error, stored = "reply_lost", True
        if times != 0:
            effects = (retry_after, stored, lose_reply, delay)
            self._faults.append(Fault(method, error, status, times, *effects, when, detail or {}))

    def revoke_token(self) -> None:
        self._revoked = True

    def heal(self) -> None:
        """End every fault from `fail`, and restore a revoked token."""
        self._faults.clear()
        self._revoked = False

    def _fault(self, method: str, args: Json) -> Fault:
        for fault in self._faults:
            if fault.method == method and (fault.when is None or fault.when(args)):
                if fault.times is not None:
                    fault.times -= 1
                    if fault.times == 0:
                        self._faults.remove(fault)
                return fault
        return Fault(method)

    async def serve_method(self, request: web.Request) -> web.Response:
        name = request.match_info["method"]
        args = await _arguments(request)
        token = args.pop("token", _bearer(request))

        def run() -> Json:
            if (method := METHODS.get(name)) is None:
                raise ViolationError("unknown_method", "the sandbox has no such method")
            if name != "blocks.validate":
                self._authorise(name, token)
            return method.call(self, args)

        return self._answer(*await self._serve(request, name, args, run))

    async def serve_response_url(self, request: web.Request) -> web.Response:
        args = await _arguments(request)

        def run() -> Json:
            if (to := self.response_urls.get(request.match_info["id"])) is None:
                raise ViolationError("invalid_url", "no interaction carried this response URL")
            return response_method(to).call(self, args)

        return self._answer(*await self._serve(request, RESPONSE_URL, args, run), refused=404)

    async def serve_upload(self, request: web.Request) -> web.Response:
        id, content = request.match_info["id"], await request.read()
        body, fault = await self._serve(
            request, UPLOAD, {"file": id}, lambda: files.receive(self, id, content)
        )
        if body["ok"]:
            return web.Response(text=f"OK - {len(content)}")
        return self._answer(body, fault, refused=400)

    async def serve_download(self, request: web.Request) -> web.Response:
        """Send a file's bytes. Whoever may not have them gets a login page, with status 200."""
        id = request.match_info["id"]

        def run() -> Json:
            self._authorise(DOWNLOAD, _bearer(request))
            self.require_scope("files:read")
            if files.visible(self, id).mode in ("hidden_by_limit", "external"):
                raise RefusedError("file_not_found")
            return {}

        body, fault = await self._serve(request, DOWNLOAD, {"file": id}, run)
        if fault.status != 200:
            return self._answer(body, fault)
        if not body["ok"]:
            return web.Response(text=files.LOGIN_PAGE, content_type="text/html")
        file = self.files[id]
        disposition = f"attachment; filename*=UTF-8''{file.url_name}"
        headers = {"Content-Type": file.mimetype, "Content-Disposition": disposition}
        return web.Response(body=file.content, headers=headers)

    def _authorise(self, method: str, token: str) -> None:
        if not token:
            raise RefusedError("not_authed")
        if token not in (self.bot_token, self.app_token):
            raise RefusedError("invalid_auth")
        if (token == self.app_token) != (method == "apps.connections.open"):
            raise RefusedError("not_allowed_token_type")
        if self._revoked and token == self.bot_token:
            raise RefusedError("token_revoked")

    async def _serve(
        self, request: web.Request, method: str, args: Json, run: Callable[[], Json]
    ) -> tuple[Json, Fault]:
        """Make and record a call, unless a rate limit or a fault is in its way."""
        arrived = time.monotonic()
        if self.before_call:
            await self.before_call(method, args)
        fault = self._rate_limited(method, args) or self._fault(method, args)
        if self.limits:
            await asyncio.sleep(self.limits.latency.total_seconds())
        if fault.delay and not fault.stored:
            await asyncio.sleep(fault.delay)
        body = self._outcome(method, run) if fault.stored or not fault.error else {}
        if fault.error:
            body = {"ok": False, "error": fault.error}
        self.calls.append(Call(method, args, body.get("error"), arrived))
        self.changed()
        if self.after_call:
            await self.after_call(method, args)
        if fault.delay and fault.stored:
            await asyncio.sleep(fault.delay)
        if fault.lose_reply and request.transport:
            request.transport.abort()
        return body | fault.detail, fault

    def _rate_limited(self, method: str, args: Json) -> Fault | None:
        if self.limits is None:
            return None
        place = str(args.get("channel", ""))
        if place in self.users_by_id:
            place = f"D{place[1:]}"
        elif named := self.channels.get(place.removeprefix("#")):
            place = named.id
        wait = self.limits.spend(method, place, self.now())
        return None if wait is None else Fault(method, "ratelimited", 429, retry_after=wait)

    def _answer(self, body: Json, fault: Fault, refused: int = 200) -> web.Response:
        """The HTTP response. Unlike a method, a URL reports a refusal in its status, `refused`."""
        headers = {"x-oauth-scopes": ",".join(self.scopes)}
        if fault.retry_after is not None:
            headers["Retry-After"] = f"{fault.retry_after:g}"
        status = refused if not body["ok"] and fault.status == 200 else fault.status
        return web.json_response(body, status=status, headers=headers)

    def _outcome(self, method: str, run: Callable[[], Json]) -> Json:
        try:
            return {"ok": True, **run()}
        except RefusedError as error:
            if isinstance(error, ViolationError):
                self.violations.append(f"{method}: {error}")
            body = {"ok": False, "error": error.code, **error.detail}
            if error.reason:
                body["response_metadata"] = {"messages": [f"[ERROR] {error.reason}"]}
            return body


def _bearer(request: web.Request) -> str:
    return request.headers.get("Authorization", "").removeprefix("Bearer ")


async def _arguments(request: web.Request) -> Json:
    """The arguments from the query string and from a JSON or form body."""
    args: Json = dict(request.query)
    try:
        if request.content_type == "application/json":
            args |= json.loads(await request.read() or "{}")
        else:
            args |= await request.post()
        for name in args.keys() & _JSON_ARGUMENTS:
            if isinstance(args[name], str):
                args[name] = json.loads(args[name])
    except (ValueError, TypeError):
        refusal = json.dumps({"ok": False, "error": "invalid_json"})
        raise web.HTTPBadRequest(text=refusal, content_type="application/json") from None
    return {name: value for name, value in args.items() if value not in (None, "")}

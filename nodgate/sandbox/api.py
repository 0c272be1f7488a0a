"""The Web API over HTTP: tokens, scopes and arguments, the record of calls, and injected faults."""

import asyncio
import json
import secrets
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from aiohttp import web

from nodgate.sandbox import chat, directory, views
from nodgate.sandbox.errors import RefusedError, SandboxError, ViolationError
from nodgate.sandbox.layout import Json
from nodgate.sandbox.model import TEAM_ID, Call
from nodgate.sandbox.people import People

Hook = Callable[[str, Json], Awaitable[None]]

RESPONSE_URL = "response_url"
_CONTENT = "text blocks parse link_names"
_UNFURL = "unfurl_links unfurl_media"
_PAGING = "cursor include_all_metadata inclusive latest limit oldest"
_JSON_ARGUMENTS = {"blocks", "metadata", "view"}
_STRING_ARGUMENTS = {
    *("channel", "email", "external_id", "name", "text", "thread_ts", "timestamp"),
    *("trigger_id", "ts", "user", "user_id", "usergroup", "view_id"),
}


@dataclass(frozen=True, slots=True)
class Method:
    """What a method does, its scope, and its arguments' names with spaces between."""

    run: Callable[[Json], Json]
    scope: str | None = None
    required: str = ""
    optional: str = ""

    def check(self, args: Json) -> None:
        required = self.required.split()
        # Bolt adds team_id to every call that a listener makes.
        if unknown := args.keys() - {"team_id", *required, *self.optional.split()}:
            raise ViolationError("invalid_arguments", f"unknown argument {min(unknown)}")
        for name in required:
            if not args.get(name):
                raise ViolationError("invalid_arguments", f"missing argument {name}")
        for name in args.keys() & _STRING_ARGUMENTS:
            if not isinstance(args[name], str):
                raise ViolationError("invalid_arguments", f"{name} must be a string")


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


class WebApi(People):
    """A workspace that the app can call."""

    def __init__(self, manifest: Json, now: Callable[[], datetime] | None = None) -> None:
        super().__init__(manifest, now)
        self.bot_token = f"xoxb-sandbox-{secrets.token_hex(12)}"
        self.app_token = f"xapp-sandbox-{secrets.token_hex(12)}"
        self.before_call: Hook | None = None
        self.after_call: Hook | None = None
        self._faults: list[Fault] = []
        self._revoked = False
        self.methods = {
            "auth.test": Method(self._identity),
            "apps.connections.open": Method(self._socket_url),
            **_methods(self),
        }

    def _identity(self, _: Json) -> Json:
        return {
            "url": self.url,
            "team": "Sandbox",
            "team_id": TEAM_ID,
            "user": self.bot.handle,
            "user_id": self.bot.id,
            "bot_id": self.bot.bot_id,
            "is_enterprise_install": False,
        }

    def _socket_url(self, _: Json) -> Json:
        ticket = secrets.token_hex(12)
        self.transport.tickets.add(ticket)
        return {"url": f"ws{self.url.removeprefix('http')}link?ticket={ticket}"}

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
    ) -> None:
        """Spoil the next `times` calls of a method (or "response_url") that `when` accepts.

        With `stored` or `lose_reply` the call takes effect first. With no `error` it is only slow.
        """
        if method not in self.methods and method != RESPONSE_URL:
            raise SandboxError(f"The sandbox has no method {method} to fail.")
        if status == 429:
            error, retry_after = "ratelimited", 1 if retry_after is None else retry_after
        elif lose_reply:
            error, stored = "reply_lost", True
        if times != 0:
            self._faults.append(
                Fault(method, error, status, times, retry_after, stored, lose_reply, delay, when)
            )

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
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        token = args.pop("token", token)

        def run() -> Json:
            if (method := self.methods.get(name)) is None:
                raise ViolationError("unknown_method", "the sandbox has no such method")
            self._authorise(name, token)
            if method.scope and method.scope not in self.scopes:
                raise ViolationError("missing_scope", f"the manifest lacks {method.scope}")
            method.check(args)
            return method.run(args)

        return await self._serve(request, name, args, run)

    async def serve_response_url(self, request: web.Request) -> web.Response:
        args = await _arguments(request)

        def run() -> Json:
            if (to := self.response_urls.get(request.match_info["id"])) is None:
                raise ViolationError("invalid_url", "no interaction carried this response URL")
            options = "response_type replace_original delete_original thread_ts metadata mrkdwn"
            method = Method(
                partial(chat.respond, self, to), None, "", f"{_CONTENT} {_UNFURL} {options}"
            )
            method.check(args)
            return method.run(args)

        return await self._serve(request, RESPONSE_URL, args, run)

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
    ) -> web.Response:
        arrived = time.monotonic()
        if self.before_call:
            await self.before_call(method, args)
        fault = self._fault(method, args)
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
        headers = {"x-oauth-scopes": ",".join(self.scopes)}
        if fault.retry_after is not None:
            headers["Retry-After"] = f"{fault.retry_after:g}"
        # Unlike a method, a response URL reports a refusal in its status.
        refused = method == RESPONSE_URL and not body["ok"] and fault.status == 200
        return web.json_response(body, status=404 if refused else fault.status, headers=headers)

    def _outcome(self, method: str, run: Callable[[], Json]) -> Json:
        try:
            return {"ok": True, **run()}
        except RefusedError as error:
            if isinstance(error, ViolationError):
                self.violations.append(f"{method}: {error}")
            detail = {"response_metadata": {"messages": [error.reason]}} if error.reason else {}
            return {"ok": False, "error": error.code, **detail}


def _methods(box: People) -> dict[str, Method]:
    return {
        "chat.postMessage": Method(
            partial(chat.post_message, box),
            "chat:write",
            "channel",
            f"{_CONTENT} {_UNFURL} thread_ts metadata mrkdwn",
        ),
        "chat.postEphemeral": Method(
            partial(chat.post_ephemeral, box), "chat:write", "channel user", f"{_CONTENT} thread_ts"
        ),
        "chat.update": Method(
            partial(chat.update, box), "chat:write", "channel ts", f"{_CONTENT} metadata"
        ),
        "reactions.add": Method(
            partial(chat.add_reaction, box), "reactions:write", "channel timestamp name"
        ),
        "reactions.remove": Method(
            partial(chat.remove_reaction, box), "reactions:write", "channel timestamp name"
        ),
        "conversations.open": Method(partial(chat.open_dm, box), "im:write", "users"),
        # These two need the history scope of the channel's kind, which they check themselves.
        "conversations.history": Method(partial(chat.history, box), None, "channel", _PAGING),
        "conversations.replies": Method(partial(chat.replies, box), None, "channel ts", _PAGING),
        "views.open": Method(partial(views.open_modal, box, box.triggers), None, "trigger_id view"),
        "views.push": Method(partial(views.push, box, box.triggers), None, "trigger_id view"),
        "views.update": Method(
            partial(views.update, box), None, "view", "view_id external_id hash"
        ),
        "views.publish": Method(partial(views.publish, box), None, "user_id view", "hash"),
        "users.info": Method(
            partial(directory.user_info, box), "users:read", "user", "include_locale"
        ),
        "users.lookupByEmail": Method(
            partial(directory.user_by_email, box), "users:read.email", "email"
        ),
        "usergroups.list": Method(
            partial(directory.groups, box),
            "usergroups:read",
            "",
            "include_count include_disabled include_users",
        ),
        "usergroups.users.list": Method(
            partial(directory.group_members, box),
            "usergroups:read",
            "usergroup",
            "include_disabled",
        ),
    }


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

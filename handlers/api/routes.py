"""HTTP for the operations: tokens in, JSON out, errors included."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import partial

import structlog
from aiohttp import web

from bot.requests import big_calls
from bot.requests.callers import ApiError, Code
from bot.services import Services
from handlers.api import inputs, login
from handlers.api.admission import admitted
from handlers.api.authentication import Authenticator
from handlers.api.openapi import OPERATIONS, description
from handlers.api.operations import ApiCall, Operation, Reply
from handlers.api.outputs import Error, Look, Problem
from handlers.api.receipts import Receipts
from store.errors import ConflictError, NewerFormatError, StoreUnavailableError
from store.records.calls import Caller
from store.watching import Watch

log = structlog.get_logger()
STATUSES: dict[Code, int] = {
    "malformed": 400,
    "unauthorized": 401,
    "forbidden": 403,
    "not_found": 404,
    "method_not_allowed": 405,
    "conflict": 409,
    "paused": 409,
    "needless": 409,
    "look": 409,
    "too_large": 413,
    "invalid": 422,
    "too_many": 429,
    "internal": 500,
    "unavailable": 503,
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "2"}}
LARGEST_BODY = 2**23
"""The server's `client_max_size`, so that aiohttp refuses a larger one."""
_LOGIN_PATHS = {operation.path for operation in login.OPERATIONS}


@dataclass(frozen=True)
class Api:
    services: Services
    watch: Watch
    receipts: Receipts
    authenticator: Authenticator
    called_back: Collection[str]
    """The names that have a URL for callbacks."""
    command: str
    """The slash command."""
    big_turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Big calls take turns, or the loop would have a step of each to do before every press."""


def routes_of(api: Api) -> list[web.RouteDef]:
    found = [web.get("/v1/openapi.json", _describe), web.get("/v1/jwks.json", partial(_keys, api))]
    for path in dict.fromkeys(operation.path for operation in OPERATIONS):
        methods = {op.method: op for op in OPERATIONS if op.path == path}
        pattern = path.replace("{key}", "{key:.+}")
        found.append(web.route("*", pattern, partial(_serve, api, methods)))
    return [*found, web.route("*", "/v1/{rest:.*}", _unknown)]


async def _serve(api: Api, methods: dict[str, Operation], request: web.Request) -> web.Response:
    if api.authenticator.knows_nobody:
        advice = "Set NODGATE_API_TOKENS on the server, or callers in its policy."
        return _refusal(ApiError("not_found", f"The API is off. {advice}"))
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    token = token.strip() if scheme.lower() == "bearer" else ""
    if not (operation := methods.get(request.method)):
        response = _refusal(ApiError("method_not_allowed", f"Use {' or '.join(methods)}."))
        response.headers["Allow"] = ", ".join(methods)
        return response
    try:
        if operation.path in _LOGIN_PATHS:
            return _response(await _handle_login(api, token, operation, request))
        caller = await api.authenticator.caller_of(token)
        structlog.contextvars.bind_contextvars(caller=caller.name)  # Each request has its own task.
        return _response(await _handle(api, caller, operation, request))
    except ApiError as error:
        log.info("api.refused", path=operation.path, code=error.code, field=error.field)
        return _refusal(error)
    except (StoreUnavailableError, ConflictError, NewerFormatError) as error:
        log.warning("api.unavailable", path=operation.path, cause=str(error))
        return _refusal(ApiError("unavailable", "Redis did not take that. Send it again."))
    except Exception:
        log.exception("api.failed", path=operation.path)
        return _refusal(ApiError("internal", "The bot failed; its log says why."))


async def _handle(api: Api, caller: Caller, operation: Operation, request: web.Request) -> Reply:
    subject = next(iter(request.match_info.values()), "")
    calls_back = caller.name in api.called_back
    call = partial(ApiCall, api.services, api.watch, api.receipts, caller, subject, calls_back)
    query = inputs.unique(list(request.query.items())) if request.query_string else {}
    if issubclass(operation.takes, inputs.Query):
        return await operation.handle(
            call(is_big=False), inputs.from_fields(operation.takes, query)
        )
    if query:
        inputs.from_fields(inputs.Query, query)
    admit = partial(admitted, api.services, caller, subject)
    if len(raw := await _body(request)) <= big_calls.BIG:
        body = await admit(inputs.from_json(operation.takes, raw))
        return await operation.handle(call(is_big=False), body)
    async with api.big_turn:
        body = await big_calls.aside(partial(inputs.from_json, operation.takes, raw))
        return await operation.handle(call(is_big=True), await admit(body))


async def _handle_login(api: Api, token: str, operation: Operation, request: web.Request) -> Reply:
    call = login.LoginCall(api.services, token, request.remote or "unknown", api.command)
    raw = await _body(request.clone(client_max_size=login.LARGEST_BODY), "2 kB")
    return await operation.handle(call, inputs.from_json(operation.takes, raw))


async def _body(request: web.Request, said: str = "8 MB") -> bytes:
    try:
        return await request.read()
    except web.HTTPRequestEntityTooLarge:
        raise ApiError("too_large", f"The body is larger than {said}.") from None
    except (web.RequestPayloadError, ConnectionError):
        raise ApiError("malformed", "The body was cut off, or is wrongly encoded.") from None


async def _describe(_: web.Request) -> web.Response:
    return web.json_response(description())


async def _keys(api: Api, _: web.Request) -> web.Response:
    return web.json_response(api.receipts.jwks())


async def _unknown(_: web.Request) -> web.Response:
    return _refusal(ApiError("not_found", "There is no such route. See /v1/openapi.json."))


def _refusal(error: ApiError) -> web.Response:
    problem = Problem(code=error.code, message=str(error), field=error.field)
    if error.look:
        problem = Look(**dict(problem), look=error.look)
    return _response((STATUSES[error.code], Error(error=problem)))


def _response(reply: Reply) -> web.Response:
    status, body = reply
    headers = {"Cache-Control": "no-store", **_HEADERS.get(status, {})}
    if body is None:
        return web.Response(status=status, headers=headers)
    return web.json_response(text=body.model_dump_json() + "\n", status=status, headers=headers)

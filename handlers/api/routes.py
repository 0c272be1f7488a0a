"""HTTP for the operations: tokens in, JSON out, errors included."""

import asyncio
import hashlib
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import partial

import structlog
from aiohttp import web

from bot.requests import big_calls
from bot.requests.callers import ApiError, Code
from bot.services import Services
from handlers.api import inputs
from handlers.api.openapi import description
from handlers.api.operations import OPERATIONS, ApiCall, Operation, Reply
from handlers.api.outputs import Error, Problem
from store.errors import ConflictError, NewerFormatError, StoreUnavailableError
from store.records.calls import Caller
from store.watching import Watch

log = structlog.get_logger()
STATUSES: dict[Code, int] = {
    "malformed": 400,
    "unauthorized": 401,
    "not_found": 404,
    "method_not_allowed": 405,
    "conflict": 409,
    "paused": 409,
    "needless": 409,
    "too_large": 413,
    "invalid": 422,
    "too_many": 429,
    "internal": 500,
    "unavailable": 503,
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "2"}}
LARGEST_BODY = 2**23


@dataclass(frozen=True)
class _Api:
    services: Services
    watch: Watch
    callers: dict[bytes, Caller]
    called_back: Collection[str]
    big_turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Big calls take turns, or the loop would have a step of each to do before every press."""


def routes(
    services: Services,
    watch: Watch,
    tokens: Iterable[tuple[str, str]],
    called_back: Collection[str],
) -> list[web.RouteDef]:
    """`tokens` are pairs of a name and a token. Without any, the API only says that it is off.

    `called_back` are the names that have a URL for callbacks.
    """
    # Looked up by digest, so that the time taken tells nothing about a token.
    callers = {_digest(token): Caller(name=name) for name, token in tokens}
    if not callers:
        return [web.route("*", "/v1/{rest:.*}", _off)]
    api = _Api(services, watch, callers, called_back)
    found = [web.get("/v1/openapi.json", _describe)]
    for path in dict.fromkeys(operation.path for operation in OPERATIONS):
        methods = {op.method: op for op in OPERATIONS if op.path == path}
        pattern = path.replace("{key}", "{key:.+}")
        found.append(web.route("*", pattern, partial(_serve, api, methods)))
    return [*found, web.route("*", "/v1/{rest:.*}", _unknown)]


async def _serve(api: _Api, methods: dict[str, Operation], request: web.Request) -> web.Response:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not (caller := api.callers.get(_digest(token.strip()))):
        advice = 'Send "Authorization: Bearer TOKEN", with a token from NODGATE_API_TOKENS.'
        return _refusal(ApiError("unauthorized", advice))
    if not (operation := methods.get(request.method)):
        response = _refusal(ApiError("method_not_allowed", f"Use {' or '.join(methods)}."))
        response.headers["Allow"] = ", ".join(methods)
        return response
    with structlog.contextvars.bound_contextvars(caller=caller.name):
        try:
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


async def _handle(api: _Api, caller: Caller, operation: Operation, request: web.Request) -> Reply:
    subject = next(iter(request.match_info.values()), "")
    call = partial(
        ApiCall, api.services, api.watch, caller, subject, caller.name in api.called_back
    )
    query = inputs.unique(list(request.query.items()))
    if issubclass(operation.takes, inputs.Query):
        return await operation.handle(
            call(is_big=False), inputs.from_fields(operation.takes, query)
        )
    inputs.from_fields(inputs.Query, query)
    if len(raw := await _body(request)) <= big_calls.BIG:
        return await operation.handle(call(is_big=False), inputs.from_json(operation.takes, raw))
    async with api.big_turn:
        body = await big_calls.aside(partial(inputs.from_json, operation.takes, raw))
        return await operation.handle(call(is_big=True), body)


async def _body(request: web.Request) -> bytes:
    try:
        return await request.clone(client_max_size=LARGEST_BODY).read()
    except web.HTTPRequestEntityTooLarge:
        raise ApiError("too_large", "The body is larger than 8 MB.") from None
    except (web.RequestPayloadError, ConnectionError):
        raise ApiError("malformed", "The body was cut off, or is wrongly encoded.") from None


async def _describe(_: web.Request) -> web.Response:
    return web.json_response(description())


async def _off(_: web.Request) -> web.Response:
    return _refusal(ApiError("not_found", "The API is off. Set NODGATE_API_TOKENS on the server."))


async def _unknown(_: web.Request) -> web.Response:
    return _refusal(ApiError("not_found", "There is no such route. See /v1/openapi.json."))


def _refusal(error: ApiError) -> web.Response:
    problem = Problem(code=error.code, message=str(error), field=error.field)
    return _response((STATUSES[error.code], Error(error=problem)))


def _response(reply: Reply) -> web.Response:
    status, body = reply
    headers = {"Cache-Control": "no-store", **_HEADERS.get(status, {})}
    if body is None:
        return web.Response(status=status, headers=headers)
    return web.json_response(text=body.model_dump_json() + "\n", status=status, headers=headers)


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()

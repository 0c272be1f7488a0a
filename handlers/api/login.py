"""The operations of `nodgate login`, which come before there is a caller."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from pydantic import Field

from bot.requests import logins
from bot.services import Services
from handlers.api.inputs import Body, Query
from handlers.api.operations import Operation, Reply
from handlers.api.outputs import Output
from store.records.logins import Login
from store.text import storable

LARGEST_BODY = 2000


@dataclass(frozen=True)
class LoginCall:
    services: Services
    token: str
    address: str
    command: str
    """The slash command."""


class NewLogin(Body):
    machine: str = Field(min_length=1, max_length=100, description="Such as ana@laptop.")


class LoginState(Output):
    id: str
    status: Literal["pending", "confirmed"]
    confirm_with: str = Field(description="What its owner types in Slack.")
    expires_at: datetime
    name: str | None = Field(description="Its owner's.")
    token: str | None = Field(description="Only in the first answer.")


async def begin_login(call: LoginCall, body: NewLogin) -> Reply:
    login, token = await logins.begin(call.services, storable(body.machine), call.address)
    return 201, await _state(call, login, token)


async def read_login(call: LoginCall, _: Query) -> Reply:
    return 200, await _state(call, await logins.with_token(call.services.store, call.token))


async def end_login(call: LoginCall, _: Query) -> Reply:
    await logins.end(call.services.store, call.token, cause="logged out")
    return 204, None


async def _state(call: LoginCall, login: Login, token: str | None = None) -> LoginState:
    names = await call.services.directory.names([login.owner] if login.owner else [])
    return LoginState(
        id=login.id,
        status="confirmed" if login.owner else "pending",
        confirm_with=f"{call.command} login {login.code}",
        expires_at=login.until,
        name=names.get(login.owner or ""),
        token=token,
    )


OPERATIONS = (
    Operation(
        "POST", "/v1/login", "Begin a login. It needs no token",
        begin_login, NewLogin, LoginState, {201: "It waits for its owner."}, (429,),
    ),
    Operation(
        "GET", "/v1/login", "Read the login that this token belongs to",
        read_login, Query, LoginState, {200: "It may still be waiting."},
    ),
    Operation("DELETE", "/v1/login", "Log out", end_login, Query, None, {204: "Revoked."}),
)  # fmt: skip

"""What the API's operations share: their refusals, and the person whom a caller names."""

import asyncio
from datetime import timedelta
from typing import Any, Literal

from bot.directory import Directory
from bot.rules.roster import LookupFailedError, is_user_id
from store.errors import NodgateError
from store.records.calls import Caller
from store.records.requests import Request

Code = Literal[
    "malformed", "unauthorized", "not_found", "method_not_allowed", "conflict", "paused",
    "too_large", "invalid", "too_many", "internal", "unavailable", "needless", "forbidden",
    "look",
]  # fmt: skip
LOOKUP_TIMEOUT = timedelta(seconds=5)


class ApiError(NodgateError):
    """A call that is refused. `field` names the part of it that is at fault."""

    def __init__(
        self, code: Code, message: str, field: str | None = None, look: dict[str, Any] | None = None
    ) -> None:
        super().__init__(message)
        self.code, self.field, self.look = code, field, look


def check_same_commit(request: Request, caller: Caller) -> None:
    """A yes is for the commit that its card showed as verified."""
    asked = request.call.caller
    if asked and asked.job.get("commit") != caller.job.get("commit"):
        raise ApiError("conflict", f"{request.id} is for another commit. Use a new key.", "key")


async def identify(directory: Directory, requester: str | None) -> str | None:
    """Look the requester up in Slack. An unknown one is refused, or its owner could approve."""
    if requester is None:
        return None
    if known := directory.cached_user(requester):
        return known
    try:
        async with asyncio.timeout(LOOKUP_TIMEOUT.total_seconds()):
            if not is_user_id(requester):
                found = min(await directory.members(requester), default=None)
            else:
                found = requester if await directory.person(requester) else None
    except (LookupFailedError, TimeoutError) as error:
        if is_user_id(requester):
            return requester  # An outage of Slack's must leave a request for operators to decide.
        if known := directory.last_known(requester):
            return known
        message = "Slack did not say whose address that is. Try again, or give a user ID."
        raise ApiError("unavailable", message, "requester") from error
    if not found:
        message = "Slack knows no such person. Give a user ID, or the address of their account."
        raise ApiError("invalid", message, "requester")
    return found

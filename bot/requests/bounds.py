"""Holding a caller to what the policy's `callers` says of it. It costs Redis only a refusal."""

from collections.abc import Sequence
from typing import Any

from bot.policy import callers
from bot.policy.callers import CallerRule
from bot.requests.callers import ApiError, identify
from bot.rules.roster import LookupFailedError, is_user_id
from bot.services import Services
from store.change import Change
from store.records.calls import Caller

EVENTS_PER_MINUTE = 60
OWN_DM = "D"
"""Stands for the requester's DM where no channel is given."""


async def check(
    services: Services,
    caller: Caller,
    *,
    tool: str = "",
    channel: str = "",
    people: Sequence[str | None] = (),
) -> CallerRule:
    """Raise unless it may ask for that. `people` are as it wrote them, and None is nobody."""
    listed = services.policy.callers
    field, why = callers.refusal(listed, caller, tool, channel)
    if why or not (rule := callers.rule_for(listed, caller)):
        raise await refused(services, caller, why, field, tool=tool, channel=channel)
    for who in people if rule.requesters else ():
        if not await _is_among(services, who, rule.requesters):
            why = f"The policy lets {caller.listed_as} ask only for {', '.join(rule.requesters)}."
            raise await refused(services, caller, why, "requester", tool=tool, requester=who or "")
    if not (caller.is_static or channel in ("", OWN_DM, caller.person, *rule.channels)):
        await _check_membership(services, caller, tool, channel)
    return rule


async def _check_membership(services: Services, caller: Caller, tool: str, channel: str) -> None:
    """A login or a job posts only where its person could, unless its entry lists the channel."""
    person = "" if is_user_id(channel) else caller.person
    try:
        if person and await services.directory.is_in(channel, person):
            return
    except LookupFailedError as error:
        raise ApiError("unavailable", str(error), "channel") from error
    why = (
        "A login or a job asks only in its person's DM, in a channel that they are in, or in one "
        f"that the policy lists under callers.{caller.listed_as}.channels."
    )
    raise await refused(services, caller, why, "channel", tool=tool, channel=channel)


async def requester_of(services: Services, caller: Caller, named: str | None) -> str | None:
    """Whom it asks for. A login or a job asks for its own person, and can name no other."""
    if caller.is_static:
        return named
    if named and await identify(services.directory, named) != caller.person:
        why = "A login or a job asks only as its own person. Name no requester."
        raise await refused(services, caller, why, "requester", requester=named)
    return caller.person


async def refused(
    services: Services, caller: Caller, why: str, field: str = "", **asked: str
) -> ApiError:
    """Record a refusal, and return its error. Anyone can run a job, so strangers get few events."""
    store, most = services.store, EVENTS_PER_MINUTE if caller.listed_as else 1
    if await store.count_in_minute(f"refused:{caller.listed_as and caller.name}") <= most:
        details = {"caller": caller.name, "why": why, "job": caller.job, **asked}
        given: dict[str, Any] = {name: value for name, value in details.items() if value}
        await store.commit(Change().audit("caller.refused", store.clock(), caller.person, **given))
    return ApiError("forbidden", why, field or None)


async def _is_among(services: Services, who: str | None, principals: tuple[str, ...]) -> bool:
    if not (user := await identify(services.directory, who)):
        return False
    try:
        return await services.rosters().apply(lambda roster: roster.includes(principals, user))
    except LookupFailedError as error:
        raise ApiError("unavailable", str(error), "requester") from error

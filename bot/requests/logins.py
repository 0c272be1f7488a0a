"""People's own tokens: asked for in a terminal, confirmed in Slack, and revoked in either."""

import asyncio
import hashlib
import hmac
import secrets
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from bot.requests.callers import LOOKUP_TIMEOUT, ApiError
from bot.requests.judging import Judging, Verdict
from bot.requests.steps import new_id
from bot.rules.roster import LookupFailedError
from bot.rules.step import Refusal
from bot.services import Services
from store.change import Change
from store.database import Store
from store.errors import ConflictError
from store.records.base import Place
from store.records.calls import LOGIN, Caller
from store.records.logins import UNCONFIRMED, Login, LoginAction, logins_of
from store.records.notes import note
from store.records.outbox import PostNote
from store.snapshot import LOSS

PREFIX = "ngl_"
TO_CONFIRM, LIFETIME = timedelta(minutes=10), timedelta(days=30)
WITHOUT_SLACK = timedelta(days=1)
"""How long after its last use a login works while Slack does not answer about its owner."""
MOST_UNCONFIRMED, BEGUN_PER_MINUTE, TRIES_PER_MINUTE, MOST_EACH = 1000, 10, 5, 10
OFF = "Logins are off. An admin turns them on in the policy: callers: {login: {}}"
NO_SUCH_CODE = note(
    "No terminal waits with that code. It lasts ten minutes; run nodgate login again."
)
_GONE = "This login has expired, was revoked, or ended with lost data. Run `nodgate login` again."


async def begin(services: Services, machine: str, address: str) -> tuple[Login, str]:
    """Make a login that waits for its owner, and its token. Anyone can, so nobody is told."""
    store = services.store
    if LOGIN not in services.policy.callers:
        raise ApiError("forbidden", OFF)
    if await store.count(UNCONFIRMED) >= MOST_UNCONFIRMED:
        raise ApiError("too_many", "Too many logins wait for their owners. Try in ten minutes.")
    if await store.count_in_minute(f"login:from:{address}") > BEGUN_PER_MINUTE:
        raise ApiError("too_many", "Too many logins came from this address. Try in a minute.")

    async def attempt(change: Change) -> tuple[Login, str]:
        id, now = (new_id() + new_id())[:8], (await store.load()).now
        token, until = f"{PREFIX}{id}_{secrets.token_hex(24)}", now + TO_CONFIRM
        where = {"machine": machine, "address": address}
        login = Login(
            id=id, digest=digest(token), asked_at=now, until=until, wake_at=until, **where
        )
        change.save(login)
        return login, token

    return await store.transact(attempt)


def digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


async def load(store: Store, id: str) -> Login | None:
    found = await store.load(LOSS, (Login, id))
    login = found.get(Login, id)
    is_live = login and found.now < login.until and not found.loss.doubts(login.asked_at)
    return login if is_live else None


async def end_if_in_doubt(services: Services, id: str, change: Change) -> None:
    """Nothing in Slack shows a logout, so no login outlasts a loss of writes."""
    found = await services.store.load(LOSS, (Login, id))
    if (login := found.get(Login, id)) and login.owner and found.loss.doubts(login.asked_at):
        _end(change, login, found.now, None, "Redis may have lost its revocation")
        text = (
            "Your login {code} has ended, since Redis may have lost a revocation of it. If you "
            "still use it, run: nodgate login"
        )
        change.push(PostNote(to=Place(channel=login.owner), note=note(text, code=login.code)))


async def with_token(store: Store, token: str) -> Login:
    """It is read for each call, so that a revocation holds at once on every replica."""
    id = token.removeprefix(PREFIX)[:8]
    login = await load(store, id) if id.isascii() else None
    if not (login and hmac.compare_digest(login.digest, digest(token))):
        raise ApiError("unauthorized", _GONE)
    return login


async def caller_of(services: Services, token: str) -> Caller:
    store = services.store
    login = await with_token(store, token)
    if not (login.owner and login.used_at):
        raise ApiError("unauthorized", "This login has not been confirmed in Slack yet.")
    idle = store.clock() - login.used_at
    is_there = await is_member(services, login.owner)
    if is_there is None and idle > WITHOUT_SLACK:
        raise ApiError("unavailable", "Slack did not say whether you are still a member.")
    if is_there is False:
        await end(store, token, cause="its owner is no longer a member")
        raise ApiError("unauthorized", _GONE)
    if is_there and idle > timedelta(hours=1):
        (change := Change()).save(login.evolve(used_at=store.clock()))
        with suppress(ConflictError):
            await store.commit(change)
    return Caller.of_account(LOGIN, login.owner, person=login.owner)


async def is_member(services: Services, user: str) -> bool | None:
    """Whether they are an active, full member. None if Slack does not say."""
    with suppress(LookupFailedError, TimeoutError):
        async with asyncio.timeout(LOOKUP_TIMEOUT.total_seconds()):
            person = await services.directory.person(user)
        return bool(person and person.active and person.kind == "member")
    return None


async def end(store: Store, token: str, *, cause: str) -> None:
    async def attempt(change: Change) -> None:
        _end(change, await with_token(store, token), store.clock(), None, cause)

    await store.transact(attempt)


async def look_up(store: Store, user: str, code: str) -> Login | Refusal:
    """The login that waits with a code that someone has typed."""
    if await store.count_in_minute(f"login:tries:{user}") > TRIES_PER_MINUTE:
        return Refusal(note("That is too many codes. Wait a minute."))
    login = await load(store, "".join(filter(str.isalnum, code[:40])).upper())
    return login if login and not login.owner else Refusal(NO_SUCH_CODE)


async def confirm(judging: Judging, action: LoginAction) -> Verdict:
    services, by = judging.services, action.by
    login, rule = await load(services.store, action.subject), services.policy.callers.get(LOGIN)
    if login and login.owner == by:
        return note("You have confirmed that already.")
    if not login or login.owner:
        return Refusal(NO_SUCH_CODE)
    if refusal := await judging.check_member(by):
        return refusal
    allowed = (rule.requesters or (by,)) if rule else ()
    if not await judging.rosters.apply(lambda roster: roster.includes(allowed, by)):
        return Refusal(note("The policy does not let you log in. Ask an admin."))
    if await services.store.count(logins_of(by)) >= MOST_EACH:
        text = "You have {most} logins, which is the limit. Revoke one first: $command logins"
        return Refusal(note(text, most=MOST_EACH))
    now = services.store.clock()
    login = login.evolve(owner=by, used_at=now, until=now + LIFETIME, wake_at=now + LIFETIME)
    judging.change.save(login)
    judging.change.audit("login.confirmed", now, by, **_details(login))
    text = (
        "The terminal with the code {code} asks as you until {until}. To end that: $command logins"
    )
    told = note(text, code=login.code, until=login.until)
    judging.change.push(PostNote(to=Place(channel=by), note=told))
    return note("You are logged in.")


async def revoke(judging: Judging, action: LoginAction) -> Verdict:
    """Its owner or an admin may. Whoever has the code may turn down one that waits."""
    store, by = judging.services.store, action.by
    if not (login := await load(store, action.subject)):
        return note("That login has ended already.")
    if login.owner and login.owner != by:
        if not await judging.is_admin(by):
            return Refusal(note("Only its owner or an admin can revoke a login."))
        told = note("{by} revoked your login {code}.", by=[by], code=login.code)
        judging.change.push(PostNote(to=Place(channel=login.owner), note=told))
    _end(judging.change, login, store.clock(), by, "revoked" if login.owner else "turned down")
    return note("The login {code} has ended. Its token opens nothing.", code=login.code)


def _end(change: Change, login: Login, now: datetime, by: str | None, cause: str) -> None:
    change.delete(login)
    if by or login.owner:
        change.audit("login.ended", now, by, **_details(login), owner=login.owner, cause=cause)


def _details(login: Login) -> dict[str, Any]:
    return {"login": login.code, "machine": login.machine, "address": login.address}

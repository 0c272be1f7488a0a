"""Checking the OIDC token of a CI job. Only an issuer that the policy names is ever called."""

import asyncio
import hashlib
import json
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

import aiohttp
import jwt
import structlog

from bot.policy.callers import Callers
from bot.requests.callers import ApiError

log = structlog.get_logger()
KEYS_FRESH, KEYS_KEPT, FETCH_GAP = timedelta(hours=1), timedelta(days=1), timedelta(minutes=1)
_TIMEOUT = aiohttp.ClientTimeout(total=5)
_CLAIMS = {
    "repository_id": ("repository_id", "project_id"),
    "actor_id": ("actor_id", "user_id"),
    "repository": ("repository", "project_path"),
    "ref": ("ref_path", "ref"),
    "commit": ("sha",),
    "actor": ("actor", "user_login"),
    "workflow": ("workflow_ref", "ci_config_ref_uri"),
    "environment": ("environment",),
    "event": ("event_name", "pipeline_source"),
}
"""What GitHub and GitLab call each. GitLab's `ref` does not tell a tag from a branch."""


@dataclass(frozen=True)
class Job:
    listed_as: str | None
    """None if the policy does not trust its repository."""
    repository_id: str
    actor_id: str
    facts: dict[str, str]

    @property
    def account(self) -> str:
        """A job on another branch must not find this one's requests, and claim their yes."""
        place = [self.facts.get(name) for name in ("ref", "workflow", "environment", "event")]
        return f"{self.repository_id}/{hashlib.sha256(json.dumps(place).encode()).hexdigest()[:24]}"


@dataclass
class _KeySet:
    keys: dict[str | None, jwt.PyJWK] = field(default_factory=dict)
    fetched_at: datetime | None = None
    tried_at: datetime | None = None
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


class Issuers:
    def __init__(self, clock: Callable[[], datetime]) -> None:
        self._clock = clock
        self._sets: defaultdict[str, _KeySet] = defaultdict(_KeySet)

    async def verify(self, token: str, callers: Callers) -> Job:
        try:
            return await self._verify(token, callers)
        except jwt.PyJWTError as error:
            raise ApiError("unauthorized", f"This OIDC token is not valid: {error}.") from None

    async def _verify(self, token: str, callers: Callers) -> Job:
        if not token.isascii():
            raise jwt.DecodeError("it is not ASCII")
        said = jwt.decode(token, options={"verify_signature": False})
        issuer, facts = str(said.get("iss")).rstrip("/"), _facts(said)
        repository, actor = facts.pop("repository_id", ""), facts.pop("actor_id", "")
        rules = {name: r for name, r in callers.items() if r.repositories and r.issuer == issuer}
        if not rules:
            raise jwt.InvalidIssuerError("the policy's callers do not name its issuer")
        name = next((name for name, rule in rules.items() if repository in rule.repositories), None)
        audience = rules[name or min(rules)].audience
        key = await self._key(issuer, jwt.get_unverified_header(token).get("kid"))
        checks: Any = {"require": ["iat", "exp", "aud"], "strict_aud": True}
        try:
            jwt.decode(token, key, ["RS256"], checks, audience=audience, leeway=30)
        except jwt.InvalidAudienceError as error:
            raise jwt.InvalidAudienceError(f"its audience must be {audience}") from error
        return Job(name, repository, actor, facts)

    async def _key(self, issuer: str, id: str | None) -> jwt.PyJWK:
        known = self._sets[issuer]
        if id not in known.keys or not self._within(known.fetched_at, KEYS_FRESH):
            async with known.lock:
                if not self._within(known.tried_at, FETCH_GAP):
                    known.tried_at = self._clock()
                    if keys := await _fetch_keys(issuer):
                        known.keys, known.fetched_at = keys, known.tried_at
        if id in known.keys and self._within(known.fetched_at, KEYS_KEPT):
            return known.keys[id]
        if known.fetched_at != known.tried_at:
            raise ApiError("unavailable", f"{issuer} did not give its keys; the log says why.")
        raise jwt.InvalidKeyError("its issuer has no such key")

    def _within(self, at: datetime | None, age: timedelta) -> bool:
        return at is not None and self._clock() - at < age


def _facts(claims: dict[str, Any]) -> dict[str, str]:
    given = ((name, next(filter(None, map(claims.get, one)), "")) for name, one in _CLAIMS.items())
    return {name: str(value) for name, value in given if value}


async def _fetch_keys(issuer: str) -> dict[str | None, jwt.PyJWK]:
    async with aiohttp.ClientSession(timeout=_TIMEOUT, trust_env=True) as http:

        async def get(url: str) -> Any:
            async with http.get(url, allow_redirects=False, raise_for_status=True) as response:
                return await response.json(content_type=None)

        try:
            address = (await get(f"{issuer}/.well-known/openid-configuration"))["jwks_uri"]
            if not str(address).startswith(("https://", f"{issuer}/")):
                raise ValueError("its keys are not served over HTTPS")
            return {key.key_id: key for key in jwt.PyJWKSet((await get(address))["keys"]).keys}
        except (aiohttp.ClientError, OSError, ValueError, KeyError, TypeError, jwt.PyJWTError) as e:
            log.warning("oidc.keys_failed", issuer=issuer, cause=repr(e))
            return {}

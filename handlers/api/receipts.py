"""Receipts: the bot's signed word that a call was approved and claimed."""

import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import Any

import jwt
from jwt.algorithms import OKPAlgorithm

from bot.requests import big_calls
from bot.requests.quiet_calls import Allowed
from store.records.asks import Ask
from store.records.quiet_calls import QuietCall
from store.records.requests import Request, Status
from store.signing import SigningKey

LIFE = timedelta(minutes=10)


@dataclass(frozen=True)
class Receipts:
    key: SigningKey
    issuer: str
    call_hash: Callable[[str, Mapping[str, Any], Iterable[tuple[str, str]]], str]
    """The client's own function, so that the two cannot differ."""

    def jwks(self) -> dict[str, Any]:
        jwk = OKPAlgorithm.to_jwk(self.key.private.public_key(), as_dict=True)
        return {"keys": [{**jwk, "kid": self.key.public, "alg": "EdDSA", "use": "sig"}]}

    async def hash_of(self, ask: Ask) -> str:
        files = [(one.name, one.sha256) for one in ask.attachments]
        return await big_calls.work_on(ask, partial(self.call_hash, ask.tool, ask.arguments, files))

    async def of(self, claimed: Request) -> str | None:
        """None for a call that is quiet or not stored whole, unless it asked for one."""
        hash, decision = claimed.origin.call_hash, claimed.decision
        if not decision or (not hash and (claimed.origin.digests or claimed.terms.quiet)):
            return None
        claims = {
            "tool": claimed.ask.tool,
            "call_sha256": hash or await self.hash_of(claimed.ask),
            "how": decision.how,
            "approvers": decision.by,
            "caller": claimed.caller,
            "policy": claimed.terms.policy,
        }
        return self._signed(claimed.id, claimed.opened_at, claims)

    def of_quiet(self, id: str, allowed: Allowed, new: QuietCall) -> str | None:
        """None unless it was claimed as it was asked, and asked for one."""
        if not new.call_hash or new.run.status is not Status.RUNNING:
            return None
        claims = {
            "tool": new.tool,
            "call_sha256": new.call_hash,
            "how": "rule",
            "approvers": [],
            "caller": new.caller,
            "policy": allowed.terms.policy,
        }
        return self._signed(id, new.at, claims)

    def _signed(self, id: str, opened_at: datetime, about: Mapping[str, Any]) -> str:
        now = int(time.time())
        claims = {
            "iss": self.issuer,
            "jti": f"nodgate-{id}-{int(opened_at.timestamp())}",
            "iat": now,
            "exp": now + int(LIFE.total_seconds()),
            "request": id,
            **about,
        }
        return jwt.encode(claims, self.key.private, "EdDSA", headers={"kid": self.key.public})

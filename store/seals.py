"""Signing, storing and reading the seals of the audit trail."""

import hashlib
import json
import secrets
from collections.abc import AsyncIterator
from dataclasses import dataclass
from functools import cached_property

from store import audit, signing
from store.database import Store
from store.records.events import ERASED
from store.records.seals import Seal
from store.signing import SigningKey, TrustedKeys
from store.upgrades import is_unnamed_seal_of, predates_seals

SEALS = "audit:seals"
QUIET = "q"
"""Starts the digest of a quiet call's event, which retention may delete sooner."""
_TURN = "audit:sealing"


@dataclass(frozen=True)
class SignedSeal:
    """An entry of the stream of seals. Nothing in it is true until its signature is checked."""

    id: str
    text: str
    signature: str

    @classmethod
    def of(cls, row: audit.Row) -> "SignedSeal":
        id, fields = row
        return cls(id, fields.get("json", ""), fields.get("signature", ""))

    @cached_property
    def seal(self) -> Seal | None:
        """None if the entry is no seal at all."""
        try:
            seal = Seal.model_validate_json(self.text)
            audit.order(seal.last)
        except ValueError:
            return None
        return seal

    @cached_property
    def hash(self) -> str:
        return hashlib.sha256(f"{self.text}\n{self.signature}".encode()).hexdigest()

    @property
    def number(self) -> int:
        return self.seal.number if self.seal else 0

    @property
    def checkpoint(self) -> str:
        """How the log names it. Through the chain, this stands for all earlier seals too."""
        return f"{self.number}:{self.hash[:32]}"

    def is_trusted(self, prefix: str, keys: TrustedKeys) -> bool:
        signed = signing.message("seal", prefix, self.text)
        if self.seal and self.seal.key:
            return keys.signed(signed, self.signature, self.seal.key)
        return bool(self.seal) and is_unnamed_seal_of(keys.secrets, signed, self.signature)

    def follows(self, previous: "SignedSeal") -> bool:
        if not (self.seal and previous.seal):
            return False
        return (self.seal.previous, self.seal.after) == (previous.hash, previous.seal.last)


def digest(row: audit.Row) -> str:
    """Stands for an event: its ID and every byte of its envelope, and so its payload's hash.

    An event in one part keeps its digest through an erasure, whose signature must then be checked.
    """
    if ERASED in row[1].get("json", "") and (erasure := audit.Stored(*row).erasure):
        return erasure.of
    hash = hashlib.sha256(json.dumps(row, sort_keys=True).encode()).hexdigest()[:32]
    return QUIET + hash if audit.is_quiet(row[1]) else hash


async def newest(store: Store) -> SignedSeal | None:
    row = await audit.newest(store, SEALS)
    return SignedSeal.of(row) if row else None


async def is_stored(store: Store, signed: SignedSeal) -> bool:
    fields = await audit.find(store, SEALS, signed.id)
    return fields is not None and SignedSeal.of((signed.id, fields)) == signed


async def walk(
    store: Store, *, after: str = audit.BEGINNING, last: str = "+"
) -> AsyncIterator[SignedSeal]:
    while rows := await audit.read(store, SEALS, after=after, last=last, count=50):
        for row in rows:
            yield SignedSeal.of(row)
        after = rows[-1][0]


async def has_begun(store: Store) -> bool:
    """Whether there must be a seal."""
    return not predates_seals(await store.call("GET", "format")) or bool(await current_turn(store))


async def current_turn(store: Store) -> str:
    """A value that changes with every seal. Read it before the newest seal, for `append`."""
    return await store.call("GET", _TURN) or ""


async def append(store: Store, seal: Seal, *, key: SigningKey, turn: str) -> bool:
    """Sign and store the seal, unless another replica has stored one since `turn` was read."""
    text = seal.evolve(key=key.public).model_dump_json(exclude_defaults=True)
    signature = key.sign(signing.message("seal", store.prefix, text))
    write = ("XADD", SEALS, "*", "json", text, "signature", signature)
    return await store.swap(_TURN, old=turn, new=secrets.token_hex(8), writes=[write]) == turn


async def trim(store: Store, *, before: int) -> None:
    """Delete the seals that were made before this millisecond, but never the newest."""
    if head := await newest(store):
        await store.call("XTRIM", SEALS, "MINID", min(before, audit.order(head.id)[0]))

"""Erasing from one event so that the trail still verifies.

What is left is signed, together with the hash or digest by which the original was sealed. So an
erasure takes the key, and an event that was changed before or after it still fails.
"""

import json
from typing import Any

from store import seals, signing
from store.audit import Stored
from store.encoding import payload_hash
from store.records.events import ERASED
from store.records.seals import Erased
from store.signing import SigningKey


def signed(row: Stored, left: dict[str, Any], *, id: str, key: SigningKey, prefix: str) -> Stored:
    """The entry with this content. Its salt goes, so that no guess at the original can be tried."""
    left = {name: value for name, value in left.items() if name not in ("salt", ERASED)}
    erasure = Erased(id=id, of=row.hash or seals.digest((row.id, row.fields)), key=key.public)
    erasure = erasure.evolve(signature=key.sign(_message(row, left, erasure, prefix)))
    text = json.dumps(left | {ERASED: erasure.model_dump()}, separators=(",", ":"))
    if row.hash:
        return Stored(row.id, row.fields, text)
    return Stored(row.id, row.fields | {"json": text})


def is_intact(row: Stored, prefix: str) -> bool:
    """Whether a payload has its hash, or else the key that its erasure names has signed it."""
    if not (erasure := row.erasure):
        return not row.hash or payload_hash(row.payload or "") == row.hash
    left = {name: value for name, value in row.content.items() if name != ERASED}
    message = _message(row, left, erasure, prefix)
    return signing.is_signed(message, erasure.signature, erasure.key)


def _message(row: Stored, left: dict[str, Any], erasure: Erased, prefix: str) -> bytes:
    # A payload is bound to its own hash. Or it could be moved under another event's envelope.
    place = row.hash or [row.id, row.fields | {"json": ""}]
    text = json.dumps([erasure.id, erasure.of, place, left], sort_keys=True)
    return signing.message("erasure", prefix, text)

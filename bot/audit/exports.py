"""A period of the trail as a file, which anyone can check with the public key alone.

It is JSON Lines: each seal, then its events as they are stored, and at last a signed statement.
Without that, nobody could tell that the end of the file was cut off.
"""

import asyncio
import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from bot.audit import verifying
from bot.audit.verifying import BrokenTrailError, dated, name_of
from store import audit, seals, signing
from store.audit import Stored, order
from store.database import Store
from store.records.base import Frozen
from store.seals import SignedSeal
from store.signing import SigningKey, TrustedKeys

SEAL_PATIENCE = timedelta(seconds=5)


class Statement(Frozen):
    """The exporter's word that it has verified the trail, and that this is all of that period."""

    prefix: str
    at: datetime
    since: datetime | None
    until: datetime | None
    first: str
    last: str
    """The IDs of its first event, and of its last."""
    events: int
    unsealed: int
    """How many of that period had no seal yet, and are left out."""
    checkpoint: str
    """That of its last seal."""
    keys: list[str]
    """Those that the exporter trusts, beside its own."""
    kept_from: datetime
    quiet_kept_from: datetime
    sha256: str
    """Of all other lines."""


async def export(
    store: Store,
    keys: Sequence[str],
    write: Callable[[str], object],
    since: datetime | None,
    until: datetime | None,
) -> Statement:
    """Write the very entries that verify. The first key signs. Raises BrokenTrailError."""
    first, last, count = await _bounds(store, since, until)
    await _wait_for_seal(store, last)
    start, end = order(first), order(last)
    whole, checkpoint, written = hashlib.sha256(), "", 0

    def add(entry: SignedSeal | Stored) -> None:
        nonlocal checkpoint, written
        line: dict[str, Any]
        if isinstance(entry, Stored):
            if not start <= order(entry.id) <= end:
                return
            line = {"event": entry.id, "fields": entry.fields, "payload": entry.payload}
            written += 1
        elif (seal := entry.seal) and order(seal.last) >= start and order(seal.after) < end:
            line = {"seal": entry.id, "json": entry.text, "signature": entry.signature}
            checkpoint = entry.checkpoint
        else:
            return
        whole.update((text := _line(line)).encode())
        write(text)

    verdict = await verifying.verify(store, keys, since=since, on_checked=add)
    if not (verdict.head and (head := verdict.head.seal)):
        raise BrokenTrailError("There are no seals, so nothing could be proven. Start the bot.")
    statement = Statement(
        prefix=store.prefix,
        at=datetime.now(UTC),
        since=since,
        until=until,
        first=first,
        last=last,
        events=written,
        unsealed=max(0, count - written) if end > order(head.last) else 0,
        checkpoint=checkpoint,
        keys=sorted(TrustedKeys(keys).public),
        kept_from=head.kept_from(store.clock()),
        quiet_kept_from=head.kept_from(store.clock(), quiet=True),
        sha256=whole.hexdigest(),
    )
    key, text = SigningKey(keys[0]), statement.model_dump_json()
    signature = key.sign(signing.message("export", "", text))
    write(_line({"statement": text, "key": key.public, "signature": signature}))
    return statement


def verify(
    lines: Callable[[], Iterable[str]], keys: Sequence[str], checkpoint: str = ""
) -> tuple[Statement, Counter[str]]:
    """Check an export, which is read twice. Also returns how many events each erasure changed."""
    statement = _statement(_parsed(lines()), TrustedKeys(keys))
    reader, whole = _Reader(statement), hashlib.sha256()
    for line in _parsed(lines()):
        if "seal" in line:
            reader.add_seal(SignedSeal(line["seal"], line["json"], line["signature"]))
        elif "event" in line:
            reader.add_event(Stored(line["event"], line["fields"], line["payload"]))
        else:
            continue
        whole.update(_line(line).encode())
        checkpoint = "" if reader.seal and reader.seal.checkpoint == checkpoint else checkpoint
    reader.require_none_missing()
    if whole.hexdigest() != statement.sha256:
        raise BrokenTrailError("The file is not what was exported: lines are missing or changed.")
    if checkpoint:
        raise BrokenTrailError(f"No seal of this period matches the checkpoint {checkpoint}.")
    return statement, reader.erased


class _Reader:
    """Follows an export's lines, to name the first event that differs."""

    def __init__(self, statement: Statement) -> None:
        self._statement, self._keys = statement, TrustedKeys(statement.keys)
        self._waiting: dict[str, str] = {}
        """The digests of the seal's events that have not come yet."""
        self.seal: SignedSeal | None = None
        self.erased: Counter[str] = Counter()

    def add_seal(self, signed: SignedSeal) -> None:
        self.require_none_missing()
        seal, statement = signed.seal, self._statement
        # Only the exporter could check an HMAC. Its statement stands for such a seal.
        if not seal or (seal.key and not signed.is_trusted(statement.prefix, self._keys)):
            raise BrokenTrailError(f"The seal {dated(signed.id)} was changed.")
        if self.seal and not signed.follows(self.seal):
            raise BrokenTrailError(f"A seal before {dated(signed.id)} was removed or replaced.")
        first, last = order(statement.first), order(statement.last)
        self._waiting = {id: hash for id, hash in seal.events.items() if first <= order(id) <= last}
        self.seal = signed

    def add_event(self, row: Stored) -> None:
        if not (digest := self._waiting.pop(row.id, "")):
            raise BrokenTrailError(f"{name_of(row)} was put in, or its seal was removed.")
        if digest != seals.digest((row.id, row.fields)):
            raise BrokenTrailError(f"{name_of(row)} was changed.")
        if not (row.hash and row.payload is None and self._may_be_gone(row.id, digest)):
            verifying.require_content(row, self._statement.prefix, self._keys)
        if row.erasure:
            self.erased[row.erasure.id] += 1

    def require_none_missing(self) -> None:
        for id, digest in self._waiting.items():
            if not self._may_be_gone(id, digest):
                raise BrokenTrailError(f"Event {dated(id)} was removed.")

    def _may_be_gone(self, id: str, digest: str) -> bool:
        is_quiet = digest.startswith(seals.QUIET)
        limit = self._statement.quiet_kept_from if is_quiet else self._statement.kept_from
        return order(id)[0] < audit.millis(limit)


def _statement(lines: Iterable[dict[str, Any]], keys: TrustedKeys) -> Statement:
    found = [line for line in lines if "statement" in line]
    if len(found) != 1:
        raise BrokenTrailError(
            f"An export ends with one signed statement, and this file has {len(found)}. It was cut "
            "off or joined, or `nodgate audit --export` did not write it."
        )
    text, key, signature = found[0]["statement"], found[0]["key"], found[0]["signature"]
    if key not in keys.public:
        raise BrokenTrailError(f"The file is signed with another key: {key[:80]}.")
    if not keys.signed(signing.message("export", "", text), signature, key):
        raise BrokenTrailError("The file's statement was changed.")
    return Statement.model_validate_json(text)


def _parsed(lines: Iterable[str]) -> Iterator[dict[str, Any]]:
    for number, text in enumerate(lines, 1):
        if not text.strip():
            continue
        line = None
        with suppress(ValueError, RecursionError):
            line = json.loads(text)
        # Written just so, or a name that is given twice could show a reader what we did not check.
        if not (_is_line(line) and _line(line).strip() == text.strip()):
            raise BrokenTrailError(f"Line {number} is not one that an export has.")
        yield dict(line or {})


def _is_line(line: Any) -> bool:
    match line:
        case {"event": str(), "fields": dict(fields), "payload": str() | None}:
            return len(line) == 3 and all(isinstance(text, str) for text in fields.values())
        case {"seal": str(), "json": str(), "signature": str()}:
            return len(line) == 3
        case {"statement": str(), "key": str(), "signature": str()}:
            return len(line) == 3
    return False


def _line(value: Any) -> str:
    return json.dumps(value) + "\n"


async def _bounds(
    store: Store, since: datetime | None, until: datetime | None
) -> tuple[str, str, int]:
    """The IDs of the period's first and last event, and how many events it has."""
    first = last = ""
    count = 0
    after, end = await audit.id_range(store, since, until)
    async for page in audit.pages(store, audit.TRAIL, after=after, last=end):
        for row in page:
            if (event := Stored(*row).event) and audit.is_within(event.at, since, until):
                first, last, count = first or row[0], row[0], count + 1
    return first or audit.BEGINNING, last or audit.BEGINNING, count


async def _wait_for_seal(store: Store, id: str) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(SEAL_PATIENCE.total_seconds()):
            while (head := await seals.newest(store)) and head.seal:
                if order(head.seal.last) >= order(id):
                    return
                await asyncio.sleep(0.2)

"""Checking the audit trail against its seals."""

from collections import Counter
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from bot.audit import erased
from bot.text.characters import visible
from store import audit, seals
from store.audit import BEGINNING, TRAIL, Stored, millis, order
from store.database import Store
from store.errors import NodgateError
from store.records.seals import Seal
from store.seals import SignedSeal
from store.signing import TrustedKeys
from store.upgrades import predates_seals

GRACE = timedelta(minutes=1)
"""How long an event may stay unsealed before that is worth a word."""


class BrokenTrailError(NodgateError):
    """The trail is not what was sealed. The message names the first event that differs."""


@dataclass
class Verdict:
    """What was found in a trail that matches its seals."""

    head: SignedSeal | None = None
    intact: int = 0
    before_sealing: int = 0
    """Events that an earlier release wrote, whose seals say nothing of the time before."""
    unsealed: int = 0
    sealed_late: int = 0
    first_late: str = ""
    expired_before: datetime | None = None
    """Set if retention has deleted any sealed events."""
    erased: Counter[str] = field(default_factory=Counter)
    """For each erasure, how many events it was the last to erase from."""


async def verify(
    store: Store,
    keys: Sequence[str],
    *,
    checkpoint: str = "",
    since: datetime | None = None,
    on_checked: Callable[[SignedSeal | Stored], None] = lambda _: None,
) -> Verdict:
    """Check the chain of seals and every event from `since` on. Raises BrokenTrailError.

    `keys` are the secrets and public keys to trust. `on_checked` gets each seal, then its events.
    """
    head = await seals.newest(store)
    start, _ = await audit.id_range(store, since, None)
    if checkpoint:
        await _require_checkpoint(store, checkpoint)
    verifier = _Verifier(store, head, start, TrustedKeys(keys))
    if head:
        await verifier.check_chain(head, on_checked)
    await verifier.check_tail()
    await _require_seals(store, head)
    return verifier.verdict


async def require_whole(store: Store, since: datetime | None, until: datetime | None) -> None:
    """Raise BrokenTrailError if events of that time are missing, changed or unreadable.

    This is for whatever reads the trail. It has no key, so it finds damage, but no careful forgery.
    """
    head = await seals.newest(store)
    start, last = await audit.id_range(store, since, until)
    try:
        await _require_seals(store, head)
        await _Verifier(store, head, start, None).check_stretch(last)
    except BrokenTrailError as error:
        raise BrokenTrailError(
            f"The audit trail is damaged, so this may be incomplete or wrong. {error}"
        ) from error


async def _require_seals(store: Store, head: SignedSeal | None) -> None:
    if not head and await seals.has_begun(store) and not await seals.newest(store):
        raise BrokenTrailError("A bot has sealed this trail, but it has no seals: they were wiped.")


async def _require_checkpoint(store: Store, checkpoint: str) -> None:
    async for signed in seals.walk(store):
        if signed.checkpoint == checkpoint:
            return
    raise BrokenTrailError(
        f"No seal matches the checkpoint {checkpoint}. Unless retention has deleted it, the end of "
        "the trail was cut off or sealed anew. Try earlier checkpoints to see from when."
    )


class _Verifier:
    def __init__(
        self, store: Store, head: SignedSeal | None, start: str, keys: TrustedKeys | None
    ) -> None:
        self._store, self._start, self._keys = store, start, keys
        self._head = head.seal if head else None
        self.verdict = Verdict(head)

    async def check_chain(
        self, head: SignedSeal, on_checked: Callable[[SignedSeal | Stored], None]
    ) -> None:
        previous: SignedSeal | None = None
        covered = BEGINNING
        unproven = ""
        """Where the seals start whose HMAC we cannot check, until a later one vouches for them."""
        async for signed in seals.walk(self._store, last=head.id):
            if signed == head or not self._is_before_start(signed):
                is_trusted = self._keys and signed.is_trusted(self._store.prefix, self._keys)
                if not (seal := signed.seal) or (seal.key and not is_trusted):
                    raise await self._broken(covered, self._why_untrusted(seal))
                await self._check_link(seal, previous, covered)
                if not is_trusted:
                    unproven = unproven or covered
                elif seal.vouches:
                    unproven = ""
                on_checked(signed)
                async for row in self._checked_events(seal, covered):
                    self._count(row, seal)
                    on_checked(row)
            previous, covered = signed, signed.seal.last if signed.seal else covered
        if previous != head:
            raise await self._broken(covered, "its seal was removed or replaced")
        if unproven:
            raise await self._broken(
                unproven,
                "its seal was changed, or is of format 2 and signed with another secret. After a "
                "change of key, add the old secret to NODGATE_OLD_KEYS",
            )

    def _why_untrusted(self, seal: Seal | None) -> str:
        if seal and self._keys and seal.key not in self._keys.public:
            return f"its seal is signed with {unknown_key(seal.key)}"
        return "its seal was changed"

    async def check_stretch(self, last: str) -> None:
        """Like `check_chain` and `check_tail`, but with no signatures, and only up to an ID."""
        previous: SignedSeal | None = None
        covered = BEGINNING
        async for signed in seals.walk(self._store, after=self._start):
            if not signed.seal:
                raise await self._broken(covered, "its seal was changed")
            await self._check_link(signed.seal, previous, covered)
            async for _ in self._checked_events(signed.seal, covered):
                pass
            previous, covered = signed, signed.seal.last
            if last != "+" and order(covered) >= order(last):
                return
        async for row in self._rows(covered, last):
            self._require_intact(row)

    def _is_before_start(self, signed: SignedSeal) -> bool:
        """Such a seal can go unchecked: were this not true of it, the next link would break."""
        seal, start = signed.seal, order(self._start)[0]
        return (max(order(seal.last)[0], millis(seal.at)) if seal else order(signed.id)[0]) < start

    async def check_tail(self) -> None:
        """Count the events that no seal covers yet, and refuse those that one should."""
        overdue = millis(datetime.now(UTC) - GRACE)
        async for row in self._rows(self._head.last if self._head else BEGINNING, "+"):
            self._require_intact(row)
            if not self._head and predates_seals(row.fields.get("format")):
                self.verdict.before_sealing += 1
            elif not self._head:
                raise BrokenTrailError(f"{name_of(row)} has no seal: the seals were deleted.")
            elif order(row.id)[0] < overdue:
                raise BrokenTrailError(
                    f"{name_of(row)} is not sealed. It was put in or its seal was removed, unless "
                    "no bot has run since it was written."
                )
            else:
                self.verdict.unsealed += 1

    async def _check_link(self, seal: Seal, previous: SignedSeal | None, covered: str) -> None:
        if previous and (seal.previous, seal.after) != (previous.hash, covered):
            raise await self._broken(covered, "its seal was removed or replaced")
        if not previous and seal.after != BEGINNING and not self._may_be_gone(seal.after):
            raise BrokenTrailError(
                f"The start of the trail was cut off: the seals up to event {dated(seal.after)} "
                "were removed, though retention keeps them."
            )
        if seal.lost:
            raise await self._broken(
                seal.after,
                f"at {seal.at:%Y-%m-%d %H:%M} UTC the bot found the seal {seal.lost} gone, and "
                "sealed what was left. Seals were deleted, or Redis lost writes",
            )
        if seal.trimmed_at and seal.trimmed_at > self._store.clock() + GRACE:
            before = seal.trimmed_before or seal.quiet_trimmed_before
            raise BrokenTrailError(
                f"Events before {before:%Y-%m-%d %H:%M} UTC were removed too early: "
                "the clock in Redis had been put forward."
            )

    async def _checked_events(self, seal: Seal, covered: str) -> AsyncIterator[Stored]:
        waiting = list(reversed(seal.events))
        async for row in self._rows(covered, seal.last):
            while waiting and order(waiting[-1]) < order(row.id):
                self._missing(waiting.pop(), seal)
            if not waiting or waiting[-1] != row.id:
                raise BrokenTrailError(f"{name_of(row)} was put in.")
            if seal.events[waiting.pop()] != seals.digest((row.id, row.fields)):
                raise BrokenTrailError(f"{name_of(row)} was changed.")
            self._require_intact(row)
            yield row
        for id in reversed(waiting):
            self._missing(id, seal)

    def _count(self, row: Stored, seal: Seal) -> None:
        id, verdict = row.id, self.verdict
        if order(id) <= order(seal.began_after):
            if not predates_seals(row.fields.get("format")):
                raise BrokenTrailError(
                    f"{name_of(row)} had lost its seal when sealing began anew, at "
                    f"{seal.began_at:%Y-%m-%d %H:%M} UTC: the seals were deleted."
                )
            verdict.before_sealing += not row.erasure
            return
        verdict.intact += not row.erasure
        if order(id)[0] < millis(seal.at - GRACE):
            verdict.sealed_late += 1
            verdict.first_late = verdict.first_late or dated(id)

    def _require_intact(self, row: Stored) -> None:
        if row.hash and row.payload is None:
            if not self._may_be_gone(row.id, quiet=audit.is_quiet(row.fields)):
                raise BrokenTrailError(f"{name_of(row)} has lost its payload.")
        else:
            require_content(row, self._store.prefix, self._keys)
        if row.erasure:
            self.verdict.erased[row.erasure.id] += 1

    def _missing(self, id: str, seal: Seal) -> None:
        if not self._may_be_gone(id, quiet=seal.events[id].startswith(seals.QUIET)):
            raise BrokenTrailError(f"Event {dated(id)} was removed.")

    def _may_be_gone(self, id: str, *, quiet: bool = False) -> bool:
        if order(id) <= order(self._start):
            return True
        if not self._head:
            return False
        limit = self._head.kept_from(self._store.clock(), quiet=quiet)
        if not quiet:
            self.verdict.expired_before = limit
        return order(id)[0] < millis(limit)

    async def _rows(self, after: str, last: str) -> AsyncIterator[Stored]:
        after = max(after, self._start, key=order)
        async for page in audit.pages(self._store, TRAIL, after=after, last=last):
            for row in await audit.with_payloads(self._store, page):
                yield row

    async def _broken(self, after: str, why: str) -> BrokenTrailError:
        rows = await audit.read(self._store, TRAIL, after=after, count=1)
        subject = name_of(Stored(*rows[0])) if rows else f"What came after event {dated(after)}"
        return BrokenTrailError(f"{subject} cannot be proven: {why}.")


def require_content(row: Stored, prefix: str, keys: TrustedKeys | None) -> None:
    """Raise unless an entry holds what its digest stands for, or what a trusted key left of it.

    Without `keys`, an erasure by any key passes.
    """
    if row.erasure and keys and row.erasure.key not in keys.public:
        raise BrokenTrailError(
            f"{name_of(row)} was erased from with {unknown_key(row.erasure.key)}."
        )
    if not erased.is_intact(row, prefix):
        raise BrokenTrailError(f"{name_of(row)} was changed.")
    if not row.event:
        raise BrokenTrailError(f"Event {dated(row.id)} cannot be read.")


def unknown_key(key: str) -> str:
    return (
        f"the key {visible(key)}, which you have not given. If the bot's log shows that it had "
        "this key (audit.key), add it to NODGATE_OLD_KEYS. Otherwise it is a forger's"
    )


def name_of(row: Stored) -> str:
    event = row.event
    what = " of ".join(filter(None, (event.event, event.request))) if event else "unreadable"
    return f"Event {dated(row.id)}, {visible(what)},"


def dated(id: str) -> str:
    try:
        return f"{id} ({datetime.fromtimestamp(order(id)[0] / 1000, UTC):%Y-%m-%d %H:%M:%S} UTC)"
    except (ValueError, OverflowError):
        return id

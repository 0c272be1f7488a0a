"""Sealing new events. Every replica does it, apart from the commits that write them."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

import structlog

from store import audit, seals
from store.database import Store
from store.records.seals import Seal
from store.seals import SignedSeal
from store.signing import SigningKey, TrustedKeys

log = structlog.get_logger()
_NEEDED = {name for name, field in Seal.model_fields.items() if field.is_required()}


class Sealer:
    def __init__(
        self,
        store: Store,
        *,
        key: str,
        old_keys: Sequence[str] = (),
        retention: timedelta,
        quiet_retention: timedelta | None = None,
    ) -> None:
        self._store, self._key = store, SigningKey(key)
        self._trusted = TrustedKeys([key, *old_keys])
        log.info("audit.key", public_key=self._key.public)
        self._checked: SignedSeal | None = None
        """All seals up to this one are of trusted keys."""
        self._retention, self._quiet_retention = retention, quiet_retention
        self._seen: SignedSeal | None = None
        """The newest seal so far. Only this memory, and the log, can tell that it has gone."""

    async def seal(self, **trimmed: datetime) -> bool:
        """Seal the next page of events, if there are any. Returns whether more may wait.

        `trimmed` has the seal's fields that say how far retention has deleted by now.
        """
        store = self._store
        turn = await seals.current_turn(store)
        head = await seals.newest(store)
        lost = await self._lost_checkpoint(head)
        is_new_key = not self._seen and head and head.seal and head.seal.key != self._key.public
        if not lost:
            self._remember(head)
        seal = await self._follower_of(head)
        if not (head or lost) and await seals.has_begun(store):
            lost = "1"  # Every seal was wiped.
        rows = await audit.read(store, audit.TRAIL, after=seal.after)
        if not (rows or lost or trimmed or is_new_key or seal.number == 1):
            return False
        has_hmac = head and head.seal and not head.seal.key
        seal = seal.evolve(vouches=bool(head and has_hmac and await self._are_all_trusted(head)))
        seal = seal.evolve(events={row[0]: seals.digest(row) for row in rows}, lost=lost)
        for name, before in trimmed.items():
            latest = max(before, getattr(seal, name) or before)
            seal = seal.evolve(**{name: latest}, trimmed_at=store.clock())
        if not await seals.append(store, seal, key=self._key, turn=turn):
            return True
        if lost:
            log.error("audit.seal_lost", checkpoint=lost)
        self._remember(await seals.newest(store))
        return len(rows) == audit.PAGE

    async def trim(self) -> bool:
        """Delete a page of old events, and seal the fact that it was retention that did.

        Returns whether more may wait.
        """
        store, before = self._store, self._store.clock() - self._retention
        if count := await audit.trim(store, before=before):
            await self.seal(trimmed_before=before)
        if count == audit.PAGE:
            return True
        await seals.trim(store, before=audit.millis(before))
        if not self._quiet_retention:
            return False
        before = store.clock() - self._quiet_retention
        if count := await audit.trim_quiet(store, before=before):
            await self.seal(quiet_trimmed_before=before)
        return count == audit.PAGE

    async def _follower_of(self, head: SignedSeal | None) -> Seal:
        """The next seal, as yet without events."""
        now = datetime.now(UTC)
        if head and (seal := head.seal):
            if not self._is_trusted(head):
                # Signing what anyone may have written would excuse the events that they delete.
                seal = Seal(**seal.model_dump(include=_NEEDED))
            return seal.evolve(
                number=seal.number + 1,
                previous=head.hash,
                at=now,
                after=seal.last,
                retention=self._retention,
                quiet_retention=self._quiet_retention,
            )
        last = await audit.newest(self._store, audit.TRAIL)
        return Seal(
            number=1,
            previous="",
            at=now,
            after=audit.BEGINNING,
            events={},
            began_at=now,
            began_after=last[0] if last else audit.BEGINNING,
            retention=self._retention,
            quiet_retention=self._quiet_retention,
        )

    async def _are_all_trusted(self, head: SignedSeal) -> bool:
        """Whether the chain is whole up to the head, and made with the keys that we were given."""
        after = self._checked.id if self._checked else audit.BEGINNING
        async for signed in seals.walk(self._store, after=after, last=head.id):
            if not (signed.seal and self._is_trusted(signed)):
                return False
            if not (
                signed.follows(self._checked) if self._checked else self._is_first(signed.seal)
            ):
                return False
            self._checked = signed
        return self._checked == head

    def _is_first(self, seal: Seal) -> bool:
        """Whether all events before this seal's are past retention."""
        return audit.order(seal.after)[0] < audit.millis(self._store.clock() - self._retention)

    def _is_trusted(self, signed: SignedSeal) -> bool:
        return signed.is_trusted(self._store.prefix, self._trusted)

    async def _lost_checkpoint(self, head: SignedSeal | None) -> str:
        """That of the last seal seen, if it is gone or an earlier one was put after it."""
        seen = self._seen
        if not seen or seen == head:
            return ""
        if head and head.number > seen.number:
            expired = audit.order(seen.id)[0] < audit.millis(datetime.now(UTC) - self._retention)
            if expired or await seals.is_stored(self._store, seen):
                return ""
        return seen.checkpoint

    def _remember(self, head: SignedSeal | None) -> None:
        """Log each new head, whoever made it, since its maker may have died before it could."""
        if head and head != self._seen and head.seal and self._is_trusted(head):
            log.info("audit.checkpoint", checkpoint=head.checkpoint, last_event=head.seal.last)
        elif head and head.seal and not self._seen:
            log.warning("audit.unknown_key", key=head.seal.key, advice="See NODGATE_OLD_KEYS.")
        self._seen = head

"""Sealing new events. Every replica does it, apart from the commits that write them."""

from datetime import UTC, datetime, timedelta

import structlog

from store import audit, seals
from store.database import Store
from store.records.seals import Seal
from store.seals import SignedSeal

log = structlog.get_logger()
_NEEDED = {name for name, field in Seal.model_fields.items() if field.is_required()}


class Sealer:
    def __init__(
        self,
        store: Store,
        *,
        key: str,
        retention: timedelta,
        quiet_retention: timedelta | None = None,
    ) -> None:
        self._store, self._key = store, key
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
        if not lost:
            self._remember(head)
        seal = await self._follower_of(head)
        if not (head or lost) and await seals.has_begun(store):
            lost = "1"  # Every seal was wiped.
        rows = await audit.read(store, audit.TRAIL, after=seal.after)
        if not (rows or lost or trimmed or seal.number == 1):
            return False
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
            if not head.is_signed(self._store, self._key):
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
        if head and head != self._seen and head.seal and head.is_signed(self._store, self._key):
            log.info("audit.checkpoint", checkpoint=head.checkpoint, last_event=head.seal.last)
        self._seen = head

"""Some records as they all were at one instant."""

from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar

from store.records.base import Record
from store.records.losses import Loss
from store.records.pause import Pause

R = TypeVar("R", bound=Record)
Key = tuple[type[Record], str]
PAUSE: Key = (Pause, Pause().id)
LOSS: Key = (Loss, Loss().id)
_NO_PAUSE, _NO_LOSS = Pause(), Loss()


@dataclass(frozen=True)
class Snapshot:
    now: datetime
    records: dict[Key, Record]
    run: str = ""
    """Redis's `run_id`, if it was loaded with LOSS and Redis tells."""

    @property
    def loss(self) -> Loss:
        """For a snapshot that was loaded with LOSS."""
        return self.get(Loss, LOSS[1]) or _NO_LOSS

    @property
    def pause(self) -> Pause:
        """For a snapshot that was loaded with PAUSE."""
        return self.get(Pause, PAUSE[1]) or _NO_PAUSE

    def get(self, kind: type[R], id: str) -> R | None:
        record = self.records.get((kind, id))
        return record if isinstance(record, kind) else None

    def all(self, kind: type[R]) -> list[R]:
        """Those that exist, in the order they were asked for."""
        return [record for record in self.records.values() if isinstance(record, kind)]

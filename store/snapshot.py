"""Some records as they all were at one instant."""

from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar

from store.base import Record

R = TypeVar("R", bound=Record)
Key = tuple[type[Record], str]


@dataclass(frozen=True)
class Snapshot:
    now: datetime
    records: dict[Key, Record]

    def get(self, kind: type[R], id: str) -> R | None:
        record = self.records.get((kind, id))
        return record if isinstance(record, kind) else None

    def all(self, kind: type[R]) -> list[R]:
        """Those that exist, in the order they were asked for."""
        return [record for record in self.records.values() if isinstance(record, kind)]

"""What all stored values share."""

from datetime import datetime
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, Field

FORMAT = 1
"""The version of everything stored. Defaults are left out of the JSON, so they are part of it."""


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    def evolve(self, **changes: Any) -> Self:
        """A copy with some fields changed."""
        return self.model_copy(update=changes)


class Record(Frozen):
    """A value with a key of its own. It can be saved only over the version that was loaded."""

    table: ClassVar[str]

    id: str
    wake_at: datetime | None = None
    """The record's timer: when it must next be looked at, be it only to retire it."""
    version: int = Field(default=0, exclude=True)
    listed: dict[str, int] = Field(default={}, exclude=True)
    """Its indexes when it was loaded."""

    def indexes(self) -> dict[str, int]:
        """The sorted indexes that list this record, each with its score."""
        return {}


class Place(Frozen):
    """A channel, or a thread in it. A user's ID as the channel stands for their DM."""

    channel: str
    thread_ts: str | None = None


def micros(instant: datetime) -> int:
    """An instant as a score in an index."""
    return round(instant.timestamp() * 1_000_000)

"""What all stored values share."""

from datetime import datetime
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, Field

FORMAT = 3
"""The version of everything stored. Defaults are left out of the JSON, so they are part of it.

A new field needs no new format, unless a replica that ignored it could approve or run too much.
"""


class Frozen(BaseModel):
    """An immutable value. It keeps the fields that a later release stored and it does not know."""

    model_config = ConfigDict(frozen=True, extra="allow")

    def evolve(self, **changes: Any) -> Self:
        """Make a copy with some fields changed. Raises for an unknown field or a wrong type."""
        kind = type(self)
        if unknown := changes.keys() - self.__dict__.keys():
            raise TypeError(f"{kind.__name__} has no field {min(unknown)!r}.")
        return kind.model_validate({**self.__dict__, **(self.model_extra or {}), **changes})


class Record(Frozen):
    """A value with a key of its own. It can be saved only over the version that was loaded."""

    table: ClassVar[str]

    id: str
    wake_at: datetime | None = None
    """The record's timer: when it must next be looked at, be it only to retire it."""
    checked_for: datetime | None = None
    """The latest possible loss of writes, by its `before`, that it has been checked for."""
    version: int = Field(default=0, exclude=True)
    listed: dict[str, int] = Field(default_factory=dict, exclude=True)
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

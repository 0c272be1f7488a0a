"""When Redis last lost writes, or may have."""

from datetime import datetime
from typing import Literal

from store.records.base import Frozen, Record
from store.records.entries import Entry


class StopMark(Frozen):
    """Where Slack keeps the proof of an orderly stop, which `StopMarks` explains."""

    channel: str
    id: str


class Loss(Record):
    table = "loss"

    id: str = "latest"
    run: str = ""
    """The `run_id` of the Redis for which this is up to date. Empty if Redis hides it."""
    after: datetime | None = None
    """The last sign of life in the data that was left."""
    before: datetime | None = None
    """When it was noticed. What began earlier may have gone further than Redis knows."""
    proven_before: datetime | None = None
    """The same, for the latest loss that is certain."""
    totals_before: datetime | None = None
    """The same, for the latest that may have taken from totals, until an admin accepts those."""
    keys_before: datetime | None = None
    """Likewise, for the keys of callers."""
    stop: StopMark | None = None
    """Set from an orderly stop of the last replica until the next start."""
    key: str = ""
    """Tells which signing key the totals were named with. Under another, they are as if lost."""

    def doubts(self, began: datetime, checked: datetime | None = None) -> bool:
        """Whether something has yet to be checked against Slack."""
        return self.before is not None and (checked or began) < self.before

    def is_proven_for(self, began: datetime, checked: datetime | None = None) -> bool:
        return self.proven_before is not None and (checked or began) < self.proven_before


class CheckAfterLoss(Entry, kind="check", lane="timers:check:{index}"):
    """Check what an index lists against Slack, from a score on."""

    index: Literal["grants", "logins", "absences", "approved", "pending"]
    start: int | None = None


class ReportLoss(Entry, kind="loss", lane="timers:loss"):
    """Tell the admins of a loss."""

    is_certain: bool = True

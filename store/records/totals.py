"""How much a limit has let pass in its window."""

from datetime import datetime, timedelta
from decimal import Decimal

from store.records.base import Frozen, Record, micros
from store.records.entries import Entry


class Charge(Frozen):
    """What one call counts against one limit."""

    total: str
    """The ID of its total: that of the limit, and then a digest of its `by` value."""
    rule: str
    most: Decimal
    per: timedelta
    sum: str = ""
    by: str = ""
    """Both as the policy writes them."""
    amount: Decimal | None = None
    """None if it is negative or cannot be read, or if its `by` value cannot."""
    used: Decimal | None = Decimal(0)
    """Without this call. None if Redis may have lost writes in the window."""

    @property
    def fits(self) -> bool:
        return not (self.amount is None or self.used is None or self.used + self.amount > self.most)


def totals_of(limit: str) -> str:
    """The index of a limit's totals that are in use, the fullest first."""
    return f"totals:{limit}"


def uses_of(total: str) -> str:
    """The index of a total's uses, by when each leaves the window."""
    return f"uses:{total}"


class Total(Record):
    """The sum of its uses. Its timer is due when the oldest leaves the window."""

    table = "total"

    used: Decimal = Decimal(0)
    counted: int = 0
    """How many uses it has had since it was last empty."""

    def indexes(self) -> dict[str, int]:
        limit = self.id.partition(":")[0]
        return {totals_of(limit): -int(self.used * 10**9)} if self.counted else {}


class Use(Record):
    """One approved amount. Its ID is its total's, and then that total's `counted`.

    So two changes that both found a total empty collide, even if it was retired between them.
    """

    table = "use"

    request: str
    amount: Decimal
    until: datetime

    @property
    def total(self) -> str:
        return self.id.rpartition(":")[0]

    def indexes(self) -> dict[str, int]:
        return {uses_of(self.total): micros(self.until)}


class GiveBack(Entry, kind="give_back", lane="timers:give_back:{request}"):
    """A request that was counted has certainly not run."""

    request: str
    uses: tuple[str, ...]

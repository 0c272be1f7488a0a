"""The switch by which an admin keeps gated tools from starting."""

from datetime import datetime
from fnmatch import fnmatchcase

from store.records.base import Frozen, Record


class Paused(Frozen):
    """One admin's pause."""

    by: str
    tools: tuple[str, ...] = ()
    """Names and patterns. Without any, it is of all gated tools."""
    until: datetime | None = None
    reason: str = ""
    doubted: tuple[str, ...] = ()
    """Words that may have been meant as tools. Its admin can narrow it to them."""

    def covers(self, tool: str) -> bool:
        return not self.tools or any(fnmatchcase(tool, pattern) for pattern in self.tools)

    def includes(self, other: "Paused") -> bool:
        """Whether it holds all that the other does, for at least as long."""
        if self.doubted:  # It may yet be narrowed, so it takes no other's place.
            return self == other
        lasts = not self.until or (other.until is not None and other.until <= self.until)
        return lasts and all(map(self.covers, other.tools or ("*",)))


class Pause(Record):
    """Its timer is due when the first of its pauses ends."""

    table = "pause"

    id: str = "all"
    pauses: tuple[Paused, ...] = ()
    at: datetime | None = None
    """When an admin last asked for one. A resume that was asked for earlier ends none."""

    def in_force(self, now: datetime) -> tuple[Paused, ...]:
        return tuple(one for one in self.pauses if not one.until or now < one.until)

    def on(self, tool: str, now: datetime) -> Paused | None:
        """The pause that holds a tool for longest."""
        if not self.pauses:
            return None
        holding = (one for one in self.in_force(now) if one.covers(tool))
        return max(holding, key=lambda one: (not one.until, one.until or now), default=None)

    def having(self, *pauses: Paused) -> "Pause":
        ends = (one.until for one in pauses if one.until)
        return self.evolve(pauses=pauses, wake_at=min(ends, default=None))

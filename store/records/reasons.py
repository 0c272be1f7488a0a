"""Why people were asked about a request."""

from typing import Literal

from store.records.base import Frozen


class Reason(Frozen):
    people: tuple[str, ...] = ()
    how: Literal["rule", "admin", "added", "reassigned"] = "rule"
    """Its rule names them, its ladder has reached the admins, or an admin brought them in."""
    through: str
    """The principal that stands for them, or for the one whom they cover."""
    stage: int = 0
    rung: int = 0
    covering: str = ""

"""What a check of the set-up finds."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    """A problem that start-up or `nodgate check` found. A fatal one stops the start."""

    problem: str
    fatal: bool = False

"""One erasure: what it is about, and what it has found."""

from collections import Counter
from dataclasses import dataclass, field

from bot.erasing.subject import Subject
from store.database import Store
from store.signing import SigningKey, TrustedKeys


@dataclass
class Findings:
    places: Counter[str] = field(default_factory=Counter)
    """How many values hold it, by the start of their keys' names."""
    cancelled: set[str] = field(default_factory=set)
    """Requests."""
    forgotten: set[str] = field(default_factory=set)
    """Threads whose sessions go whole."""
    left: dict[str, str] = field(default_factory=dict)
    """What still holds it afterwards, and why."""


@dataclass(frozen=True)
class Erasure:
    id: str
    store: Store
    subject: Subject
    key: SigningKey
    trusted: TrustedKeys
    operator: str
    acts: bool = False
    """Without it, nothing is written."""
    found: Findings = field(default_factory=Findings)

"""Reading what an earlier format stored. It is written in today's format when it next changes."""

from collections.abc import Callable
from typing import Any

from store.errors import NewerFormatError
from store.records.actions import BY_VERB
from store.records.base import FORMAT

Json = dict[str, Any]
Upgrade = Callable[[str, Json], tuple[str, Json]]
"""Takes and gives a record's table or an entry's kind, and its fields."""


def refuse_newer(stored_format: str | int) -> None:
    if int(stored_format) > FORMAT:
        raise NewerFormatError(
            f"Redis holds data in format {stored_format}, and this nodgate reads up to {FORMAT}; "
            "upgrade nodgate."
        )


def upgrade(stored_format: str, name: str, fields: Json) -> tuple[str, Json]:
    """Bring a record or an entry to today's format. Raises NewerFormatError."""
    refuse_newer(stored_format)
    for older in range(int(stored_format), FORMAT):
        name, fields = _FROM[older](name, fields)
    return name, fields


def _from_format_1(name: str, fields: Json) -> tuple[str, Json]:
    if name == "action":
        kind = BY_VERB[fields["verb"]]
        return kind.kind, {key: fields[key] for key in fields.keys() & kind.model_fields.keys()}
    return name, fields


_FROM: dict[int, Upgrade] = {1: _from_format_1}

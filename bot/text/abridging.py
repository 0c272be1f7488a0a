"""Arguments of any size in a few bytes, with a digest in place of what is long."""

import hashlib
import re

from pydantic import JsonValue
from pydantic_core import to_json

from bot.text.redaction import MASK
from store.records.asks import Arguments

_DIGEST = re.compile(r"\[\d+ bytes, sha256 [0-9a-f]{16}\]")
_DIGEST_SIZE = 48
"""The most that one takes as JSON."""
REST = "…"
"""The name of the digest of those arguments for which there is no room at all."""


def abridged(arguments: Arguments, room: int) -> Arguments:
    """Fit them into about `room` bytes of JSON. The shortest values stay whole.

    Mask them first: a digest would let a guess at a secret be checked.
    """
    sizes = {name: len(to_json({name: value})) for name, value in arguments.items()}
    if sum(sizes.values()) <= room:
        return arguments
    kept: Arguments = {}
    for number, name in enumerate(sorted(sizes, key=sizes.__getitem__)):
        least = len(to_json(name)) + _DIGEST_SIZE
        if min(sizes[name], least) > room:
            break
        spare = room - least * (len(sizes) - number - 1)
        is_whole = sizes[name] <= max(least, spare)
        kept[name] = arguments[name] if is_whole else _digest(arguments[name], spare - least)
        room -= len(to_json({name: kept[name]}))
    rest = {name: value for name, value in arguments.items() if name not in kept}
    in_order = {name: kept[name] for name in arguments if name in kept}
    return in_order | ({REST: _digest(rest, 0)} if rest else {})


def is_abridged(value: JsonValue) -> bool:
    return bool(_DIGEST.search(to_json(value).decode()))


def what_is_lost(value: JsonValue) -> str:
    """Why something that was kept of a call may have been anything, if it may."""
    if is_abridged(value):
        return "only a digest of a value is kept"
    return "a value is masked" if MASK in to_json(value).decode() else ""


def _digest(value: JsonValue, room: int) -> str:
    """For a text it is that of `sha256sum`, and follows as much of its start as there is room."""
    data = value.encode() if isinstance(value, str) else to_json(value)
    start = value[: max(0, min(room, 60))] if isinstance(value, str) else ""
    while start and len(to_json(start)) > room:
        start = start[:-1]
    return f"{start}[{len(data)} bytes, sha256 {hashlib.sha256(data).hexdigest()[:16]}]"

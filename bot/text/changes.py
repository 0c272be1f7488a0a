"""The files and counts of a diff, in words."""

from collections.abc import Sequence

from store.records.facts import FileDiff

_CHANGES = {"write": " (whole file)", "add": " (new)", "delete": " (deleted)"}


def total(files: Sequence[FileDiff]) -> str:
    """Such as "2 files, +40 -12"."""
    counts = _counts(sum(one.added for one in files), sum(one.removed for one in files))
    return ", ".join(filter(None, [counted(len(files), "file"), counts]))


def of_file(file: FileDiff) -> str:
    """Such as "src/a.py (new) +3"."""
    change = f" → {file.moved_to}" if file.moved_to else _CHANGES.get(file.change, "")
    return f"{file.path}{change} {_counts(file.added, file.removed)}".rstrip()


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _counts(added: int, removed: int) -> str:
    both = (("+", added), ("-", removed))
    return " ".join(f"{sign}{count:,}" for sign, count in both if count)

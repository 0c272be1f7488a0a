"""Noticing, in a call, that a rule misspells an argument of a tool whose schema is not known."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import regex
from pydantic import JsonValue

from bot.policy.conditions import Condition
from store.records.asks import Arguments

_NO_GAPS = str.maketrans("", "", "-_ ")


@dataclass(frozen=True)
class Misspelling:
    written: str
    """A name in the policy, which the call lacks."""
    near: tuple[str, ...]
    """What the call has instead, if anything is close to it."""


def in_redact(names: Collection[str], arguments: Arguments) -> Iterator[Misspelling]:
    """Each of these names and paths that masks nothing in the call."""
    paths = (
        [".".join(path).casefold().split(".") for path in set(_paths(arguments))] if names else []
    )
    for name in names:
        parts = name.casefold().split(".")
        ends = {tuple(path[-len(parts) :]) for path in paths if len(path) >= len(parts)}
        if tuple(parts) not in ends:
            near = (".".join(end) for end in ends if all(map(is_near, parts, end)))
            yield Misspelling(name, tuple(sorted(near)))


def in_condition(when: Condition, arguments: Arguments) -> Iterator[Misspelling]:
    """Each argument or field that it names and the call lacks, if the call has a near miss."""
    read = [arguments[name] for name in when.arguments if name in arguments]
    inner = {path[-1] for path in _paths(read)}
    for names, keys in ((when.arguments, set(arguments)), (when.text.fields(), inner)):
        for name in names:
            near = sorted(key for key in keys.difference(names) if is_near(name, key))
            if near and name not in keys:
                yield Misspelling(name, tuple(near))


def _paths(value: JsonValue, path: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield (*path, key)
            yield from _paths(item, (*path, key))
    elif isinstance(value, list):
        for item in value:
            yield from _paths(item, path)


def is_near(name: str, key: str) -> bool:
    """Whether they differ by one slip of the keyboard, or two if long, beside case and dashes.

    difflib is too generous for this: "comment" would mask "command", and "account" "amount". And
    with another first letter it is mostly another word, as "mode" is beside "code".
    """
    name, key = (word.casefold().translate(_NO_GAPS) for word in (name, key))
    longest, is_shuffled = max(len(name), len(key)), sorted(name) == sorted(key)
    slips = 2 if longest >= 10 or is_shuffled else int(longest >= 4)
    may_be = name[:1] == key[:1] or is_shuffled or name[1:] == key or name == key[1:]
    if not may_be or abs(len(name) - len(key)) > slips:
        return False
    return bool(regex.fullmatch(f"(?:{regex.escape(name)}){{e<={slips}}}", key))

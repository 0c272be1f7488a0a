"""Noticing, in a call, that a rule misspells an argument of a tool whose schema is not known."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import regex
from pydantic import JsonValue

from bot.policy.conditions import Condition
from store.records.asks import Arguments


@dataclass(frozen=True)
class Misspelling:
    written: str
    """A name in the policy, which the call lacks."""
    near: tuple[str, ...]
    """What the call has instead, if anything is close to it."""


def in_redact(names: Iterable[str], arguments: Arguments) -> Iterator[Misspelling]:
    """Each of these names and paths that masks nothing in the call."""
    for name in names:
        parts = name.casefold().split(".")
        paths = (".".join(path).casefold().split(".") for path in _paths(arguments))
        ends = {tuple(path[-len(parts) :]) for path in paths if len(path) >= len(parts)}
        if tuple(parts) not in ends:
            near = (".".join(end) for end in ends if all(map(_is_near, parts, end)))
            yield Misspelling(name, tuple(sorted(near)))


def in_condition(when: Condition, arguments: Arguments) -> Iterator[Misspelling]:
    """Each argument or field that it names and the call lacks, if the call has a near miss."""
    read = [arguments[name] for name in when.arguments if name in arguments]
    inner = {path[-1] for path in _paths(read)}
    for names, keys in ((when.arguments, set(arguments)), (when.text.fields(), inner)):
        for name in names:
            near = sorted(key for key in keys.difference(names) if _is_near(name, key))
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


def _is_near(name: str, key: str) -> bool:
    """Whether they differ by one slip of the keyboard, or two if long, beside case and dashes.

    difflib is too generous for this: "comment" would mask "command", and "account" "amount".
    """
    name, key = (re.sub(r"[-_ ]", "", word.casefold()) for word in (name, key))
    longest = max(len(name), len(key))
    slips = 2 if longest >= 10 or sorted(name) == sorted(key) else int(longest >= 4)
    return bool(regex.fullmatch(f"(?:{regex.escape(name)}){{e<={slips}}}", key))

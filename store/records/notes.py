"""A sentence for people, kept apart from its values so that no value can become markup."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from string import Formatter

from store.records.base import Frozen
from store.text import storable

COMMAND = "/approvals"
Part = str | datetime | tuple[str, ...]
"""Literal text, an instant, or the IDs of some people or groups."""


class Note(Frozen):
    template: str
    texts: dict[str, str] = {}
    times: dict[str, datetime] = {}
    people: dict[str, tuple[str, ...]] = {}

    def parts(self, command: str = COMMAND) -> Iterator[Part]:
        values: dict[str, Part] = {**self.texts, **self.times, **self.people}
        for literal, name, _, _ in Formatter().parse(self.template):
            yield literal.replace("$command", command)
            if name:
                yield values[name]

    def __str__(self) -> str:
        return "".join(_plain(part) for part in self.parts())


def note(template: str, /, **values: str | int | datetime | Iterable[str]) -> Note:
    """Fill a template of ours. A collection of strings stands for people.

    `$command` in the template becomes the slash command's name.
    """
    texts, times, people = {}, {}, {}
    for name, value in values.items():
        if isinstance(value, str | int):
            texts[name] = storable(str(value))
        elif isinstance(value, datetime):
            times[name] = value
        else:
            people[name] = tuple(value)
    return Note(template=template, texts=texts, times=times, people=people)


def _plain(part: Part) -> str:
    if isinstance(part, datetime):
        return f"{part:%Y-%m-%d %H:%M} UTC"
    return part if isinstance(part, str) else ", ".join(part)

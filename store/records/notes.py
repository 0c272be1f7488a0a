"""A sentence for people, kept apart from its values so that no value can become markup."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from enum import Enum
from string import Formatter

from pydantic import Field

from store.records.base import Frozen
from store.text import storable

COMMAND = "/approvals"
Part = str | datetime | tuple[str, ...]
"""Literal text, an instant, or the IDs of some people or groups."""
HIDDEN = "[hidden here]"


class Public(str):
    """A value that people of another organisation may read, or in whose place they read another.

    They read no other text of a note, so a new note hides its values unless it says otherwise.
    """

    outside: str

    def __new__(cls, text: str, outside: str | None = None) -> "Public":
        made = super().__new__(cls, text)
        made.outside = text if outside is None else outside
        return made


class Note(Frozen):
    template: str
    texts: dict[str, str] = Field(default_factory=dict)
    times: dict[str, datetime] = Field(default_factory=dict)
    people: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    outside: dict[str, str] = Field(default_factory=dict)
    """What people of another organisation read for each text. The other texts are hidden."""

    def for_outsiders(self) -> "Note":
        return self.evolve(texts={name: self.outside.get(name, HIDDEN) for name in self.texts})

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

    `$command` in the template becomes the slash command's name. Outsiders read the template,
    its people and times, and of its texts only counts, states, the `id` and what is `Public`.
    """
    texts, times, people, outside = {}, {}, {}, {}
    for name, value in values.items():
        if isinstance(value, str | int):
            texts[name] = storable(str(value))
            if isinstance(value, Public | int | Enum) or name == "id":
                outside[name] = (
                    storable(value.outside) if isinstance(value, Public) else texts[name]
                )
        elif isinstance(value, datetime):
            times[name] = value
        else:
            people[name] = tuple(value)
    return Note(template=template, texts=texts, times=times, people=people, outside=outside)


def _plain(part: Part) -> str:
    if isinstance(part, datetime):
        return f"{part:%Y-%m-%d %H:%M} UTC"
    return part if isinstance(part, str) else ", ".join(part)

"""Strings in quotes, and whether one is only a value, so that a mask over it hides no command.

Three things could make it more: its quotes are not the pair that they seem, something expands
inside it, or a program reads it as code after the quotes are gone.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

_DOUBLE = r'"(?:[^"`\\\n]|\\[^"\n])*+"'
_SINGLE = r"(?:'(?:[^'\\\n]|\\[^'\n])*+')++"  # SQL and YAML double a quote to escape it.
_TOKEN = re.compile(
    r"(?<!\\\n)^[ \t]*+(?:#[^\n]*+|```\w*+$)|`[\w ./-]++`|\\[^\"']"  # Nothing here opens a string.
    # From here on, a shell or another language may pair the quotes differently.
    r"""|(?P<unclear>\"\"\"|'''|(?<![\w*])/\*|\$['\[]|=~|[(@?*+!<>]\(|`)"""
    rf"""|(?P<string>{_DOUBLE}|{_SINGLE})|(?P<stray>\\?["'])|(?P<expansion>\$[({{])"""
    r"|(?P<end>[;\n]|&&|\|\|)",
    re.MULTILINE,
)
_EXPANSION = re.compile(r"\$[({]")
_SIMPLE_EXPANSION = re.compile(r"\$\([\w %+:./=-]*+\)|\$\{[\w.:-]*+\}|\$\{\{[\w .]*+\}\}")
_MORE_THAN_A_VALUE = re.compile(
    r"^[\s;,)|+$]|[$#@%{]\{|\{%|\$[(\[]|`|\s\$\w"  # Code between two strings, or a template.
    r"|\s(?:--?[a-zA-Z]|[.~]{0,2}/\S|/$)"  # An option or a path, as a command has.
)
_READS_AGAIN = re.compile(
    r"(?<![\w.-])(?:ssh|su|runuser|sg|watch|trap|parallel|tmux|screen|flock|script|adb|alias"
    r"|printf|yes|let|cmd|powershell|pwsh"
    r"""|echo(?! (?:-n )?(?:"[^"]*+"|'[^']*+') \| \w+ login ))(?=[ \t])"""
    r"|(?<![\w.-])(?:(?:ba|da|z|k)?sh|python[\d.]*+|perl|ruby|node|php)(?= -(?!m ))"
    r"|-(?:exec|eval|command|cmd|filter|split-string)[ =]|sudo -[si]\b|env -S|<<<"
)
"""What makes code of its arguments, or prints them without their quotes."""
_PREFIX = re.compile(
    r"""(?:(?:(?<=-u ["'])|(?<=--user ["']))[\w.@-]++:|(?<=-H ["'])[\w-]++:[ ]"""
    r"""|(?:(?<=-e ["'])|(?<=--env ["']))[A-Z_]++=)?+(?i:bearer |basic )?+"""
)
"""A label that shares its value's quotes."""


class Quoted(NamedTuple):
    """Where a string's content is."""

    start: int
    end: int
    outer: int | None = None
    """Where the content of the string around it starts."""


class Strings:
    """The strings of a text, up to the first place where its quotes are in doubt."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._last_apostrophe = text.rfind("'")
        self.outer, self._command_ends, _ = self._scan(0, len(text))

    @cached_property
    def inner(self) -> list[Quoted]:
        """Those inside another, as in a JSON body or an SQL statement that a command is given."""
        found: list[Quoted] = []
        for start, end, _ in self.outer:
            strings, _, is_clear = self._scan(start, end)
            if not is_clear:
                break  # A program may join its arguments.
            found += [each._replace(outer=start) for each in strings]
        return found

    def values(self, strings: list[Quoted]) -> Iterator[Quoted]:
        """Of these strings, the part of each that nothing in or before it makes more than data."""
        text = self._text
        for start, end, outer in strings:
            # Each reading takes off one pair of quotes.
            readings = self.readings_before(start)
            if outer is not None and readings == self.readings_before(outer) == 1:
                readings = 0
            prefix = _PREFIX.match(text, start, end)
            value = Quoted(prefix.end() if prefix else start, end, outer)
            if not readings and not _MORE_THAN_A_VALUE.search(text[value.start : end]):
                yield value

    @property
    def is_read_again(self) -> bool:
        return bool(self._readers)

    def readings_before(self, position: int) -> int:
        """How many stand before this place in its command."""
        start = self._command_ends[bisect_left(self._command_ends, position) - 1]
        return bisect_left(self._readers, position) - bisect_left(self._readers, start)

    @cached_property
    def _readers(self) -> list[int]:
        return [found.start() for found in _READS_AGAIN.finditer(self._text)]

    def _scan(self, start: int, end: int) -> tuple[list[Quoted], list[int], bool]:
        """The strings in a part, the ends of its commands, and whether all of it was clear."""
        strings: list[Quoted] = []
        ends = [-1]
        for token in _TOKEN.finditer(self._text, start, end):
            is_stray = token["stray"] and token.start() != self._last_apostrophe
            expands = token["expansion"] or token[0].startswith('"')
            if token["unclear"] or is_stray or (expands and self._is_complex(token)):
                return strings, ends, False
            if token["string"]:
                strings.append(Quoted(token.start() + 1, token.end() - 1))
            elif token["end"]:
                ends.append(token.start())
        return strings, ends, True

    def _is_complex(self, token: re.Match[str]) -> bool:
        """Whether it has an expansion, inside which quotes pair anew."""
        starts = (found.start() for found in _EXPANSION.finditer(self._text, *token.span()))
        return not all(_SIMPLE_EXPANSION.match(self._text, start) for start in starts)

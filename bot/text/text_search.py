"""Finding any number of strings in one pass over a text."""

import re
from collections.abc import Collection, Iterable, Iterator

from ahocorasick_rs import AhoCorasick, Implementation

from store.text import storable

Span = tuple[int, int]

_WINDOW = 4096
_SPACING = " -\xa0"
_SPACING_RUN = re.compile(f"[{re.escape(_SPACING)}]*")


class Finder:
    def __init__(self, needles: Collection[str]) -> None:
        self._longest = max(map(len, needles), default=0)
        # The default for few needles is a table that takes a kilobyte for each of their characters.
        self._automaton = AhoCorasick(
            map(storable, needles), implementation=Implementation.ContiguousNFA
        )

    def find(self, text: str) -> list[Span]:
        """The stretches of the text that the needles cover, in order.

        It reads a window at a time, since in "aaaa…" there is a match at every character.
        """
        if not self._longest:
            return []
        spans: list[Span] = []
        step = max(_WINDOW, self._longest)
        for offset in range(0, len(text), step):
            window = storable(text[offset : offset + step + self._longest])
            matches = self._automaton.find_matches_as_indexes(window, overlapping=True)
            spans += merged((offset + start, offset + end) for _, start, end in matches)
        return merged(spans)

    def find_retyped(self, text: str) -> Iterator[Span]:
        """Where squeezed needles stand with any spaces, hyphens or letter case, as an IBAN may."""
        position = passed = 0
        for start, end in self.find(squeeze(text)):
            first = _advance(text, position, start - passed + 1) - 1
            position, passed = _advance(text, first, end - start), end
            yield first, position


class Cues:
    """Words in lower case, to tell quickly which patterns are worth trying on a text."""

    def __init__(self, words: Iterable[str]) -> None:
        self.words = frozenset(words)
        self._automaton = AhoCorasick(self.words)

    def among(self, text: str) -> set[str]:
        lowered = storable(text).lower()
        return set(self._automaton.find_matches_as_strings(lowered, overlapping=True))


def squeeze(text: str) -> str:
    """The text in lower case, without spaces and hyphens. Every other character stays one."""
    for gap in _SPACING:
        text = text.replace(gap, "")
    return text.replace("\u0130", "i").lower().replace("\u03c2", "\u03c3")


def merged(spans: Iterable[Span]) -> list[Span]:
    """The spans in order, with those that overlap joined."""
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start < joined[-1][1]:
            joined[-1] = (joined[-1][0], max(end, joined[-1][1]))
        else:
            joined.append((start, end))
    return joined


def _advance(text: str, position: int, count: int) -> int:
    """The position after `count` more of the characters that `squeeze` keeps."""
    while count:
        gap = _SPACING_RUN.match(text, position)
        start = gap.end() if gap else position
        position = start + count
        count = sum(text.count(spacing, start, position) for spacing in _SPACING)
    return position

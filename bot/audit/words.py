"""The words that a request is found by. A search is split into words in the same way."""

import unicodedata
from collections.abc import Iterable, Iterator
from itertools import chain

import regex

from bot.audit.summary import Summary
from bot.text.characters import texts_in
from bot.text.redaction import MASK

MOST_WORDS = 1000
_LONGEST_WORD = 64
_LONGEST_TEXT = 20_000
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_WORD = regex.compile(
    rf"(?:(?:\d{{1,3}}(?:,\d{{3}})+|\d+)(?:\.\d+)?(?![\p{{L}}\d]|\.\d))"
    rf"|[{_UNSPACED}]|[[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}]]+",
    regex.VERSION1,
)
_ACCENT_OR_UNSEEN = regex.compile(r"[\u0300-\u036f\p{Default_Ignorable_Code_Point}]")
_DOTTED = regex.compile(r"(?<=\d)\.(?=\d+\.\d)|(?<=\d\.\d+)\.(?=\d)")


def split(text: str) -> Iterator[str]:
    """The words of a text, without case or accents; 2,400.00 is 2400. Masks are left out."""
    plain = unicodedata.normalize("NFKD", text[:_LONGEST_TEXT].replace(MASK, " ")).casefold()
    for found in _WORD.finditer(_DOTTED.sub(" ", _ACCENT_OR_UNSEEN.sub("", plain))):
        word = found[0].replace(",", "")
        yield (word.rstrip("0").rstrip(".") if "." in word else word)[:_LONGEST_WORD]


def of_call(summary: Summary) -> list[str]:
    """The words of the call and of its reasons. Short values come first, so none is crowded out."""
    own = (summary.id, summary.tool, summary.title, summary.caller, summary.operator, summary.how)
    values = sorted([summary.words, summary.reason, *texts_in(summary.arguments)], key=len)
    words: dict[str, None] = {}
    for word in chain.from_iterable(map(split, [*own, *values])):
        words[word] = None
        if len(words) == MOST_WORDS:
            break
    return list(words)


def of_people(users: Iterable[str], names: dict[str, str]) -> list[str]:
    return [word for user in users for word in split(f"{user} {names.get(user, '')}")]

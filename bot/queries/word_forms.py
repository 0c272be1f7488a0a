"""What a typed word may stand for. The search is widened, so an index of any age answers it."""

import re
from contextlib import suppress
from itertools import product

from babel.numbers import NumberFormatError, parse_decimal
from snowballstemmer import stemmer  # type: ignore[import-untyped]

from bot.audit import words

FILLER = (
    "a|about|all|an|and|any|are|asked|at|by|decided|did|do|does|for|from|had|has|have|i|in|is|it|me"
    "|my|of|on|or|our|please|requests?|requested|that|the|to|was|we|were|what|when|which|who|why"
    "|with"
)
"""A pattern for the words of a question that say nothing of what is sought."""
OUTCOMES = {
    "approved": ("approve", "accept", "allow"),
    "denied": ("deny", "denial", "reject", "decline", "refuse"),
    "cancelled": ("cancel", "withdraw", "withdrawn"),
    "expired": ("expire",),
    "override": ("override", "overrode", "overridden"),
    "failed": ("fail", "failure"),
}
"""What the index calls each, and what people do."""
DECIMAL_COMMA = r"\d{1,3}(?:\.\d{3}){1,6}(?:,\d{1,9})?|\d{1,20},\d{1,9}"
_ENDINGS = (
    "",
    "e",
    "s",
    "es",
    "ed",
    "ing",
    "y",
    "ies",
    "ied",
    "al",
    "ion",
    "ions",
    "ment",
    "ments",
)


def clauses_of(word: str) -> list[list[str]]:
    """A request has the word if it has one term of each clause."""
    if word in OUTCOMES:
        return [[word]]
    if re.fullmatch(DECIMAL_COMMA, word):
        with suppress(NumberFormatError):  # An amount has it as 199.5, and a text as 199 and 50.
            amount = list(words.split(f"{parse_decimal(word, 'de', strict=True):f}"))
            return [[part, *amount] for part in words.split(word)]
        return [[part] for part in words.split(word)]
    return [sorted({word, *_same_stem(word), *filter(None, [outcome_of(word)])})]


def outcome_of(word: str) -> str:
    stem = stemmer("english").stemWord
    root = stem(word)
    return next((name for name, said in OUTCOMES.items() if root in map(stem, said)), "")


def _same_stem(word: str) -> set[str]:
    """Put endings on its stem, and keep what the stemmer takes for the same word."""
    stem = stemmer("english").stemWord
    if not (word.isascii() and word.isalpha()):
        return set()
    root = stem(word)
    made = map("".join, product((word, root, root[:-1], root + root[-1]), _ENDINGS))
    return {one for one in made if stem(one) == root}

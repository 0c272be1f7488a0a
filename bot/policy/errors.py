"""How a fault in a policy is reported."""

from collections.abc import Iterable
from difflib import get_close_matches
from unicodedata import normalize

from store.errors import NodgateError


class PolicyError(NodgateError):
    """One line: "approvals.yaml:12: what is wrong. Did you mean …?"."""

    def __init__(self, message: str) -> None:
        # The message quotes the file, which may hold line breaks and invisible characters.
        shown = (c if c.isprintable() else ascii(c)[1:-1] for c in message.strip())
        super().__init__("".join(shown))


class ConditionError(NodgateError):
    """A condition is wrong, or cannot be evaluated. The message holds no argument's value."""


def suggest(word: str, choices: Iterable[str], otherwise: str = "") -> str:
    """A sentence that offers the closest choice, or else `otherwise`, or else lists them."""
    folded = {choice.casefold(): choice for choice in choices}
    if close := get_close_matches(normalize("NFKC", word).casefold(), folded, n=1, cutoff=0.7):
        return f'Did you mean "{folded[close[0]]}"?'
    return otherwise or choose_from(folded.values())


def choose_from(choices: Iterable[str]) -> str:
    listed = list({choice.casefold(): choice for choice in choices}.values())
    return f"Choose from: {', '.join(listed[:25])}{', …' if listed[25:] else '.'}"

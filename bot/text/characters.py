"""Characters that deceive a reader: those that draw nothing, and those that pass for others."""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

import regex
from pydantic import JsonValue

from bot.text.redaction import shown_details
from store.records.requests import Request

_ORDINARY = r"""
    \p{Extended_Pictographic} [\ufe0e\ufe0f\p{Emoji_Modifier}]
        (?: \u200d \p{Extended_Pictographic} [\ufe0f\p{Emoji_Modifier}]? )*
  | \p{Extended_Pictographic} (?: \u200d \p{Extended_Pictographic} [\ufe0f\p{Emoji_Modifier}]? )+
  | [0-9\#*] \ufe0f \u20e3
  | \U0001f3f4 \U000e0067 \U000e0062  # The flags of England, Scotland and Wales
        (?: \U000e0065\U000e006e\U000e0067 | \U000e0073\U000e0063\U000e0074
          | \U000e0077\U000e006c\U000e0073 ) \U000e007f
  | (?<= [\p{Han}\p{Hiragana}\p{Katakana}\u3001\u3002] ) \u3000
        (?= [\p{Han}\p{Hiragana}\p{Katakana}] )
"""
"""Emoji are built with joiners and selectors, and Japanese has a space of its own."""
_BLANK = (
    r"(?![ ])[\p{Default_Ignorable_Code_Point}\p{Cc}\p{Cf}\p{Cs}\p{Co}\p{Z}"
    r"\u2800\ufffc\U00016fe4\U0001d159]"
)
_UNSEEN = regex.compile(f"{_ORDINARY} | (?P<blank>{_BLANK})", regex.VERBOSE)

_LIKE_LATIN = (
    "\u0430\u0441\u0435\u043e\u0440\u0445\u0443\u0456\u0458\u0455\u04bb\u0501\u051b\u051d\u04cf"
    "\u0475\u04af\u0410\u0412\u0421\u0415\u041d\u0406\u0408\u041a\u041c\u041e\u0420\u0405\u0422"
    "\u0425\u0423\u04ae\u051a\u051c\u04c0"  # Cyrillic
    "\u03bf\u03bd\u03c1\u03b9\u03c5\u03f2\u03f3\u0391\u0392\u0395\u0396\u0397\u0399\u039a\u039c"
    "\u039d\u039f\u03a1\u03a4\u03a5\u03a7"  # Greek
    "\u0585\u057d\u0578\u0570\u0581\u0566\u0555\u054d\u054f"  # Armenian
)
_LATIN_LIKE_OTHERS = frozenset("aceopxyABCEHKMOPTX")
_IN_FORMULAS = "\u03bc\u03a9\u0394"
_OTHER_ALPHABET = r"[\p{Cyrillic}\p{Greek}\p{Armenian}\p{Cherokee}\p{Coptic}\p{Lisu}]"
_OTHER_LETTER = regex.compile(_OTHER_ALPHABET)
_LATIN_LETTER = regex.compile(r"\p{Latin}")
_AMID_LATIN = regex.compile(
    rf"(?<=\p{{Latin}})(?![{_IN_FORMULAS}]){_OTHER_ALPHABET}(?=\p{{Latin}})"
)
_LATIN_VARIANT = regex.compile(
    r"[\u0261\u0251\u1d0f\u1d04\u1d20-\u1d22\ua731\u212a\u2170\u2174\u2179\u217c-\u217f"
    r"\uff21-\uff3a\uff41-\uff5a\U0001d400-\U0001d6a3]"
)
"""Phonetic, full-width and mathematical forms of Latin letters, and Roman numerals."""
_TOKEN = regex.compile(r"[\p{L}\p{M}\p{N}._@/:-]+")
_WORD = regex.compile(r"[\p{L}\p{Nl}]+")
_ADDRESS = regex.compile(r"\w[._@]\w|://")


def visible(text: str) -> str:
    """Spell out the characters that draw nothing, look like a space, or reorder others."""
    if text.isascii() and text.isprintable():
        return text
    return _UNSEEN.sub(lambda found: ascii(found[0])[1:-1] if found["blank"] else found[0], text)


def visible_lines(text: str) -> str:
    """Like `visible`, but line breaks stay."""
    return "\n".join(map(visible, text.split("\n")))


def as_code(line: str) -> str:
    """Like `visible`, for a line of a file, where tabs and a Windows line end are ordinary."""
    return visible(line.removesuffix("\r").replace("\t", "    "))


@dataclass(frozen=True)
class LookAlike:
    name: str
    """The word, host or address."""
    letter: str
    """The first of its letters that is not what it seems."""

    def __str__(self) -> str:
        letter = unicodedata.name(self.letter, "unknown letter").capitalize()
        return f"“{self.name}” is not what it looks like: it holds the {letter}."


def look_alikes(text: str) -> Iterator[LookAlike]:
    """Find the names that could pass for others, because they borrow a letter's twin.

    Text that merely has words in several alphabets is ordinary, and so are units such as kΩ.
    """
    if text.isascii():
        return
    for found in dict.fromkeys(_TOKEN.findall(text)):
        token = found.rstrip(".:")
        if token.isascii() or not _LATIN_LETTER.search(token):
            continue
        is_address = bool(_ADDRESS.search(token))
        for word in dict.fromkeys(_WORD.findall(token)):
            letter = _borrowed_letter(word, in_latin_name=is_address or token == text)
            if letter := letter or (_stray_letter(word) if is_address else None):
                yield LookAlike(token, letter)
                break


def look_alike_in(request: Request) -> LookAlike | None:
    """Find the first such name in a request's call or its facts."""
    facts = request.ruling.preview.facts if request.ruling.preview else {}
    texts = texts_in([request.ask.tool, request.shown, {**facts}, shown_details(request)])
    return next((found for text in texts for found in look_alikes(text)), None)


def texts_in(value: JsonValue) -> Iterator[str]:
    """Each name and each plain value in it, at any depth."""
    if isinstance(value, dict | list):
        for item in (*value, *value.values()) if isinstance(value, dict) else value:
            yield from texts_in(item)
    elif value is not None:
        yield str(value)


def _stray_letter(word: str) -> str | None:
    """Any letter of another alphabet in a word that is mostly Latin, but for those of formulas."""
    others = [letter for letter in _OTHER_LETTER.findall(word) if letter not in _IN_FORMULAS]
    return others[0] if 0 < len(others) <= len(_LATIN_LETTER.findall(word)) else None


def _borrowed_letter(word: str, *, in_latin_name: bool) -> str | None:
    if (variant := _LATIN_VARIANT.search(word)) and any(map(str.isascii, word)):
        return variant[0]
    if amid := _AMID_LATIN.search(word):
        return amid[0]
    others, latin = _OTHER_LETTER.findall(word), _LATIN_LETTER.findall(word)
    if others and (latin or in_latin_name) and all(letter in _LIKE_LATIN for letter in others):
        return str(others[0])
    if 0 < 2 * len(latin) < len(others) and _LATIN_LIKE_OTHERS.issuperset(latin):
        return str(latin[0])
    return None

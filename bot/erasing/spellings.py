"""Finding a text in whatever form it was stored: escaped, encoded, in any case, or cut short."""

import base64
import html
import json
import re
import unicodedata
from collections.abc import Iterable
from urllib.parse import quote

MARK = "[erased]"
_SPACE = r"(?:\s|\\{1,16}[nrt]|%20|%0A|%0D|\+)+"
_CUT_AFTER = r"(?=…|\\{1,16}u2026|\[\d+ bytes)"
_CUT_BEFORE = r"(?:(?<=…)|(?<=u2026))"
_WHOLE_WORDS = r"(?:(?<![\w.-])|(?<=\\[nrt]))(?:{})(?![\w-])"
_BASE64 = re.compile(r'(?<![^",])(?:[A-Za-z0-9+/]{4}){2,}(?:[A-Za-z0-9+/]{2,3}={1,2})?(?![^"\\])')


class Spellings:
    def __init__(self, texts: Iterable[str], *, are_names: bool) -> None:
        """A name counts only as whole words, since it may be part of someone else's."""
        form = _WHOLE_WORDS if are_names else "{}"
        patterns = [form.format(_pattern(text)) for text in sorted(texts, key=len, reverse=True)]
        self._pattern = re.compile("|".join(patterns) or "(?!)", re.IGNORECASE)

    def are_in(self, text: str) -> bool:
        encoded = map(_decoded, _BASE64.findall(text))
        return bool(self._pattern.search(text) or any(map(self._pattern.search, encoded)))

    def erased_from(self, text: str) -> str:
        return _BASE64.sub(self._encoded_again, self._pattern.sub(MARK, text))

    def _encoded_again(self, found: re.Match[str]) -> str:
        left, count = self._pattern.subn(MARK, _decoded(found[0]))
        return (
            base64.b64encode(left.encode(errors="surrogateescape")).decode() if count else found[0]
        )


def _decoded(text: str) -> str:
    try:
        return base64.b64decode(text).decode(errors="surrogateescape")
    except ValueError:
        return ""


def _pattern(text: str) -> str:
    """The whole text, or a good part of it beside the mark that shows where it was cut."""
    units = re.findall(r"\s+|.", unicodedata.normalize("NFC", text))
    parts = [_SPACE if unit.isspace() else _forms(unit) for unit in units]
    least = min(max(8, len(parts) // 2), 24)
    start = [*parts[:least], *(f"(?:{part}|{_CUT_AFTER})" for part in parts[least:])]
    end = [*(f"(?:{part}|{_CUT_BEFORE})" for part in parts[:-least]), *parts[-least:]]
    return f"{''.join(start)}|{_CUT_BEFORE}{''.join(end)}"


def _forms(character: str) -> str:
    if character.isascii() and character.isalnum():
        return character
    forms: set[str] = set()
    for one in (character, character.lower(), character.upper()):
        for same in (one, unicodedata.normalize("NFD", one)):
            forms |= {same, json.dumps(same)[1:-1], html.escape(same), quote(same, safe="")}
    # JSON in JSON doubles every backslash.
    escaped = (r"\\{1,16}".join(map(re.escape, re.split(r"\\+", form))) for form in forms)
    return f"(?:{'|'.join(sorted(set(escaped), key=lambda form: (-len(form), form)))})"

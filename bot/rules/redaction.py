"""Masking secrets in what people see. The tool itself always gets the real values.

A model chooses the arguments, so whatever is masked unasked is also a place to hide something from
an approver. Each pattern therefore covers a secret's own characters and stops at anything else.
"""

import json
import re
from collections.abc import Iterable, Iterator

from pydantic import JsonValue

from store.records.asks import Arguments
from store.records.requests import Request

MASK = "[masked]"

SHORTEST = 6
"""A shorter secret is masked where it is the value of its key, but not looked for in other text."""

_SPACING = " -\xa0"

Span = tuple[int, int]

_PEM_GAP = r"(?:\s|\\[rn]){1,80}+"
_PEM_HEADER = rf"(?:(?:Proc-Type|DEK-Info): [\w,-]{{1,80}}+{_PEM_GAP})"
_PEM_LINE = r"[A-Za-z0-9+/]{40,}+={0,2}"
_PEM_TAIL = rf"(?:{_PEM_GAP}(?:[A-Za-z0-9+/=]{{4}}){{1,10}}+(?=(?:{_PEM_GAP})?-----END))"
_ASSIGNED = r"(?i:passw(?:or)?d|(?:api|secret|access)[_-]?key|client_secret|[_?&]token)"
_PLAIN = r"(?:[\w.~%!*+=/@^#-]|(?<![='\"])\$(?![({]))"

# Group 1 is the secret. To stay linear, a pattern that can fail after a run of any length must be
# unable to start again inside that run.
_PATTERNS = (
    r"((?:xox[abcdeoprs](?:\.xox[bp])?|xapp)-[A-Za-z0-9-]{8,})",
    r"hooks\.slack\.com/services/T\w{1,20}/B\w{1,20}/([A-Za-z0-9]{16,})",
    r"(gh[oprsu]_[A-Za-z0-9]{20,}|github_pat_\w{20,}|glpat-[\w-]{20,})",
    r"(?:(?<![A-Za-z0-9])|(?<=\\n))(sk-(?:(?:proj|ant|svcacct|admin|or)-[\w-]{16,}|[A-Za-z0-9]{20,}))",
    r"((?:AKIA|ASIA)[A-Z0-9]{16})(?![A-Z0-9])",
    r"(?i:secret_?access_?key)[\"']? {0,9}[=:] {0,9}[\"']?([A-Za-z0-9+/]{40})",
    r"(?:(?<![A-Za-z0-9])|(?<=\\n))((?:[rs]k_(?:live|test)|whsec)_[A-Za-z0-9]{10,})",
    r"(AIza[\w-]{35})",
    r"(?:(?<![\w-])|(?<=\\n))(eyJ[\w-]{5,}+\.[\w-]{2,}+\.[\w-]*+)",
    rf"PRIVATE KEY(?: BLOCK)?-----(?:{_PEM_GAP})?{_PEM_HEADER}{{0,2}}"
    rf"({_PEM_LINE}(?:{_PEM_GAP}{_PEM_LINE})*+(?:{_PEM_TAIL})?)",
    r"(?i:authorization[\"']?: {0,9}[\"']?(?:bearer|basic|token)) {1,9}([\w.~+/-]{4,}=*)",
    r"\b(?i:bearer) {1,9}(?=[\w.~+/-]{0,40}[0-9]|[\w.~+/-]{20})([\w.~+/-]{8,}=*)",
    r"://[\w.~%+@-]{0,256}+:((?:[\w.~%!*+=,:^@-]|\$(?![({])){1,512})@",
    rf"{_ASSIGNED}(?:=|\\?[\"']? ?[=:] ?\\?[\"'])({_PLAIN}{{{SHORTEST},}})",
)
_OBVIOUS = tuple(re.compile(pattern, re.ASCII) for pattern in _PATTERNS)

_SECRET_KEY = re.compile(
    r"(?:pass(?:word|wd|phrase|code)|authorization|(?:^|_)(?:cookie|cvv|cvc)"
    r"|(?:api|private|secret|access|signing|encryption)_?key"
    r"|(?:api|app|client|signing|webhook)_?secret"
    r"|(?:access|api|app|auth|bearer|bot|refresh|session)_?token)s?$"
)
# These as often hold the name of a secret, or a currency, which the approver needs to see.
_DOUBTFUL_KEY = re.compile(r"(?<!page_)(?<!next_)(?<![a-z])(?:token|secret|credentials?)$")
_NAME = re.compile(r"[a-z_./-]+(?:[_./-]v?[0-9]{1,4})?|[A-Z_]+|arn:\S+")
_CURRENCY = re.compile(r"[A-Z]{1,10}|0x[0-9a-fA-F]{40}")


def mask(
    arguments: Arguments, names: Iterable[str], *, beside: Iterable[str] = ()
) -> tuple[Arguments, tuple[str, ...]]:
    """The arguments as people may see them, and the secrets that were taken out.

    A name matches a key at any depth, in any letter case; `payee.iban` matches a path. A named
    value is also masked inside other strings, as are those `beside` the call. A value that is
    masked unasked is not, or a model could hide any argument by repeating it as a password.
    """
    paths = {tuple(name.casefold().split(".")) for name in names}
    secrets: list[str] = []

    def is_named(path: tuple[str, ...]) -> bool:
        return any(path[-len(name) :] == name for name in paths)

    def inside(path: tuple[str, ...], key: str) -> tuple[str, ...]:
        return (*path, *key.casefold().split("."))[-longest:]

    def find_named(value: JsonValue, path: tuple[str, ...]) -> None:
        if is_named(path):
            secrets.extend(_leaves(value))
        elif isinstance(value, dict):
            for key, item in value.items():
                find_named(item, inside(path, key))
        elif isinstance(value, list):
            for item in value:
                find_named(item, path)

    def show_text(text: str) -> str:
        obvious = list(_obvious(text))
        secrets.extend(text[start:end] for start, end in obvious)
        return _cover(text, [*obvious, *finder.spans(text)])

    def show_keys(value: Arguments, path: tuple[str, ...]) -> Arguments:
        shown: Arguments = {}
        for number, (key, item) in enumerate(value.items(), 1):
            # The tool's own parameter names stay, so that no value can blank out a label.
            label = show_text(key) if path or any(_obvious(key)) else key
            while label != key and (label in shown or label in value):
                label = f"{label} ({number})"
            shown[label] = show(item, inside(path, key), _snake(key))
        return shown

    def show(value: JsonValue, path: tuple[str, ...], key: str) -> JsonValue:
        if value is None or value == "":
            return value
        if is_named(path):
            return MASK
        if isinstance(value, dict):
            return show_keys(value, path)
        if isinstance(value, list):
            return [show(item, path, key) for item in value]
        if _is_secret(key, value):
            secrets.append(str(value))
            secrets.extend(str(value)[start:end] for start, end in _obvious(str(value)))
            return MASK
        return show_text(value) if isinstance(value, str) else value

    longest = max(map(len, paths), default=1)
    find_named(arguments, ())
    finder = _Finder([*secrets, *beside])
    return show_keys(arguments, ()), tuple(dict.fromkeys(secrets))


def named_values(arguments: Arguments, names: Iterable[str]) -> set[str]:
    """The secrets that only these names make."""
    return set(mask(arguments, names)[1]) - set(mask(arguments, ())[1]) if names else set()


def secrets_of(request: Request) -> tuple[str, ...]:
    return () if request.masked is None else mask(request.ask.arguments, request.terms.redact)[1]


def scrub(text: str, secrets: Iterable[str] = ()) -> str:
    """The text with obvious secrets masked, and these, even if escaped as JSON or spaced out."""
    if not (known := tuple(secrets)):
        return _cover(text, list(_obvious(text)))
    return _cover(text, [*_obvious(text), *_Finder(known).spans(text), *_retyped(text, known)])


def _retyped(text: str, secrets: Iterable[str]) -> Iterator[Span]:
    """Where they stand with other spaces, hyphens or letter case, as an account number may."""

    def squeezed(whole: str) -> list[tuple[int, str]]:
        return [(at, char.lower()[0]) for at, char in enumerate(whole) if char not in _SPACING]

    kept = squeezed(text)
    finder = _Finder("".join(char for _, char in squeezed(secret)) for secret in secrets)
    for start, end in finder.spans("".join(char for _, char in kept)):
        yield kept[start][0], kept[end - 1][0] + 1


def _snake(key: str) -> str:
    """The end of a key, in snake case."""
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[-. ]", "_", key[-40:]).lower()


def _is_secret(key: str, value: str | float) -> bool:
    if isinstance(value, bool):
        return False
    if _SECRET_KEY.search(key):
        return True
    if not isinstance(value, str) or not _DOUBTFUL_KEY.search(key):
        return False
    if key.endswith("token"):
        is_name = bool(_CURRENCY.fullmatch(value))
    else:
        is_name = bool(_NAME.fullmatch(value)) and not re.search("[A-Za-z]{20}", value)
    return len(value) >= SHORTEST and not is_name and not re.search(r"\s", value)


def _leaves(value: JsonValue) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    elif value is not None and value != "" and not isinstance(value, bool):
        yield str(value)
        if isinstance(value, float) and value.is_integer():
            yield str(int(value))


def _obvious(text: str) -> Iterator[Span]:
    if len(text) >= SHORTEST:
        for pattern in _OBVIOUS:
            yield from (found.span(1) for found in pattern.finditer(text))


def _cover(text: str, spans: list[Span]) -> str:
    """Put one mask over each group of overlapping spans."""
    parts = []
    position = 0
    for start, end in sorted(spans):
        if start >= position:
            parts += [text[position:start], MASK]
        position = max(position, end)
    return "".join(parts) + text[position:]


class _Finder:
    """Finds any number of secrets in one pass over a text (Aho-Corasick)."""

    def __init__(self, secrets: Iterable[str]) -> None:
        plain = {s.strip() for s in secrets if len(s.strip()) >= SHORTEST and s not in MASK}
        escaped = {json.dumps(s, ensure_ascii=a)[1:-1] for s in plain for a in (True, False)}
        self._next: dict[tuple[int, str], int] = {}
        self._fallback = [0]
        self._longest = [0]
        # Level by level, so that a state's fallback is complete before the state is made.
        growing = [(secret, 0) for secret in plain | escaped]
        depth = 0
        while growing:
            growing = [(secret, self._add(state, secret[depth])) for secret, state in growing]
            depth += 1
            for secret, state in growing:
                if len(secret) == depth:
                    self._longest[state] = depth
            growing = [(secret, state) for secret, state in growing if len(secret) > depth]

    def spans(self, text: str) -> Iterator[Span]:
        state = 0
        for end, character in enumerate(text if self._next else "", 1):
            state = self._step(state, character)
            if length := self._longest[state]:
                yield end - length, end

    def _add(self, state: int, character: str) -> int:
        if (state, character) not in self._next:
            fallback = self._step(self._fallback[state], character) if state else 0
            self._next[state, character] = len(self._fallback)
            self._fallback.append(fallback)
            self._longest.append(self._longest[fallback])
        return self._next[state, character]

    def _step(self, state: int, character: str) -> int:
        while state and (state, character) not in self._next:
            state = self._fallback[state]
        return self._next.get((state, character), 0)

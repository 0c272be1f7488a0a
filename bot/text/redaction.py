"""Masking secrets in what people see. The tool itself always gets the real values.

A model chooses the arguments, so whatever is masked unasked is also a place to hide something from
an approver. Each pattern therefore covers a secret's own characters and stops at anything else.
"""

import json
import re
import shlex
from collections.abc import Iterable, Iterator
from itertools import accumulate, pairwise

from pydantic import JsonValue

from bot.text import secret_settings
from bot.text.secret_keys import SHORTEST, is_secret
from bot.text.secret_shapes import CUES, DOLLAR, labelled
from bot.text.shell_text import Script
from bot.text.text_search import Cues, Finder, Span, merged, squeeze
from store.records.asks import Arguments
from store.records.requests import Request
from store.text import clip, storable

MASK = "[masked]"

_MARGIN = 20_000
"""How much text it may take to recognise an obvious secret, such as a long JSON Web Token."""

_LONGEST_ESCAPE = len(r"\ud83d\ude00")

Path = tuple[str, ...]

_PEM_GAP = r"(?:\s|\\[rn]){1,80}+"
_PEM_HEADER = rf"(?:(?:Proc-Type|DEK-Info): [\w,-]{{1,80}}+{_PEM_GAP})"
_PEM_LINE = r"[A-Za-z0-9+/]{40,}+={0,2}"
_PEM_TAIL = rf"(?:{_PEM_GAP}(?:[A-Za-z0-9+/=]{{4}}){{1,10}}+(?=(?:{_PEM_GAP})?-----END))"
_PASSWORD = rf"((?:(?u:\w)|[.~%!*+=,:^@#?-]|{DOLLAR}){{1,512}})"

# Each pattern is tried only on a text that holds one of its cues, which are far quicker to look
# for. Group 1 is the secret. To stay linear, a pattern that can fail after a run of any length must
# be unable to start again inside that run.
_PATTERNS = {
    "xox xapp": r"((?:xox[abcdeoprs](?:\.xox[bp])?|xapp)-[A-Za-z0-9-]{8,})",
    "hooks.slack": r"hooks\.slack\.com/services/T\w{1,20}/B\w{1,20}/([A-Za-z0-9]{16,})",
    "gho_ ghp_ ghr_ ghs_ ghu_": r"(gh[oprsu]_[A-Za-z0-9]{20,})",
    "github_pat glpat hvs. pypi-": r"((?:github_pat_|glpat-|hvs\.|pypi-(?=AgE))[\w-]{20,})",
    "npm_ hf_ dop_v1_ shpat_": r"(?<![A-Za-z0-9])((?:npm|hf|dop_v1|shpat)_[A-Za-z0-9]{32,})",
    "sg.": r"(SG\.[\w-]{22}\.[\w-]{43})",
    ":aa": r"[0-9]{8}:(AA[\w-]{33})",  # A Telegram bot's.
    "/api/webhooks/": r"/api/webhooks/[0-9]{1,20}/([\w-]{32,})",
    "sig= signature=": r"[?&](?:sig|(?:X-\w{3,4}-)?Signature)=([\w%+/=-]{16,})",
    '"auth"': r'"auth": ?"([A-Za-z0-9+/]{12,}+={0,2})"',  # In Docker's settings.
    "oracle: sqlplus": rf"(?:oracle:\w{{3,4}}:|sqlplus (?:-\w )?)\w{{1,30}}+/{_PASSWORD}@",
    "@tcp(": rf"(?<=\w):{_PASSWORD}@tcp\(",
    ":5432:": rf"(?m:^[\w.*-]{{1,200}}+:5432:[\w*-]{{1,80}}+:[\w*.@-]{{1,80}}+:{_PASSWORD}$)",
    "sk-": r"(?:(?<![A-Za-z0-9])|(?<=\\n))"
    r"(sk-(?:(?:proj|ant|svcacct|admin|or)-[\w-]{16,}|[A-Za-z0-9]{20,}))",
    "akia asia": r"((?:AKIA|ASIA)[A-Z0-9]{16})(?![A-Z0-9])",
    "secret": r"(?i:secret_?access_?key)[\"']? {0,9}[=:] {0,9}[\"']?([A-Za-z0-9+/]{40})",
    "k_live_ k_test_ whsec_": r"(?:(?<![A-Za-z0-9])|(?<=\\n))"
    r"((?:[rs]k_(?:live|test)|whsec)_[A-Za-z0-9]{10,})",
    "ngl_": r"(ngl_[A-Z0-9]{8}_[0-9a-f]{48})",
    "aiza": r"(AIza[\w-]{35})",
    "eyj": r"(?:(?<![\w-])|(?<=\\n))(eyJ[\w-]{5,}+\.[\w-]{2,}+\.[\w-]*+)",
    "private": rf"PRIVATE KEY(?: BLOCK)?-----(?:{_PEM_GAP})?{_PEM_HEADER}{{0,2}}"
    rf"({_PEM_LINE}(?:{_PEM_GAP}{_PEM_LINE})*+(?:{_PEM_TAIL})?)",
    "://": rf"://[\w.~%+@-]{{0,256}}+:(?![0-9]*+[#?]){_PASSWORD}@",  # Not a port.
}
_OBVIOUS = [({*cues.split()}, re.compile(one, re.ASCII)) for cues, one in _PATTERNS.items()]
_CUES = Cues(CUES.words.union(*(cues for cues, _ in _OBVIOUS)))
_NOTHING = Finder(())
_PATH = re.compile(r"(?i)^(?:\w{1,20}_)?(?:file|file_?name|(?:file)?path)$")
_NAMES_ITS_VALUE = ("name", "key", "Name", "Key", "ParameterKey")


def mask(
    arguments: Arguments, names: Iterable[str], *, beside: Iterable[str] = (), runs: str = ""
) -> tuple[Arguments, tuple[str, ...]]:
    """The arguments as people may see them, and the secrets that were taken out.

    A name matches a key at any depth, in any letter case; `payee.iban` matches a path. A named
    value is also masked inside other strings, as are those `beside` the call. A value that is
    masked unasked is not, or a model could hide any argument by repeating it as a password.
    `runs` is an argument that holds a command, whatever it is called. So may any, beside the
    path of a script.
    """
    named = _NamedPaths(names)
    values = list(named.values_in(arguments, ())) if names else []
    spellings = _spellings([*values, *beside])
    paths = (one for key, one in arguments.items() if _PATH.search(key) and isinstance(one, str))
    code = {*arguments} if any(map(secret_settings.may_be_a_script, paths)) else {runs}
    masker = _Masker(named, Finder(spellings) if spellings else _NOTHING, code & {*arguments})
    shown = masker.mask_object(arguments, ())
    return shown, tuple(dict.fromkeys([*values, *masker.unasked]))


def named_values(arguments: Arguments, names: Iterable[str]) -> set[str]:
    """The secrets that only these names make."""
    return set(mask(arguments, names)[1]) - set(mask(arguments, ())[1]) if names else set()


def secrets_of(request: Request) -> tuple[str, ...]:
    """The values that were masked in the request's arguments."""
    return (
        ()
        if request.ruling.masked is None
        else mask(request.ask.arguments, request.terms.redact)[1]
    )


def shown_details(request: Request) -> Arguments:
    """The details that its caller gave, masked as its arguments are."""
    if not (ask := request.ask).details:
        return {}
    names = request.terms.redact
    return mask({**ask.details}, names, beside=named_values(ask.arguments, names))[0]


def scrub(text: str, secrets: Iterable[str] = ()) -> str:
    """The text with obvious secrets masked, and these, even if escaped as JSON or spaced out."""
    return _cover(text, _secret_spans(text, tuple(secrets)))


def scrub_and_clip(text: str, limit: int, secrets: Iterable[str] = ()) -> str:
    """The scrubbed text in at most `limit` characters, fit to be stored.

    Only the start is read, so a huge text costs no more than a short one. A margin beyond what can
    be shown is searched too, or a secret that the cut runs through would go unrecognised.
    """
    known = tuple(secrets)
    end = limit + _MARGIN
    margin = _MARGIN + _LONGEST_ESCAPE * max(map(len, known), default=0)
    spans = [span for span in _secret_spans(text[: end + margin], known) if span[0] < end]
    return storable(clip(_cover(text[:end], spans) + ("…" if len(text) > end else ""), limit))


class _NamedPaths:
    """The keys, and paths of keys, that a policy's `redact` names."""

    def __init__(self, names: Iterable[str]) -> None:
        self._paths = {tuple(name.casefold().split(".")) for name in names}
        self._longest = max(map(len, self._paths), default=1)

    def __contains__(self, path: Path) -> bool:
        return any(path[-len(name) :] == name for name in self._paths)

    def extend(self, path: Path, key: str) -> Path:
        """The path to a key, as far back as any name looks."""
        return (*path, *key.casefold().split("."))[-self._longest :]

    def values_in(self, value: JsonValue, path: Path) -> Iterator[str]:
        if path in self:
            yield from _leaves(value)
        elif isinstance(value, dict):
            for key, item in value.items():
                yield from self.values_in(item, self.extend(path, key))
        elif isinstance(value, list):
            for item in value:
                yield from self.values_in(item, path)


class _Masker:
    """Copies arguments with masks in them, and collects the secrets that nobody named."""

    def __init__(self, named: _NamedPaths, named_values: Finder, runs: set[str]) -> None:
        self._named = named
        self._named_values = named_values
        self._runs = runs
        self.unasked: list[str] = []

    def mask_object(self, value: Arguments, path: Path) -> Arguments:
        shown: Arguments = {}
        for number, (key, item) in enumerate(value.items(), 1):
            # The tool's own parameter names stay, so that no value can blank out a label.
            label = self._mask_text(key) if path or any(_obvious(key)) else key
            while label != key and (label in shown or label in value):
                label = f"{label} ({number})"
            name = _name_beside(value, item) if key in ("value", "Value", "ParameterValue") else ""
            shown[label] = self._mask_value(item, self._named.extend(path, key), name or key)
        return shown

    def _mask_value(self, value: JsonValue, path: Path, key: str) -> JsonValue:
        if value is None or value == "":
            return value
        if path in self._named:
            return MASK
        if isinstance(value, dict):
            return self.mask_object(value, path)
        if isinstance(value, list):
            flags = _flags_of_secrets(value)
            return [
                self._mask_value(item, path, flags.get(index, key))
                for index, item in enumerate(value)
            ]
        if is_secret(key, value):
            text = str(value)
            self.unasked += [text, *(text[start:end] for start, end in _obvious(text))]
            return MASK
        return self._mask_text(value, key) if isinstance(value, str) else value

    def _mask_text(self, text: str, key: str = "") -> str:
        obvious = list(_obvious(text, "command" if key in self._runs else key))
        self.unasked += [text[start:end] for start, end in obvious]
        return _cover(text, [*obvious, *self._named_values.find(text)])


def _name_beside(fields: Arguments, value: JsonValue) -> str:
    """The name in `{"name": "DB_PASSWORD", "value": …}`, if it makes that value a secret."""
    names = (name for key in _NAMES_ITS_VALUE if isinstance(name := fields.get(key), str))
    return next((name for name in names if isinstance(value, str) and is_secret(name, value)), "")


def _secret_spans(text: str, secrets: tuple[str, ...]) -> list[Span]:
    spans = list(_obvious(text))
    if secrets:
        spans += Finder(_spellings(secrets)).find(text)
        spans += Finder(_spellings(map(squeeze, secrets))).find_retyped(text)
    return spans


def _spellings(secrets: Iterable[str]) -> set[str]:
    """The secrets that are worth looking for, as they are and escaped as JSON."""
    plain = {s.strip() for s in secrets if len(s.strip()) >= SHORTEST and s not in MASK}
    return plain | {json.dumps(s, ensure_ascii=a)[1:-1] for s in plain for a in (True, False)}


def _flags_of_secrets(items: list[JsonValue]) -> dict[int, str]:
    """In a command given as a list, each place that holds a secret, with the flag before it."""
    words = [item if isinstance(item, str) else "?" for item in items]
    if not any(word.startswith("--") for word in words):
        return {}
    words[1:] = [shlex.quote(b) if a.startswith("--") else b for a, b in pairwise(words)]
    spans = set(labelled(command := " ".join(words), Script(command)))
    starts = accumulate((len(word) + 1 for word in words), initial=0)
    return {
        index: words[index - 1]
        for index, (word, start) in enumerate(zip(words, starts, strict=False))
        if spans & {(start, start + len(word)), (start + 1, start + len(word) - 1)}
    }


def _leaves(value: JsonValue) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    elif value is not None and value != "" and not isinstance(value, bool):
        yield str(value)
        if isinstance(value, float) and value.is_integer():
            yield str(int(value))


def _obvious(text: str, key: str = "") -> Iterator[Span]:
    """`key` is that of the argument which holds the text."""
    if len(text) < SHORTEST or not (present := _CUES.among(text)):
        return
    if present & CUES.words:
        yield from labelled(text, script := Script(text))
        yield from secret_settings.values(text, script, key)
    for cues, pattern in _OBVIOUS:
        if cues & present:
            yield from (found.span(1) for found in pattern.finditer(text))


def _cover(text: str, spans: list[Span]) -> str:
    """Put one mask over each group of overlapping spans."""
    parts = []
    position = 0
    for start, end in merged(spans):
        parts += [text[position:start], MASK]
        position = end
    return "".join(parts) + text[position:]

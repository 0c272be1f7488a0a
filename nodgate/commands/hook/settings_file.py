"""Changing the hooks in an agent's settings, and no other character of them."""

import json
import os
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path

from nodgate.commands.hook.events import Json
from store.errors import NodgateError

_OURS = re.compile(r"""\bnodgate['"]? hook\b""")
_STRING = r'"(?:[^"\\]|\\.)*"'
_STRING_OR_COMMENT = re.compile(rf"({_STRING})|//[^\n]*|/\*[\s\S]*?\*/|\A\ufeff")
_NEXT_KEY = re.compile(rf"\s*[{{,]\s*({_STRING})\s*:\s*")


def is_ours(command: object) -> bool:
    return bool(_OURS.search(str(command)))


def with_hooks(text: str, entries: Mapping[str, Json], *, keep_places: bool) -> str:
    """Put these entries, by event, in the place of nodgate's. Raises ValueError for a bad file.

    With `keep_places`, each other entry stays at its index, by which Codex remembers its trust.
    """
    text = text if text.strip("\ufeff \t\r\n") else "{}\n"
    plain = _STRING_OR_COMMENT.sub(lambda found: found[1] or re.sub(".", " ", found[0]), text)
    if not isinstance(settings := json.loads(plain), dict):
        raise ValueError("it is not a JSON object")
    before = settings.get("hooks", {})
    if not isinstance(before, dict):
        raise ValueError('its "hooks" is not an object')
    hooks = dict(before)
    for event in dict.fromkeys([*before, *entries]):
        if isinstance(old := before.get(event, []), list):
            hooks[event] = _replaced(old, entries.get(event), keep_places)
            if old and not hooks[event]:
                del hooks[event]
        elif event in entries:
            raise ValueError(f"its hooks for {event} are not a list")
    return text if hooks == before else _spliced(text, plain, hooks)


def _replaced(old: list[Json], ours: Json | None, keep_places: bool) -> list[Json]:
    gap: Json = {"hooks": []}
    kept = []
    for entry in old:
        inner = entry.get("hooks", [entry]) if isinstance(entry, dict) else None
        if not (isinstance(inner, list) and all(isinstance(hook, dict) for hook in inner)):
            raise ValueError("one of its hooks is not an object")
        others = [hook for hook in inner if not is_ours(hook.get("command"))]
        kept.append(entry if others == inner else entry | {"hooks": others} if others else gap)
    if ours:
        at = kept.index(gap) if gap in kept else len(kept)
        kept[at : at + 1] = [ours]
    while kept and kept[-1] == gap:
        kept.pop()
    return [entry for entry in kept if keep_places or entry is not gap]


def _spliced(text: str, plain: str, hooks: Json) -> str:
    """`plain` is the text with spaces in the place of its comments."""
    value = json.dumps(hooks, indent=2, ensure_ascii=False).replace("\n", "\n  ")
    value = value.replace("\n", "\r\n") if "\r\n" in text else value
    end, span = 0, None
    while key := _NEXT_KEY.match(plain, end):
        after = json.JSONDecoder().raw_decode(plain, key.end())[1]
        if json.loads(key[1]) == "hooks":
            span = end, key.end(), after
        end = after
    if not span:
        comma, at = (",", end) if end else ("", plain.index("{") + 1)
        line = "\r\n" if "\r\n" in text else "\n"
        return f'{text[:at]}{comma}{line}  "hooks": {value}{"" if end else line}{text[at:]}'
    previous, start, stop = span
    if text[start:stop] != plain[start:stop]:
        raise ValueError('the comments inside its "hooks" would be lost; move them above it')
    if not hooks and previous and text[previous:start] == plain[previous:start]:
        return text[:previous] + text[stop:]
    return text[:start] + value + text[stop:]


def read(path: Path) -> str | None:
    return path.read_bytes().decode() if path.exists() else None


def write(path: Path, text: str | None) -> None:
    """Replace the file in one step, or remove it. A symlink stays one. A new file is private."""
    path = path.resolve()
    if text is None:
        return path.unlink(missing_ok=True)
    if path.exists() and not os.access(path, os.W_OK):
        raise NodgateError(f"{path} is read-only.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
        draft.write(text.encode())
    if path.exists():
        os.chmod(draft.name, path.stat().st_mode)
    return os.replace(draft.name, path)

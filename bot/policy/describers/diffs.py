"""An edit, a write or a patch as a diff."""

import re
from collections.abc import Iterator
from dataclasses import replace
from difflib import unified_diff

from pydantic import JsonValue

from store.records.asks import Arguments
from store.records.facts import FileDiff, Roles

_LONGEST_COMPARED = 500
"""In lines. Comparing takes more than linear time, so longer texts are shown one after another."""
_CODEX_HEADER = re.compile(r"\s*\*\*\* (Add File|Update File|Delete File|Move to):(.*)")
_HUNK = re.compile(r"@@ -\d+(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))? @@")
_IDLE_HEADER = re.compile(r"index |(new|deleted) file mode 100644$|\\ |$")


def diff_of(arguments: Arguments, roles: Roles) -> tuple[FileDiff, ...]:
    """The files as the call names them. Empty if it has no diff, or one that is not understood."""
    if isinstance(patch := arguments.get(roles.patch), str):
        lines = _lines(patch.strip("\n"))
        is_codex = patch.lstrip().startswith("*** Begin Patch")
        return _codex_patch(lines) if is_codex else _unified_patch(lines)
    paths = [arguments[name] for name in roles.write if name in arguments]
    if len(paths) != 1 or not isinstance(path := paths[0], str):
        return ()
    edits = arguments.get(roles.edits, [arguments])
    if isinstance(content := arguments.get(roles.content), str):
        return (FileDiff(path, "write", tuple(f"+{line}" for line in _lines(content))),)
    changes = [_edit(edit, roles) for edit in edits] if isinstance(edits, list) else []
    if not changes or not all(changes):
        return ()
    return (FileDiff(path, "edit", tuple(line for change in changes for line in change)),)


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def _edit(edit: JsonValue, roles: Roles) -> list[str]:
    old, new = (edit.get(roles.old), edit.get(roles.new)) if isinstance(edit, dict) else (0, 0)
    if not (isinstance(old, str) and isinstance(new, str)):
        return []
    # Where only one of them ends its last line, the edit joins or parts two lines.
    is_even = old.endswith("\n") == new.endswith("\n") or not (old and new)
    before, after = (_lines(text if is_even else f"{text}\n") for text in (old, new))
    if max(len(before), len(after)) > _LONGEST_COMPARED:
        return ["@@", *(f"-{line}" for line in before), *(f"+{line}" for line in after)]
    lines = list(unified_diff(before, after, lineterm=""))[2:]
    return ["@@" if line.startswith("@@") else line for line in lines]


def _codex_patch(lines: list[str]) -> tuple[FileDiff, ...]:
    files: list[tuple[FileDiff, list[str]]] = []
    for line in lines:
        if header := _CODEX_HEADER.match(line):
            verb, path = header[1], header[2].strip()
            if verb == "Move to" and files:
                files[-1] = replace(files[-1][0], change="move", moved_to=path), files[-1][1]
            elif verb == "Delete File":
                files.append((FileDiff(path, "delete"), []))
            else:
                files.append((FileDiff(path, "add" if verb == "Add File" else "edit"), []))
        elif line.strip() in ("*** Begin Patch", "*** End Patch", "*** End of File"):
            continue
        elif files and (not line or line.startswith(("+", "-", " ", "@@"))):
            files[-1][1].append(line or " ")
        elif line.strip():
            return ()
    return tuple(replace(file, lines=tuple(body)) for file, body in files)


def _unified_patch(lines: list[str]) -> tuple[FileDiff, ...]:
    """Only changes of text are understood, and not those of modes, links or binary files."""
    files: list[tuple[FileDiff, list[str]]] = []
    rest, announced = iter(lines), ""
    for line in rest:
        if line.startswith("--- ") and (second := next(rest, "")).startswith("+++ "):
            old, new = (re.sub(r"^[ab]/|\t.*|\r$", "", one[4:]) for one in (line, second))
            if '"' in old + new or announced not in ("", *(f"a/{p} b/{p}" for p in (old, new))):
                return ()
            files.append((_header(old, new), []))
            announced = ""
        elif files and (hunk := _HUNK.match(line)):
            files[-1][1].extend([line, *_hunk(rest, int(hunk[1] or 1), int(hunk[2] or 1))])
        elif line.startswith("diff --git ") and not announced:
            announced = line.removeprefix("diff --git ")
        elif not _IDLE_HEADER.match(line):
            return ()
    is_whole = not announced and all(line[0] in "+- @" for _, body in files for line in body)
    return tuple(replace(file, lines=tuple(body)) for file, body in files) if is_whole else ()


def _header(old: str, new: str) -> FileDiff:
    if "/dev/null" in (old, new):
        return FileDiff(new, "add") if old == "/dev/null" else FileDiff(old, "delete")
    return FileDiff(old, "edit") if old == new else FileDiff(old, "move", moved_to=new)


def _hunk(rest: Iterator[str], old: int, new: int) -> Iterator[str]:
    while (old > 0 or new > 0) and (line := next(rest, None)) is not None:
        if not line.startswith("\\"):
            old, new = old - (line[:1] != "+"), new - (line[:1] != "-")
            yield line or " "

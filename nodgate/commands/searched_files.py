"""Listing the files that a call would search, when the bot asks for those with certain names.

It opens none of them. Most calls search nothing, so the hook imports this only when it is asked.
"""

import glob
import os
import re
import subprocess
import time
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase, translate

from nodgate.commands.agent_events import Json, words_of

MOST_FILES = 200
SECONDS = 5
_GIT_LISTS = re.compile("diff(-tree|-index|-files)?|show|log|grep|reflog show|stash (show|list)")
_NO_PROGRAMS = ("core.fsmonitor=false", "core.hooksPath=/dev/null", "log.showSignature=false")
_ACTS = re.compile("--(?:output|ext-diff|textconv|open|show-signature)|-O")
"""Flags that a policy may have declared harmless, though they write or run something."""
_NO_DIFF_PROGRAMS = ("--no-textconv", "--no-ext-diff", "--ignore-submodules=dirty")


def look(fields: Json, wanted: Json) -> Json:
    """The fields of a request, with the answer to a `look` in its workspace.

    If it cannot see all, it tells what it found and claims no more, so that a person is asked.
    """
    names = re.compile("|".join(map(translate, wanted["names"])), re.IGNORECASE)
    lister = _Lister(names, words_of(fields["arguments"], fields.get("roles", {})))
    found: list[list[str]] = []
    answer = {"looks": False, "found": found}
    with suppress(OSError, ValueError, subprocess.TimeoutExpired):
        for search in wanted["searches"]:
            found.append([])
            for file in lister.files(search):
                if sum(map(len, found)) == MOST_FILES:
                    raise ValueError("too many files")
                found[-1].append(os.fsencode(file).decode(errors="replace"))
        answer["looked_for"] = wanted["names"]
    return fields | {"workspace": fields["workspace"] | answer}


class _Lister:
    def __init__(self, names: re.Pattern[str], words: list[str]) -> None:
        self._names, self._words = names, words
        self._deadline = time.monotonic() + SECONDS

    def files(self, search: Json) -> Iterator[str]:
        path = search["folder"]
        folders = [path] if os.path.isdir(path) else glob.glob(path)
        for folder in filter(os.path.isdir, folders):
            if search["git"]:
                yield from self._shown_by_git(folder, *search["git"])
            else:
                yield from self._walk(os.path.realpath(folder), search)

    def _shown_by_git(self, folder: str, command: str, *words: str) -> Iterator[str]:
        """Run the command for its names only. The bot cannot put in a word of its own."""
        is_own = {*words} <= {"--", "-P", "-L", ":/", *self._words}
        if not _GIT_LISTS.fullmatch(command) or not is_own or any(map(_ACTS.match, words)):
            raise ValueError("not the agent's command")
        filters, _ = self._git(folder, "config", "-z", "--name-only", "--get-regexp", r"^filter\.")
        start = [word for key in filters for word in ("-c", f"{key}=")]
        start += [*command.split(), *(() if command == "grep" else _NO_DIFF_PROGRAMS)]
        plain = ["--full-name"] if command == "grep" else ["--format=", "--no-renames"]
        words = tuple(map(os.path.expanduser, words))
        listed, has_failed = self._git(folder, *start, "--name-only", "-z", *plain, *words)
        # It shows nothing if it also fails as it was given, say on an unknown revision.
        if has_failed and self._git(folder, *start, *words) != ([], True):
            raise ValueError("git cannot list them")
        if os.devnull in listed:  # Of two folders, git does not name what only the first has.
            raise ValueError("git does not name them")
        paths = dict.fromkeys(re.split("[\n:]", one)[-1] for one in listed)  # As in HEAD:a.
        if named := [path for path in paths if any(map(self._names.match, path.split("/")))]:
            top = "".join(self._git(folder, "rev-parse", "--show-toplevel")[0]).strip() or folder
            yield from (os.path.join(top, path) for path in named)

    def _walk(self, start: str, search: Json) -> Iterator[str]:
        ignored = self._ignored(start) if search["skips_ignored"] else set()
        left, seen = [start], {start}
        while left:
            if time.monotonic() > self._deadline:
                raise TimeoutError
            folder = left.pop()
            is_named = any(map(self._names.match, folder.removeprefix(start).split("/")))
            for entry in _entries(folder):
                is_link, is_folder = entry.is_symlink(), entry.is_dir(follow_symlinks=False)
                if is_link and not search["follows_links"]:
                    continue
                if not (is_link or is_folder or is_named or self._names.match(entry.name)):
                    continue
                is_folder = os.path.isdir(entry) if is_link else is_folder
                if not _is_read(entry.name, is_folder, search["globs"], entry.path in ignored):
                    continue
                real = os.path.realpath(entry) if is_link else entry.path
                if not is_folder and (is_named or self._names.match(entry.name)):
                    yield entry.path
                if is_link and not real.startswith(f"{start}/"):
                    yield real
                if is_folder and real not in seen:
                    seen.add(real)
                    left.append(real)

    def _ignored(self, folder: str) -> set[str]:
        listed, _ = self._git(folder, "ls-files", "-zoi", "--exclude-standard", "--directory")
        paths = {os.path.normpath(os.path.join(folder, one)) for one in listed}
        # git also lists a folder that is not ignored itself, if all in it is.
        return paths - set(map(os.path.dirname, paths))

    def _git(self, folder: str, *words: str) -> tuple[list[str], bool]:
        """What it prints, and whether it has failed. With 1 it only says whether it found any."""
        settings = (word for one in (*_NO_PROGRAMS, "diff.relative=false") for word in ("-c", one))
        ended = subprocess.run(
            ["git", "--no-optional-locks", *settings, *words],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=self._deadline - time.monotonic(),
            check=False,
        )
        printed = [os.fsdecode(one) for one in ended.stdout.split(b"\0") if one]
        return printed, ended.returncode not in (0, 1)


def _entries(folder: str) -> list[os.DirEntry[str]]:
    with suppress(PermissionError, FileNotFoundError):  # The search cannot read it either.
        return list(os.scandir(folder))
    return []


def _is_read(name: str, is_folder: bool, globs: list[str], is_ignored: bool) -> bool:
    for one in reversed(globs):
        if one.endswith("/") == is_folder:
            if not one.startswith("!") and fnmatchcase(name.lower(), one.rstrip("/").lower()):
                return True
            if one.startswith("!") and fnmatchcase(name, one[1:].rstrip("/")):
                return False
    return not is_ignored

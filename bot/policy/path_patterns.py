"""The patterns of `read` and `write` rules, which are like those of .gitignore."""

import re
from collections.abc import Sequence
from enum import IntEnum
from fnmatch import fnmatchcase
from unicodedata import normalize

from bot.policy.describers import paths
from store.records.facts import Access, Workspace

_ANY_HOME = re.compile(r"/(?:root|home/[^/]+|Users/[^/]+)(?=/|$)", re.IGNORECASE)


class Match(IntEnum):
    NO = 0
    MAYBE = 1
    YES = 2


class End:
    """One end of a path, as seen from each folder that a pattern can start at."""

    def __init__(self, path: str, access: Access, workspace: Workspace) -> None:
        self.path, self.access, self.looked_for = path, access, workspace.looked_for
        self.anchors = dict.fromkeys(
            (anchor, start)
            for anchor, folder in ((".", workspace.root), ("~", workspace.home))
            for start in (folder, paths.resolve(folder, workspace) if workspace.links else folder)
        )
        self.narrow = [("/", path.rstrip("/"))]
        for anchor, start in self.anchors:
            if paths.below(path, start):
                rest = path.removeprefix(start.rstrip("/")).rstrip("/")
                self.narrow += [(anchor, rest), *([("anywhere", rest)] if anchor == "." else [])]
        wide = list(self.narrow)
        if home := _ANY_HOME.match(path):
            wide.append(("~", path[home.end() :]))
        is_outside = all(anchor != "." for anchor, _ in wide)
        for anchor, start in self.anchors:  # Some file systems ignore letter case.
            if paths.below(path.casefold(), start.casefold()):
                wide.append((anchor, path[len(start.rstrip("/")) :].rstrip("/")))
        if is_outside:
            wide.append(("anywhere", path))
            if workspace.root == paths.UNKNOWN_ROOT:  # Any folder on its way may be the project's.
                wide += [(".", path[slash.start() :]) for slash in re.finditer("/", path)]
        self.wide = dict.fromkeys((anchor, normalize("NFC", rest)) for anchor, rest in wide)


class PathPatterns:
    def __init__(self, patterns: Sequence[str]) -> None:
        self.written = tuple(patterns)
        self._steps: dict[str, list[list[str]]] = {}
        for pattern in patterns:
            anchor, steps = _split(pattern)
            self._steps.setdefault(anchor, []).append(steps)
        inside = (*self._steps.get(".", ()), *self._steps.get("anywhere", ()))
        self.names = {
            name for steps in inside for name in [one for one in steps if one.strip("*")][-1:]
        }
        """Whatever matches in a project has one of these patterns as its own or a folder's name."""
        either = {at: "|".join(map(_regex, listed)) for at, listed in self._steps.items()}
        self._narrow = {at: re.compile(regex) for at, regex in either.items()}
        self._wide = {at: re.compile(f"(?i:{regex})(?:/|$)") for at, regex in either.items()}

    def allow(self, end: End) -> bool:
        """Whether the path itself matches. A pattern without a folder holds in the project only."""
        return any(
            self._narrow[anchor].fullmatch(rest)
            for anchor, rest in end.narrow
            if anchor in self._narrow
        )

    def guard(self, end: End) -> Match:
        """Whether it or a folder above it matches, in any letter case; or something in it may."""
        for anchor, rest in end.wide:
            if anchor in self._wide and self._wide[anchor].match(rest):
                return Match.YES
        if end.access.search and not ("*" in end.looked_for or self.names <= {*end.looked_for}):
            return Match.MAYBE
        is_glob, is_deep = end.access.is_glob, end.access.is_deep
        if not (is_glob or is_deep):
            return Match.NO
        for anchor, rest in end.wide:
            # Any folder may hold a .env, so for those the caller looks.
            holds_it = is_deep and anchor != "anywhere"
            for steps in self._steps.get(anchor, ()) if holds_it or is_glob else ():
                if _may_meet(steps, rest.split("/")[1:], is_glob, holds_it):
                    return Match.MAYBE
        names = end.path.rstrip("/").split("/")[1:]
        for anchor, folder in end.anchors:  # It may start above a pattern's own folder.
            is_above = is_glob or paths.below(folder.casefold(), end.path.casefold())
            for steps in self._steps.get(anchor, ()) if is_above else ():
                if _may_meet([*folder.split("/")[1:], *steps], names, is_glob, is_deep):
                    return Match.MAYBE
        return Match.NO


def _split(pattern: str) -> tuple[str, list[str]]:
    steps = [step for step in pattern.split("/") if step not in ("", ".")]
    if pattern.endswith("/"):
        steps.append("**")
    if pattern.startswith("/"):
        return "/", steps
    if steps[:1] == ["~"]:
        return "~", steps[1:]
    if pattern.startswith("**") or not ("/" in pattern.rstrip("/") or pattern in (".", "./")):
        return "anywhere", ["**", *steps] if steps[0] != "**" else steps
    return ".", steps


def _regex(steps: list[str]) -> str:
    def piece(found: re.Match[str]) -> str:
        text = found[0]
        if len(text) > 2 and text.startswith("["):
            inside = re.sub(r"^!", "^/", text[1:-1].replace("\\", r"\\").replace("[", r"\["))
            return f"[{inside}]"
        return "[^/]*" if text.startswith("*") else "[^/]" if text == "?" else re.escape(text)

    return "".join(
        "(?:/[^/]+)*" if step == "**" else "/" + re.sub(r"\*+|\[[^\]]+\]|.", piece, step)
        for step in steps
    )


def _may_meet(steps: list[str], names: list[str], is_glob: bool, is_deep: bool) -> bool:
    """Whether a path that these names stand for can match the steps, or be under a match."""

    def with_skips(places: set[int]) -> set[int]:
        for place, step in enumerate(steps):
            places |= {place + 1} if step == "**" and place in places else set()
        return places

    reached = with_skips({0})
    for name in names:
        if not reached or len(steps) in reached:
            break
        after = set()
        for place in reached:
            if steps[place] == "**":
                after.add(place)
            elif _may_equal(steps[place].casefold(), name.casefold(), is_glob):
                after.add(place + 1)
        if is_glob and name == "**":
            after |= set(range(min(reached), len(steps)))
        reached = with_skips(after)
    return len(steps) in reached or (is_deep and bool(reached))


def _may_equal(step: str, name: str, is_glob: bool) -> bool:
    start, end = _fixed_ends(name) if is_glob else (name, name)
    if start == name:
        return fnmatchcase(name, step)
    if step.startswith(".") and name[0] in "*?":  # A shell's wildcard leaves out hidden files.
        return False
    first, last = _fixed_ends(step)
    if first == step:
        return step.startswith(start) and step.endswith(end)
    starts = start.startswith(first) or first.startswith(start)
    return starts and (end.endswith(last) or last.endswith(end))


def _fixed_ends(pattern: str) -> tuple[str, str]:
    pieces = re.split(r"[*?\[\]{}]", pattern)
    return pieces[0], pieces[-1]

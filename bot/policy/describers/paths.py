"""Where a path leads. Only the caller sees the disk, so this works from what it told."""

import posixpath
import re
from fnmatch import fnmatchcase
from glob import has_magic
from itertools import dropwhile
from typing import Literal

from store.records.agent_tools import TOO_MANY_LINKS
from store.records.facts import Access, Span, Why, Workspace

How = Literal["read", "write", "name"]

LONGEST = 4096
UNKNOWN_ROOT, UNKNOWN_HOME = "/(unknown)/(project)", "/(unknown)/(home)"
"""What stands for those that a caller does not name."""
_BY_PROCESS = re.compile(r"/dev/(?:std|fd/)|/proc/.+/(?:cwd|root|fd)/")
"""Where these lead depends on the process that opens them."""


def absolute(path: str, folder: str) -> str:
    """Join and normalise, as if there were no symlinks."""
    return "/" + posixpath.normpath(path if path[:1] == "/" else f"{folder}/{path}").lstrip("/")


def resolve(path: str, workspace: Workspace) -> str:
    """Follow symlinks in an absolute path. A `..` after one starts from where that ends."""
    if not workspace.links:
        return absolute(path, "/")
    reached = "/"
    for name in path.split("/"):
        reached = absolute(name, reached)
        reached = workspace.links.get(reached, reached)
    return reached


def below(path: str, folder: str) -> str | None:
    """The path relative to the folder, or None if it is outside."""
    if path == folder:
        return "."
    start = folder.rstrip("/") + "/"
    return path.removeprefix(start) if path.startswith(start) else None


def in_project(path: str, workspace: Workspace) -> bool:
    return below(resolve(path, workspace), resolve(workspace.root, workspace)) is not None


def listed_in(path: str, workspace: Workspace) -> str:
    """What `stat` or `test` of a path reads. In the project, no more than its folder shows."""
    return folder if in_project(folder := posixpath.dirname(path), workspace) else path


def short(path: str, workspace: Workspace) -> str:
    """An absolute path as people write it."""
    if inside := below(path, workspace.root):
        return f"./{inside}" if inside.startswith("~") else inside
    if inside := below(path, workspace.home):
        return posixpath.normpath(f"~/{inside}")
    return re.sub(r"^/\(unknown\)", "..", path)


def as_told(workspace: Workspace) -> Workspace:
    """The workspace without what only stands for folders that are not known."""
    if workspace.root != UNKNOWN_ROOT:
        return workspace
    folder = "" if workspace.folder == UNKNOWN_ROOT else short(workspace.folder, workspace)
    return workspace.evolve(folder=folder, root="")


def locate(
    how: How,
    path: str,
    workspace: Workspace,
    folder: str = "",
    span: Span = (0, 0),
    *,
    is_glob: bool = False,
    is_deep: bool = False,
) -> Access:
    """Describe the use of a path, which starts from this folder or else from the call's."""
    if len(path) + len(folder) > LONGEST:
        return Access(how, "?", span=span, unclear=Why.TOO_BIG)
    if is_glob and (_may_climb(path) or TOO_MANY_LINKS in workspace.links):
        return Access(how, path, span=span, unclear=Why.EXPANSION)
    if path == "~" or path.startswith("~/"):
        path = workspace.home + path[1:]
    joined = posixpath.join(folder or workspace.folder, path)
    ends = [absolute(joined, "/"), resolve(joined, workspace)]
    if _BY_PROCESS.match(f"{ends[0]}/"):
        return Access(how, path, span=span, unclear=Why.EXPANSION)
    names, onward = ends[1].split("/"), set[str]()
    for link, target in workspace.links.items() if is_glob else ():
        steps = link.split("/")
        if len(steps) <= len(names) and all(map(fnmatchcase, steps, names)):
            ends.append(resolve("/".join([target, *names[len(steps) :]]), workspace))
            onward.update([target.rstrip("/")] if any(map(has_magic, names[len(steps) :])) else ())
    above = (link[: slash.start()] for link in workspace.links for slash in re.finditer("/", link))
    if onward and not onward.isdisjoint(above):  # A further wildcard may find a further symlink.
        return Access(how, path, span=span, unclear=Why.EXPANSION)
    shown = short(ends[0], workspace)
    return Access(how, shown, tuple(dict.fromkeys(ends)), span, is_glob, is_deep)


def _may_climb(glob: str) -> bool:
    """Whether a wildcard may stand for `..`, as in older shells, or has one after it."""
    names = list(dropwhile(lambda name: not re.search(r"[*?\[]", name), glob.split("/")))
    return any(name[:1] == "." and ("[" in name[:3] or fnmatchcase("..", name)) for name in names)

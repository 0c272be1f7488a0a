"""From a coding agent's hook event to the fields of a request.

It looks up what only the agent's machine can tell. The hook starts for each call, so this imports
no library.
"""

import fnmatch
import glob
import json
import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from itertools import chain, islice, pairwise
from typing import Any, TypeVar

from store.records.agent_tools import FOLDER_FLAGS, ROLES, TOO_MANY_LINKS

Json = dict[str, Any]
_T = TypeVar("_T")

SHELLS = tuple(tool for tool, roles in ROLES.items() if roles.keys() & {"command", "script"})

_MOST_STEPS = 50_000
_MOVES = ("cd", "pushd", "-C", *FOLDER_FLAGS)
_MOST_MOVES = 16
_LONGEST = 4096
_GIT_PROGRAM = re.compile(
    "fsmonitor|pager|program|command|textconv|external|filter|include|promisor|partialclone"
    "|worktreeconfig",
    re.IGNORECASE,
)
"""What a setting is called that names a program, or that leads git to further settings."""


def request_fields(event: Json, environ: Mapping[str, str] = os.environ) -> Json:
    """Give `tool`, `arguments` and `workspace`, and `roles` for a shell or a file tool.

    The event must have a `tool_name` and a `tool_input`. `environ` is what the agent gave its hook.
    """
    tool, arguments = event["tool_name"], dict(event["tool_input"])
    folder = os.path.abspath(str(event.get("cwd") or next(_roots(event, environ), ".")))
    root = os.path.abspath(next(_roots(event, environ), None) or _repository(folder) or folder)
    home = os.path.expanduser("~")
    workspace: Json = {"folder": folder, "root": root, "home": home, "branch": _branch(folder)}
    fields = {"tool": tool, "arguments": arguments, "workspace": workspace}
    if tool in SHELLS:  # The model's words do nothing, and must not make two calls differ.
        workspace["description"] = str(arguments.pop("description", None) or "")[:2000]
    if not (roles := ROLES.get(tool)):
        return fields
    start = os.path.join(folder, str(arguments.get(roles.get("folder", "")) or ""))
    words = words_of(arguments, roles)
    folders = _folders(words, start)
    from_top = [(os.sep, one) for one in (root, home, *folders)]
    workspace["links"] = _links(chain(from_top, _paths(words, folders)))
    workspace["looks"] = True
    if "git" in words:
        real = map(os.path.realpath, folders)
        workspace["repositories"] = {one: _runs_nothing(one, root) for one in real}
    return fields | {"roles": roles}


def _roots(event: Json, environ: Mapping[str, str]) -> Iterator[str]:
    """Where the agent was started. A call's own folder is the model's choice."""
    if "turn_id" in event:  # Codex says it only in the first line of its transcript.
        with (
            suppress(OSError, ValueError, LookupError, TypeError),
            open(str(event["transcript_path"]), "rb") as transcript,
        ):
            yield str(json.loads(transcript.readline())["payload"]["cwd"])
    elif isinstance(roots := event.get("workspace_roots"), list):
        inside = [root for root in roots if f"{event.get('cwd')}/".startswith(f"{root}/")]
        yield from map(str, inside + roots)
    else:
        is_gemini = str(event.get("hook_event_name")).startswith(("Before", "After"))
        if root := environ.get("GEMINI_PROJECT_DIR" if is_gemini else "CLAUDE_PROJECT_DIR"):
            yield root


def _repository(folder: str, marks: tuple[str, ...] = (".git",)) -> str | None:
    while not any(os.path.exists(os.path.join(folder, mark)) for mark in marks):
        if folder == (folder := os.path.dirname(folder)):
            return None
    return folder


def _git_file(repository: str, name: str) -> str:
    """Read from git's files, since starting git would take longer than all the rest."""
    git = os.path.join(repository, ".git")
    if os.path.isfile(git):  # A worktree, or a submodule.
        with open(git, encoding="utf-8") as link:
            git = os.path.join(repository, link.read().removeprefix("gitdir:").strip())
    with open(os.path.join(git, name), encoding="utf-8") as file:
        return file.read()


def _branch(folder: str) -> str:
    with suppress(OSError, ValueError):
        head = _git_file(_repository(folder) or folder, "HEAD").strip()[:1000]
        return head.removeprefix("ref: refs/heads/") if head.startswith("ref: ") else head[:12]
    return ""


def _runs_nothing(folder: str, root: str) -> bool:
    """Whether git, in this folder, finds the project's own settings or harmless ones."""
    found = _repository(folder, (".git", "HEAD"))  # A bare repository is only its files.
    if found in (None, _repository(os.path.realpath(root))):
        return True
    with suppress(OSError, ValueError):
        is_bare = os.path.exists(os.path.join(str(found), "HEAD"))
        return not (is_bare or _GIT_PROGRAM.search(_git_file(str(found), "config")))
    return False


def words_of(arguments: Json, roles: Json) -> list[str]:
    """All that might be a path. The server, which parses the call, picks out those that are."""
    command = str(arguments.get(roles.get("command", ""), ""))
    # Split with regard to quotes, and again without, since this is no parser of bash.
    words = re.split(r"[\s;&|<>()`'\"]+", command)
    lexer = shlex.shlex(command[:20_000], posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    with suppress(ValueError):
        words.extend(lexer)
    words += [
        one for word in words if re.search("[=@:,]", word) for one in re.split("[=@:,]", word)
    ]
    words = [word.replace("$HOME", "~").replace("${HOME}", "~") for word in words]
    for name in (*roles.get("read", ()), *roles.get("search", ()), *roles.get("write", ())):
        value = arguments.get(name, [])
        words += map(str, value if isinstance(value, list) else [value])
    patch = str(arguments.get(roles.get("patch", ""), ""))
    words += (path.strip() for path in re.findall(r"\*\*\* [A-Z]\w+ \w+:(.+)", patch))
    return [word for word in words if word.isprintable() and word not in ("", "--", "-P", "-L")]


def _folders(words: list[str], start: str) -> list[str]:
    """Those that a command may move to. `cd` takes a `..` before it follows a symlink."""
    folders = dict.fromkeys([start])
    targets = [after for word, after in pairwise(words) if word in _MOVES]
    targets += (word[2:] for word in words if word.startswith("-C") and word != "-C")
    for target in islice(dict.fromkeys(targets), _MOST_MOVES):
        moved = [os.path.join(one, os.path.expanduser(target)) for one in folders]
        found = filter(os.path.isdir, dict.fromkeys([*moved, *map(os.path.normpath, moved)]))
        folders |= dict.fromkeys([moved[0], *islice(found, _MOST_MOVES)])
    return [folder for folder in folders if len(folder) < _LONGEST]


def _paths(words: list[str], folders: list[str]) -> Iterator[tuple[str, str]]:
    """Each with the folder that it starts from, which has no symlink in it."""
    copied = {os.path.basename(word) for word in words[:100]} if "cp" in words else ()
    starts = list(dict.fromkeys(map(os.path.realpath, folders)))
    existing = list(filter(os.path.isdir, starts))
    for word in dict.fromkeys(os.path.expanduser(one) for one in words if len(one) < _LONGEST):
        for start in [os.sep] if os.path.isabs(word) else starts if ".." in word else existing:
            yield start, word
            # cp writes through a symlink that it finds in a folder.
            if copied and os.path.isdir(os.path.join(start, word)):
                yield from ((start, os.path.join(word, name)) for name in copied)


def _links(paths: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Each symlink on the way along these paths, and where it ends."""
    links: dict[str, str] = {}
    budget = iter(range(_MOST_STEPS))

    def counted(items: Iterable[_T]) -> Iterator[_T]:
        return (item for item, _ in zip(items, budget, strict=False))

    @cache
    def ways_on(folder: str) -> list[str]:
        with suppress(OSError), os.scandir(folder) as entries:
            return [one.name for one in counted(entries) if one.is_symlink() or one.is_dir()]
        return []

    for start, path in paths:
        reached, names = {start}, [name for name in path.split(os.sep) if name not in ("", ".")]
        ups = names.count("..")
        for name in names:
            steps, ups = list[str](), ups - (name == "..")
            # The server asks about any wildcard that has a `..` after it.
            is_wild = glob.has_magic(name) and not ups
            for folder in counted(reached) if len(reached) > 1 else reached:
                found = fnmatch.filter(counted(ways_on(folder)), name) if is_wild else []
                seen = (one for one in found if name[0] == "." or one[0] != ".")
                steps += (os.path.normpath(os.path.join(folder, one)) for one in (name, *seen))
            reached = set()
            for step in steps:
                if os.path.islink(step):
                    reached.add(links.setdefault(step, os.path.realpath(step)))
                elif ups or os.path.isdir(step):  # What is not there may be made, and left again.
                    reached.add(step)
            if not reached:
                break
    return links if next(budget, None) is not None else links | {TOO_MANY_LINKS: ""}

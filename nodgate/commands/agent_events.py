"""From a coding agent's hook event to the fields of a request.

It knows each agent's tools, and looks up what only the agent's machine can tell. The hook starts
for each call, so this imports only the standard library.
"""

import glob
import json
import os
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice, pairwise
from typing import Any

Json = dict[str, Any]

_FILE = ["file_path", "path", "absolute_path"]
_EDIT = {"write": _FILE, "old": "old_string", "new": "new_string"}
ROLES: dict[str, Json] = {
    # Claude Code. Codex calls its shell Bash too, and Cursor shares the file tools' names.
    "Bash": {"command": "command"},
    "Monitor": {"command": "command"},
    "PowerShell": {"script": "command"},
    "Read": {"read": _FILE},
    "LS": {"read": ["path"]},
    "Glob": {"read": ["path"]},
    "Grep": {"search": ["path", "file_path", "glob"]},
    "Edit": _EDIT,
    "MultiEdit": _EDIT | {"edits": "edits"},
    "Write": {"write": _FILE, "content": "content"},
    "NotebookEdit": {"write": ["notebook_path"]},
    # Codex
    "apply_patch": {"patch": "command"},
    "view_image": {"read": ["path"]},
    # Gemini CLI
    "run_shell_command": {"command": "command", "folder": "dir_path"},
    "read_file": {"read": _FILE},
    "read_many_files": {"search": ["include", "paths"]},
    "list_directory": {"read": ["dir_path", "path"]},
    "glob": {"read": ["dir_path", "path"]},
    "grep_search": {"search": ["dir_path", "path", "include", "include_pattern"]},
    "replace": _EDIT,
    "write_file": {"write": _FILE, "content": "content"},
    # Cursor
    "Shell": {"command": "command", "folder": "working_directory"},
    "StrReplace": _EDIT,
    "Delete": {"write": _FILE},
}
"""Which argument of each tool is what. `store.records.facts.Roles` says what the keys mean."""
SHELLS = tuple(tool for tool, roles in ROLES.items() if roles.keys() & {"command", "script"})
QUESTIONS = ("AskUserQuestion", "ExitPlanMode", "request_user_input", "ask_user", "exit_plan_mode")
"""They ask the developer something, so the agent's own prompt is their whole point."""
HOUSEKEEPING = (
    *QUESTIONS,
    *("ToolSearch", "TodoWrite", "TaskCreate", "TaskGet", "TaskList", "TaskUpdate", "TaskOutput"),
    *("TaskStop", "BashOutput", "KillShell", "EnterPlanMode", "Agent", "Task"),
    *("update_plan", "tool_search", "spawn_agent", "wait_agent", "close_agent"),
    *("write_todos", "update_topic", "enter_plan_mode", "get_internal_docs"),
)
"""They touch only the agent's own state. A subagent's calls come to the hook one by one."""

_MOST_MATCHES = 5000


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
    if os.name == "nt" and "command" in roles and tool != "Bash":
        roles = {"script": roles["command"]}
    start = os.path.join(folder, str(arguments.get(roles.get("folder", "")) or ""))
    workspace["links"] = _links([root, home, start, *_paths(arguments, roles, start)])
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


def _repository(folder: str) -> str | None:
    while not os.path.exists(os.path.join(folder, ".git")):
        if folder == (folder := os.path.dirname(folder)):
            return None
    return folder


def _branch(folder: str) -> str:
    """Read from git's files, since starting git would take longer than all the rest."""
    if not (repository := _repository(folder)):
        return ""
    git = os.path.join(repository, ".git")
    with suppress(OSError, ValueError):
        if os.path.isfile(git):  # A worktree, or a submodule.
            git = os.path.join(repository, _first_line(git).removeprefix("gitdir: "))
        head = _first_line(os.path.join(git, "HEAD"))
        return head.removeprefix("ref: refs/heads/") if head.startswith("ref: ") else head[:12]
    return ""


def _first_line(path: str) -> str:
    with open(path, encoding="utf-8") as file:
        return file.readline(1000).strip()


def _paths(arguments: Json, roles: Json, folder: str) -> Iterator[str]:
    """All that might be a path. The server, which parses the call, picks out those that are."""
    words = []
    for name in (*roles.get("read", ()), *roles.get("search", ()), *roles.get("write", ())):
        value = arguments.get(name, [])
        words += map(str, value if isinstance(value, list) else [value])
    patch = str(arguments.get(roles.get("patch", ""), ""))
    words += (path.strip() for path in re.findall(r"\*\*\* [A-Z]\w+ \w+:(.+)", patch))
    words += _words(str(arguments.get(roles.get("command", ""), "")))
    folders = [folder]
    for word, after in pairwise(word for word in words if word not in ("--", "-P", "-L")):
        if word in ("cd", "pushd", "-C") and len(folders) < 64:
            moved = (os.path.join(one, os.path.expanduser(after)) for one in folders)
            folders = list(dict.fromkeys([*folders, *filter(os.path.isdir, moved)]))
    for word in dict.fromkeys(words):
        for path in {os.path.join(one, os.path.expanduser(word)) for one in folders}:
            yield path
            if glob.has_magic(word):
                yield from islice(glob.iglob(path), _MOST_MATCHES)


def _words(command: str) -> list[str]:
    """Split with regard to quotes, and again without, since this is no parser of bash."""
    words = re.split(r"[\s;&|<>()`'\"]+", command)
    lexer = shlex.shlex(command[:20_000], posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    with suppress(ValueError):
        words.extend(lexer)
    words += [word.partition("=")[2] for word in words]
    return [word.replace("$HOME", "~") for word in words if word and "\0" not in word]


def _links(paths: list[str]) -> dict[str, str]:
    """Each symlink on the way along these absolute paths, and where it ends."""
    links: dict[str, str] = {}
    for path in paths:
        reached = os.sep
        for name in path.split(os.sep):
            reached = os.path.normpath(os.path.join(reached, name))
            if os.path.islink(reached):
                reached = links.setdefault(reached, os.path.realpath(reached))
    return links

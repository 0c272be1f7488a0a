"""The facts of a call, from the roles of its arguments."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import replace

from pydantic import JsonValue

from bot.policy.describers import paths, shell, usage
from bot.policy.describers.diffs import diff_of
from store.records.asks import Arguments, Ask
from store.records.facts import Access, Command, Facts, Roles, Why, Workspace


def describe(ask: Ask, table: usage.Table | None = None) -> Facts | None:
    """None unless it is a call of a shell or a file tool."""
    if not (roles := ask.roles):
        return None
    arguments, workspace = ask.arguments, _workspace(ask, roles)
    facts = Facts(workspace)
    if roles.command or roles.script:
        text = command_of(arguments, roles)
        if text is None or roles.script or not isinstance(arguments.get(roles.folder) or "", str):
            why = Why.OTHER_SHELL if roles.script else Why.ARGUMENTS
            facts = Facts(workspace, text or "", (Command((0, len(text or "")), (), unclear=why),))
        else:
            facts = shell.describe_command(text, workspace, table or usage.built_in())
    return replace(facts, paths=(*facts.paths, *_paths(arguments, roles, workspace)))


def _workspace(ask: Ask, roles: Roles) -> Workspace:
    """The caller's, with the gaps filled in, and the folder that the call itself names."""
    given = ask.workspace or Workspace()
    folder = given.folder or given.root or ask.details.get("folder") or "."
    folder = paths.absolute(folder, paths.UNKNOWN_ROOT)
    root = paths.absolute(given.root or folder, paths.UNKNOWN_ROOT)
    home = paths.absolute(given.home or paths.UNKNOWN_HOME, "/")
    workspace = given.model_copy(update={"folder": folder, "root": root, "home": home})
    if isinstance(own := ask.arguments.get(roles.folder), str) and own:
        ends = paths.locate("read", own, workspace).ends or ("/",)
        return workspace.model_copy(update={"folder": ends[-1]})
    return workspace


def command_of(arguments: Arguments, roles: Roles) -> str | None:
    command = arguments.get(roles.script or roles.command)
    if isinstance(command, list) and all(isinstance(word, str) for word in command):
        return shlex.join(map(str, command))
    return command if isinstance(command, str) else None


def _paths(arguments: Arguments, roles: Roles, workspace: Workspace) -> Iterator[Access]:
    def values(names: tuple[str, ...]) -> list[JsonValue]:
        given = (arguments[name] for name in names if arguments.get(name) not in (None, "", []))
        return [one for value in given for one in (value if isinstance(value, list) else [value])]

    def use(how: paths.How, path: JsonValue, *, is_search: bool = False) -> Access:
        # Tools differ in what they make of a URL, a Windows path or a space at the end.
        if not isinstance(path, str) or re.search(r"^\s|\s$|^\w+:/|[\\\0]", path):
            return Access(how, "?", unclear=Why.ARGUMENTS)
        is_glob = is_search and bool(re.search(r"[*?\[{]", path))
        return paths.locate(how, path, workspace, is_glob=is_glob, is_deep=is_search)

    read, searched, written = map(values, (roles.read, roles.search, roles.write))
    if roles.patch:
        files = diff_of(arguments, roles)
        written += [path for file in files for path in (file.path, file.moved_to) if path] or [None]
    if len(read) + len(searched) + len(written) > shell.MOST_PARTS:
        yield Access("write" if written else "read", "?", unclear=Why.TOO_BIG)
        return
    if roles.search and not values(roles.search[:1]):
        searched.append(".")
    yield from (use("read", path) for path in read or (["."] if roles.read else []))
    yield from (use("read", path, is_search=True) for path in searched)
    yield from (use("write", path) for path in written or ([None] if roles.write else []))

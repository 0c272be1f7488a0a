"""The facts of a call, from the roles of its arguments."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import replace
from posixpath import dirname

from pydantic import JsonValue

from bot.policy.describers import paths, searches, shell, usage
from bot.policy.describers.diffs import diff_of
from store.records.agent_tools import ROLES
from store.records.asks import Arguments, Ask
from store.records.facts import Access, Command, Facts, Roles, Why, Workspace

_WILDCARD = re.compile(r"[*?\[{]")
_TURN_OFF_IGNORING = {"no_ignore", "file_filtering_options"}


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
    facts = replace(facts, paths=(*facts.paths, *_paths(ask, roles, workspace)))
    if not workspace.found:
        return facts
    return replace(facts, paths=(*facts.paths, *searches.found_in(facts)))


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


def _paths(ask: Ask, roles: Roles, workspace: Workspace) -> Iterator[Access]:
    arguments = ask.arguments

    def values(names: tuple[str, ...]) -> list[JsonValue]:
        given = (arguments[name] for name in names if arguments.get(name) not in (None, "", []))
        return [one for value in given for one in (value if isinstance(value, list) else [value])]

    def use(how: paths.How, path: JsonValue, *, is_search: bool = False) -> Access:
        # Tools differ in what they make of a URL, a Windows path or a space at the end.
        if not isinstance(path, str) or re.search(r"^\s|\s$|^\w+:/|[\\\0]", path):
            return Access(how, "?", unclear=Why.ARGUMENTS)
        is_glob = is_search and bool(_WILDCARD.search(path))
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
    if searched and arguments.get("output_mode") not in ("files_with_matches", "count"):
        # The coding agents' own tools go by .gitignore, unless they are told not to.
        skips = ask.tool.endswith(tuple(ROLES)) and not arguments.keys() & _TURN_OFF_IGNORING
        texts = [one for one in searched if isinstance(one, str)]
        starts = values(roles.search[:1])
        filters = [one for one in texts if one not in starts and _WILDCARD.search(one)]
        for text in (one for one in texts if one not in filters):
            start, *rest = _WILDCARD.split(text)
            search = searches.of_tool([text] if rest else filters, skips_ignored=skips)
            yield replace(use("read", (dirname(start) or ".") if rest else text), search=search)
    yield from (use("write", path) for path in written or ([None] if roles.write else []))

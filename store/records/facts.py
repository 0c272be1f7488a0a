"""What a call does: the commands that it runs, and the paths that it reads and writes.

Facts follow from an ask's arguments, its `Roles` and its `Workspace`, so only those are stored.
"""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from pydantic import Field

from store.records.agent_tools import ROLES
from store.records.base import Frozen

Span = tuple[int, int]
"""Where something starts and ends in the text of the command, in characters."""


class Roles(Frozen):
    """Which of a tool's arguments is what. Each value is the name of an argument."""

    command: str = ""
    """Text for bash, or a list of words."""
    script: str = ""
    """Text for another shell, which is never understood."""
    folder: str = ""
    read: tuple[str, ...] = ()
    search: tuple[str, ...] = ()
    """Folders or patterns that are read with all that is in them. The first defaults to "."."""
    write: tuple[str, ...] = ()
    content: str = ""
    """All that the written file will hold."""
    old: str = ""
    new: str = ""
    edits: str = ""
    """A list of objects, each with the keys that `old` and `new` name."""
    patch: str = ""
    """A unified diff, or a patch in Codex's form."""

    @property
    def arguments(self) -> set[str]:
        """Those that have a role."""
        single = {self.command, self.script, self.folder, self.content, self.edits, self.patch}
        edit = set() if self.edits else {self.old, self.new}
        return {*single, *edit, *self.read, *self.search, *self.write} - {""}


USUAL_ROLES = {tool: Roles(**roles) for tool, roles in ROLES.items()}
"""Those of the coding agents' own tools."""


class Workspace(Frozen):
    """Where a call runs, as its caller sees it. Paths are absolute."""

    folder: str = ""
    root: str = ""
    """That of the project."""
    home: str = ""
    branch: str = ""
    links: dict[str, str] = Field(default_factory=dict)
    """Each symlink that the call may pass through, and where it ends."""
    repositories: dict[str, bool] = Field(default_factory=dict)
    """Folders that a command may move to, each with whether git's settings there run nothing."""
    looks: bool = False
    """The caller would list the files that the call searches, if it were asked to."""
    looked_for: list[str] = Field(default_factory=list)
    """Patterns of names. `found` lacks no file that has one, or lies in a folder that has one."""
    found: list[list[str]] = Field(default_factory=list)
    """For each search of the call: such files, and where the symlinks that it follows end."""
    description: str = ""
    """What the agent says that the call is for. Nothing checks it."""


class Why(StrEnum):
    """Why a person is asked about a part of a call, other than that its rule says so."""

    SYNTAX = "syntax"
    EXPANSION = "expansion"
    FOLDER = "folder"
    TOO_BIG = "too_big"
    OTHER_SHELL = "other_shell"
    ARGUMENTS = "arguments"
    LISTED = "listed"
    MAY_MATCH = "may_match"
    PROTECTED = "protected"
    ENVIRONMENT = "environment"


@dataclass(frozen=True, slots=True)
class Word:
    text: str
    """Without its quotes. An expansion stays as it is written."""
    kind: Literal["plain", "glob", "unknown"] = "plain"


@dataclass(frozen=True, slots=True)
class Command:
    """One program with its arguments. What a wrapper such as `sudo` runs is one of its own."""

    span: Span
    words: tuple[Word, ...]
    variables: tuple[str, ...] = ()
    """Those that are set for it, as NAME=VALUE."""
    elsewhere: str = ""
    """Its folder, if that may be outside the project."""
    read_only: bool = False
    is_inner: bool = False
    """Another command may run it, and is judged too. So it needs no rule that allows it."""
    unclear: Why | None = None
    cover: str = ""
    """What a grant would cover, such as "npm test". Empty if none can."""
    is_exact: bool = False
    """Whether `cover` is this very command, and not a program with any arguments."""


@dataclass(frozen=True, slots=True)
class Search:
    """How a call chooses the files under a folder that it prints from."""

    globs: tuple[str, ...] = ()
    """The last that matches a name decides. One with ! leaves it out; one with / is for folders."""
    skips_ignored: bool = False
    """It leaves out what git ignores, unless a glob takes it."""
    follows_links: bool = False
    git: tuple[str, ...] = ()
    """A subcommand with its arguments. If it is given, the files are those which that shows."""


@dataclass(frozen=True, slots=True)
class Access:
    """A path that is read or written."""

    how: Literal["read", "write", "name"]
    """`name` is an argument of a program that may do either with it, or neither."""
    path: str
    """Normalised: relative to the project's root if it is inside, or else from ~ or /."""
    ends: tuple[str, ...] = ()
    """Absolute: as it is written, and where symlinks lead. Empty if it is not known."""
    span: Span = (0, 0)
    is_glob: bool = False
    is_deep: bool = False
    """All that is under it is read or written too."""
    unclear: Why | None = None
    search: Search | None = None
    is_found: bool = False
    """The call does not name it, but one of its searches reaches it."""


@dataclass(frozen=True, slots=True)
class Facts:
    workspace: Workspace
    text: str = ""
    """The command, if the tool is a shell."""
    commands: tuple[Command, ...] = ()
    paths: tuple[Access, ...] = ()
    is_interactive: bool = False
    """It starts a shell or interpreter that runs whatever is typed into it later."""


@dataclass(frozen=True, slots=True)
class FileDiff:
    path: str
    change: Literal["edit", "write", "add", "delete", "move"]
    """`write` replaces whatever the file holds, which the call does not say."""
    lines: tuple[str, ...] = ()
    """Each starts with "+", "-", a space or "@@"."""
    moved_to: str = ""

    @property
    def added(self) -> int:
        return sum(line.startswith("+") for line in self.lines)

    @property
    def removed(self) -> int:
        return sum(line.startswith("-") for line in self.lines)


class Part(Frozen):
    """A command or a path that makes a call ask, or denies it. In a request, it is masked."""

    how: Literal["run", "read", "write"]
    text: str
    """The command or the path. A request keeps its start."""
    span: Span = (0, 0)
    """In a request, it counts in the command as it is shown. Empty for a file tool."""
    rule: str
    why: Why | None = None


class Cover(Frozen):
    """One thing that a grant covers."""

    key: str
    """A digest of the thing, its project and its rule."""
    text: str
    """Such as "npm test" or "write /tmp/a.log". A request keeps its start, masked."""
    is_exact: bool = False

"""The facts of a shell command: what it runs, in which folders, and the paths that it touches."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain, zip_longest

from bot.policy.describers import covers, operands, paths, searches, syntax, usage, wrappers
from bot.policy.describers.operands import Use
from bot.policy.describers.paths import How
from bot.policy.describers.wrappers import Words
from store.records.facts import Access, Command, Facts, Search, Span, Why, Word, Workspace

LONGEST = 100_000
"""In characters, with the scripts inside it, such as that of `bash -c`, counted again."""
MOST_PARTS = 1000
DEEPEST = 8
_MOST_FOLDERS = 16
_NO_FILE = re.compile(r"/dev/(?:null|stdout|stderr|tty|fd/[12])")
_CONNECTION = re.compile(r"/(?:dev|inet[46]?)/(?:tcp|udp)/")
"""bash and awk take these for addresses on the network."""
_HISTORY_ONLY = ("log", "show", "ls-tree", "cat-file", "rev-parse", "rev-list", "branch", "remote")
"""git's other commands enter submodules, whose settings nobody has looked at."""

Folders = frozenset[str | None]
"""Each folder that the shell may be in. None stands for one that is not known."""


class _TooBigError(Exception):
    pass


@dataclass(frozen=True)
class _Place:
    """What a command has from the text around it."""

    folders: Folders
    span: Span = (0, 0)
    source: str = ""
    """As it is written, with what is piped into it and its heredoc."""
    is_fed: bool = False
    input: str | None = None
    is_inner: bool = False
    depth: int = 0

    def inside(self, *, is_inner: bool = True) -> "_Place":
        if self.depth >= DEEPEST:
            raise _TooBigError
        return replace(self, is_inner=is_inner, depth=self.depth + 1)


def describe_command(text: str, workspace: Workspace, table: usage.Table) -> Facts:
    found = _Describer(workspace, table)
    try:
        found.script(text, _Place(frozenset([workspace.folder])), 0)
    except _TooBigError:
        found.commands.append(Command((0, len(text)), (), unclear=Why.TOO_BIG))
    used = tuple(dict.fromkeys(found.paths))
    return Facts(workspace, text, tuple(found.commands), used, found.is_interactive)


class _Describer:
    def __init__(self, workspace: Workspace, table: usage.Table) -> None:
        self.commands: list[Command] = []
        self.paths: list[Access] = []
        self.is_interactive = False
        self._workspace = workspace
        self._table = table
        self._visited: Folders = frozenset([workspace.folder])
        self._read = 0
        self._copies: list[list[Access]] = []

    def script(self, text: str, around: _Place, offset: int | None) -> None:
        """`offset` is where the text stands in the call's; None if it is not written out there."""

        def span(start: int, end: int) -> Span:
            return around.span if offset is None else (offset + start, offset + end)

        self._spend(len(text))
        simples, unclear = syntax.parse(text)
        if unclear:
            self.commands.append(Command(span(0, len(text)), (), unclear=unclear))
        folders, start, fed = around.folders, 0, ""
        # What is fed to a group stands outside it, and reaches each command in it.
        has_group = any(simple.after in ("(", "{", "if", "do") for simple in simples)
        for simple, following in zip_longest(simples, simples[1:]):
            if not (is_piped := simple.after in ("|", "|&")):
                start, fed = simple.start, ""
            # A `cd` may fail or be skipped, so only && says that it has taken effect.
            if not (is_piped or simple.after == "&&" or simple is simples[0]):
                folders = self._visited
            if not simple.end:
                continue
            fed += "" if simple.input is None else f"\n{simple.input}"
            is_read = any(how == "<" and w.text != "/dev/null" for how, w, _ in simple.redirections)
            place = replace(
                around,
                folders=folders,
                span=span(simple.start, simple.end),
                source=text if has_group else text[start : simple.end] + fed,
                is_fed=around.is_fed or is_piped or is_read or simple.input is not None,
                input=simple.input,
            )
            for first, last in simple.substitutions:
                inner = place.inside(is_inner=place.is_inner)
                self.script(text[first:last], inner, None if offset is None else offset + first)
            if simple.loop:
                self._repeat(simple, place)
            elif simple.words or simple.variables:
                moved = self._command(simple.words, simple.variables, place)
                is_sure = simple.after in (";", "&&", "(") and simple.words[:1] == [Word("cd")]
                is_awaited = following and following.after == "&&"
                folders = moved if is_sure and is_awaited else folders | moved
            for operator, word, where in simple.redirections:
                how: How = "read" if operator.startswith("<") else "write"
                self._use(Use(how, word), replace(place, span=span(*where)))

    def _repeat(self, simple: syntax.Simple, place: _Place) -> None:
        """A loop is understood only while nothing in it can change its variable or its folder."""
        first = len(self.commands)
        for words in simple.rounds() if simple.words or simple.variables else ():
            self._command(words, simple.variables, place)
        noted = self.commands[first:]
        if not all(one.read_only and one.words[:1] not in ((), (Word("cd"),)) for one in noted):
            self.commands.append(Command(place.span, (), unclear=Why.SYNTAX))

    def _spend(self, characters: int) -> None:
        self._read += characters
        if self._read > LONGEST or len(self.commands) + len(self.paths) > MOST_PARTS:
            raise _TooBigError

    def _command(self, words: Words, variables: Words, place: _Place) -> Folders:
        """Note the command with its paths and what it runs, and return the folders after it."""
        self._spend(len(words) + _depth(place.folders))
        if rest := wrappers.without_harmless_wrapper(words):
            self.commands.append(Command(place.span, tuple(words), is_inner=True))
            return self._command(rest, variables, place.inside(is_inner=place.is_inner))
        if not variables and self._reads_listed_files(words, place):
            return place.folders
        program = wrappers.program_of(words)
        if not self._note(words, variables, place).read_only:
            self._look_inside(words, variables, place)
        if program not in ("cd", "pushd", "popd"):
            return self._visited if program in ("eval", "builtin", "command") else place.folders
        targets = [word for word in words[1:] if word.text not in ("--", "-L", "-P")]
        if any(variable.text.startswith(("CDPATH=", "HOME=")) for variable in variables):
            targets = [Word("-")]
        moved = self._moved(place.folders, targets or [Word("~" if program == "cd" else "-")])
        self._visited = _few(self._visited | moved)
        return moved

    def _reads_listed_files(self, words: Words, place: _Place) -> bool:
        """Note it, if `xargs` or `find` runs a program that only reads whatever it is given."""
        outer, inner = wrappers.run_on_listed_files(words) or ((), ())
        reading = usage.read(inner, self._table)
        if not (reading and reading.fits and reading.usage.is_read_only):
            return False
        if "*" not in reading.usage.marks:
            return False
        for guarded in (words, [*inner, wrappers.FILLED_IN]):
            self.commands.append(Command(place.span, tuple(guarded), is_inner=True))
        self.paths.append(Access("read", "?", span=place.span, unclear=Why.LISTED))
        for one in filter(None, (outer, inner)):
            self._command(one, (), replace(place.inside(is_inner=place.is_inner), is_fed=True))
        return True

    def _note(self, words: Words, variables: Words, place: _Place) -> Command:
        program = wrappers.program_of(words)
        bare, targets, is_plain = (
            wrappers.without_git_options(words) if program == "git" else (words, (), True)
        )
        for target in targets:
            place = replace(place, folders=self._moved(place.folders, [target]))
            self._spend(_depth(place.folders))
        # `./sed` is not sed, but its operands are likely to mean the same.
        own = usage.read(bare, self._table) if is_plain else None
        reading = own or usage.read([Word(program), *bare[1:]], self._table)
        texts = (variable.text for variable in variables)
        kept = tuple(text for text in texts if not (words and wrappers.is_harmless_variable(text)))
        known = own if own and own.fits and not kept else None
        unclear = _unclear([*variables, *words], program, place)
        if reading and not reading.fits and (reading.usage.writes or reading.has_unknown_script):
            unclear = unclear or Why.ARGUMENTS
        is_waiting = wrappers.reads_code_from_input(words) and not place.is_fed
        self.is_interactive |= is_waiting
        prefix = covers.prefix_of_known(known) if reading else covers.prefix_of(bare)
        prefix = prefix if is_plain and not kept else None
        elsewhere = self._elsewhere(place.folders)
        is_one_program = prefix and not re.match(r"[^/~].*/", words[0].text)  # Unlike `./run`.
        where = elsewhere if is_one_program else self._named(place.folders)
        cover = (prefix or place.source) + ("" if where in ("", ".") else f" (in {where})")
        # The same text would not be the same command, if a variable fills its input.
        varies = not prefix and place.is_fed and re.search(r"\$\{?\w", place.source)
        is_harmless = bool(known and known.usage.is_read_only)
        if not words:
            is_harmless = all(syntax.OWN_ASSIGNMENT.match(one.text) for one in variables)
        elif known and program == "git":
            is_harmless &= all(self._is_safe_for_git(one, known.name) for one in place.folders)
        command = Command(
            place.span,
            tuple(words),
            kept,
            elsewhere,
            read_only=is_harmless and not unclear,
            is_inner=place.is_inner,
            unclear=unclear,
            cover="" if unclear or is_waiting or varies else cover,
            is_exact=not prefix,
        )
        self.commands.append(command)
        root, first = self._workspace.root, len(self.paths)
        used = operands.of_known(reading, root, is_fed=place.is_fed) if reading else ()
        unread = () if known else [*variables, *words[words[:1] == [Word(program)] :]]
        if words and not reading and place.folders != {root}:
            unread = [*unread, Word(".")]  # It may write where it is, as `curl -O` does.
        if wrappers.INTERPRETER.fullmatch(program):
            unread = [*unread, *operands.quoted_in([*words, Word(place.input or "")])]
        for use in chain(used, operands.guessed(program, unread, has_entry=bool(reading))):
            self._use(use, place)
        if program in ("cp", "mv", "ln"):
            self._copies.append(self.paths[first:])
        if reading and program == "git":
            gits = [one for one in self.commands if wrappers.program_of(one.words) == "git"]
            is_stale = not all(one.read_only for one in gits)  # As after `git add`.
            for search in searches.of_git(reading, bare, command.read_only, is_stale=is_stale):
                is_all = search.skips_ignored and any(searches.adds_ignored(g.words) for g in gits)
                self._use(Use("read", Word("."), search=Search() if is_all else search), place)
        if program == "git" and not command.read_only and searches.prints_unlisted(bare):
            self.paths.append(Access("read", "?", span=place.span, unclear=Why.LISTED))
        if not known and wrappers.writes_unnamed_files(bare):
            self.paths.append(Access("write", "?", span=place.span, unclear=Why.ARGUMENTS))
        return command

    def _look_inside(self, words: Words, variables: Words, place: _Place) -> None:
        for target in wrappers.folders_inside(words):
            folders = place.folders | self._moved(place.folders, [target])
            place = replace(place, folders=_few(folders))
            self._spend(_depth(place.folders))
        for inner in wrappers.inner_commands(words, variables):
            if isinstance(inner, str):
                self.script(inner, place.inside(), None)
            elif inner:
                self._command(inner, (), place.inside())
        program = wrappers.program_of(words)
        takes_input = wrappers.reads_code_from_input(words)
        if not wrappers.SHELL.fullmatch(program):
            takes_input &= place.is_fed
        if takes_input and wrappers.INTERPRETER.fullmatch(program):
            code = (Word(""), Word(place.source))  # Rules search it as they do that of `-c`.
            self.commands.append(Command(place.span, code, is_inner=True))
            return
        if takes_input and place.input is not None:
            self.script(place.input, place.inside(), None)
        # The outer shell may put anything in the place of a variable.
        is_unseen = takes_input and (place.input is None or "$" in place.input)
        if is_unseen or wrappers.gives_new_names(words):
            self.commands.append(Command(place.span, (), unclear=Why.ARGUMENTS))

    def _is_safe_for_git(self, folder: str | None, name: tuple[str, ...]) -> bool:
        """Another repository's settings can name programs for git to run."""
        if not folder:
            return False
        is_plain = self._workspace.repositories.get(paths.resolve(folder, self._workspace))
        if paths.in_project(folder, self._workspace):
            return is_plain is not False
        return bool(is_plain) and name[-1] in _HISTORY_ONLY

    def _moved(self, folders: Folders, targets: Words) -> Folders:
        target, moved = targets[0], set[str | None]()
        if len(targets) > 1 or target.kind != "plain" or target.text.startswith(("-", "+")):
            return frozenset([None])
        for folder in folders:
            found = self._locate(Use("read", target), folder, (0, 0))
            moved.update(found.ends or [None])
        return _few(frozenset(moved))

    def _elsewhere(self, folders: Folders) -> str:
        return self._named(f for f in folders if not (f and paths.in_project(f, self._workspace)))

    def _named(self, folders: Iterable[str | None]) -> str:
        names = (paths.short(one, self._workspace) if one else "?" for one in folders)
        return " or ".join(sorted(names))

    def _use(self, use: Use, place: _Place) -> None:
        for folder in () if _NO_FILE.fullmatch(use.word.text) else sorted(place.folders, key=str):
            access, search = self._locate(use, folder, place.span), use.search
            if use.is_listed:
                ends = (paths.listed_in(end, self._workspace) for end in access.ends)
                access = replace(access, ends=tuple(dict.fromkeys(ends)))
            self.paths.append(replace(access, search=search) if search else access)
            if search and not search.git:
                self.paths += searches.of_sources(self._copies, access, search)
        self._spend(_depth(place.folders))

    def _locate(self, use: Use, folder: str | None, span: Span) -> Access:
        how, word, is_deep = use.how, use.word, use.is_deep
        if word.kind == "unknown" or _CONNECTION.match(word.text):
            return Access(how, word.text, span=span, unclear=Why.EXPANSION)
        if not folder and not re.match(r"/|~(/|$)", word.text):
            return Access(how, word.text, span=span, unclear=Why.FOLDER)
        is_glob = word.kind == "glob"
        return paths.locate(
            how, word.text, self._workspace, folder or "/", span, is_glob=is_glob, is_deep=is_deep
        )


def _depth(folders: Folders) -> int:
    """Each use of a folder goes through all its names again, so they count towards the limit."""
    return sum(folder.count("/") for folder in folders if folder)


def _few(folders: Folders) -> Folders:
    return folders if len(folders) <= _MOST_FOLDERS else frozenset([None])


def _unclear(words: Words, program: str, place: _Place) -> Why | None:
    if any(word.kind == "unknown" for word in words) or re.search(r"[*?]|\[.", program):
        return Why.EXPANSION
    return Why.FOLDER if None in place.folders else None

"""The patterns of `run` rules: the first words of a command, or `read-only`."""

import re
import shlex
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase, translate
from itertools import pairwise

from bot.policy.describers.wrappers import may_be_git_alias, program_of, runs_more, wrapper_of
from bot.policy.path_patterns import Match
from store.records.facts import Command, Word

READ_ONLY = "read-only"
_SHORT = {"--force": "f", "--recursive": "r", "--delete": "d", "--all": "a"}
"""Flags that most programs take in both forms."""
_PROSE = re.compile(r"-[anqsv]*m|--(?:message|title|body|notes|description|comment|grep)")
_PIECE = re.compile(r"""[^\s"'`,;&|()\[\]]+""")
_FURTHEST = 32
"""How many words are compared after a program that stands in the midst of another's."""


class RunPatterns:
    def __init__(self, patterns: Sequence[str]) -> None:
        self.written = tuple(patterns)
        self._read_only = READ_ONLY in patterns
        self._words = [shlex.split(pattern) for pattern in patterns if pattern != READ_ONLY]
        self._programs = [program_of([Word(words[0])]) for words in self._words]
        # Most commands are of none of its programs, which this tells at one go.
        self._any_program = re.compile("|".join(map(translate, self._programs)))

    def allow(self, command: Command) -> bool:
        """Whether it starts with these words, with nothing in front, and runs in the project."""
        if self._read_only and command.read_only:
            return True
        if command.unclear or command.variables or command.elsewhere:
            return False
        if not self._any_program.match(program_of(command.words)):
            return False
        texts = [word.text for word in command.words]
        return any(
            len(wanted) <= len(texts)
            and all(map(fnmatchcase, texts, wanted))
            and not runs_more(command.words, len(wanted))
            for wanted in self._words
        )

    def guard(self, command: Command) -> Match:
        """Whether it has these words, wherever its flags stand and whatever the program's path."""
        if self._read_only and command.read_only:
            return Match.YES
        if not command.words:
            return Match.NO
        if command.words[0].kind != "plain":
            return Match.MAYBE
        found = self._starts(command.words)
        if found or command.read_only or wrapper_of(command.words):
            return found
        if self._any_program.match("git") and may_be_git_alias(command.words):
            return Match.MAYBE
        # Any program may be a wrapper, as in `aws-vault exec prod -- terraform apply`.
        pieces = [*command.words[1:], *_in_code(command.words)]
        later = (self._starts(pieces[at : at + _FURTHEST], shortest=2) for at in range(len(pieces)))
        return Match.MAYBE if Match.YES in later else Match.NO

    def _starts(self, words: Sequence[Word], shortest: int = 1) -> Match:
        program = program_of(words)
        if not self._any_program.match(program):
            return Match.NO
        return max(
            (
                _has(wanted[1:], words[1:])
                for name, wanted in zip(self._programs, self._words, strict=True)
                if len(wanted) >= shortest and fnmatchcase(program, name)
            ),
            default=Match.NO,
        )


def _in_code(words: Sequence[Word]) -> Iterator[Word]:
    """The words in each argument that may be code, as in `concurrently "git push"`."""
    for before, word in pairwise(words):
        pieces = _PIECE.findall(re.sub(r"^-[\w-]+=", "", word.text))
        if len(pieces) > 1 and not (_PROSE.fullmatch(before.text) or _PROSE.match(word.text)):
            yield from map(Word, pieces)


def _has(wanted: list[str], words: Sequence[Word]) -> Match:
    flags = [word.text for word in words if word.text.startswith("-")]
    flags += ["--force" for word in words if word.text.startswith("+")]  # As in git push a +main.
    operands = [one for one in wanted if not one.startswith("-")]
    # A subcommand comes first, but for flags and their values: `git stash push` is no `git push`.
    is_first, may_be_value = bool(operands and re.fullmatch(r"[a-z][\w-]*", operands[0])), False
    is_open = False
    for word in words:
        is_open |= word.kind == "unknown" or (word.kind == "glob" and _may_become(word, wanted))
        if operands and fnmatchcase(word.text, operands[0]):
            operands, is_first = operands[1:], False
        elif word.text.startswith(("-", "+")):
            may_be_value = bool(re.fullmatch(r"(?!--no-)-[^=]*", word.text))
        elif is_first and not may_be_value and not is_open:
            return Match.NO
        else:
            may_be_value = False
    if not operands and all(_has_flag(one, flags) for one in wanted if one.startswith("-")):
        return Match.YES
    return Match.MAYBE if is_open else Match.NO


def _may_become(glob: Word, wanted: list[str]) -> bool:
    start = re.split(r"[*?\[]", glob.text)[0]
    return any(one.startswith(start) for one in wanted)


def _has_flag(wanted: str, flags: list[str]) -> bool:
    """Short flags count in any order and grouping, and long ones cut short or with more to them."""
    names = [flag.partition("=")[0] for flag in flags]
    if any(fnmatchcase(flag, wanted) for flag in (*flags, *names)):
        return True
    long = [name for name in names if name.startswith("--") and len(name) > 3]
    letters = {letter for name in names if not name.startswith("--") for letter in name[1:]}
    letters |= {_SHORT[name] for name in long if name in _SHORT} | (
        {"r"} if "R" in letters else set()
    )
    if not wanted.startswith("--"):
        return set(wanted[1:]) <= letters
    is_near = any(wanted.startswith(name) or name.startswith(wanted) for name in long)
    return _SHORT.get(wanted) in letters or (is_near and "=" not in wanted)

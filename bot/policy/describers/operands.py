"""Which words of a command are paths, and what it does with them."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from glob import has_magic
from itertools import pairwise
from typing import NamedTuple

from bot.policy.describers import searches
from bot.policy.describers.paths import LONGEST, How
from bot.policy.describers.usage import READ, WRITTEN, Reading
from store.records.facts import Search, Word

_READ = (*READ, "EDITED", "MOVED")
_DEEP = ("REVISION", "TREE", "REMOVED", "MOVED")
_INPUT = ("-", "/dev/stdin")
_RECURSIVE = ("tar", "zip", "7z", "rsync", "scp", "ag", "ack", "find", "unzip")
"""Whatever their flags, they may reach all that is under a folder."""
_OUTPUT = re.compile(
    r"(?i)(?:-o|--?(?:out|output)(?:[-_]?(?:dir|file|document))?|--(?:target|cache)-dir"
    r"|--junit-?xml|--log-file|--basetemp|-(?:cover|cpu|mem)profile)[= ]((?:/|~|\.\./).*)"
)
"""A flag that says where to write, with a path that may lead out of the project."""
_QUOTED_PATH = re.compile(r"""["']((?:~/|\.\.?/|/(?=[\w/-]*/\.))?\.?\w[\w./-]*)(?=["'])""")


class Use(NamedTuple):
    how: How
    word: Word
    is_deep: bool = False
    search: Search | None = None
    is_listed: bool = False  # Nothing of its content is printed.


def of_known(reading: Reading, root: str, *, is_fed: bool) -> Iterator[Use]:
    """For a command of the table. `is_fed` says that it has an input to read."""
    values, is_git = list(reading.values), reading.name[0] == "git"
    starts_here = is_git or not is_fed or reading.flags & {"-r", "-R", "--recursive"}
    if starts_here and "TREE..." in reading.usage.operands and "TREE" not in dict(values):
        values.append(("TREE", Word(".")))
    lists_here = not is_fed or reading.name[0] in ("ls", "du", "find", "tree", "git")
    if lists_here and "FILE..." in reading.usage.operands and "FILE" not in dict(values):
        values.append(("FILE", Word(".")))
    target = dict(values).get("TARGET")
    for kind, word in values:
        is_pathspec = is_git and kind in ("REVISION", "TREE")
        if is_pathspec and re.match(r":[!^]|:\(exclude\)", word.text):
            continue
        if is_pathspec:  # As in HEAD:a and :(glob)a.
            word = replace(word, text=re.sub(r"^:\(\w*\)|^.*:", "", word.text) or ".")
        if (is_pathspec or kind == "GLOB") and word.kind == "plain" and has_magic(word.text):
            word = replace(word, kind="glob")  # The program expands it itself.
        if kind in _READ and (kind in WRITTEN or word.text not in _INPUT):
            search = searches.of_command(reading) if kind == "TREE" and not is_git else None
            search = Search() if "--no-index" in reading.flags and is_pathspec else search
            yield Use("read", word, kind in _DEEP, search, is_listed=kind == "NAME")
        if kind in WRITTEN:
            yield Use("write", word, kind in _DEEP)
        if target and kind in _DEEP and "unknown" not in (word.kind, target.kind):
            # The source lands inside a target that is a folder, and becomes one that is new.
            name = posixpath.basename(word.text.rstrip("/"))
            yield Use("name", Word(f"{target.text}/{name}", min(word.kind, target.kind)), True)
            if posixpath.normpath(target.text) not in (".", "..", "~", root):
                yield Use("name", target, True)


def quoted_in(code: Sequence[Word]) -> list[Word]:
    """The strings in an interpreter's code that look like paths, as in `open(".env")`."""
    found = dict.fromkeys(text for word in code for text in _QUOTED_PATH.findall(word.text))
    return [Word(text) for text in found if "." in text or "/" in text]


def guessed(program: str, words: Sequence[Word], *, has_entry: bool) -> Iterator[Use]:
    """For any other: what may be paths, as in `a`, `--file=a`, `-o./a`, `-d @a` and `HEAD:a`."""
    search = Search() if program in _RECURSIVE and program != "find" else None
    for before, word in pairwise([Word(""), *words]):
        output = _OUTPUT.fullmatch(word.text) or _OUTPUT.fullmatch(f"{before.text} {word.text}")
        if output and not has_entry and word.kind != "unknown":
            yield Use("write", replace(word, text=output[1]))
        whole = re.sub(r"^file://|^-\w(?=[./])|^-[a-zA-Z]+(?=\.)", "", word.text)
        is_sentence = re.search(r"\s", whole) and not re.match(r"(?:~|\.\.?)?/\w", whole)
        if word.kind != "unknown" and not is_sentence and "://" not in whole:
            for text in dict.fromkeys([whole, *re.split("[=@:,;]", whole)]):
                if text and not text.startswith("-") and len(text) < LONGEST:
                    yield Use("name", replace(word, text=text), program in _RECURSIVE, search)

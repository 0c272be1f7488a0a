"""Reading a command's flags and operands by its entry in programs.yaml."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from bot.policy.errors import suggest
from bot.policy.yaml_tree import Node, read_tree
from store.records.facts import Word


def _sed_regex(mark: str) -> str:
    """A regular expression between two marks. Seds differ on what a mark in brackets means."""
    bracket = rf"\[\^?+\]?+(?:\[:\w+:\]|[^\]\[\n{mark}])*+\]"
    return rf"{mark}(?:\\.|{bracket}|[^\\\n\[{mark}])*+{mark}"


_SED_ADDRESS = rf"(?:[+~]?[0-9]++(?:~[0-9]++)?+|\$|{_sed_regex('/')}I?+)"
_SED_REPLACE = "|".join(
    rf"s{_sed_regex(mark)}(?:\\.|[^\\\n{mark}])*+{mark}[gpiI0-9]*+"
    for mark in map(re.escape, "/|#,@:")
)
_SED = re.compile(
    rf"(?:[\s;]*+(?:{_SED_ADDRESS}(?:, ?{_SED_ADDRESS})?+)?+ *+!?+ *+"
    rf"(?:\{{|(?:[pdqQnNlgGhHxPD=}}]|{_SED_REPLACE}) *+(?=[;\n}}]|\Z)))*+[\s;]*+",
    re.ASCII,
)
"""Printing and replacing, but nothing that writes, reads or runs."""


def _is_harmless_awk(program: str) -> bool:
    redirects = re.search("[>|]", program.partition("print")[2].replace("||", ""))
    reaches_out = re.search(r"system|getline|extension *\(|ARG|ENVIRON|SYMTAB|@|\\\r?\n", program)
    return not (redirects or reaches_out)


_CHECKS: dict[str, Callable[[str], object]] = {
    "SED": _SED.fullmatch,
    "AWK": _is_harmless_awk,
    "JQ": lambda program: not re.search(r"(?<![.\w])(env|ENV|import|include)\b", program),
    "COLUMNS": lambda names: "env" not in names.lower(),
    "PAIR": lambda _: True,
    "PRINTF": re.compile(r"(?:[^%]|%%|%-?[0-9]*+s)*+").fullmatch,  # %n sets a variable.
    "DATE": re.compile(r"\+").match,  # Any other operand sets the clock.
    "KEY": re.compile(r"\w+\.\S+").fullmatch,  # Not a subcommand, such as `git config edit`.
    "GET": "GET".__eq__,
    "ENDPOINT": re.compile(r"/?\w[^:]*").fullmatch,  # Not a URL, which could be of any host.
    "GITHUB": re.compile(r"https://github\.com/.*|[^:/]*(?:/[^:/]*)?").fullmatch,  # Nor HOST/a/b.
    "BINARY": re.compile("[^@]").match,  # binutils take more arguments from @FILE.
}
WRITTEN = ("WRITTEN", "EDITED", "REMOVED", "MOVED", "TARGET")
READ = ("FILE", "NAME", "BINARY", "TREE", "GLOB", "REVISION")
_KINDS = ("TEXT", "PATTERN", "SKIP", "SKIPDIR", *READ, *WRITTEN, *_CHECKS)
_FLAG = re.compile(r"(--?\w[\w-]*)(?:(\[=\])|(=)([A-Z]*))?")
_LAST = (("FILE",), ("KEY",))
"""A flag after these may count as an operand: `git config a.b --local` sets a.b."""
_OPTIONAL = "optional"
LONGEST_NAME = 4


@dataclass(frozen=True)
class Usage:
    """One entry of the table."""

    is_read_only: bool = True
    flags: Mapping[str, str] = field(default_factory=dict)
    """Each with the kind of its value, or "" if it has none."""
    operands: tuple[str, ...] = ()
    marks: frozenset[str] = frozenset()

    @property
    def writes(self) -> bool:
        return any(kind.removesuffix("...") in WRITTEN for kind in self.operands)

    def extended(self, node: Node) -> "Usage":
        """With what is written there too. Operands replace those that it had."""
        flags, operands, marks = dict(self.flags), [], set(self.marks)
        for item in node.items() if node.value else ():
            for word in item.text().split():
                if word in ("*", "ANYTHING", "UNJOINED", "-NUMBER"):
                    marks.add(word)
                elif re.fullmatch(r"-\[\w+\]", word):
                    flags |= {f"-{letter}": "" for letter in word[2:-1]}
                elif (flag := _FLAG.fullmatch(word)) and flag[4] in (None, "", *_KINDS):
                    flags[flag[1]] = _OPTIONAL if flag[2] else flag[4] or (flag[3] and "TEXT") or ""
                elif word.removesuffix("...") in _KINDS:
                    operands.append(word)
                else:
                    hint = suggest(word, _KINDS, "Write it like: -v --output= FILE...")
                    raise item.error(f'"{word}" is neither a flag nor a kind of operand. {hint}')
        return Usage(self.is_read_only, flags, tuple(operands) or self.operands, frozenset(marks))


Table = Mapping[tuple[str, ...], Usage]


@dataclass(frozen=True)
class Reading:
    name: tuple[str, ...]
    usage: Usage
    fits: bool
    """Whether the entry accounts for every word. If not, the rest is a guess."""
    flags: frozenset[str]
    values: tuple[tuple[str, Word], ...]
    """Operands, and values of flags, each with its kind."""

    @property
    def has_unknown_script(self) -> bool:
        return any(kind in ("SED", "AWK") and not _CHECKS[kind](w.text) for kind, w in self.values)


@cache
def _sections() -> dict[str, Node]:
    file = Path(__file__).with_name("programs.yaml")
    return read_tree(file.read_text("utf-8"), file.name).fields(("read-only", "writing", "names"))


@cache
def names(key: str) -> frozenset[str]:
    return frozenset(dict(_entries(_sections()["names"]))[key].text().split())


@cache
def built_in() -> Table:
    return {
        tuple(name.split()): Usage(is_read_only=section == "read-only").extended(node)
        for section in ("read-only", "writing")
        for name, node in _entries(_sections()[section])
    }


def changed(add: Node | None, remove: Node | None) -> Table:
    """The table with a policy's changes. What is removed stays known, so that its paths are."""
    table = dict(built_in())
    for name, node in _entries(add) if add else ():
        words = tuple(name.split())
        if not 0 < len(words) <= LONGEST_NAME or not table.get(words, Usage()).is_read_only:
            raise node.error(f'"{name}" cannot be read-only. Allow it with a run rule instead.')
        table[words] = table.get(words, Usage()).extended(node)
    for item in remove.items() if remove else ():
        words = tuple(item.word().split())
        if under := [name for name in table if name[: len(words)] == words]:
            table |= {name: replace(table[name], is_read_only=False) for name in under}
        elif (usage := table.get(words[:-1])) and words[-1] in usage.flags:
            flags = {flag: kind for flag, kind in usage.flags.items() if flag != words[-1]}
            table[words[:-1]] = replace(usage, flags=flags)
        else:
            hint = suggest(item.word(), map(" ".join, table), "Name a command, or one with a flag.")
            raise item.error(f'"{item.word()}" is not in the read-only table. {hint}')
    return table


def _entries(node: Node) -> Iterator[tuple[str, Node]]:
    for item in node.items():
        if isinstance(item.value, dict):
            yield from item.value.items()
        else:
            yield item.word(), replace(item, value="FILE...")


def read(words: Sequence[Word], table: Table) -> Reading | None:
    """None if the table has no entry for the command."""
    texts = tuple(word.text for word in words[:LONGEST_NAME])
    if texts[:1] == ("sed",) and (found := next(filter(_is_in_place, words), None)):
        rest = [word for word in words[1:] if word is not found and word.text]  # macOS has -i ''.
        reading = _read(("sed", "-i"), table["sed", "-i"], rest)
        return replace(reading, fits=reading.fits and found.text == "-i")
    for length in range(len(texts), 0, -1):
        if usage := table.get(texts[:length]):
            return _read(texts[:length], usage, words[length:])
    return None


def _is_in_place(word: Word) -> bool:
    return bool(re.match(r"-[nErsuz]*i|--in-place", word.text))


def _read(name: tuple[str, ...], usage: Usage, words: Sequence[Word]) -> Reading:
    if "ANYTHING" in usage.marks:
        return Reading(name, usage, True, frozenset(), ())
    fits, is_lax = True, "*" in usage.marks
    flags: set[str] = set()
    values: list[tuple[str, Word]] = []
    operands: list[Word] = []
    rest = iter(words)
    for word in rest:
        fits &= not (operands and word.text[:1] == "-" and usage.operands[-1:] in _LAST)
        if word.text == "--":
            operands += rest
        elif word.text.startswith("-") and word.text != "-":
            for flag, attached in _flags(word.text, usage):
                flags.add(flag)
                kind = usage.flags.get(flag)
                fits &= kind is not None and bool(kind or attached is None)
                fits &= not (operands and kind == "SED")
                if kind and attached is not None:
                    values.append((kind, replace(word, text=attached)))
                elif kind and kind != _OPTIONAL and (value := next(rest, None)):
                    values.append((kind, value))
                    # Were the table wrong about this flag, the value could be a flag itself.
                    fits &= is_lax or not (_may_be_flag(value) or value.kind == "glob")
                    if kind == "PAIR" and (second := next(rest, None)):
                        values.append((kind, second))
        else:
            operands.append(word)
    fits &= is_lax or not any(map(_may_be_flag, operands))
    given = {kind for kind, _ in values} & {"PATTERN", "SED"}
    slots = [slot for slot in usage.operands if slot not in given]
    if slots[-1:] == ["TARGET"] and operands:
        values.append((slots.pop(), operands.pop()))
    for word in operands:
        slot = slots[0] if slots else "FILE"
        fits &= bool(slots) and (slot.endswith("...") or word.kind != "glob")
        values.append((slot.removesuffix("..."), word))
        slots = slots if slot.endswith("...") else slots[1:]
    fits &= all(
        word.kind == "plain" and _CHECKS[kind](word.text)
        for kind, word in values
        if kind in _CHECKS
    )
    return Reading(name, usage, fits, frozenset(flags), tuple(values))


def _may_be_flag(word: Word) -> bool:
    if word.kind == "glob":
        return word.text[0] in "-*?["
    return bool(re.match(r"--|-[A-Za-z]", word.text))


def _flags(text: str, usage: Usage) -> Iterator[tuple[str, str | None]]:
    """The flags in one word, each with the value that is attached to it."""
    if "-NUMBER" in usage.marks and re.fullmatch("-[0-9]+", text):
        return
    if text.startswith("--") or "UNJOINED" in usage.marks or text.partition("=")[0] in usage.flags:
        flag, equals, value = text.partition("=")
        yield flag, value if equals else None
        return
    for position, letter in enumerate(text[1:], 2):
        if usage.flags.get(f"-{letter}"):
            yield f"-{letter}", text[position:] or None
            return
        yield f"-{letter}", None

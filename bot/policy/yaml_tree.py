"""A policy's text as a tree that remembers its lines.

Every scalar stays text, and its key decides what it means. So YAML never gets to read `9:00` as
540 or `no` as false.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from unicodedata import normalize

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.reader import ReaderError

from bot.policy.errors import PolicyError, suggest
from bot.text.decoding import decode

_CURLY = "\u201c\u201d\u201e\u2018\u2019"
_SYNONYMS = {
    "if": "when",
    "condition": "when",
    "timeout": "expire",
    "expiry": "expire",
    "reminders": "remind",
    "escalation": "escalate",
    "timezone": "zone",
    "tz": "zone",
    "start": "from",
    "end": "to",
}
_PLAIN_TAG = re.compile(r"tag:yaml\.org,2002:(?:str|int|bool|seq|map|timestamp)")
_LEADING_MARK = 'YAML takes a leading "!" for a tag. Put the whole value in quotes.'
_START = 'Start with the line: admins: ["@your-group"]'


@dataclass(frozen=True)
class Node:
    value: "str | list[Node] | dict[str, Node] | None"
    where: str
    """As "file:line". For the value of a key, it is the key's line."""
    key: str = "the policy"
    is_quoted: bool = False

    def error(self, problem: str) -> PolicyError:
        return PolicyError(f"{self.where}: {problem}")

    def text(self) -> str:
        """A scalar as it was written, never empty."""
        if isinstance(self.value, list | dict):
            found = "a list" if isinstance(self.value, list) else "keys"
            raise self.error(f"{self.key} takes one value here, not {found}.")
        if self.value is None or not self.value.strip():
            raise self.error(
                f"{self.key} is empty. Give it a value or remove it; a # starts a comment."
            )
        return self.value.strip()

    def word(self) -> str:
        """A scalar, without the curly quotes that a word processor puts for straight ones."""
        return replace(self, value=self.text().strip(_CURLY)).text()

    def says(self, word: str) -> bool:
        return isinstance(self.value, str) and self.word().lower() == word

    def items(self) -> "list[Node]":
        """A list's items. One value is a list of one."""
        if isinstance(self.value, list):
            return [replace(item, key=self.key) for item in self.value]
        if self.value is None:
            self.text()
        return [self]

    def fields(self, allowed: Collection[str], required: Collection[str] = ()) -> "dict[str, Node]":
        if not isinstance(self.value, dict):
            some = ", ".join(list(required or allowed)[:4])
            raise self.error(f'{self.key} needs keys, such as {some}, each written "key: value".')
        for key, node in self.value.items():
            if key not in allowed:
                meant = _SYNONYMS[key] if _SYNONYMS.get(key) in allowed else key
                hint = suggest(meant, allowed)
                if ":" in key:
                    hint = "Put a space after the colon."
                raise node.error(f'unknown key "{key}" in {self.key}. {hint}')
        for key in required:
            if key not in self.value:
                raise self.error(f'"{key}" is missing from {self.key}. Add it.')
        return self.value


Fields = dict[str, Node]


def read_tree(text: str, name: str, *, what: str = "policy", start: str = _START) -> Node:
    """The file's one document, with aliases and merge keys resolved."""
    # An accent saved as a letter and a mark would look right, and equal no argument.
    text = normalize("NFC", text.lstrip("\ufeff").rstrip("\x1a"))
    lines = [_tidy(line) for line in re.split(r"\r*\n|\r", text)]
    text = "\n".join(lines) + "\n"
    for number, line in enumerate(lines, 1):
        # The parser crashes on these, or returns text that cannot be stored.
        if re.search(r"(?<!\\)\\(?:U(?!000|0010)[0-9a-fA-F]{8}|(?:u|U0000)[dD][89a-fA-F])", line):
            raise PolicyError(f"{name}:{number}: this escape is no character. Type the character.")
    try:
        documents = _Builder(text, name).documents()
    except MarkedYAMLError as error:
        raise _explain(error, lines, name) from error
    except ReaderError as error:
        number = text.count("\n", 0, error.position) + 1
        raise PolicyError(
            f"{name}:{number}: there is a control character here. Remove it."
        ) from error
    except RecursionError as error:
        raise PolicyError(f"{name}:1: this is nested too deeply. Check its brackets.") from error
    except (YAMLError, AssertionError) as error:
        raise PolicyError(f"{name}:1: this cannot be read as YAML. {start}") from error
    if not documents:
        raise PolicyError(f"{name}:1: the {what} is empty. {start}")
    if documents[1:]:
        raise documents[1].error('a second document starts here. Remove the "---" above it.')
    return documents[0]


def _check_needs_no_guess(node: Node, text: str, prose: Collection[str] = ()) -> None:
    """Refuse what a wrong guess at the encoding of `text` would change, except under `prose`."""
    if isinstance(node.value, dict):
        for key, inner in node.value.items():
            _check_needs_no_guess(replace(inner, value=key), text)
            if key not in prose:
                _check_needs_no_guess(inner, text, prose)
    elif isinstance(node.value, list):
        for item in node.value:
            _check_needs_no_guess(item, text, prose)
    # A character that the text lacks was written as an escape.
    elif any(not c.isascii() and c in text for c in (node.value or "").strip(_CURLY)):
        raise node.error(
            f"this file is not UTF-8, so `{node.value}` is only a guess at what it says here. "
            "Save the file as UTF-8."
        )


def _tidy(line: str) -> str:
    """Mend the blanks that pasting leaves around a key. Those inside a value are kept."""
    line = line.rstrip(" \t\xa0")
    start = re.match(r"[ \xa0]*(?:-[ \t\xa0]+)*(?:\w+:[ \t\xa0]+)?", line)
    end = start.end() if start else 0
    if line.lstrip(" \t\xa0").startswith("#"):
        end = line.index("#")
    return re.sub("[\t\xa0]", " ", line[:end]) + re.sub(r"\t(?=\t{0,9}#)", " ", line[end:])


class _Builder:
    def __init__(self, text: str, name: str) -> None:
        self._events: Iterator[Any] = YAML(typ="safe", pure=True).parse(text)
        self._name = name
        self._anchors: dict[str, Node] = {}

    def documents(self) -> list[Node]:
        nodes = [self._node(e) for e in self._events if isinstance(e, events.NodeEvent)]
        return [node for node in nodes if node.value is not None]

    def _node(self, event: Any) -> Node:
        node = Node(None, f"{self._name}:{event.start_mark.line + 1}")
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self._anchors:
                raise node.error(
                    f"there is no anchor &{event.anchor} above. "
                    f'If this is a pattern, quote it: "*{event.anchor}".'
                )
            return self._anchors[event.anchor]
        if event.tag is not None and not _PLAIN_TAG.fullmatch(str(event.tag)):
            # Left alone, YAML would drop the "!" of `when: ! args.dry_run` and invert the rule.
            raise node.error(_LEADING_MARK)
        if isinstance(event, events.SequenceStartEvent):
            node = replace(node, value=list(self._children()))
        elif isinstance(event, events.MappingStartEvent):
            node = replace(node, value=self._mapping())
        elif event.style or event.value not in ("", "~", "null", "Null", "NULL"):
            node = replace(node, value=event.value, is_quoted=bool(event.style))
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _children(self) -> Iterator[Node]:
        while not isinstance(event := next(self._events), events.CollectionEndEvent):
            yield self._node(event)

    def _mapping(self) -> dict[str, Node]:
        own: dict[str, Node] = {}
        children = self._children()
        for label in children:
            key = replace(label, key="a key").word()
            if key in own:
                line = own[key].where.rpartition(":")[2]
                raise label.error(f'"{key}" is already set on line {line}. Keep one of the two.')
            own[key] = replace(next(children), where=label.where, key=key)
        for source in own.pop("<<").items() if "<<" in own else ():
            if not isinstance(source.value, dict):
                raise source.error("<< merges keys. Give it an alias of a mapping, such as *base.")
            own = source.value | own
        return own


def _explain(error: MarkedYAMLError, lines: list[str], name: str) -> PolicyError:
    problem, context = str(error.problem or error.context), str(error.context)
    mark = error.problem_mark or error.context_mark
    unclosed = "quoted scalar" in context or "simple key" in context or "flow" in context
    if unclosed and error.context_mark and "cannot start" not in problem:
        mark = error.context_mark if "escape" not in problem else mark
    number = min(mark.line, len(lines) - 1)
    line = lines[number]
    if "'\\t'" in problem or re.match(r" *\t", line):
        advice = "YAML allows no tabs here. Use spaces."
    elif line.lstrip().startswith("```"):
        advice = "this is a Markdown fence. Remove the lines that start with ```."
    elif "'@'" in problem:
        group = re.match(r"@[\w.-]*", line[mark.column :])
        advice = f'a name that starts with @ needs quotes. Did you mean "{group and group[0]}"?'
    elif "escape" in problem:
        advice = "a backslash is special inside double quotes. Use single quotes around the value."
    elif "alias" in context:
        advice = 'a pattern that starts with * needs quotes. Did you mean "*"?'
    elif re.search(r": +!", line):
        advice = _LEADING_MARK
    elif re.match(r"[\s-]*when: ", line):
        advice = 'YAML misreads this condition. Write "when: >-" and indent it on the next line.'
    elif any(quote in line for quote in _CURLY):
        advice = 'this line has curly quotes. Use straight ones (").'
    elif "quoted scalar" in context:
        advice = "a quote opens here and never closes. Close it."
    elif "flow" in context:
        advice = "a bracket opens here, and a comma, a quote or the closing bracket is missing."
    elif "simple key" in context:
        advice = 'this line is not "key: value". Add the colon and a space after it.'
    else:
        advice = (
            f"this is not valid YAML ({problem}). Check the indentation here and on the line "
            'above, and quote a value that holds ": ".'
        )
    return PolicyError(f"{name}:{number + 1}: {advice}")


def read_file(path: Path, *, what: str, advice: str, prose: Collection[str] = ()) -> str:
    """Read a file that a person saved. Raises PolicyError, which calls it `what`, if that fails."""
    try:
        file = decode(path.read_bytes())
    except FileNotFoundError as error:
        raise PolicyError(f"{path}: there is no such {what} file. {advice}") from error
    except OSError as error:
        raise PolicyError(f"{path}: cannot read the {what} ({error.strerror}). {advice}") from error
    if file is None:
        raise PolicyError(f"{path}: this is not plain text. Save it as UTF-8.")
    if file.guess:
        _check_needs_no_guess(read_tree(file.text, str(path), what=what), file.text, prose)
    return file.text

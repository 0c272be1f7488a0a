"""From the text of a command to its simple commands, in the order in which they are written.

tree-sitter-bash misreads some texts without a sign of it: it joins two lines, splits a word, or
hangs arguments on a redirection. So only its tokens are used, each is checked against the text, and
so is all that lies between them. What fails a check is unclear, but is still searched for commands.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from bot.policy.describers.words import OWN_VARIABLE, is_only_text, read_word
from store.records.facts import Span, Why, Word

_BASH = Language(tree_sitter_bash.language())
_MOST_PIPES = 1000
_MOST_NODES = 10_000
_MOST_PASSES = 20
_CHUNK = 256
_GROUPS = frozenset(
    """program list pipeline command command_name redirected_statement file_redirect
    heredoc_redirect herestring_redirect subshell compound_statement negated_command if_statement
    elif_clause else_clause test_command unary_expression binary_expression declaration_command
    unset_command variable_assignments for_statement do_group""".split()  # noqa: SIM905
)
_SUBSTITUTIONS = ("command_substitution", "process_substitution")
_WORDS = frozenset(
    """string raw_string concatenation simple_expansion expansion arithmetic_expansion
    brace_expression translated_string variable_assignment""".split()  # noqa: SIM905
).union(_SUBSTITUTIONS)
_OPERATOR = re.compile(r"&>>?|&&|\|[|&]?|;;?&?|<<[<-]?|[<>]&-?|<>|>[>|]?|\(\(?|[<&)]")
_SEPARATORS = ("&&", "||", "|", "|&", ";", "&", "(", ")")
_KEYWORDS = ("if", "then", "elif", "else", "fi", "{", "}", "!", "do", "done", "while", "until")
_UNCLEAR_KEYWORDS = ("while", "until", "select", "case", "function", "coproc", "[[")
_BLANK = re.compile(r"(?:[ \t]|\\\n)*+")
_DELIMITER = re.compile(r"""(['"]?)([\w.-]+)\1""", re.ASCII)
ASSIGNMENT = re.compile(r"[A-Za-z_]\w*\+?=", re.ASCII)
OWN_ASSIGNMENT = re.compile(f"{OWN_VARIABLE}=", re.ASCII)


@dataclass
class Simple:
    """A command without any operator in it. It may be only variables or redirections, or empty."""

    after: str
    """The operator or keyword before it."""
    start: int = 0
    end: int = 0
    variables: list[Word] = field(default_factory=list)
    words: list[Word] = field(default_factory=list)
    redirections: list[tuple[str, Word, Span]] = field(default_factory=list)
    input: str | None = None
    """The text of its heredoc or here-string."""
    substitutions: list[Span] = field(default_factory=list)
    """Where the commands are whose output it uses."""
    loop: tuple[str, list[Word]] | None = None
    """The variable and the values of the `for` that it is in."""

    def rounds(self) -> Iterator[list[Word]]:
        """Its words, and in a loop once with each value."""
        name, values = self.loop or ("", [Word("")])
        bare = [Word(text, "unknown") for text in (f"${name}", f"${{{name}}}") if name]
        quoted = [Word(f'"{word.text}"', "unknown") for word in bare]
        for value in values:
            # Outside quotes, bash splits a value at its blanks and expands its wildcards.
            filled = quoted + bare if re.fullmatch(r"[\w./~+-]+", value.text) else quoted
            yield [value if word in filled else word for word in self.words]


@dataclass
class _Token:
    start: int
    end: int
    kind: str
    substitutions: list[Span] = field(default_factory=list)


def parse(text: str) -> tuple[list[Simple], Why | None]:
    """The commands, and why they may not be all that runs."""
    if not (root := _tree(text)):
        return [], Why.TOO_BIG
    reader = _Reader(text, is_clear=not root.has_error and "\0" not in text)
    for token in reader.tokens(root):
        reader.take(token)
    reader.take(_Token(len(text), len(text), "end"))
    return reader.commands, None if reader.is_clear else Why.SYNTAX


def _tree(text: str) -> Node | None:
    """None for too many tokens, or for a text on which the parser would take quadratic time."""
    if text.count("|") > _MOST_PIPES:
        return None
    # With one byte for each character, the tree's offsets are those of the text.
    # It would drop the lone dash of `python - <<EOF`.
    source = re.sub(r"[^\x01-\x7f]|(?<= )-(?= ?<<)", "x", text).encode()
    reads_left = 100 + _MOST_PASSES * len(source) // _CHUNK

    def read(offset: int, _: object) -> bytes:
        nonlocal reads_left
        reads_left -= 1
        return source[offset : offset + _CHUNK] if reads_left > 0 else b""

    root = Parser(_BASH).parse(read).root_node
    return root if reads_left > 0 and root.descendant_count <= _MOST_NODES else None


class _Reader:
    def __init__(self, text: str, *, is_clear: bool) -> None:
        self.is_clear = is_clear
        self.commands = [Simple(";")]
        self._text = text
        self._position = 0
        self._last = "operator"
        self._redirection: _Token | None = None
        self._heredocs: list[tuple[Simple, str, re.Match[str]]] = []
        self._loop_head: Simple | None = None
        self._loop: tuple[str, list[Word]] | None = None

    def tokens(self, root: Node) -> list[_Token]:
        """Operators, comments and words. Pieces of words that touch are one word."""
        tokens: list[_Token] = []
        waiting = root.children[::-1]
        while waiting:
            node = waiting.pop()
            kind, start, end = node.type, node.start_byte, node.end_byte
            if kind in ("heredoc_body", "heredoc_end") or start == end:
                continue
            if node.child_count and kind not in _WORDS:
                self._expect(kind in _GROUPS)
                waiting += node.children[::-1]
            elif kind == "comment":
                tokens.append(_Token(start, end, kind))
            elif not node.is_named and _OPERATOR.match(kind):
                tokens.append(_Token(start, end, "operator"))
            else:
                if not (tokens and tokens[-1].kind == "word" and tokens[-1].end == start):
                    tokens.append(_Token(start, end, "word"))
                tokens[-1].end = end
                tokens[-1].substitutions += _substitutions(node)
        return tokens

    def take(self, token: _Token) -> None:
        is_apart = self._skip_to(token.start)
        source = self._text[token.start : token.end]
        if token.kind == "operator":
            found = _OPERATOR.match(self._text, token.start)
            self._expect(bool(found and found[0] == source) and not self._redirection)
            self._operator(source, token)
        elif token.kind == "end":
            self._expect(not (self._heredocs or self._redirection or self._loop_head))
        else:
            self._expect(is_apart or self._last == "operator")
            if token.kind == "word":
                self._word(source, token)
            else:
                self._expect(source.startswith("#") and "\n" not in source)
                self._expect(self._text[token.end : token.end + 1] in ("", "\n"))
        self._position, self._last = max(self._position, token.end), token.kind

    def _expect(self, holds: bool) -> None:
        self.is_clear &= holds

    def _skip_to(self, start: int) -> bool:
        """Pass over blanks, ends of lines and heredocs. Says whether they part two words."""
        gap = self._text[self._position : start]
        while self._position < start:
            blank = _BLANK.match(self._text, self._position, start)
            self._position = blank.end() if blank else start
            if self._position == start or self._text[self._position] != "\n":
                break
            self._position += 1
            # tree-sitter-bash takes such a line for more of the one before.
            is_joined = not self._heredocs and self._text.startswith("\\\n", self._position)
            self._expect(not (self._redirection or is_joined))
            while self._heredocs:
                self._heredoc(*self._heredocs.pop(0))
            if self.commands[-1].end or self.commands[-1].after in (")", "}", "fi"):
                self.commands.append(Simple(";"))
        self._expect(self._position == start)
        return bool(gap.replace("\\\n", ""))

    def _heredoc(self, command: Simple, operator: str, delimiter: re.Match[str]) -> None:
        tabs = r"\t*" if operator == "<<-" else ""
        last_line = re.compile(rf"(?m)^{tabs}{re.escape(delimiter[2])}$\n?")
        end = last_line.search(self._text, self._position)
        body = self._text[self._position : end.start() if end else None]
        may_run = not delimiter[1] and re.search(r"`|\$[({\[]|\\\n", body)
        self._expect(bool(end) and not may_run)
        command.input = (command.input or "") + body
        self._position = end.end() if end else len(self._text)

    def _operator(self, source: str, token: _Token) -> None:
        command = self.commands[-1]
        if "<" not in source and ">" not in source:
            self._expect(source in _SEPARATORS and not (source == "(" and command.end))
            self.commands.append(Simple(source))
            return
        # An output that is bound to a file that is read would make /dev/stdout that file.
        is_numbered = self._last == "word" and self._text[token.start - 1] in "123456789"
        self._expect(not (is_numbered and source.startswith("<")))
        self._expect(source != "<>" and not self._text.startswith(("(", "!"), token.end))
        self._extend(token)
        if source.endswith("&-"):
            self._expect(self._text[token.end : token.end + 1] in " \t\n;|&)")
        else:
            self._redirection = token

    def _word(self, source: str, token: _Token) -> None:
        command = self.commands[-1]
        if not command.end:
            self._expect(source not in _UNCLEAR_KEYWORDS)
            self._follow_loop(source)
            if source in _KEYWORDS:
                self.commands.append(Simple(source))
                return
        self._extend(token)
        word = read_word(source) or Word(source, "unknown")
        if word.kind == "unknown":
            command.substitutions += token.substitutions
            is_kept = not command.words and OWN_ASSIGNMENT.match(source)
            if (is_kept or command.words[:1] == [Word("echo")]) and not self._redirection:
                is_text = is_only_text(self._text, (token.start, token.end), token.substitutions)
                word = Word(source) if is_text else word
        if self._text.startswith(("<", ">"), token.end) and re.fullmatch(r"[0-9]+|\{.*", source):
            self._expect(len(source) == 1 and not self._redirection)  # It is a file descriptor.
        elif self._redirection:
            self._redirect(self._redirection, source, word, token.end)
        elif not command.words and ASSIGNMENT.match(source):
            command.variables.append(word)
        else:
            command.words.append(word)

    def _follow_loop(self, first: str) -> None:
        """Take note of `for NAME in VALUES; do` and of its `done`, given a command's first word."""
        head, self._loop_head = self._loop_head, self.commands[-1] if first == "for" else None
        if head:
            start, values = " ".join(word.text for word in head.words[:3]), head.words[3:]
            named = re.fullmatch(f"for ({OWN_VARIABLE}) in", start, re.ASCII)
            is_listed = values and all(word.kind != "unknown" for word in values)
            is_known = named and is_listed and first == "do" and not self._loop
            self._expect(bool(is_known))
            if named and is_known:
                self._loop, head.words = (named[1], values), []
        elif first == "done":
            self._loop = None

    def _redirect(self, token: _Token, source: str, word: Word, end: int) -> None:
        command, operator = self.commands[-1], self._text[token.start : token.end]
        self._redirection = None
        if operator in ("<<", "<<-"):
            delimiter = _DELIMITER.fullmatch(source)
            self._expect(bool(delimiter))
            self._heredocs += [(command, operator, delimiter)] if delimiter else []
        elif operator == "<<<":
            self._expect(word.kind != "unknown")
            command.input = (command.input or "") + word.text
        elif operator.endswith("&") and source.startswith("-"):
            self._expect(source == "-")
        elif operator.endswith("&") and re.fullmatch("[0-9]", source):
            self._expect(source != "0")
        else:
            # bash expands the target of >& twice.
            self._expect(not operator.endswith("&") or bool(re.fullmatch(r"[\w./-]+", source)))
            command.redirections.append((operator, word, (token.start, end)))

    def _extend(self, token: _Token) -> None:
        command = self.commands[-1]
        command.start, command.end = command.start if command.end else token.start, token.end
        command.loop = self._loop


def _substitutions(word: Node) -> Iterator[Span]:
    waiting = [word]
    while waiting:
        node = waiting.pop()
        if node.type not in _SUBSTITUTIONS:
            waiting += node.named_children[::-1]
        elif node.child_count > 2:
            yield node.children[0].end_byte, node.children[-1].start_byte

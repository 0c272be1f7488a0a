"""A rule's `when`: CEL that is checked at start-up, and that gives true, false or an error."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from difflib import get_close_matches
from string import ascii_lowercase, ascii_uppercase
from typing import Any

import cel
from cel import stdlib
from pydantic import JsonValue

from store.errors import NodgateError
from store.records.asks import Arguments

LONGEST_LOOP = 2000
"""The most items that a looping condition is given: CEL's `map` and `filter` are quadratic."""

_VARIABLES = ("args", "tool", "requester", "requesters", "channel")
_TYPES = {"bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint"}
_LOOPS = {"all", "exists", "exists_one", "existsOne", "filter", "map"}
_LOWER = str.maketrans(ascii_uppercase, ascii_lowercase)


def _lower_ascii(text: str) -> str:
    """Unlike the library's, this refuses a list instead of joining it."""
    return text.translate(_LOWER)


_EXTRAS: dict[str, Callable[..., Any]] = {"lowerAscii": _lower_ascii, "sum": stdlib.sum_}
_METHODS = {
    *("contains", "endsWith", "matches", "size", "startsWith"),
    *("getDate", "getDayOfMonth", "getDayOfWeek", "getDayOfYear", "getFullYear", "getHours"),
    *("getMilliseconds", "getMinutes", "getMonth", "getSeconds"),
    *_LOOPS,
    *_EXTRAS,
}
_FUNCTIONS = {
    *("bytes", "double", "duration", "dyn", "has", "int", "size", "string", "timestamp"),
    *("type", "uint", *_EXTRAS),
}
_COMPARING = {"==", "!=", "<", "<=", ">", ">="}
_EDGES = {"", "(", ")", "[", "]", "{", "}", "!", "&&", "||", "?", ":", ","}
_ENDS = {*_EDGES, *_COMPARING, "in"}
"""What may follow a comparison: a further one takes its result, not its right side."""
_IDS = {"requester": ("user", "[UW][A-Z0-9]+|"), "channel": ("channel", "[CDGUW][A-Z0-9]+|")}
_TOKEN = re.compile(
    r"""//[^\n]*
    | [rR](?:"{3}.*?"{3}|'{3}.*?'{3}|"[^"]*"|'[^']*')
    | "{3}(?:\\.|[^\\])*?"{3} | '{3}(?:\\.|[^\\])*?'{3}
    | "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*'
    | \d+\.\d+ | \w+ | [=!<>]= | && | \|\| | \S""",
    re.VERBOSE | re.DOTALL,
)
_SLIPS = {
    "=": "Did you mean ==?",
    "and": "Did you mean &&?",
    "&": "Did you mean &&?",
    "or": "Did you mean ||?",
    "|": "Did you mean ||?",
    "not": "Did you mean !(…)?",
    **dict.fromkeys("\u201c\u201d\u201e\u2018\u2019", 'Use straight quotes ("), not curly ones.'),
    **dict.fromkeys("\"'", 'Close the quote; if it holds " #", quote the whole condition too.'),
    "\xa0": "Retype its spaces: one is a no-break space.",
}
_ALIASES = {"True": "true", "False": "false", "None": "null", "len": "size", "user": "requester"}


class ConditionError(NodgateError):
    """A condition is wrong, or cannot be evaluated. The message holds no argument's value."""


class Condition:
    """Raises ConditionError for a fault that shows without any arguments."""

    def __init__(self, source: str) -> None:
        self.source = source
        # The padding lets every check look a few tokens either way.
        tokens = (found[0] for found in _TOKEN.finditer(source))
        self._tokens = [token for token in tokens if not token.startswith("//")] + [""] * 4
        self._loops = False
        self._program = self._compile()
        self._check_names()
        self._check_literals()
        names = [self._argument_at(i) for i, t in enumerate(self._tokens) if self._is(i, "args")]
        self.arguments = tuple(dict.fromkeys(name for name in names if name is not None))
        """The arguments that it names."""
        self._reads_all = None in names
        if not set(self._program.variables()) & set(_VARIABLES):
            try:
                self.holds({}, tool="", requester="", channel="")
            except ConditionError as error:
                raise ConditionError(f"the condition can never work: {error}.") from error

    def holds(
        self,
        arguments: Arguments,
        *,
        tool: str,
        requester: str,
        channel: str,
        requesters: Sequence[str] = (),
    ) -> bool:
        """Raises ConditionError unless the answer is plainly true or false."""
        args = {k: v for k, v in arguments.items() if self._reads_all or k in self.arguments}
        self._check_values(args)
        variables = {
            "args": args,
            "tool": tool,
            "requester": requester,
            "requesters": list(requesters),
            "channel": channel,
        }
        try:
            result = self._program.execute(cel.Context(variables, _EXTRAS))
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # A panic in the Rust extension is not an Exception.
            # The cause is dropped, because its message may quote an argument.
            raise ConditionError(self._explain(error)) from None
        if not isinstance(result, bool):
            raise ConditionError("its result is neither true nor false")
        return result

    def _compile(self) -> cel.Program:
        if len(self.source) > 10_000:
            raise ConditionError("the condition is over 10,000 characters. Split the rule.")
        try:
            return cel.compile(self.source)
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:
            place = re.search(r"<input>:(\d+):(\d+)", str(error))
            lines = self.source.split("\n")
            rest = ""
            if place and 0 < int(place[1]) <= len(lines):
                rest = lines[int(place[1]) - 1][int(place[2]) - 1 :][:20].strip()
            slips = (_SLIPS.get(token.lower()) for token in (*self._tokens, *rest[:1]))
            hint = next(filter(None, slips), "Write it like: args.amount > 1000")
            near = f"at `{rest}`" if rest else "at its end"
            raise ConditionError(f"the condition is not valid CEL {near}. {hint}") from error

    def _check_names(self) -> None:
        tokens = self._tokens
        known = {*_VARIABLES, *_TYPES}
        for i, token in enumerate(tokens):
            if not token.isidentifier() or token == "in" or tokens[i + 1] != "(":
                continue
            method = tokens[i - 1] == "."
            if token not in (offered := _METHODS if method else _FUNCTIONS):
                hint = f"Did you mean value.{token}(…)?" if token in _METHODS else ""
                hint = hint or _suggest(token, offered) or "See the policy reference for the list."
                raise ConditionError(f'the condition calls an unknown function "{token}". {hint}')
            if method and token in _LOOPS:
                self._loops = True
                known.add(tokens[i + 2])
        for name in self._program.variables():
            if name not in known and not name.startswith("@"):
                hint = _suggest(name, _VARIABLES) or f'Did you mean args.{name} or "{name}"?'
                raise ConditionError(f'the condition uses an unknown name "{name}". {hint}')

    def _check_literals(self) -> None:
        tokens = self._tokens
        for i, token in enumerate(tokens):
            if unseen := next((c for c in token if not c.isprintable() and c not in "\t\n"), ""):
                raise ConditionError(
                    f"{token} holds an invisible character. "
                    f"Retype it, or write \\u{ord(unseen):04x} if you mean it."
                )
            if token == "matches" and tokens[i + 3] == ")" and _text(tokens[i + 2]) is not None:
                try:
                    cel.evaluate(f'"".matches({tokens[i + 2]})')
                except RuntimeError as error:
                    raise ConditionError(
                        f"{tokens[i + 2]} is not a valid regular expression. Use RE2 syntax."
                    ) from error
            if token in _IDS and self._is(i, token):
                # A name here would never be equal, and a strict rule would silently not apply.
                kind, pattern = _IDS[token]
                for text in map(_text, self._compared_with(i, i)):
                    if text is not None and not re.fullmatch(pattern, text):
                        raise ConditionError(
                            f'{token} is a {kind} ID, so it is never "{text}". Use the ID.'
                        )

    def comparisons(self) -> Iterator[tuple[str, str, str]]:
        """Each argument that is compared with a literal, with that literal and its JSON type."""
        tokens = self._tokens
        for i in range(len(tokens)):
            if self._is(i, "args") and tokens[i + 1] == ".":
                for literal in self._compared_with(i, i + 2):
                    if kind := _type_of(literal):
                        yield tokens[i + 2], literal, kind

    def _compared_with(self, first: int, last: int) -> list[str]:
        """The lone tokens that these, as one whole operand, are compared with."""
        tokens = self._tokens
        before, after = tokens[first - 1], tokens[last + 1]
        if before in _EDGES and after in _COMPARING and tokens[last + 3] in _ENDS:
            return [tokens[last + 2]]
        if before in _EDGES and tokens[last + 1 : last + 3] == ["in", "["]:
            listed = tokens[last + 3 : tokens.index("]", last)]
            return listed[::2] if set(listed[1::2]) <= {","} else []
        if after in _ENDS and before in _COMPARING and tokens[first - 3] in _EDGES:
            return [tokens[first - 2]]
        return []

    def _is(self, i: int, variable: str) -> bool:
        return self._tokens[i] == variable and self._tokens[i - 1] != "."

    def _argument_at(self, i: int) -> str | None:
        """The argument named by the `args` at token `i`, or None if that could be any."""
        first, second, third = self._tokens[i + 1 : i + 4]
        if first == ".":
            return second if third != "(" else None
        if first == "[":
            return _text(second) if third == "]" else None
        if self._tokens[i - 1] == "in" and self._tokens[i - 3] != "+":
            return _text(self._tokens[i - 2])
        return None

    def _check_values(self, args: Arguments) -> None:
        """Refuse what CEL would round, wrap around, or quietly find unequal to everything."""
        waiting: list[JsonValue] = [args]
        items = 0
        while waiting:
            value = waiting.pop()
            if isinstance(value, dict | list):
                items = max(items, len(value))
                waiting.extend(value.values() if isinstance(value, dict) else value)
            elif isinstance(value, float) and not math.isfinite(value):
                raise ConditionError("an argument is not a finite number")
            elif isinstance(value, int) and not -(2**63) < value < 2**64:
                raise ConditionError("an argument is a number too large to compare exactly")
        if self._loops and items > LONGEST_LOOP:
            raise ConditionError(f"an argument has more than {LONGEST_LOOP} items")

    def _explain(self, error: BaseException) -> str:
        if isinstance(error, KeyError):
            key = str(error.args[0]) if error.args else ""
            written = key and any(key in (token, _text(token)) for token in self._tokens)
            return f'the call has no "{key}"' if written else "it looks up a key that is missing"
        if isinstance(error, TypeError):
            return "a value is null or of the wrong type for the operation"
        if isinstance(error, IndexError):
            return "it reads past the end of a list"
        if isinstance(error, ArithmeticError):
            return "its arithmetic overflows or divides by zero"
        if isinstance(error, ValueError):
            return "an argument holds a value that CEL cannot represent"
        return "a function was given a value that it cannot use"


def _text(token: str) -> str | None:
    """The value of a string literal."""
    if len(token) < 2 or token[-1] not in "\"'":
        return None
    try:
        return str(cel.evaluate(token))
    except ValueError:
        return None


def _type_of(token: str) -> str | None:
    if token in ("true", "false"):
        return "boolean"
    if token[:1].isdigit():
        return "number"
    return "string" if _text(token) is not None and token[0] not in "bB" else None


def _suggest(name: str, names: Iterable[str]) -> str:
    close = [_ALIASES[name]] if name in _ALIASES else get_close_matches(name, sorted(names), 1, 0.6)
    return f"Did you mean {close[0]}?" if close else ""

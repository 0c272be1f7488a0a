"""Finding the faults of a condition that show in its text, before any call is made."""

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from difflib import get_close_matches

import cel

from bot.policy.cel_functions import ADDED, FUNCTIONS, GETTERS, UnreadableError
from bot.policy.cel_tokens import COMPARING, text_of, tokens_of
from bot.policy.errors import ConditionError
from bot.policy.variables import VARIABLES

_TYPES = {"bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint"}
_LOOPS = {"all", "exists", "exists_one", "existsOne", "filter", "map"}
_METHODS = {"contains", "endsWith", "matches", "size", "startsWith", *GETTERS, *_LOOPS, *ADDED}
_FUNCTIONS = {
    *("bytes", "double", "duration", "dyn", "has", "int", "size", "string", "timestamp"),
    *("type", "uint", *ADDED),
}
_EDGES = {"", "(", ")", "[", "]", "{", "}", "!", "&&", "||", "?", ":", ","}
_ENDS = {*_EDGES, *COMPARING, "in"}
"""What may follow a comparison: a further one takes its result, not its right side."""
_IDS = {"requester": ("user", "[UW][A-Z0-9]+|"), "channel": ("channel", "[CDGUW][A-Z0-9]+|")}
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
_RANGES = {
    "getDayOfWeek": (0, 6, "Sunday is 0, and Saturday 6"),
    "getMonth": (0, 11, "January is 0, and December 11"),
    "getDayOfMonth": (0, 30, "it counts from 0, and getDate() from 1"),
    "getDate": (1, 31, "it counts from 1"),
    "getHours": (0, 23, "midnight is 0"),
}
_ALIASES = {"True": "true", "False": "false", "None": "null", "len": "size", "user": "requester"}


class ConditionText:
    """What can be told from a condition's tokens."""

    def __init__(self, source: str) -> None:
        self.source = source
        # The padding lets every check look a few tokens either way.
        tokens = self._tokens = tokens_of(source) + [""] * 4
        self._bound = {
            tokens[i + 2]
            for i, token in enumerate(tokens)
            if token in _LOOPS and tokens[i - 1] == "." and tokens[i + 1] == "("
        }
        """The variables of its loops."""
        self.loops = bool(self._bound)

    def check(self) -> None:
        """Raise ConditionError for bad syntax, an unknown name, or a literal that cannot work."""
        self._check_names(self._compile())
        self._check_literals()
        self._check_clock()

    def arguments(self) -> list[str | None]:
        """The argument that each `args` names, or None where that could be any."""
        return [self._argument_at(i) for i in range(len(self._tokens)) if self._is(i, "args")]

    def fields(self) -> list[str]:
        """The fields that it names inside arguments, as in `args.payee.iban` or `item.price`."""
        tokens = self._tokens
        dotted = [
            tokens[i + 1]
            for i, token in enumerate(tokens)
            if token == "." and tokens[i + 2] != "(" and not self._is(i - 1, "args")
        ]
        quoted = (
            text_of(token)
            for i, token in enumerate(tokens[:-4])
            if tokens[i + 1 : i + 4] == ["in", "args", "."]
            or (tokens[i - 1 : i + 2 : 2] == ["[", "]"] and tokens[i - 2] not in ("args", "in"))
        )
        return [*dotted, *filter(None, quoted)]

    def mentions(self, name: str) -> bool:
        return any(name in (token, text_of(token)) for token in self._tokens)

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
            spaces = {"\xa0"} & set(self.source)
            slips = (_SLIPS.get(token.lower()) for token in (*self._tokens, *spaces, *rest[:1]))
            hint = next(filter(None, slips), "Write it like: args.amount > 1000")
            near = f"at `{rest}`" if rest else "at its end"
            raise ConditionError(f"the condition is not valid CEL {near}. {hint}") from error

    def _check_names(self, program: cel.Program) -> None:
        tokens = self._tokens
        known = {*VARIABLES, *_TYPES, *self._bound}
        for i, token in enumerate(tokens):
            if not token.isidentifier() or token == "in" or tokens[i + 1] != "(":
                continue
            method = tokens[i - 1] == "."
            if token not in (offered := _METHODS if method else _FUNCTIONS):
                hint = f"Did you mean value.{token}(…)?" if token in _METHODS else ""
                hint = hint or _suggest(token, offered) or "See the policy reference for the list."
                raise ConditionError(f'the condition calls an unknown function "{token}". {hint}')
        for name in program.variables():
            if name not in known and not name.startswith("@"):
                hint = _suggest(name, VARIABLES) or self._hint_for(name)
                raise ConditionError(f'the condition uses an unknown name "{name}". {hint}')

    def _hint_for(self, name: str) -> str:
        """Offer to quote a name only where it is not compared with another fixed value."""
        at = self._tokens.index(name) if name in self._tokens else 0
        if any(map(_type_of, self._compared_with(at, at))):
            return f"Did you mean args.{name}? A condition sees only {', '.join(VARIABLES)}."
        return f'Did you mean args.{name} or "{name}"?'

    def _check_literals(self) -> None:
        tokens = self._tokens
        for i, token in enumerate(tokens):
            if unseen := next((c for c in token if not c.isprintable() and c not in "\t\n"), ""):
                raise ConditionError(
                    f"{token} holds an invisible character. "
                    f"Retype it, or write \\u{ord(unseen):04x} if you mean it."
                )
            if token == "matches" and tokens[i + 3] == ")" and text_of(tokens[i + 2]) is not None:
                try:
                    FUNCTIONS["ours_matches"]("", text_of(tokens[i + 2]))
                except UnreadableError as error:
                    raise ConditionError(
                        f"{tokens[i + 2]} is not a valid regular expression. Use RE2 syntax."
                    ) from error
            if tokens[i + 1 : i + 4 : 2] == ["(", ")"]:
                _check_readable(token, tokens[i + 2])
            if token in ("contains", "endsWith", "startsWith") and tokens[i + 3] == ")":
                _check_search(tokens[i - 2] if tokens[i - 3] in _EDGES else "", tokens[i + 2])
            if token == "requesters" and tokens[i - 1] == "in":
                _check_id("requester", tokens[i - 2] if tokens[i - 3] in _EDGES else "")
            for literal in filter(_type_of, self._compared_with(i, i)):
                _check_comparison(token, literal)

    def _check_clock(self) -> None:
        """Refuse what would make a freeze hold at other times than its author meant, or never."""
        tokens = self._tokens
        for i in range(len(tokens) - 4):
            if not self._is(i, "now") or "now" in self._bound or tokens[i + 2] not in GETTERS:
                continue
            getter, last = tokens[i + 2], i + 5
            if tokens[i + 4] == ")":
                raise ConditionError(
                    f'now.{getter}() needs a time zone. Write now.{getter}("Europe/Berlin"), '
                    "with your own zone or UTC."
                )
            if getter in _RANGES and tokens[last] == ")":
                least, most, hint = _RANGES[getter]
                is_bound = {"<", "<=", ">", ">="} & {tokens[i - 1], tokens[last + 1]}
                for literal in filter(str.isdecimal, self._compared_with(i, last)):
                    if not least <= int(literal) <= most + bool(is_bound):
                        raise ConditionError(f"now.{getter}() is never {literal}: {hint}.")

    def compared_texts(self, variable: str) -> list[str]:
        """The texts that a variable is compared with."""
        places = (i for i in range(len(self._tokens)) if self._is(i, variable))
        literals = (text_of(literal) for i in places for literal in self._compared_with(i, i))
        return [text for text in literals if text is not None]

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
        if not tokens[first] or tokens[first] in self._bound:
            return []
        before, after = tokens[first - 1], tokens[last + 1]
        if before in _EDGES and after in COMPARING and tokens[last + 3] in _ENDS:
            return [tokens[last + 2]]
        if before in _EDGES and tokens[last + 1 : last + 3] == ["in", "["]:
            listed = tokens[last + 3 : tokens.index("]", last)]
            return listed[::2] if set(listed[1::2]) <= {","} else []
        if after in _ENDS and before in COMPARING and tokens[first - 3] in _EDGES:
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
            return text_of(second) if third == "]" else None
        if self._tokens[i - 1] == "in" and self._tokens[i - 3] != "+":
            return text_of(self._tokens[i - 2])
        return None


def _check_comparison(operand: str, literal: str) -> None:
    """Refuse a comparison with a literal whose result is the same for every call."""
    if _type_of(operand):
        raise ConditionError(
            f"{operand} and {literal} are both fixed values, so every call compares alike. "
            "An argument is written args.name, without quotes."
        )
    kind = VARIABLES[operand].kind if operand in VARIABLES else None
    if kind and _type_of(literal) != ("string" if kind == "text" else kind):
        raise ConditionError(f"{operand} is a {kind}, so it is never {literal}.")
    if operand in _IDS:
        _check_id(operand, literal)


def _check_search(operand: str, literal: str) -> None:
    """Refuse a search for a literal that no call can change, or that no ID can hold."""
    if (text := text_of(literal)) is None:
        return
    if _type_of(operand):
        _check_comparison(operand, literal)
    if operand in _IDS and not re.fullmatch("[A-Z0-9]*", text):
        _check_id(operand, literal)


def _check_id(variable: str, literal: str) -> None:
    """Refuse a name where an ID belongs: a strict rule would silently never apply."""
    kind, pattern = _IDS[variable]
    if (text := text_of(literal)) is not None and not re.fullmatch(pattern, text):
        raise ConditionError(f'{variable} is a {kind} ID, so it is never "{text}". Use the ID.')


def _check_readable(function: str, literal: str) -> None:
    """Refuse a literal that would make the condition fail on every call."""
    if (text := text_of(literal)) is None:
        return
    try:
        if function in GETTERS:
            FUNCTIONS[f"ours_{function}"](datetime(2000, 1, 1, tzinfo=UTC), text)
        elif function in ("double", "duration", "timestamp"):
            FUNCTIONS[f"ours_{function}"](text)
    except UnreadableError as error:
        raise ConditionError(f"{function}({literal}) can never work: {error}.") from error


def _type_of(token: str) -> str | None:
    if token in ("true", "false"):
        return "boolean"
    if token.lstrip(".")[:1].isdigit():
        return "number"
    return "string" if text_of(token) is not None else None


def _suggest(name: str, names: Iterable[str]) -> str:
    close = [_ALIASES[name]] if name in _ALIASES else get_close_matches(name, sorted(names), 1, 0.6)
    return f"Did you mean {close[0]}?" if close else ""

"""A rule's `when`: CEL that is checked at start-up, and that gives true, false or an error."""

import math
import re
from datetime import UTC, datetime

import cel

from bot.policy.cel_functions import FUNCTIONS, UnreadableError, rewritten
from bot.policy.condition_lint import ConditionText
from bot.policy.errors import ConditionError
from bot.policy.variables import VARIABLES
from bot.text.abridging import REST
from store.records.asks import Arguments, Ask
from store.records.calls import Call

__all__ = ["Condition", "ConditionError", "Expression"]

LONGEST_LOOP = 2000
"""The most items that a looping condition is given: CEL's `map` and `filter` are quadratic."""


class Expression:
    """Compiled CEL. If `checked`, a fault that shows without any arguments is raised."""

    def __init__(self, source: str, *, checked: bool = True) -> None:
        self.source = source
        self.text = ConditionText(source)
        if checked:
            self.text.check()
        self._program = cel.compile(rewritten(source))
        names = self.text.arguments()
        self.arguments = tuple(dict.fromkeys(name for name in names if name is not None))
        """The arguments that it names."""
        self.reads_all = None in names
        """Whether it may read arguments that it does not name."""
        self.variables = frozenset(self._program.variables()).intersection(VARIABLES)
        """The variables that it reads."""

    def value(self, call: Call) -> object:
        """Evaluate it. Raises ConditionError."""
        variables = {name: VARIABLES[name].read(call) for name in self.variables}
        if not self.reads_all:
            variables["args"] = {k: v for k, v in call.arguments.items() if k in self.arguments}
        self._check_values(variables)
        try:
            return self._program.execute(cel.Context(variables, FUNCTIONS))
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # A panic in the Rust extension is not an Exception.
            # The cause is dropped, because its message may quote an argument.
            raise ConditionError(self._explain(error)) from None

    def reads(self, arguments: Arguments) -> Arguments:
        """What it reads of a kept call, with the digest that may stand for some arguments."""
        names = {*self.arguments, *([REST] if set(self.arguments) - arguments.keys() else [])}
        return {name: value for name, value in arguments.items() if self.reads_all or name in names}

    def _check_values(self, variables: dict[str, object]) -> None:
        """Refuse what CEL would round, wrap around, or quietly find unequal to everything."""
        waiting = list(variables.values())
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
        if self.text.loops and items > LONGEST_LOOP:
            raise ConditionError(f"an argument has more than {LONGEST_LOOP} items")

    def _explain(self, error: BaseException) -> str:
        if isinstance(error, KeyError):
            key = str(error.args[0]) if error.args else ""
            written = key and self.text.mentions(key)
            return f'the call has no "{key}"' if written else "it looks up a key that is missing"
        if isinstance(error, TypeError):
            return "a value is null or of the wrong type for the operation"
        if isinstance(error, IndexError):
            return "it reads past the end of a list"
        if isinstance(error, ArithmeticError):
            return "its arithmetic overflows or divides by zero"
        if isinstance(error, ValueError):
            return "an argument holds a value that CEL cannot represent"
        if ours := re.search(rf"{UnreadableError.__name__}: (.+?)(\. |$)", str(error)):
            return ours[1]
        return "a function was given a value that it cannot use"


class Condition(Expression):
    def __init__(self, source: str, *, checked: bool = True) -> None:
        super().__init__(source, checked=checked)
        if checked and not self.variables:
            try:
                if not self.holds(Call(ask=Ask(tool=""), at=datetime.now(UTC))):
                    raise ConditionError("it is false for every call")
            except ConditionError as error:
                raise ConditionError(f"the condition can never work: {error}.") from error

    def holds(self, call: Call) -> bool:
        """Evaluate it. Raises ConditionError unless the answer is plainly true or false."""
        if not isinstance(result := self.value(call), bool):
            raise ConditionError("its result is neither true nor false")
        return result

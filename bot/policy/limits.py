"""A rule's `limits`: reading them, and what a call counts against each."""

import hmac
import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from decimal import ROUND_CEILING, Decimal
from unicodedata import normalize

from bot.policy.cel_functions import plain_uuid
from bot.policy.conditions import ConditionError, Expression
from bot.policy.errors import PolicyError
from bot.policy.forms import Key, Keys, fields_of, one_or_list, ref, text
from bot.policy.values import read_duration
from bot.policy.yaml_tree import Node
from bot.text.durations import WALL_CLOCK
from store.records.calls import Call
from store.records.totals import Charge

Totals = Mapping[str, Decimal | None]
"""How much is used of each total; None if that is unknown. One that is missing is empty."""
LARGEST, FINEST = Decimal(10**18), Decimal("1e-9")
"""Between these, sums need no more digits than a decimal has."""
_NUMBER = re.compile(r"[+-]?([0-9]{1,40}(\.[0-9]{0,40})?|\.[0-9]{1,40})(e[+-]?[0-9]{1,2})?")
_SORTED = json.JSONEncoder(sort_keys=True)
LIMIT: Keys = {
    "max": Key("The most in any window.", {"type": "number", "exclusiveMinimum": 0}, required=True),
    "per": Key("The length of the window, which rolls.", ref("duration"), required=True),
    "sum": Key("What is added up, such as args.amount. Without it, calls are counted.", text()),
    "by": Key("Each value of this, such as requester, has a total.", one_or_list(text())),
    "name": Key("Limits with one name and window share their totals.", text()),
}


@dataclass(frozen=True)
class Limit:
    most: Decimal
    per: timedelta
    sum: Expression | None
    by: tuple[Expression, ...]
    name: str
    where: str
    id: str = ""
    """Of its totals. It outlasts most changes of the policy."""

    @property
    def expressions(self) -> tuple[Expression, ...]:
        return (self.sum, *self.by) if self.sum else self.by

    def blank(self, rule: str) -> Charge:
        """The charge of no call in particular."""
        return Charge(
            total=self.id,
            rule=rule,
            most=self.most,
            per=self.per,
            sum=self.sum.source if self.sum else "",
            by=" and ".join(one.source for one in self.by),
        )

    def charge(self, rule: str, call: Call, count: int, totals: Totals, secret: bytes) -> Charge:
        """`count` says how many of the call's commands and paths the rule covers."""
        try:
            amount = _amount(self.sum.value(call)) if self.sum else Decimal(count)
            values = [_spelling(one.value(call), _as_number) for one in self.by]
        except ConditionError:
            return self.blank(rule)
        total = f"{self.id}:{digest([self.id, values], secret)}" if values else self.id
        used = totals.get(total, Decimal(0))
        return self.blank(rule).evolve(total=total, amount=amount, used=used)


def merged(charges: Sequence[Charge]) -> list[Charge]:
    """Where limits share a total, the call's amount counts once, and its parts add up."""
    by_rule: dict[str, dict[str, Decimal]] = {}
    for one in charges:
        amounts = by_rule.setdefault(one.total, {})
        rule = "" if one.sum else one.rule
        amounts[rule] = max(amounts.get(rule, Decimal(0)), one.amount or Decimal(0))
    return [
        one if one.amount is None else one.evolve(amount=sum(by_rule[one.total].values()))
        for one in charges
    ]


def _number(value: object) -> Decimal | None:
    if isinstance(value, float):  # Fifteen digits undo a float's error, as in 3 * 0.1.
        return Decimal(f"{value:.15g}") if value < 10**12 else Decimal(repr(value))
    if isinstance(value, str) and _NUMBER.fullmatch(folded := _folded(value)):
        return Decimal(folded)
    return Decimal(value) if type(value) is int else None


def _amount(value: object) -> Decimal:
    number = _number(value)
    if number is None or not number.is_finite() or number < 0:
        raise ConditionError("it is no amount")
    return min(number, LARGEST).quantize(FINEST, ROUND_CEILING).normalize()


def _spelling(value: object, form: Callable[[object], object]) -> object:
    """One form for the spellings that a tool may take for the same."""
    if value is None:
        raise ConditionError("it is null")
    if isinstance(value, list):
        return sorted((_spelling(item, form) for item in value), key=str)
    if isinstance(value, dict):
        return {str(key): item is None or _spelling(item, form) for key, item in value.items()}
    return form(value)


def _as_number(value: object) -> object:
    """For a total: "007" is 7 and "1.10" is 1.1, or each would have room."""
    if (number := _number(value)) is not None:
        return number.as_integer_ratio() if number.is_finite() else ""
    return _folded(value)


def _as_name(value: object) -> str:
    """For superseding: the branch "1.10" must not withdraw "1.1"."""
    return _folded(_number(value) if isinstance(value, float) else value)


def _folded(value: object) -> str:
    return str(plain_uuid(" ".join(normalize("NFKC", str(value)).casefold().split())))


def digest_of_values(expressions: Sequence[Expression], call: Call, secret: bytes) -> str:
    """A name that calls share if these give the same for them. Raises ConditionError."""
    return digest(
        [[one.source, _spelling(one.value(call), _as_name)] for one in expressions], secret
    )


def digest(parts: object, secret: bytes = b"") -> str:
    """Without the secret, nobody can check a guess at a masked value among the parts."""
    return hmac.digest(secret, _SORTED.encode(parts).encode(), "sha256").hex()[:20]


def read_limits(node: Node) -> tuple[Limit, ...]:
    return tuple(_read_limit(replace(item, key="a limit")) for item in node.items())


def _read_limit(node: Node) -> Limit:
    fields = fields_of(node, LIMIT)
    most, form = fields["max"].word(), r"[0-9]{1,18}" + r"(\.[0-9]{1,9})?" * ("sum" in fields)
    is_ambiguous = re.fullmatch(r"[1-9][0-9]{0,2}\.[0-9]00", most)
    if is_ambiguous or not (re.fullmatch(form, most) and Decimal(most)):
        like = "1200.50, with no unit or grouping" if "sum" in fields else "3 calls, or add sum"
        raise fields["max"].error(f'max cannot be "{most}". Give a number above 0, like {like}.')
    return Limit(
        most=Decimal(most),
        per=read_duration(fields["per"], WALL_CLOCK),
        sum=read_expression(fields["sum"]) if "sum" in fields else None,
        by=tuple(map(read_expression, fields["by"].items())) if "by" in fields else (),
        name=fields["name"].word().casefold() if "name" in fields else "",
        where=node.where,
    )


def read_expression(node: Node) -> Expression:
    try:
        expression = Expression(node.text())
    except ConditionError as error:
        raise node.error(f"{node.key}: {error}") from error
    if not expression.variables:
        raise node.error(f"{node.key} is the same for every call. Write it like args.amount.")
    return expression


def with_ids(
    limits: Sequence[Limit], subject: object, earlier: Sequence[Limit]
) -> tuple[Limit, ...]:
    """Name the totals of a rule about this subject. `earlier` are the limits of the rules above.

    A name leaves out all that it can, so that moving or tuning a rule resets nothing.
    """
    named = []
    for limit in limits:
        what = [subject, [one.source for one in limit.by], limit.sum and limit.sum.source]
        id = digest([limit.name or what, limit.per.total_seconds()])
        if not limit.name and (twin := next((one for one in earlier if one.id == id), None)):
            raise PolicyError(
                f"{limit.where}: this limit is like the one at {twin.where}. Give it a name to "
                "keep its own total, or give both the same name to share one."
            )
        named.append(replace(limit, id=id))
    return tuple(named)

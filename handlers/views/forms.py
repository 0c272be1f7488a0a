"""A JSON Schema as modal inputs, and what was typed into them as values."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NoReturn

from babel.numbers import is_currency
from pydantic import JsonValue

from bot.text.characters import visible, visible_lines
from bot.text.numbers import NumberError, read_number
from handlers.views.blocks import Block, fit, labelled, plain
from store.records.asks import Arguments
from store.records.requests import Request

LONGEST_INPUT = 3000
MOST_FIELDS = 40
_JSON_TYPES: dict[str, tuple[tuple[type, ...], str]] = {
    "integer": ((int,), "a whole number"),
    "number": ((int, float), "a number, like 1200.50"),
    "array": ((list,), 'a JSON list, like ["a", "b"]'),
    "object": ((dict,), 'a JSON object, like {"a": 1}'),
}
_CURRENCY_NAME = re.compile("currency|^ccy$", re.IGNORECASE)
_COMMON_CURRENCIES = ("USD", "EUR", "GBP", "JPY", "CHF", "CAD", "AUD", "INR", "CNY", "BRL", "SEK")
"""Those that a field's name may end with. Other codes are also words, as in `top` and `all`."""
_IN_CENTS = re.compile(r"(?:^|_)(?:cents|pence|minor)(?:_|$)|Cents$")
_SUMS = {"amount", "total", "subtotal", "sum", "cost", "fee", "budget", "balance", "refund"}
_RATES = {"rate", "per", "unit", "price"}
_HAS_MARK = re.compile(r"[^-+\d\s.,']")


@dataclass(frozen=True)
class Field:
    name: str
    block_id: str
    schema: Mapping[str, Any]
    nullable: bool
    required: bool
    initial: JsonValue

    @property
    def choices(self) -> list[JsonValue]:
        choices = [True, False] if self.schema.get("type") == "boolean" else self.schema.get("enum")
        return choices if choices and len(choices) <= 100 else []

    @property
    def is_text(self) -> bool:
        return self.schema.get("type") == "string"

    @property
    def types(self) -> set[str]:
        """The JSON types that it takes; none if it takes any."""
        options = [one for one in self.schema.get("anyOf", ()) if isinstance(one, Mapping)]
        named = (one.get("type", []) for one in (self.schema, *options))
        return {str(t) for some in named for t in (some if isinstance(some, list) else [some])}

    @property
    def is_decimal(self) -> bool:
        """Whether it takes a number as text, as a `Decimal` does, so that no digit is lost."""
        return {"number", "string"} <= self.types and not isinstance(self.initial, int | float)

    @property
    def is_sum(self) -> bool | None:
        """Whether it holds a sum of money; None if neither its name nor its value tells."""
        *others, last = re.split(r"_|(?<=[a-z])(?=[A-Z])", self.name)
        is_rate = {word.lower() for word in (*others, last)} & _RATES
        if is_rate or re.search(r"\.\d{3}", self.initial_text):
            return False
        return last.lower() in _SUMS or last.upper() in _COMMON_CURRENCIES or None

    @property
    def initial_text(self) -> str:
        if self.initial is None:
            return ""
        if (self.is_text or self.is_decimal) and isinstance(self.initial, str):
            return self.initial
        return json.dumps(self.initial, ensure_ascii=False).removesuffix(".0")


def fields(request: Request) -> Iterator[Field]:
    """What can be typed. Masked and very long arguments cannot, and keep their values."""
    form: Mapping[str, Any] = request.ask.form or {}
    editing = request.ask.kind == "approval"
    properties = form.get("properties", {})
    as_on_the_card = [name for name in {**request.shown, **properties} if name in properties]
    for position, name in enumerate(as_on_the_card[:MOST_FIELDS]):
        resolved, nullable = _resolve(properties[name], form)
        initial = request.shown.get(name) if editing else resolved.get("default")
        required = name in form.get("required", ()) and not nullable
        field = Field(name, f"field:{position}", resolved, nullable, required, initial)
        masked = editing and initial != request.ask.arguments.get(name)
        if not masked and len(field.initial_text) <= LONGEST_INPUT:
            yield field


def block(field: Field) -> Block:
    element: Block = {"type": "plain_text_input", "action_id": "value"}
    if field.choices:
        options = [_option(position, choice) for position, choice in enumerate(field.choices)]
        element = {"type": "static_select", "action_id": "value", "options": options}
        if field.initial in field.choices:
            element["initial_option"] = options[field.choices.index(field.initial)]
    elif initial := field.initial_text:
        element |= {"initial_value": initial, "multiline": "\n" in initial or len(initial) > 80}
    label = fit(visible(field.name), 150) or "value"
    hint = visible_lines(str(field.schema.get("description") or ""))
    if (spelled := visible_lines(field.initial_text)) != field.initial_text:
        hint = f"This holds characters that you cannot see: {spelled}"
    return labelled(
        field.block_id, label, element, optional=not field.required, hint=fit(hint, 300)
    )


def read(request: Request, state: Mapping[str, Any]) -> tuple[Arguments, dict[str, str]]:
    """The values that were entered, and a problem for each block whose input makes no sense.

    An edit yields only what was changed. A field that was not touched is never parsed.
    """
    values: Arguments = {}
    problems: dict[str, str] = {}
    editing = request.ask.kind == "approval"
    # Numbers come last, because the same form may change their currency.
    for field in sorted(fields(request), key=lambda one: not (one.is_text or one.choices)):
        entered = state.get(field.block_id, {}).get("value", {})
        typed, picked = entered.get("value") or "", entered.get("selected_option")
        untouched = typed.strip().splitlines() == field.initial_text.strip().splitlines()
        if picked:
            values[field.name] = field.choices[int(picked["value"])]
        elif field.choices or (editing and untouched):
            continue
        elif typed.strip() and untouched:
            values[field.name] = field.initial
        elif typed.strip():
            try:
                values[field.name] = _parsed(field, typed, _currency(field, request.shown | values))
            except NumberError as error:
                problems[field.block_id] = fit(str(error), 300)
            except (ValueError, RecursionError):
                known = (words for kind, (_, words) in _JSON_TYPES.items() if kind in field.types)
                problems[field.block_id] = f"Enter {' or '.join(known) or 'a JSON value'}."
        elif editing or field.nullable:
            values[field.name] = "" if field.is_text and not field.nullable else None
    return values, problems


def _currency(field: Field, arguments: Arguments) -> str:
    """The ISO code that the field's name ends with, or that another argument gives."""
    given = [str(value) for name, value in arguments.items() if _CURRENCY_NAME.search(name)]
    codes = {code.strip().upper() for code in given if is_currency(code.strip().upper())}
    if (suffix := field.name.rpartition("_")[2].upper()) in _COMMON_CURRENCIES:
        return suffix
    return codes.pop() if len(codes) == 1 else ""


def _parsed(field: Field, typed: str, currency: str) -> JsonValue:
    types = field.types - {"null"}
    if types == {"string"}:
        return typed
    if not types or types & {"integer", "number"}:
        whole = "integer" in types and "number" not in types
        number = read_number(typed, currency=currency, whole=whole, is_sum=field.is_sum)
        if number is not None:
            if _IN_CENTS.search(field.name) and _HAS_MARK.search(typed):
                raise NumberError("This counts cents. Enter their number, without a currency.")
            return f"{number:f}" if field.is_decimal else _json_number(number, whole=whole)

    def refuse(constant: str) -> NoReturn:
        raise ValueError(constant)

    try:
        value: JsonValue = json.loads(
            typed, parse_constant=refuse, parse_float=lambda text: _exact_float(Decimal(text))
        )
    except ValueError:
        if types and "string" not in types:
            raise
        return typed
    json.dumps(value, allow_nan=False, ensure_ascii=False).encode()  # Half an emoji
    kinds = [kind for name in types for kind in _JSON_TYPES.get(name, ((), ""))[0]]
    if types and types <= _JSON_TYPES.keys() and type(value) not in kinds:
        raise ValueError(typed)
    return value


def _json_number(number: Decimal, *, whole: bool) -> int | float:
    if number == number.to_integral_value():
        return int(number)
    if whole:
        raise ValueError(number)
    return _exact_float(number)


def _exact_float(number: Decimal) -> float:
    if Decimal(repr(float(number))) != number:
        raise NumberError("Enter a number with fewer digits. This one would be rounded.")
    return float(number)


def _resolve(schema: Any, form: Mapping[str, Any]) -> tuple[Mapping[str, Any], bool]:
    """A property's schema without its `$ref` or its "or null", and whether it had the latter."""
    if not isinstance(schema, Mapping):
        return {}, False
    options = [option for option in schema.get("anyOf", ()) if option != {"type": "null"}]
    nullable = len(options) < len(schema.get("anyOf", ()))
    if len(options) == 1 and isinstance(options[0], Mapping):
        schema = {**options[0], **schema}
    target = form.get("$defs", {}).get(str(schema.get("$ref")).rpartition("/")[2], {})
    return {**target, **schema}, nullable


def _option(position: int, choice: JsonValue) -> Block:
    label = {True: "Yes", False: "No"}[choice] if isinstance(choice, bool) else str(choice)
    return {"text": plain(fit(visible(label), 75) or "(empty)"), "value": str(position)}

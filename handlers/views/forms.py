"""A JSON Schema as modal inputs, and what was typed into them as values."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

from pydantic import JsonValue

from handlers.views.blocks import Block, fit, plain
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
    def initial_text(self) -> str:
        if self.initial is None:
            return ""
        if self.is_text and isinstance(self.initial, str):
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
    made = {
        "type": "input",
        "block_id": field.block_id,
        "label": plain(fit(field.name, 150) or "value"),
        "element": element,
        "optional": not field.required,
    }
    hint = field.schema.get("description")
    return made | ({"hint": plain(fit(str(hint), 300))} if hint else {})


def read(request: Request, state: Mapping[str, Any]) -> tuple[Arguments, dict[str, str]]:
    """The values that were entered, and a problem for each block whose input makes no sense.

    An edit yields only what was changed.
    """
    values: Arguments = {}
    problems: dict[str, str] = {}
    editing = request.ask.kind == "approval"
    for field in fields(request):
        entered = state.get(field.block_id, {}).get("value", {})
        typed, picked = entered.get("value") or "", entered.get("selected_option")
        if picked:
            values[field.name] = field.choices[int(picked["value"])]
        elif field.choices or (editing and typed.strip() == field.initial_text.strip()):
            continue
        elif typed.strip():
            try:
                values[field.name] = _parsed(field, typed)
            except (ValueError, RecursionError):
                _, wanted = _JSON_TYPES.get(str(field.schema.get("type")), ((), "a JSON value"))
                problems[field.block_id] = f"Enter {wanted}."
        elif editing or field.nullable:
            values[field.name] = "" if field.is_text and not field.nullable else None
    return values, problems


def _parsed(field: Field, typed: str) -> JsonValue:
    if field.is_text:
        return typed

    def refuse(constant: str) -> NoReturn:
        raise ValueError(constant)

    kinds, _ = _JSON_TYPES.get(str(field.schema.get("type")), ((), ""))
    try:
        value: JsonValue = json.loads(typed, parse_constant=refuse)
    except ValueError:
        if kinds:
            raise
        return typed  # The schema allows anything, so it allows text.
    json.dumps(value, allow_nan=False, ensure_ascii=False).encode()  # 1e999, or half an emoji
    if kinds and type(value) not in kinds:
        raise ValueError(typed)
    return value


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
    return {"text": plain(fit(label, 75) or "(empty)"), "value": str(position)}

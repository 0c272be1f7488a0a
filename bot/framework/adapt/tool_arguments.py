"""The arguments that will really run, as JSON that is the same in every process."""

import inspect
import math
from collections.abc import Iterator, Mapping
from typing import Any

from agent_framework import FunctionTool
from pydantic import JsonValue, SecretBytes, SecretStr, ValidationError
from pydantic_core import to_jsonable_python

from bot.framework.adapt import private_api
from bot.rules.argument_limits import check, invalid, parse
from bot.runner import InvalidArgumentsError
from store.records.asks import Arguments
from store.text import storable


def to_json(value: object) -> JsonValue:
    """Any value as JSON, free of memory addresses and of the order of a set."""
    if isinstance(value, Mapping):
        return {storable(str(to_json(key))): to_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted((to_json(item) for item in value), key=repr)
    if isinstance(value, str):
        return storable(str.__str__(value))
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    try:
        plain: JsonValue = to_jsonable_python(value, inf_nan_mode="strings")
    except ValueError:
        return f"<{type(value).__name__}>"
    return to_json(plain) if isinstance(plain, dict | list) else plain


def _revealed(value: object) -> object:
    """The real values of pydantic's secrets, which an edit must keep. Cards mask them by name."""
    if isinstance(value, SecretStr | SecretBytes):
        return value.get_secret_value()
    if isinstance(value, Mapping):
        return {key: _revealed(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_revealed(item) for item in value]
    return value


def secret_names(schema: object, name: str = "") -> Iterator[str]:
    """The properties of a JSON Schema, at any depth, that are marked as not to be read back."""
    if isinstance(schema, list):
        for option in schema:
            yield from secret_names(option, name)
    elif isinstance(schema, Mapping):
        if name and schema.get("writeOnly"):
            yield name
        for key, part in schema.items():
            if key == "properties" and isinstance(part, Mapping):
                for child, described in part.items():
                    yield from secret_names(described, child)
            else:
                yield from secret_names(part, name)


def parameters_of(tool: FunctionTool) -> Mapping[str, inspect.Parameter]:
    function = private_api.function_of(tool)
    if isinstance(function, FunctionTool):
        return parameters_of(function)
    return inspect.signature(function).parameters if function else {}


def _defaults(tool: FunctionTool) -> Arguments:
    """The function's own: the framework passes only what the model set, whatever the schema."""
    return {
        name: to_json(parameter.default)
        for name, parameter in parameters_of(tool).items()
        if parameter.default is not parameter.empty and name != private_api.context_parameter(tool)
    }


def show(tool: FunctionTool, prepared: Mapping[str, Any]) -> Arguments:
    """Prepared arguments as a card shows them and the journal compares them."""
    if server := private_api.server_of(tool):
        prepared = private_api.forwarded(server, tool, prepared)
    shown = {name: to_json(_revealed(value)) for name, value in prepared.items()}
    return shown | {name: value for name, value in _defaults(tool).items() if name not in shown}


def without_defaults(tool: FunctionTool, arguments: Arguments) -> Arguments:
    """Undo `show`, for a default need not pass the tool's own validation, as in `x: int = None`."""
    defaults, required = _defaults(tool), tool.parameters().get("required", ())
    return {
        name: value
        for name, value in arguments.items()
        if name in required or name not in defaults or repr(value) != repr(defaults[name])
    }


def normalise(tool: FunctionTool, raw: str | Mapping[str, Any] | None) -> Arguments:
    """What the tool would run with. Raises InvalidArgumentsError."""
    arguments = parse(raw)
    try:
        prepared = private_api.prepare(tool, arguments)
    except Exception as error:  # A validator of the user's may raise anything.
        if not isinstance(error.__cause__, ValidationError):
            raise invalid(storable(str(error))) from error
        problems = {
            storable(".".join(map(str, found["loc"]))) or "arguments": storable(found["msg"])
            for found in error.__cause__.errors()
        }
        raise InvalidArgumentsError(problems) from error
    for name, value in prepared.items():
        try:
            check(value, depth=2)  # Validation makes a float of the text "NaN".
        except InvalidArgumentsError as error:
            raise InvalidArgumentsError({name: error.problems["arguments"]}) from None
        if not private_api.can_bind({name: value}):
            problem = f"an approval cannot cover a {type(value).__name__}; use a JSON type"
            raise InvalidArgumentsError({name: problem})
    return show(tool, prepared)


def validate(tool: FunctionTool | None, arguments: Arguments) -> Arguments:
    """What would run after an edit. A tool unknown at start-up is checked when it starts."""
    return normalise(tool, without_defaults(tool, arguments)) if tool else parse(arguments)

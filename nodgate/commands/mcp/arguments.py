"""A call's arguments as its server will read them, by the tool's JSON Schema.

Servers are lenient: they take "true" for true, fill in defaults, and ignore or alias names that
they do not list. So the gate settles each such reading itself, or refuses the call, and both the
policy and the server get the result. Limits such as `maximum` change no reading, and are left to
the server.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from itertools import chain, product
from typing import Any
from urllib.parse import unquote
from uuid import UUID

from jsonschema import Draft202012Validator  # type: ignore[import-untyped]
from pydantic import TypeAdapter, ValidationError
from referencing import Registry

from nodgate.client.shapes import Json
from store.errors import NodgateError

Shape = list[Json]
"""Schemas that all hold for one value: one way through its `$ref`, `allOf`, `anyOf` and `oneOf`."""
Path = tuple[str | int, ...]
_FORMATS: dict[str, TypeAdapter[Any]] = {"uuid": TypeAdapter(UUID), "date": TypeAdapter(date)}
"""Those of which a server takes several spellings for one value."""


class ArgumentsError(NodgateError):
    """The arguments do not have one reading that fits the schema."""

    def __init__(self, path: Path, problem: str) -> None:
        super().__init__(f"{'.'.join(map(str, path)) or 'The arguments'}: {problem}.")
        self.path = path


def read(arguments: Json, schema: Json) -> Json:
    try:
        return dict(_Reader(schema).read(arguments, [schema], ()))
    except RecursionError:
        raise ArgumentsError((), "they, or the tool's schema, are nested too deeply") from None


class _Reader:
    def __init__(self, root: Json) -> None:
        self._root = root
        # With a registry of its own, it fetches no `$ref` from the network.
        self._validator = Draft202012Validator(root, registry=Registry())

    def read(self, value: Any, schemas: list[Any], path: Path) -> Any:
        shapes = self._shapes(schemas)
        if not (pairs := [(v, s) for v in _readings(value, path) for s in shapes if _takes(s, v)]):
            raise ArgumentsError(path, f"give {_wanted(shapes)}")
        if isinstance(value, str) and pairs[0][0] is None and any(v == value for v, _ in pairs):
            raise ArgumentsError(path, 'servers differ on whether the text "null" means null')
        errors = []
        # Of a union, the branch that fits without any change is the one that was meant.
        for reading, shape in sorted(pairs, key=lambda pair: not self._is_valid(*pair)):
            try:
                return self._read_as(reading, shape, path)
            except ArgumentsError as error:
                errors.append(error)
        raise max(errors, key=lambda error: len(error.path))

    def _read_as(self, value: Any, shape: Shape, path: Path) -> Any:
        if isinstance(value, dict):
            return self._read_object(value, shape, path)
        if isinstance(value, list):
            return [
                self.read(item, [_of_item(part, index) for part in shape], (*path, index))
                for index, item in enumerate(value)
            ]
        if isinstance(value, float) and not _takes(_only("type", shape), 0.5):
            return int(value)
        for part in shape:
            if isinstance(value, str) and (adapter := _FORMATS.get(part.get("format", ""))):
                with suppress(ValidationError):
                    return str(adapter.validate_python(value))
        return value

    def _read_object(self, value: Json, shape: Shape, path: Path) -> Json:
        names = list(dict.fromkeys(chain(*(part.get("properties") or () for part in shape))))
        # Within the arguments, an object that lists no names is a free map.
        is_closed = bool(names) or (not path and any("properties" in part for part in shape))
        for name in value:
            said = _of_property(shape, name)
            if False in said or (is_closed and not said):
                takes = ", ".join(names) or "none"
                raise ArgumentsError((*path, name), f"there is no such name; it takes {takes}")
        read = {
            name: self.read(item, _of_property(shape, name), (*path, name))
            for name, item in value.items()
        }
        for name in names:
            if name not in read and (default := self._default(shape, name)) is not None:
                read[name] = default
        for required in (part.get("required") for part in shape):
            for name in required if isinstance(required, list) else ():
                if name not in read:
                    raise ArgumentsError((*path, name), "it is required")
        return read

    def _default(self, parent: Shape, name: str) -> Any:
        """Give the stated default, if it can be sent. A null cannot: in an update, it erases."""
        for shape in self._shapes(_of_property(parent, name)):
            for default in (part.get("default") for part in shape):
                if default is not None and self._is_valid(default, shape):
                    with suppress(ArgumentsError):
                        return self._read_as(default, shape, (name,))
        return None

    def _is_valid(self, value: Any, shape: Shape) -> bool:
        try:
            return all(self._validator.evolve(schema=part).is_valid(value) for part in shape)
        except Exception:  # A schema of another draft or regex dialect may raise anything.
            return _takes(shape, value)

    def _shapes(self, schemas: list[Any]) -> list[Shape]:
        return [list(chain(*one)) for one in product(*map(self._shapes_of, schemas))]

    def _shapes_of(self, schema: Any) -> list[Shape]:
        if not isinstance(schema, dict):
            return [] if schema is False else [[]]
        both = [*schema.get("allOf", ()), *self._target(schema.get("$ref"))]
        unions = [
            [shape for branch in schema[word] for shape in self._shapes_of(branch)]
            for word in ("anyOf", "oneOf")
            if word in schema
        ]
        return [[schema, *chain(*rest)] for rest in product(self._shapes(both), *unions)]

    def _target(self, reference: str | None) -> list[Any]:
        if reference is None:
            return []
        start, *steps = unquote(reference).split("/")
        found: Any = self._root
        with suppress(LookupError, TypeError, ValueError):
            for step in (step.replace("~1", "/").replace("~0", "~") for step in steps):
                found = found[int(step) if isinstance(found, list) else step]
            if start == "#":
                return [found]
        raise ArgumentsError((), f"the tool's schema refers to {reference}, which is not in it")


def _readings(value: Any, path: Path) -> list[Any]:
    """List what a value may mean, the likeliest first. Text may be JSON."""
    if isinstance(value, str):
        with suppress(ValueError):
            parsed = json.loads(value)
            # Python's SDK unpacks an argument like this even where the tool would take text.
            if len(path) == 1 and isinstance(parsed, list | dict | None):
                return [parsed, value]
            return [value] if isinstance(parsed, str) else [value, parsed]
    return [value]


def _takes(shape: Shape, value: Any) -> bool:
    """Whether the value is of the right kind, whatever is inside it."""
    kinds = _only("type", shape) + _only("enum", shape) + _only("const", shape)
    return all(Draft202012Validator(kind).is_valid(value) for kind in kinds)


def _only(keyword: str, shape: Shape) -> Shape:
    return [{keyword: part[keyword]} for part in shape if keyword in part]


def _wanted(shapes: list[Shape]) -> str:
    def kinds() -> Iterator[str]:
        for part in chain(*shapes):
            if values := [part["const"]] if "const" in part else part.get("enum"):
                yield from map(json.dumps, values)
            elif types := part.get("type"):
                for name in [types] if isinstance(types, str) else types:
                    yield "null" if name == "null" else f"a JSON {name}"

    return " or ".join(dict.fromkeys(kinds())) or "nothing here"


def _of_item(schema: Json, index: int) -> Any:
    first, rest = schema.get("prefixItems", ()), schema.get("items")
    if isinstance(rest, list):  # As drafts before 2020 write it.
        first, rest = rest, schema.get("additionalItems")
    return first[index] if index < len(first) else rest


def _of_property(shape: Shape, name: str) -> list[Any]:
    found = []
    for part in shape:
        patterns = part.get("patternProperties", {})
        own = [one for pattern, one in patterns.items() if re.search(pattern, name)]
        if name in (part.get("properties") or ()):
            own.append(part["properties"][name])
        if not own and "additionalProperties" in part:
            own.append(part["additionalProperties"])
        found += own
    return found

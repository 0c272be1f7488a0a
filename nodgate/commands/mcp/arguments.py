"""A call's arguments as its server will read them, by the tool's JSON Schema.

Servers are lenient: they take "true" for true, fill in defaults, and ignore or alias names that
they do not list. So the gate settles each such reading itself, or refuses the call, and both the
policy and the server get the result. Only the policy gets the defaults, since a server may tell a
name that was left out from one that was sent, as in an update. Limits such as `maximum` change no
reading, and are left to the server.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from itertools import chain, product
from typing import Any, NamedTuple
from urllib.parse import unquote
from uuid import UUID

from jsonschema import Draft202012Validator  # type: ignore[import-untyped]
from pydantic import TypeAdapter, ValidationError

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


class Reading(NamedTuple):
    judged: Any
    """With the defaults that the schema states."""
    sent: Any
    """Without them."""
    is_changed: bool


def read(arguments: Json, schema: Json) -> Reading:
    try:
        return _Reader(schema).read(arguments, [schema], ())
    except RecursionError:
        raise ArgumentsError((), "they, or the tool's schema, are nested too deeply") from None


class _Reader:
    """It remembers what it has read, or nested unions would take exponential time."""

    def __init__(self, root: Json) -> None:
        self._root = root
        self._known_shapes: dict[tuple[int, ...], list[Shape]] = {}
        self._known: dict[tuple[Path, tuple[int, ...]], Reading | ArgumentsError] = {}

    def read(self, value: Any, schemas: list[Any], path: Path) -> Reading:
        key = (path, tuple(map(id, schemas)))
        if key not in self._known:
            try:
                self._known[key] = self._choose(value, self._shapes(schemas), path)
            except ArgumentsError as error:
                self._known[key] = error
        if isinstance(found := self._known[key], ArgumentsError):
            raise found
        return found

    def _choose(self, value: Any, shapes: list[Shape], path: Path) -> Reading:
        """Of a union, the branch that fits without any change is the one that was meant."""
        if not (pairs := [(v, s) for v in _readings(value, path) for s in shapes if _takes(s, v)]):
            raise ArgumentsError(path, f"give {_wanted(shapes)}")
        if isinstance(value, str) and pairs[0][0] is None and any(v == value for v, _ in pairs):
            raise ArgumentsError(path, 'servers differ on whether the text "null" means null')
        errors, best = [], None
        for meant, shape in pairs:
            try:
                found = self._read_as(meant, shape, path)
            except ArgumentsError as error:
                errors.append(error)
                continue
            if not found.is_changed:
                return found._replace(is_changed=meant is not value)
            best = best or found
        if not best:
            raise max(errors, key=lambda error: len(error.path))
        return best

    def _read_as(self, value: Any, shape: Shape, path: Path) -> Reading:
        if isinstance(value, dict):
            return self._read_object(value, shape, path)
        if isinstance(value, list):
            items = [
                self.read(item, [_of_item(part, index) for part in shape], (*path, index))
                for index, item in enumerate(value)
            ]
            is_changed = any(item.is_changed for item in items)
            return Reading([it.judged for it in items], [it.sent for it in items], is_changed)
        if isinstance(value, float) and not _takes([{"type": s.get("type")} for s in shape], 0.5):
            value = int(value)
        for part in shape:
            if isinstance(value, str) and (adapter := _FORMATS.get(part.get("format", ""))):
                with suppress(ValidationError):
                    value = str(adapter.validate_python(value))
        return Reading(value, value, is_changed=False)

    def _read_object(self, value: Json, shape: Shape, path: Path) -> Reading:
        names = list(dict.fromkeys(chain(*(part.get("properties") or () for part in shape))))
        # Within the arguments, an object that lists no names is a free map.
        is_closed = bool(names) or (not path and any("properties" in part for part in shape))
        for name in value:
            said = _of_property(shape, name)
            if False in said or (is_closed and not said):
                takes = ", ".join(names) or "none"
                raise ArgumentsError((*path, name), f"there is no such name; it takes {takes}")
        given = {
            name: self.read(item, _of_property(shape, name), (*path, name))
            for name, item in value.items()
        }
        judged = {name: found.judged for name, found in given.items()}
        for name in names:
            if name not in given and (default := self._default(shape, name)) is not None:
                judged[name] = default
        for required in (part.get("required") for part in shape):
            for name in required if isinstance(required, list) else ():
                if name not in judged:
                    raise ArgumentsError((*path, name), "it is required")
        sent = {name: found.sent for name, found in given.items()}
        return Reading(judged, sent, any(found.is_changed for found in given.values()))

    def _default(self, parent: Shape, name: str) -> Any:
        """Give the stated default. A null counts as none, so that `has()` still tells."""
        parts = chain(*self._shapes(_of_property(parent, name)))
        return next((part["default"] for part in parts if part.get("default") is not None), None)

    def _shapes(self, schemas: list[Any]) -> list[Shape]:
        if (key := tuple(map(id, schemas))) not in self._known_shapes:
            ways = product(*map(self._shapes_of, schemas))
            self._known_shapes[key] = [list(chain(*one)) for one in ways]
        return self._known_shapes[key]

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
    return all(_is_of_kind(part, value) for part in shape)


def _is_of_kind(schema: Json, value: Any) -> bool:
    if value is None and schema.get("nullable") is True:  # As OpenAPI writes it.
        return True
    types = [named] if isinstance(named := schema.get("type"), str) else named
    choices = [schema["const"]] if "const" in schema else schema.get("enum")
    if types and not any(Draft202012Validator.TYPE_CHECKER.is_type(value, one) for one in types):
        return False
    is_flag = isinstance(value, bool)  # For Python, True is 1.
    return not choices or any(one == value and isinstance(one, bool) == is_flag for one in choices)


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

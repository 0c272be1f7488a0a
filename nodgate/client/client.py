"""The way in: approvals as blocks, and as a decorator."""

import base64
import functools
import json
import os
from collections.abc import Callable, Collection, Iterator, Mapping
from datetime import timedelta
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar, Unpack, cast

from nodgate.client.approval import Approval
from nodgate.client.connection import Connection
from nodgate.client.errors import ClientError
from nodgate.client.shapes import Options

if TYPE_CHECKING:
    from inspect import Signature

P = ParamSpec("P")
R = TypeVar("R")


class Client:
    """A server, a token, and the options that its requests share. Threads and tasks may share it.

    `url` and `token` default to NODGATE_URL and NODGATE_TOKEN, or else to `nodgate login`'s.
    """

    def __init__(
        self, url: str | None = None, token: str | None = None, **options: Unpack[Options]
    ) -> None:
        self._connection = Connection(url, token or None)
        self._options = options

    def approval(
        self,
        tool: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        key: str | None = None,
        timeout: timedelta | None = None,
        **options: Unpack[Options],
    ) -> Approval:
        """Prepare a request; entering the result sends it. Blocks that share a key run once."""
        fields = {"key": key, "tool": tool, **self._options, **options}
        body = request_body(fields, arguments or {})
        # Without a key, no other process could come back for the answer.
        return Approval(self._connection, body, timeout=timeout, attended=key is None)

    def gated(
        self,
        tool: str | None = None,
        *,
        key: Callable[..., str] | None = None,
        omit: Collection[str] = ("self", "cls"),
        timeout: timedelta | None = None,
        **options: Unpack[Options],
    ) -> Callable[[Callable[P, R]], Callable[P, R]]:
        """Make each call of a function, sync or async, an approval under its name or `tool`.

        The card shows all arguments, defaults included, but those in `omit`; and afterwards the
        result, if that is a string. `key` is called with the function's arguments.
        """
        import inspect  # Slow to load, and a hook starts before each tool call.

        if callable(tool):
            raise TypeError("Write @client.gated(), with the brackets.")

        def decorate(function: Callable[P, R]) -> Callable[P, R]:
            if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
                raise TypeError("A generator runs after its call returns. Use a block inside it.")
            signature, name = inspect.signature(function), tool or function.__name__

            def approval(*args: Any, **kwargs: Any) -> Approval:
                shown = _by_name(signature, omit, args, kwargs)
                given = key(*args, **kwargs) if key else None
                return self.approval(name, shown, key=given, timeout=timeout, **options)

            def call(*args: Any, **kwargs: Any) -> Any:
                with approval(*args, **kwargs) as approved:
                    return _shown_on(approved, function(*args, **kwargs))

            async def call_async(*args: Any, **kwargs: Any) -> Any:
                async with approval(*args, **kwargs) as approved:
                    return _shown_on(approved, await cast(Any, function(*args, **kwargs)))

            wrapper = call_async if inspect.iscoroutinefunction(function) else call
            return cast(Callable[P, R], functools.wraps(function)(wrapper))

        return decorate


def request_body(fields: Mapping[str, Any], arguments: Mapping[str, Any]) -> str:
    """Write a request as JSON, without the fields that are None. It gets a key if it has none."""
    given = {name: value for name, value in fields.items() if value is not None}
    if attached := given.pop("attachments", None):
        given["attachments"] = [_attachment(*one) for one in attached.items()]
    return as_json({"key": os.urandom(8).hex(), **given, "arguments": dict(arguments)})


def as_json(value: object) -> str:
    try:
        return json.dumps(value, default=_plain, allow_nan=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise ClientError(f"A card cannot show these arguments: {error}") from error


def _attachment(name: str, content: str | bytes | os.PathLike[str]) -> dict[str, str]:
    if isinstance(content, str):
        return {"name": name, "text": content}
    if isinstance(content, os.PathLike):
        with open(content, "rb") as file:
            content = file.read()
    return {"name": name, "base64": base64.b64encode(content).decode()}


def _plain(value: object) -> Any:
    """Turn a date, a decimal, a dataclass, a model or the like into what JSON can hold."""
    from pydantic_core import to_jsonable_python

    if isinstance(value, Iterator):
        raise TypeError("showing an iterator would use it up. Pass a list.")
    return to_jsonable_python(value)


def _by_name(
    signature: "Signature",
    omit: Collection[str],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> dict[str, Any]:
    """Name a call's arguments as a rule would, with those of `**kwargs` among the others."""
    bound = signature.bind(*args, **kwargs)
    bound.apply_defaults()
    named = dict(bound.arguments)
    for name, parameter in signature.parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD and not named[name].keys() & named.keys():
            named.update(named.pop(name))
    left_out = [omit] if isinstance(omit, str) else omit
    return {name: value for name, value in named.items() if name not in left_out}


def _shown_on(approval: Approval, result: R) -> R:
    if isinstance(result, str):
        approval.outcome = result
    return result

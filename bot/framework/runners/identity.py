"""What tells an agent without a name from another: where it is defined, and what its tools do.

An identity leaves out the folder, the instructions, the other tools, comments, docstrings and most
values that the code has at run time, so that a restart or a deploy keeps it.
"""

import ast
import hashlib
import inspect
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path, PurePath

from agent_framework import FunctionTool

from bot.framework.adapt import private_api
from bot.runner import OTHER_TOOLS

_Scope = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


def identities(
    target: str, tools: Mapping[str, FunctionTool], sources: Iterable[object] | None
) -> dict[str, str]:
    """By tool. The `sources`, such as providers and executors, stand for tools that come later."""
    where, _, name = target.rpartition(":")
    module = PurePath(where).name.removesuffix(".py").rpartition(".")[2]
    parse = cache(_parse)

    def digest(parts: Iterable[object]) -> str:
        code = sorted({text for part in parts for text in _code_of(part, parse)})
        return hashlib.sha256(repr([module, name, code]).encode()).hexdigest()[:16]

    found = {tool_name: digest([tool]) for tool_name, tool in tools.items()}
    if sources is not None:
        members = [vars(type(each)) | vars(each) for each in sources]
        found[OTHER_TOOLS] = digest(part for each in members for part in each.values())
    return found


def _code_of(part: object, parse: Callable[[str], ast.Module]) -> Iterator[str]:
    """A function's statements, and those of its file that define what it uses, at any depth."""
    while isinstance(part, FunctionTool):
        if server := private_api.server_of(part):
            yield server.name
        part = private_api.function_of(part)
    function = inspect.unwrap(part) if inspect.isroutine(part) else None
    function = getattr(function, "__func__", function)
    if not inspect.isfunction(function) or str(function.__module__).startswith("agent_framework"):
        return
    code = function.__code__
    definitions = defaultdict(list)
    for name, node in _definitions(parse(code.co_filename), code.co_firstlineno):
        definitions[name].append(node)
    # A method may use all of its class, and a factory's tool what the factory was given.
    owner = function.__qualname__.split(".")[-2:]
    wanted = [code.co_name] if "<locals>" in owner else owner
    given = inspect.getclosurevars(function).nonlocals.values()
    yield from (repr(value) for value in given if isinstance(value, str | int))
    while wanted:
        for node in definitions.pop(wanted.pop(), ()):
            body = (
                node.body[bool(ast.get_docstring(node)) :] if isinstance(node, _Scope) else [node]
            )
            yield "\n".join(map(ast.unparse, body))
            names = [each for line in body for each in ast.walk(line) if isinstance(each, ast.Name)]
            wanted += {each.id for each in names if isinstance(each.ctx, ast.Load)}


def _definitions(parent: ast.AST, line: int) -> Iterator[tuple[str, ast.AST]]:
    """The names that code at this line can see, each with what gives it a value."""
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, _Scope):
            yield node.name, node
            if node.lineno < line <= (node.end_lineno or 0):
                yield from _definitions(node, line)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                origin = f"{getattr(node, 'module', '')}.{alias.name}"
                yield alias.asname or alias.name, ast.Constant(origin)
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            for each in ast.walk(node):
                if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store):
                    yield each.id, node
        else:
            yield from _definitions(node, line)


def _parse(file: str) -> ast.Module:
    """Empty for code that has no source."""
    path = Path(file)
    return ast.parse(path.read_bytes() if path.is_file() else "")

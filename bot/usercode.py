"""Loading and calling the user's code, without letting its modules and ours shadow each other."""

import ast
import asyncio
import importlib
import importlib.util
import inspect
import sys
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from bot.limits import USER_CODE_SECONDS
from store.errors import NodgateError

OUR_PACKAGES = frozenset({"bot", "handlers", "store"})
_OUR_HOME = Path(__file__).resolve().parent.parent


class UserCodeError(NodgateError):
    pass


def load(target: str, folder: Path) -> Any:
    """The object named by `file.py:name` or `module:name`. Each file is run once."""
    where, _, name = target.rpartition(":")
    if not where or not name.isidentifier():
        raise UserCodeError(
            f"Cannot load {target!r}: write it as FILE.py:NAME, like agent.py:agent."
        )
    try:
        module = (
            _file((folder / where).resolve()) if where.endswith(".py") else _module(where, folder)
        )
    except UserCodeError:
        raise
    except Exception as error:
        raise UserCodeError(f"Cannot load {where}: {describe(error)}") from error
    if not hasattr(module, name):
        own = ", ".join(_defined_in(module)) or "nothing"
        raise UserCodeError(f"{where} has no {name!r}; name one of what it defines: {own}.")
    return getattr(module, name)


def describe(error: BaseException) -> str:
    """An error of the user's code in one line, with the place nearest to it that is theirs."""
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith(("<", sys.prefix, sys.base_prefix, __file__))
    ]
    place = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
    return " ".join(f"{type(error).__name__}: {error}{place}".split())


async def call(function: Callable[[Any], Any], argument: Any) -> Any:
    """Call a sync function in a thread, or await an async one, with a time-out."""
    pool = ThreadPoolExecutor(1)  # Its own, so that a function that hangs starves nothing else.
    try:
        async with asyncio.timeout(USER_CODE_SECONDS):
            loop = asyncio.get_running_loop()
            result = await loop.run_in_executor(pool, copy_context().run, function, argument)
            return await result if inspect.isawaitable(result) else result
    finally:
        pool.shutdown(wait=False)


@cache
def _file(path: Path) -> ModuleType:
    if not path.is_file():
        starter = ", or run `nodgate init`" if path.name == "agent.py" else ""
        raise UserCodeError(f"There is no file {path}; check the path{starter}.")
    _admit(path.parent, path)
    # A workflow's checkpoints hold this name, so it must not depend on the folder of a deploy.
    name = "_nodgate_user_" + path.stem.replace(".", "_")
    while name in sys.modules:
        name += "_"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader  # noqa: PT018
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _module(name: str, folder: Path) -> ModuleType:
    folder, top = folder.resolve(), name.partition(".")[0]
    if top in OUR_PACKAGES:
        path = name.replace(".", "/")
        raise UserCodeError(f"nodgate has its own module {top!r}; load yours as {path}.py:NAME.")
    _admit(folder, *_sources(folder, top))
    return importlib.import_module(name)


def _admit(folder: Path, *files: Path) -> None:
    """Make the folder importable, after our packages, unless its code would get one of those."""
    seen, waiting = set(files), list(files)
    while waiting:
        file = waiting.pop()
        for name in _imported_by(file):
            sources = _sources(folder, name)
            if name in OUR_PACKAGES and sources and folder != _OUR_HOME:
                raise UserCodeError(
                    f"{file.name} imports your module {name!r}, and would get nodgate's module of "
                    f"that name; rename yours, for example to my_{name}."
                )
            waiting += set(sources) - seen
            seen.update(sources)
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def _sources(folder: Path, name: str) -> list[Path]:
    file = folder / f"{name}.py"
    return [file] if file.is_file() else sorted((folder / name).rglob("*.py"))


def _imported_by(file: Path) -> set[str]:
    """The top-level names that a file imports, inside functions and by `import_module` too."""
    try:
        tree = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError):
        return set()  # Importing it will say so.
    names: list[str] = []
    for node in ast.walk(tree):
        match node:
            case ast.Import():
                names += [alias.name for alias in node.names]
            case ast.ImportFrom(module=str(module), level=0):
                names.append(module)
            case ast.Call(
                func=ast.Attribute(attr="import_module") | ast.Name("import_module" | "__import__"),
                args=[ast.Constant(str(module)), *_],
            ):
                names.append(module)
    return {top for name in names if (top := name.partition(".")[0]).isidentifier()}


def _defined_in(module: ModuleType) -> list[str]:
    return [
        name
        for name, value in vars(module).items()
        if not name.startswith("_")
        and not inspect.ismodule(value)
        and not inspect.isclass(value)
        and (not inspect.isfunction(value) or value.__module__ == module.__name__)
    ]

"""Loading and calling the user's code, without letting its modules and ours shadow each other."""

import ast
import asyncio
import hashlib
import importlib
import importlib.util
import inspect
import subprocess
import sys
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from bot.limits import USER_CODE_TIME
from store.errors import NodgateError

OUR_PACKAGES = frozenset({"bot", "handlers", "store"})
_OUR_HOME = Path(__file__).resolve().parent.parent


class UserCodeError(NodgateError):
    pass


@dataclass(frozen=True)
class UserFile:
    """A Python file of the user's, as it was when it was run."""

    path: Path
    real_path: Path
    module: ModuleType
    sha256: str


_IN_USE: dict[Path, UserFile] = {}
"""By the path as named and by the real one, so that the swap of a symlink alone loads nothing."""


def load(target: str, folder: Path, *, file: UserFile | None = None) -> Any:
    """Find the object named by `file.py:name` or `module:name`, in `file` if that is given."""
    where, _, name = target.rpartition(":")
    if not where or not name.isidentifier():
        raise UserCodeError(
            f"Cannot load {target!r}: write it as FILE.py:NAME, like agent.py:agent."
        )
    if where.endswith(".py"):
        module = (file or load_file(folder / where)).module
    else:
        module = load_module(where, folder)
    if not hasattr(module, name):
        own = ", ".join(_defined_in(module)) or "nothing"
        raise UserCodeError(f"{where} has no {name!r}; name one of what it defines: {own}.")
    return getattr(module, name)


def describe(error: BaseException) -> str:
    """Describe an error of the user's code in one line, with the nearest place that is theirs."""
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith(("<", sys.prefix, sys.base_prefix, __file__))
    ]
    place = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
    return " ".join(f"{type(error).__name__}: {error}{place}".split())


def means_not_found(error: Exception) -> bool:
    """Whether a function's error is an answer: what it looked for does not exist."""
    return isinstance(error, LookupError | FileNotFoundError) or _is_gone(error)


def _is_gone(error: Exception) -> bool:
    response = getattr(error, "response", error)
    status = [getattr(response, name, None) for name in ("status_code", "status", "code")]
    return 404 in status or 410 in status


def in_plain_words(error: Exception) -> str:
    """Say why a function failed, for a reader who has not seen its code. `describe` is for logs."""
    if isinstance(error, TimeoutError):
        text = "it took too long"
    elif isinstance(error, KeyError) and error.args:
        key = str(error.args[0])
        text = key if key.count(" ") > 2 else f'"{key}" was not found'
    elif isinstance(error, FileNotFoundError) and error.filename:
        text = f'"{Path(str(error.filename)).name}" was not found'
    elif isinstance(error, IndexError) or _is_gone(error):
        text = "what it is about was not found"
    elif isinstance(error, subprocess.CalledProcessError):
        said = error.stderr or ""
        said = said.decode(errors="replace") if isinstance(said, bytes) else said
        text = said.strip().partition("\n")[0] or "a command that it ran failed"
    elif isinstance(error, TypeError | AttributeError | NameError | ImportError):
        text = "its function has a fault, which the bot's log describes"
    else:
        text = str(error) or "its function failed"
    return " ".join(text.split()).rstrip(".") + "."


async def call(function: Callable[[Any], Any], argument: Any) -> Any:
    """Call a sync function in a thread, or await an async one, with a time-out."""
    pool = ThreadPoolExecutor(1)  # Its own, so that a function that hangs starves nothing else.
    try:
        async with asyncio.timeout(USER_CODE_TIME.total_seconds()):
            loop = asyncio.get_running_loop()
            result = await loop.run_in_executor(pool, copy_context().run, function, argument)
            return await result if inspect.isawaitable(result) else result
    finally:
        pool.shutdown(wait=False)


def in_use(path: Path) -> UserFile | None:
    return _IN_USE.get(path.absolute()) or _IN_USE.get(path.resolve())


def load_file(path: Path) -> UserFile:
    """Return the file as it is in use, running it first if it is not."""
    file = _IN_USE[path.absolute()] = in_use(path) or run_file(path)
    _IN_USE.setdefault(file.real_path, file)
    return file


def put_in_use(file: UserFile) -> None:
    """Have `load` give this file's objects from now on."""
    _IN_USE[file.path] = _IN_USE[file.real_path] = file


def run_file(path: Path) -> UserFile:
    """Run a file as it is now, in a new module. Python's bytecode cache could miss a quick edit."""
    real = path.resolve()
    if not real.is_file():
        starter = ", or run `nodgate init`" if path.name == "agent.py" else ""
        raise UserCodeError(f"There is no file {real}; check the path{starter}.")
    # A workflow's checkpoints hold this name, so it must not depend on the folder of a deploy.
    name = "_nodgate_user_" + real.stem.replace(".", "_")
    while name in sys.modules:
        name += "_"
    spec = importlib.util.spec_from_file_location(name, real)
    assert spec
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    with _loading(path.name):
        _admit(real.parent, real)
        source = real.read_bytes()
        exec(compile(source, real, "exec", dont_inherit=True), vars(module))
    return UserFile(path.absolute(), real, module, hashlib.sha256(source).hexdigest())


def load_module(name: str, folder: Path) -> ModuleType:
    folder, top = folder.resolve(), name.partition(".")[0]
    if top in OUR_PACKAGES:
        path = name.replace(".", "/")
        raise UserCodeError(f"nodgate has its own module {top!r}; load yours as {path}.py:NAME.")
    with _loading(name):
        _admit(folder, *_sources(folder, top))
        return importlib.import_module(name)


@contextmanager
def _loading(name: str) -> Iterator[None]:
    try:
        yield
    except UserCodeError:
        raise
    except (Exception, SystemExit) as error:  # A reloaded file must not end the bot.
        raise UserCodeError(f"Cannot load {name}: {describe(error)}") from error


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

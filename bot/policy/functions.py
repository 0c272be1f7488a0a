"""The files that a policy's `call:` and `preview:` functions are in."""

import hashlib
from dataclasses import replace
from functools import cache
from pathlib import Path

from bot import usercode
from bot.policy.errors import PolicyError
from bot.policy.model import Policy


def function_files(policy: Policy) -> list[Path]:
    """The files that it names by path. A function named by its module has none."""
    return [policy.folder / source for source in _sources(policy) if source.endswith(".py")]


def with_file_hashes(policy: Policy) -> Policy:
    """Fill in `files` from the code that is in use, loading what is not yet."""
    hashes = {
        source: usercode.load_file(policy.folder / source).sha256
        if source.endswith(".py")
        else _module_hash(source, policy.folder)
        for source in _sources(policy)
    }
    return replace(policy, files=hashes)


def run_changed_files(policy: Policy, *, keep: usercode.UserFile | None) -> list[usercode.UserFile]:
    """Run the files that differ from those in use, and return them without putting them in use.

    `keep` is the agent's own file: run again, its functions would no longer share state with the
    tools. Raises PolicyError for a function that does not load.
    """
    fresh: dict[Path, usercode.UserFile] = {}
    for target, where in policy.functions().items():
        source = target.rpartition(":")[0]
        path = policy.folder / source
        try:
            if source.endswith(".py") and path not in fresh:
                used = usercode.in_use(path)
                if not used or (used is not keep and used.sha256 != sha256_of(path)):
                    fresh[path] = usercode.run_file(path)
            if not callable(usercode.load(target, policy.folder, file=fresh.get(path))):
                raise usercode.UserCodeError(f"{target} is not a function.")
        except usercode.UserCodeError as error:
            raise PolicyError(f"{where}: {error}") from error
    return list(fresh.values())


def sha256_of(path: Path) -> str:
    """The hash of a file as it is now; empty if it cannot be read."""
    try:
        return hashlib.sha256(path.read_bytes()).hexdigest()
    except OSError:
        return ""


def _sources(policy: Policy) -> list[str]:
    return sorted({target.rpartition(":")[0] for target in policy.functions()})


@cache
def _module_hash(name: str, folder: Path) -> str:
    """Hash a module's file once, since a module is imported only once."""
    return sha256_of(Path(usercode.load_module(name, folder).__file__ or ""))

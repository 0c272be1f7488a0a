"""The demo's scratch git repository."""

import os
import subprocess
import time
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from store.errors import NodgateError

MAIN = "main"
_HISTORY = (
    # The branch, the age of the commit in days, and its subject.
    (MAIN, 90, "Start the shop"),
    ("old-login", 41, "Add a login form"),
    ("tmp-1", 34, "Fix a typo"),
    ("tmp-2", 30, "Pin the linter"),
    ("tmp-3", 27, "Add a favicon"),
    ("tmp-4", 22, "Round prices"),
    ("tmp-5", 19, "Retry uploads"),
    ("tmp-6", 15, "Shrink images"),
    ("new-search", 3, "Index product titles"),
    ("new-search", 1, "Rank results by sales"),
    ("dark-mode", 12, "Add a dark theme"),
)
_UNMERGED = ("new-search", "dark-mode")


@dataclass(frozen=True)
class Branch:
    commit: str
    subject: str
    unmerged: int


class Repository:
    def __init__(self, path: Path) -> None:
        self._path = path

    def create(self) -> None:
        self._git("init", "--quiet", "--bare")
        stream, begun = "", {MAIN}
        for branch, age, subject in _HISTORY:
            parent = None if branch in begun else f"refs/heads/{MAIN}"
            stream += _commit(
                branch, subject, time.time() - timedelta(days=age).total_seconds(), parent
            )
            begun.add(branch)
            if branch not in (MAIN, *_UNMERGED):
                stream += f"reset refs/heads/{MAIN}\nfrom refs/heads/{branch}\n"
        self._git("fast-import", "--quiet", feed=stream)

    def names(self) -> list[str]:
        """The branches, with main first."""
        found = self._git("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads").split()
        return sorted(found, key=lambda name: name != MAIN)

    def branch(self, name: str) -> Branch:
        ref = self._ref(name)
        commit, subject = self._git("log", "-1", "--format=%H %s", ref).split(" ", 1)
        return Branch(commit, subject, self.unmerged(name))

    def unmerged(self, name: str) -> int:
        # A policy of one's own may let main be deleted.
        others = ["--not", "--ignore-missing", f"refs/heads/{MAIN}"]
        return int(self._git("rev-list", "--count", f"refs/heads/{name}", *others))

    def delete(self, name: str) -> None:
        self._git("-c", "core.packedRefsTimeout=10000", "update-ref", "-d", self._ref(name))

    def add_commit(self, name: str, subject: str) -> None:
        stream = _commit(name, subject, time.time(), f"{self._ref(name)}^0")
        self._git("fast-import", "--quiet", feed=stream)

    def clone(self, to: Path) -> None:
        self._git("clone", "--quiet", "--branch", MAIN, str(self._path), str(to))

    def _ref(self, name: str) -> str:
        if name not in self.names():
            raise LookupError(f"There is no branch {name}.")
        return f"refs/heads/{name}"

    def _git(self, *arguments: str, feed: str = "") -> str:
        env = own_environment() | {"GIT_DIR": str(self._path)}
        done = subprocess.run(
            ["git", *arguments], input=feed, env=env, capture_output=True, encoding="utf-8"
        )
        if done.returncode:
            raise NodgateError(f"git failed in the demo's repository: {done.stderr.strip()}")
        return done.stdout.strip()


def own_environment() -> dict[str, str]:
    """Without the user's settings for git, which could run hooks or name a real repository."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    return env | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


def _commit(branch: str, subject: str, at: float, parent: str | None) -> str:
    """A commit in the format of `git fast-import`."""
    return (
        f"commit refs/heads/{branch}\ncommitter Ana Ruiz <ana@example.com> {int(at)} +0000\n"
        f"data {len(subject.encode())}\n{subject}\n" + (f"from {parent}\n" if parent else "")
    )

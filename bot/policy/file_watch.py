"""Noticing that some files have changed, and that whoever writes them has finished."""

import os
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from glob import iglob
from pathlib import Path
from stat import S_IWUSR

QUIET = timedelta(seconds=3)
"""How long files must stay as they are before they are read."""


class FileWatch:
    """Polls files by their paths, so that it follows a rename or the swap of a symlink."""

    def __init__(self, paths: Iterable[Path], now: datetime) -> None:
        self._stamps = {path: _stamp(path) for path in paths}
        self._changed_at = now
        self.is_handled = False
        """Set by the owner, and cleared by the next change."""

    @property
    def paths(self) -> set[Path]:
        return set(self._stamps)

    def follow(self, paths: Iterable[Path], now: datetime) -> None:
        """Watch these files from now on. One that is new to it counts as just changed."""
        wanted = set(paths)
        if wanted - self.paths:
            self._changed_at, self.is_handled = now, False
        self._stamps = {path: self._stamps.get(path) or _stamp(path) for path in wanted}

    def has_changed(self, now: datetime) -> bool:
        """Whether any file differs from the last look."""
        before, self._stamps = self._stamps, {path: _stamp(path) for path in self._stamps}
        if before != self._stamps:
            self._changed_at, self.is_handled = now, False
        return before != self._stamps

    def is_quiet(self, now: datetime) -> bool:
        return now - self._changed_at >= QUIET


def is_open_for_writing(paths: Iterable[Path]) -> bool:
    """Whether a process has one of these open to write, as far as Linux lets us see.

    A writer that stalls, such as a download, can leave a valid policy that lacks its last rules.
    """
    targets = {os.path.realpath(path) for path in paths}
    for link in iglob("/proc/[0-9]*/fd/*"):
        with suppress(OSError):
            if os.readlink(link) in targets and os.lstat(link).st_mode & S_IWUSR:
                return True
    return False


def _stamp(path: Path) -> tuple[int, ...]:
    try:
        found = path.stat()
    except OSError:
        return ()
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns

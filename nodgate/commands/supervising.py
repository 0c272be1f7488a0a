"""Running the command of `ask`, so that a signal reaches all its processes and none is left.

A CI runner signals only the process that it started, and a shell does not pass signals on. So the
command gets a session of its own, unless it needs our terminal. Run as a script, this file is the
watchdog that kills that session if `ask` is killed.
"""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import IO

import psutil  # type: ignore[import-untyped]

_TYPED = [one for one in signal.Signals if one.name in ("SIGINT", "SIGQUIT")]
"""A terminal sends these to each of its processes by itself. By name, since Windows lacks some."""
_PASSED_ON = _TYPED + [one for one in signal.Signals if one.name in ("SIGTERM", "SIGHUP")]


def run(command: Sequence[str], env: Mapping[str, str], say: Callable[[str], None]) -> int:
    """Return its exit code. After a signal, not before all that it started has ended too."""
    has_terminal = os.name == "nt" or _has_terminal()
    with _caught() as signals, ExitStack() as stack:
        watchdog = None if has_terminal else stack.enter_context(_watchdog())
        early = len(signals)  # Not even a terminal has sent these to the command.
        process = subprocess.Popen(command, env=env, start_new_session=not has_terminal)
        family = _Family(process.pid, is_session=not has_terminal)
        if watchdog:
            print(process.pid, file=watchdog, flush=True)
        while process.poll() is None and not signals:
            if has_terminal:
                family.members()  # After a Ctrl-C, the shell may be gone before we look.
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.2)
        handled, is_orphaned = 0, False
        while signals and (members := family.members()):
            if handled < len(signals):
                number, handled = signals[handled], handled + 1
                if is_orphaned and number == signal.SIGINT:
                    number = signal.SIGTERM  # A shell's background jobs ignore Ctrl-C.
                if not (number in _TYPED and handled > early and has_terminal):
                    _send(members, number)
            elif not is_orphaned and all(one.pid != process.pid for one in members):
                is_orphaned, pids = True, ", ".join(str(one.pid) for one in members)
                say(f"The command has ended. Waiting for the processes that it started: {pids}")
            time.sleep(0.1)
        return process.wait()


class _Family:
    """A process, its session, and all that was seen to descend from those."""

    def __init__(self, leader: int, *, is_session: bool) -> None:
        self._leader, self._is_session = leader, is_session
        self._known: set[psutil.Process] = set()
        with suppress(psutil.Error):
            self._known.add(psutil.Process(leader))

    def members(self) -> set[psutil.Process]:
        for pid in psutil.pids() if self._is_session else ():
            with suppress(OSError, psutil.Error):
                if pid and os.getsid(pid) == self._leader:
                    self._known.add(psutil.Process(pid))
        alive: set[psutil.Process] = set()
        for one in sorted(self._known, key=lambda one: one.pid):
            with suppress(psutil.Error):
                if one not in alive and one.is_running():
                    alive |= {one, *one.children(recursive=True)}
        self._known = {one for one in alive if _started(one)}
        return self._known


def _started(process: psutil.Process) -> float:
    """0 if it has ended."""
    with suppress(psutil.Error):
        if process.status() != psutil.STATUS_ZOMBIE:
            return float(process.create_time())
    return 0


def _send(processes: set[psutil.Process], number: int) -> None:
    """The oldest first, or a shell could start its next line when its child ends."""
    for one in sorted(processes, key=lambda one: (_started(one), one.pid)):
        with suppress(psutil.Error):  # Gone, or another user's, to which sudo passes it on.
            one.send_signal(number)


@contextmanager
def _caught() -> Iterator[list[int]]:
    """Collect signals, but for those that we were told to ignore, as by nohup."""
    signals: list[int] = []
    before = {
        number: signal.signal(number, lambda caught, _: signals.append(caught))
        for number in _PASSED_ON
        if signal.getsignal(number) != signal.SIG_IGN
    }
    try:
        yield signals
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def _watchdog() -> Iterator[IO[str] | None]:
    """Gives the pipe on which it reads the session's ID, and whose closing tells of our death."""
    script = [sys.executable, "-I" if sys.flags.isolated else "-P", __file__]
    pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
    with subprocess.Popen(
        script, stdin=pipe, stdout=nowhere, stderr=nowhere, start_new_session=True, text=True
    ) as watchdog:
        try:
            yield watchdog.stdin
        finally:
            watchdog.kill()


def _has_terminal() -> bool:
    for stream in range(3):
        with suppress(OSError):
            return os.tcgetpgrp(stream) == os.getpgrp()
    return False


if __name__ == "__main__":
    orphans = _Family(int(sys.stdin.readline()), is_session=True)
    sys.stdin.read()
    for _ in range(20):  # One may start another meanwhile.
        _send(orphans.members(), signal.SIGKILL)

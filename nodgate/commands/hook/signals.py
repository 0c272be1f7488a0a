"""Turning each way in which an agent stops its hook into one KeyboardInterrupt."""

import select
import signal
import sys
import threading
from typing import Any, NoReturn

_NAMES = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGALRM", "SIGUSR1", "SIGUSR2")


def interrupt_on_any() -> None:
    _handle(_interrupt)


def ignore_all() -> None:
    _handle(signal.SIG_IGN)


def stop_with_the_agent() -> None:
    """Wait until nobody can read our answer, since an agent that is killed sends no signal."""
    output = select.poll()
    output.register(sys.stdout, 0)
    if output.poll()[0][1] & (select.POLLERR | select.POLLHUP):
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGHUP)


def _handle(handler: Any) -> None:
    for name in _NAMES:
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), handler)


def _interrupt(*_: object) -> NoReturn:
    ignore_all()  # A second signal must not cut the withdrawal short.
    raise KeyboardInterrupt

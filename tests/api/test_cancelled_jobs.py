"""A signal to `ask` alone, as GitHub's runner sends it, and what becomes of its command."""

import fcntl
import os
import pty
import signal
import subprocess
import sys
import termios
from contextlib import contextmanager

import pytest

pytestmark = pytest.mark.slow
ASK = """
import os, sys
from nodgate.commands import supervising
print("ended", supervising.run(["bash", "-ec", sys.argv[1]], os.environ, print))
"""
HOLDER = """
import fcntl, signal, sys, time
fcntl.flock(lock := open("lock", "w"), fcntl.LOCK_EX)
got = []
for number in (signal.SIGINT, signal.SIGTERM):
    signal.signal(number, lambda number, _: got.append(number))
print("started", flush=True)
for _ in range(3000):
    if len(got) >= int(sys.argv[1]):
        break
    time.sleep(0.01)
time.sleep(0.5)
print("got", *got, flush=True)
"""
HOLD = f"{sys.executable} holder.py"


@contextmanager
def running(folder, script, terminal=None):
    def prepare():
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        if terminal:
            fcntl.ioctl(0, termios.TIOCSCTTY, 0)

    (folder / "holder.py").write_text(HOLDER)
    with subprocess.Popen(
        [sys.executable, "-u", "-c", ASK, script],
        cwd=folder,
        stdin=terminal or subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=prepare,
    ) as ask:
        try:
            assert ask.stdout.readline() == "started\n"
            yield ask
        finally:
            ask.kill()


@pytest.mark.parametrize(
    ("script", "number"),
    [
        (f"{HOLD} 1\necho next", signal.SIGTERM),
        (f"{HOLD} 1 | cat\ntrue", signal.SIGINT),
        (f"set -m\n{HOLD} 1 &\nwait", signal.SIGTERM),
        (f"({HOLD} 1 &)\nsleep 30", signal.SIGINT),
    ],
    ids=["two lines", "a pipe", "a group of its own", "an orphan"],
)
def test_the_end_is_reported_only_when_the_lock_is_free(tmp_path, script, number):
    with running(tmp_path, script) as ask:
        ask.send_signal(number)
        ask.wait(20)
        with (tmp_path / "lock").open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        assert "next" not in ask.stdout.read()


def test_a_signal_to_our_whole_group_arrives_once(tmp_path):
    with running(tmp_path, f"{HOLD} 1\ntrue") as ask:
        os.killpg(ask.pid, signal.SIGTERM)
        assert "got 15\nended -15\n" in ask.stdout.read()


def test_the_command_dies_with_ask(tmp_path):
    with running(tmp_path, f"{HOLD} 9\necho next") as ask:
        ask.kill()
        assert ask.stdout.read() == ""


def test_at_a_terminal_the_command_can_read_it_and_gets_one_ctrl_c(tmp_path):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"yes\n")
    with running(tmp_path, f"read answer </dev/tty\n{HOLD} 1\ntrue", terminal) as ask:
        os.write(keyboard, b"\x03")
        assert "got 2\n" in ask.stdout.read()
    os.close(keyboard)
    os.close(terminal)

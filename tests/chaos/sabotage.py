"""Patches that a test's replica applies to itself, so that the product needs no crash hooks."""

import os
import signal
from collections import Counter
from contextlib import contextmanager

from bot.requests.journal import StoredJournal
from bot.runner import Start
from handlers.slack.client import SlackClient
from store.database import Store
from store.errors import ConflictError

_reached = Counter()


@contextmanager
def step(name):
    _reach(f"before {name}")
    yield
    _reach(f"after {name}")


def _reach(point):
    if file := os.environ.get("STEPS"):
        _reached[point] += 1
        point += f" #{_reached[point]}"
        with open(file, "a") as steps:
            steps.write(point + "\n")
        if point == os.environ.get("CRASH_AT"):
            os.kill(os.getpid(), signal.SIGKILL)


def mark_steps():
    """Make a step of every commit and of every Slack call, whatever they may come to be."""
    commit, call_now = Store.commit, SlackClient.call_now

    async def marked_commit(store, change):
        name = f"commit {_describe(change)}"
        try:
            with step(name):
                await commit(store, change)
        except ConflictError:  # Only some runs meet one, so its retry is the same step.
            _reached[f"before {name}"] -= 1
            raise

    async def marked_call(slack, method, **arguments):
        with step(f"{method} {arguments.get('channel', '')}".strip()):
            return await call_now(slack, method, **arguments)

    Store.commit, SlackClient.call_now = marked_commit, marked_call


def _describe(change):
    """A name that is the same from run to run."""
    if change.events:
        return change.events[-1].event
    if change.lease:
        return f"of {change.lease.head.split()[1]}"
    return "+".join(sorted({entry.kind for entry, _ in change.pushed})) or "copy"


def switch_journal_off():
    async def start(journal, key, arguments):
        journal._started.add(key)
        return Start({})

    StoredJournal.start = start

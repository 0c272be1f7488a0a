"""A thread with a journal in memory, for tests of the runner alone."""

import json
from contextlib import asynccontextmanager
from datetime import timedelta
from functools import partial

from bot.framework import open_runner
from bot.runner import Answer, Instruction, Replay, Skip, Start, TurnControls

KEY = b"a key for tests"


class Journal:
    """As strict as the real one: it starts only what was approved, as it was shown, and once."""

    def __init__(self, guarded=()):
        self.guarded = guarded
        self.approved = {}
        self.status = {}
        self.said = {}
        self.results = {}
        self.refusals = []
        self.mine = set()
        self.closing = False

    async def open_inner(self, ask):
        return f"inner-{ask.tool}-{ask.arguments}"

    async def start(self, key, arguments):
        status = self.status.get(key)
        if status in ("done", "failed"):
            return Replay(self.results[key])
        if status == "running":
            status = self.status[key] = "unknown"
        elif status is None and (self.closing or arguments != self.approved[key]):
            status = self.status[key] = "not_run"
        if status:
            return Skip(f"{status}: {self.said.get(key)}")
        self.status[key] = "running"
        self.mine.add(key)
        return Start({"approvers": ["U1"], "idempotency_key": key})

    async def finish(self, key, *, result, summary, failed):
        assert self.status[key] == "running"
        self.status[key] = "failed" if failed else "done"
        self.results[key], self.said[key] = result, summary

    async def lose(self, key, cause):
        assert self.status[key] == "running"
        self.status[key], self.said[key] = "unknown", cause

    async def not_run(self, key, cause):
        if key not in self.status or (self.status[key] == "running" and key in self.mine):
            self.status[key], self.said[key] = "not_run", cause

    async def release(self, key):
        assert self.status.pop(key) == "running"

    async def refused(self, tool, why):
        self.refusals.append(tool)

    def guards(self, tool):
        return tool in self.guarded

    overrules = guards


class Thread:
    """Carries only the saved text from turn to turn, as the worker does."""

    def __init__(self, runner, journal=None, name="C1:1.0"):
        self.runner, self.journal, self.name = runner, journal or Journal(), name
        self.turn = None
        self.controls = TurnControls()

    @property
    def asks(self):
        return list(self.turn.asks)

    @property
    def outcomes(self):
        return [self.journal.status.get(key) for key in self.journal.approved]

    @property
    def said(self):
        return " ".join(self.journal.said.values())

    async def say(self, text, **more):
        state = self.turn.state if self.turn else None
        self.turn = await self.runner.begin(
            self.name, state, Instruction(text, **more), self.journal, self.controls
        )
        return self.turn

    async def answer(self, *answers, close=False):
        for answer in answers:
            if answer.approved:
                self.journal.approved[answer.ask.key] = answer.ask.arguments
        self.journal.closing, self.journal.mine = close, set()
        step = self.runner.close if close else partial(self.runner.resume, controls=self.controls)
        self.turn = await step(self.name, self.turn.state, answers, self.journal)
        self.journal.closing = False
        return self.turn

    async def approve(self, close=False):
        return await self.answer(*(Answer(ask, True) for ask in self.asks), close=close)


def serve(target, timeout=60, **options):
    return open_runner(target, signing_key=KEY, model_timeout=timedelta(seconds=timeout), **options)


@asynccontextmanager
async def thread_with(target, journal=None, **options):
    async with serve(target, **options) as runner:
        yield Thread(runner, journal)


def edit(ask, **arguments):
    edited = ask.evolve(arguments=ask.arguments | arguments)
    message = f"An approver edited this call: {json.dumps(edited.arguments)}"
    return Answer(edited, True, message, edited=True)

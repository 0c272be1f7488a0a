"""The contract between the worker, which owns the records, and whatever runs the user's agent."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Protocol

from pydantic import ConfigDict, JsonValue, with_config

from store.errors import NodgateError
from store.records.asks import Arguments, Ask


class TurnError(NodgateError):
    """The turn failed in a way that a retry cannot mend. The message is shown in the thread."""


class ProviderError(NodgateError):
    """A call to the model failed, and a retry may mend it. The message is one plain sentence."""

    def __init__(self, message: str, retry_after: timedelta | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        """How long the provider asked us to wait, if it said so."""


class InvalidArgumentsError(NodgateError):
    """A tool would refuse these arguments."""

    def __init__(self, problems: Mapping[str, str]) -> None:
        super().__init__("; ".join(f"{name}: {text}" for name, text in problems.items()))
        self.problems = dict(problems)


@with_config(ConfigDict(ser_json_bytes="base64", val_json_bytes="base64"))
@dataclass(frozen=True)
class File:
    """A file that a person gave the agent, or that the agent's reply holds."""

    name: str
    media_type: str
    data: bytes = field(repr=False)


@dataclass(frozen=True)
class Instruction:
    """What starts a turn."""

    text: str
    """The person's own words, which are the last message that the model reads."""
    context: str = ""
    """Goes in a message before them: who writes, and what else was said in the thread."""
    files: Sequence[File] = ()
    """Images and PDFs reach the model as data, and any other file as text."""
    id: str = ""
    """The message's ID, which tells it from an earlier one with the same words."""


class Signal(Protocol):
    """The waiting side of an `asyncio.Event`."""

    def is_set(self) -> bool: ...

    async def wait(self) -> object: ...


@dataclass(frozen=True)
class TurnControls:
    """What the caller gives a running turn, and how it watches and stops it."""

    slack: Arguments = field(default_factory=dict)
    """What every tool finds in `context.metadata["slack"]`."""
    report: Callable[[str], None] = lambda tool: None
    """Called with a tool's name as it starts, and with "" as the model does. It must not block."""
    stop: Signal | None = None
    """Set it to cancel the model and ungated tools. A gated tool that has started is waited for."""
    cut_off: Signal | None = None
    """Set it beside `stop` to cancel a started gated tool too, whose outcome is then unknown."""
    files: Sequence[File] = ()
    """Images and PDFs of earlier instructions. Without them, the model is told they are gone."""


@dataclass(frozen=True)
class Answer:
    """How an ask was settled."""

    ask: Ask
    """As it was decided: its arguments are the edited ones, if `edited`."""
    approved: bool
    message: str = ""
    """For the model: the call's result if not approved, otherwise a note beside its result."""
    edited: bool = False
    reply: Arguments | None = None
    """The filled-in form of a question."""


@dataclass(frozen=True)
class Start:
    """Run the tool now; the journal has durably recorded that it is running."""

    approval: Arguments
    """For the tool to read: who approved it, and a stable idempotency key."""


@dataclass(frozen=True)
class Replay:
    """The tool already ran. This is what `finish` was given."""

    result: JsonValue


@dataclass(frozen=True)
class Skip:
    """Do not run the tool. Give the model this text as the call's result, and carry on."""

    message: str


class ToolJournal(Protocol):
    """The only way to a gated tool.

    An exception from any method must abort the turn and reach the runner's caller unchanged.
    """

    async def open_inner(self, ask: Ask) -> str:
        """Record a call that a sub-agent's own rules approve, and return the key to start it by.

        The same call gets the same key when the turn is retried.
        """

    async def start(self, key: str, arguments: Arguments) -> Start | Replay | Skip:
        """Ask to run the approved ask `key` with the arguments that are really about to be used."""

    async def finish(self, key: str, *, result: JsonValue, summary: str, failed: bool) -> None:
        """Record the end of a started tool. `summary` is its result or error, for the card."""

    async def lose(self, key: str, cause: str) -> None:
        """Record that nobody can tell whether the started ask took effect."""

    async def not_run(self, key: str, cause: str) -> None:
        """Record that the approved ask, started or not, certainly did not run and never will."""

    async def release(self, key: str) -> None:
        """Undo `start` for a tool that certainly did not run, so that it may be started again."""

    async def refused(self, tool: str, why: str) -> None:
        """Record that the guard stopped a call for which there was no request."""

    def guards(self, tool: str) -> bool:
        """Whether the policy expects to rule on this tool, so that it must not run ungated."""

    def overrules(self, tool: str) -> bool:
        """Whether the agent's own automatic approval of this gated tool must give way to ours."""


@dataclass(frozen=True)
class TurnResult:
    """A turn that ended without an error."""

    state: str
    """All that the next turn needs, as JSON text. Saved in one commit with the requests."""
    text: str = ""
    asks: Sequence[Ask] = ()
    notes: Sequence[str] = ()
    """Plain sentences that the thread must be told, such as a block by a middleware."""
    waiting: Sequence[str] = ()
    """Keys of approved asks that run only after the new `asks`; their answers are given again."""
    files: Sequence[File] = ()
    """The images and files of the reply."""
    truncated: bool = False
    """Whether the reply was cut at the model's token limit."""
    forgot: bool = False
    """Whether the next turn will not know what this one and those before it were told."""
    stopped: bool = False
    """Whether `stop` ended the turn. It then has no asks, and the journal knows what ran."""


@dataclass(frozen=True)
class ToolInfo:
    name: str
    gated: bool
    parameters: frozenset[str]
    types: Mapping[str, str] = field(default_factory=dict)
    """Of the parameters that can be but one, or null: "string", "number" or "boolean"."""


OTHER_TOOLS = ""
"""Among identities, the key for whatever was not known at start-up."""


def identity_of(tool: str, identities: Mapping[str, str]) -> str:
    return identities.get(tool) or identities.get(OTHER_TOOLS, "")


class Runner(Protocol):
    """Runs turns of many threads at once, and keeps nothing of a thread between them.

    A turn that is stopped by its controls returns a state that can go on. One whose task is
    cancelled returns nothing, and leaves its started gated tools to finish.
    """

    name: str
    """The agent's or workflow's name; empty if it was given none."""

    identities: Mapping[str, str]
    """If it has no name, what tells it from other such agents, by tool. See `Ask.identity`."""

    framework: str
    """The framework's version, which is stored beside each session."""

    tools: Mapping[str, ToolInfo]
    """The tools known at start-up."""

    more_tools: bool
    """Whether others may appear at run time, from a context provider or a hosted service."""

    def validate(self, tool: str, arguments: Arguments) -> Arguments:
        """What would run for these arguments. Raises InvalidArgumentsError."""

    async def begin(
        self,
        thread: str,
        state: str | None,
        instruction: Instruction,
        journal: ToolJournal,
        controls: TurnControls | None = None,
    ) -> TurnResult:
        """Run a person's message. `state` is None in a new thread, and has no open asks."""

    async def resume(
        self,
        thread: str,
        state: str,
        answers: Sequence[Answer],
        journal: ToolJournal,
        controls: TurnControls | None = None,
    ) -> TurnResult:
        """Continue with an answer to every open ask. Safe to repeat from the same state."""

    async def close(
        self, thread: str, state: str, answers: Sequence[Answer], journal: ToolJournal
    ) -> TurnResult:
        """Like `resume`, but without the model: leave a usable history that shows what ran."""


NO_AGENT = "This bot has no agent. It only asks for the approvals that come through its API."
_NONE = "This replica has no agent."


class NoAgentRunner:
    """It has no tools and runs no turn. The inbox keeps turns away from it."""

    name = framework = ""
    identities: Mapping[str, str] = {}
    tools: Mapping[str, ToolInfo] = {}
    more_tools = False

    def validate(self, tool: str, arguments: Arguments) -> Arguments:
        raise InvalidArgumentsError({"arguments": _NONE})

    async def begin(self, *_: object, **__: object) -> TurnResult:
        raise TurnError(_NONE)

    resume = close = begin

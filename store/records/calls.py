"""A call: all that the policy sees of what someone wants to run."""

from datetime import datetime

from pydantic import Field, InstanceOf

from store.records.asks import Arguments, Ask
from store.records.base import Frozen
from store.records.facts import Facts


class Caller(Frozen):
    """A program that uses the API. Only authentication makes one."""

    name: str
    """That of its token."""


class Call(Frozen):
    """The only input of the policy and its functions, and of the commands that try a policy."""

    ask: Ask
    at: datetime
    channel: str = ""
    caller: Caller | None = None
    """None if it was asked for in Slack."""
    requester: str | None = None
    """Who gave the latest instruction."""
    earlier: tuple[str, ...] = ()
    """The others who instructed the agent since a person last approved a call in the thread."""
    facts: InstanceOf[Facts] | None = Field(default=None, exclude=True)
    """Filled in by `Policy.describe`, and never stored. Cards use `describers.shown_facts`."""

    @property
    def tool(self) -> str:
        return self.ask.tool

    @property
    def arguments(self) -> Arguments:
        return self.ask.arguments

    @property
    def requesters(self) -> tuple[str, ...]:
        """Everyone who asked for it. `requester` is the last."""
        return (*self.earlier, self.requester) if self.requester else self.earlier

    def with_ask(self, **changes: object) -> "Call":
        return self.evolve(ask=self.ask.evolve(**changes), facts=None)

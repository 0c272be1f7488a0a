"""A call: all that the policy sees of what someone wants to run."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from pydantic import Field, InstanceOf

from store.records.asks import Arguments, Ask
from store.records.base import Frozen
from store.records.facts import Facts

LOGIN = "login"
"""What the policy calls people's own tokens."""
JOB = ("repository", "ref", "commit", "actor", "workflow", "environment", "event")
"""What an issuer of OIDC tokens vouches for."""
AUTHOR_PREFIX = "api:"
_SOMEONE = "UNVERIFIED"


class Caller(Frozen):
    """A program that uses the API. Only authentication makes one."""

    name: str
    """Keys, requests and limits belong to it. A static token's has no slash."""
    person: str | None = None
    """Whose login it has, or who started its job."""
    is_trusted: bool = False
    """The policy takes its word for whom it asks."""
    job: dict[str, str] = Field(default_factory=dict)

    @classmethod
    def of_account(cls, listed_as: str, account: str, **verified: Any) -> "Caller":
        """One of the many people or jobs that the policy lists under one name."""
        return cls(name=f"{listed_as}/{account}", **verified)

    @property
    def listed_as(self) -> str:
        return self.name.partition("/")[0]

    @property
    def family(self) -> str:
        """Its name, but the same for all the jobs of a repository."""
        return "/".join(self.name.split("/")[:2])

    @property
    def is_static(self) -> bool:
        return "/" not in self.name

    @property
    def author(self) -> str:
        """What stands for it among those whose text the agent has read."""
        return AUTHOR_PREFIX + self.name


def is_merely_named(user: str | None, caller: Caller | None) -> bool:
    """Whether there is only this caller's word that the user asked."""
    return bool(user and caller and not caller.is_trusted and user != caller.person)


class Call(Frozen):
    """What the policy, its functions and the commands that try it see. Only totals come beside."""

    ask: Ask
    at: datetime
    channel: str = ""
    caller: Caller | None = None
    """None if it was asked for in Slack."""
    requester: str | None = None
    """Who gave the latest instruction."""
    earlier: tuple[str, ...] = ()
    """The others who instructed the agent since a person last approved a call in the thread."""
    named_earlier: tuple[str, ...] = ()
    """Those of them whom a caller merely named."""
    facts: InstanceOf[Facts] | None = Field(default=None, exclude=True)
    """Filled in by `Policy.describe`, and never stored. Cards use `describers.shown_facts`."""

    @classmethod
    def recorded(
        cls, tool: str, at: datetime, by: str | None, details: Mapping[str, Any]
    ) -> "Call":
        """As the details of an audit event have it, so with secrets masked."""
        shown, caller = details.get("shown", {}), None
        if name := details.get("caller"):
            is_trusted = bool(details.get("verified"))
            caller = Caller(name=name, is_trusted=is_trusted, job=details.get("job", {}))
        ask = Ask(
            tool=tool,
            arguments=shown.get("arguments", {}),
            details=shown.get("details", {}),
            roles=details.get("roles"),
            workspace=shown.get("workspace"),
            warning=shown.get("warning", ""),
            auto_approved=details.get("rule") == "auto_approval_rules",
        )
        earlier = [who for who in details.get("requesters", ()) if who != by]
        channel = details.get("channel", "")
        return cls(ask=ask, at=at, channel=channel, caller=caller, requester=by, earlier=earlier)

    @property
    def tool(self) -> str:
        return self.ask.tool

    @property
    def arguments(self) -> Arguments:
        return self.ask.arguments

    @property
    def asker(self) -> str:
        """The token or the person whose limit of open requests it counts against."""
        return self.caller.name if self.caller else self.requester or ""

    @property
    def requesters(self) -> tuple[str, ...]:
        """Everyone who asked for it. `requester` is the last."""
        return (*self.earlier, self.requester) if self.requester else self.earlier

    @property
    def merely_named(self) -> tuple[str, ...]:
        """The requesters who are not verified. They cannot approve, and gain nothing."""
        if self.requester and is_merely_named(self.requester, self.caller):
            return (*self.named_earlier, self.requester)
        return self.named_earlier

    def verified_only(self) -> "Call":
        """Without those names. A stranger stays, so that `requesters.all(…)` does not hold."""
        known = [who for who in self.earlier if who not in self.merely_named]
        requester = None if self.requester in self.merely_named else self.requester
        changes = {"requester": requester, "earlier": (_SOMEONE, *known), "named_earlier": ()}
        return self.model_copy(update=changes)

    def provenance(self) -> dict[str, Any]:
        """What an event says of its caller besides the name."""
        if not self.caller:
            return {}
        found = {"verified": self.requester and not self.merely_named, "job": self.caller.job}
        return {name: value for name, value in found.items() if value}

    def with_ask(self, **changes: object) -> "Call":
        return self.evolve(ask=self.ask.evolve(**changes), facts=None)

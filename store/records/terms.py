"""What the policy ruled for one request. A request keeps its terms, whatever the policy becomes.

People are named by principals: a user ID, a group ID, `@group`, an e-mail address, or
`call:file.py:function`, whose latest answer the request keeps.
"""

from datetime import date, timedelta
from typing import Literal

from store.records.base import Frozen
from store.records.facts import Cover, Part
from store.records.totals import Charge

CALL_PREFIX = "call:"
RuleAction = Literal["ask", "allow", "deny"]


class Hours(Frozen):
    """When a request's clocks run. `opens` and `closes` count from local midnight."""

    zone: str
    days: tuple[int, ...]
    """Monday is 0."""
    opens: timedelta
    closes: timedelta
    holidays: tuple[date, ...] = ()


class Rung(Frozen):
    after: timedelta
    """Counted from the opening of the stage."""
    to: tuple[str, ...]


class Stage(Frozen):
    approvers: tuple[str, ...]
    silent: tuple[str, ...] = ()
    """They may answer, but are never pinged."""
    quorum: int = 1
    ladder: tuple[Rung, ...] = ()
    """The written rungs, in order of time. The admins' unwritten rung is not among them."""
    escalates: bool = True
    """False under `escalate: never`: nobody is ever added, and the admins are only told."""
    strict: bool = False
    """Only its principals can say yes: no admin, no delegate and nobody who is added."""

    @property
    def reaches_admins(self) -> bool:
        return self.escalates and not self.strict

    @property
    def principals(self) -> tuple[str, ...]:
        """All whom it names, its written rungs included."""
        return (*self.approvers, *self.silent, *(who for rung in self.ladder for who in rung.to))


class Supersedes(Frozen):
    """Which older requests one withdraws."""

    value: str
    """A digest, since the value may be masked."""
    tools: tuple[str, ...]
    """The names and patterns of its rule."""


class Terms(Frozen):
    action: RuleAction = "ask"
    rule: str
    """The rule's name for people, such as "rule 2" or "defaults"; unique within its policy."""
    reason: str = ""
    """Why the call is denied, for the model and the thread; or why it is asked about after all."""
    policy: str
    """A hash of the policy."""
    rule_hash: str = ""
    """A hash of this rule alone, wherever it stands."""
    admins: tuple[str, ...]
    stages: tuple[Stage, ...] = ()
    remind: tuple[timedelta, ...] = ()
    """The gaps between reminders. The last one repeats."""
    expire: timedelta | None = None
    hours: Hours | None = None
    self_approval: bool | Literal["earlier"] = False
    """Whether requesters may approve. With "earlier", all but the last of them may."""
    channel: str | None = None
    """The card goes to this channel ID instead of the thread."""
    show_in_shared_channels: bool = False
    """The whole card is shown in a Slack Connect channel too, where outsiders read it."""
    redact: tuple[str, ...] = ()
    preview: str | None = None
    other_previews: tuple[str, ...] = ()
    """Those of the further rules that ask about parts of the call."""
    edit: bool = False
    grant: timedelta | None = None
    ping: int | None = 5
    """How many of a group are pinged at a time. None pings them all."""
    trust_thread: bool = False
    """A call is allowed whoever wrote what the agent has read."""
    quiet: bool = False
    """An allowed call leaves no line in the thread."""
    parts: tuple[Part, ...] = ()
    """For a shell or a file tool: the commands and paths that ask, or that are denied."""
    covers: tuple[Cover, ...] = ()
    """What a grant on such a call would cover, in its project."""
    charges: tuple[Charge, ...] = ()
    """What its approval counts against the limits of its rules."""
    over: tuple[Charge, ...] = ()
    """The limits that it would have passed, so that their rules did not cover it."""
    supersedes: Supersedes | None = None

    @property
    def is_strict(self) -> bool:
        return any(stage.strict for stage in self.stages)

    def who_may_answer(self, stage: Stage) -> set[str]:
        """The principals whom a stage can come to ask."""
        return {*stage.principals, *(self.admins if stage.reaches_admins else ())}

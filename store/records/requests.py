"""A request: one ask, from its opening to its outcome."""

from datetime import datetime, timedelta
from enum import StrEnum
from typing import Literal

from pydantic import Field

from store.records import request_indexes as index
from store.records.asks import Arguments, Ask
from store.records.base import Frozen, Place, Record, micros
from store.records.calls import Call
from store.records.causes import Cause
from store.records.messages import SharedFile
from store.records.reasons import Reason
from store.records.terms import Stage, Terms


class Status(StrEnum):
    PENDING = "pending"
    APPROVED = "approved"
    RUNNING = "running"
    UNKNOWN = "unknown"
    DONE = "done"
    FAILED = "failed"
    NOT_RUN = "not_run"
    DENIED = "denied"
    EXPIRED = "expired"
    CANCELLED = "cancelled"


LIVE = (Status.PENDING, Status.APPROVED, Status.RUNNING, Status.UNKNOWN)
"""Each of these has an index of its own name."""
STARTED = (Status.RUNNING, Status.UNKNOWN, Status.DONE, Status.FAILED)
DENIED_COUNTS_FOR = timedelta(minutes=10)
"""About as long as a channel takes to show the default limit's worth of cards."""
_FOR_EVER = timedelta(days=36_500)


class Requester(Frozen):
    """Someone who instructed the agent, and their latest words to it."""

    user: str
    words: str = ""
    is_merely_named: bool = False


class Remark(Frozen):
    """What a requester did in the thread after the instruction, which approvers must read."""

    user: str
    ts: str
    """The message that it is about."""
    did: Literal["wrote", "edited", "deleted"] = "wrote"
    words: str = ""
    at: datetime


class CallAnswer(Frozen):
    """Whom a policy's `call:` function last named."""

    principals: tuple[str, ...] = ()
    asked_at: datetime
    failing: bool = False
    """It failed when it was last asked, and `principals` are from the time before."""


class Vote(Frozen):
    by: str
    seat: str
    """Whose say this was: the voter's own, or that of the absent person they cover."""
    stage: int


How = Literal["vote", "rule", "grant", "override", "cancel", "timer", "unasked"]
"""`unasked` is a call that went back to the model without a card."""
BY_HAND = ("vote", "override")


class Decision(Frozen):
    how: How
    at: datetime
    by: tuple[str, ...] = ()
    operator: str = ""
    """Who decided, when that was not done in Slack."""
    reason: str = ""
    grant: str = ""
    """The ID of the grant that approved it."""


class Preview(Frozen):
    title: str = ""
    facts: dict[str, str] = Field(default_factory=dict)
    fingerprint: str = ""


class Edit(Frozen):
    by: str
    before: Arguments
    """The model's own arguments, masked."""
    digest: str = ""
    """Of the model's own call."""


class Claim(Frozen):
    """An API caller's word that it is acting on the approval."""

    claimant: str
    until: datetime
    """Without a report by then, the outcome is unknown."""


class Wait(Frozen):
    """An API caller's word on how it waits. Its timeout is in the request's `deadline`."""

    rule_deadline: datetime | None = None
    """What the deadline would be without that timeout."""
    rule_terms: Terms | None = None
    """Its terms as its rule gave them, if the wait has brought any forward."""
    check_at: datetime | None = None
    """Set if it is attended: when to count a miss, unless the caller reads it again."""
    misses: int = 0


class PostedCard(Frozen):
    """A Slack message that shows a request or a batch, and must be kept true."""

    channel: str
    ts: str
    thread_ts: str | None = None
    """The thread that it is a reply in."""
    reader: str | None = None
    """Whose DM it is in."""
    why: str = ""
    """Why it was posted."""

    def is_same(self, other: "PostedCard") -> bool:
        return (self.channel, self.ts) == (other.channel, other.ts)


class Origin(Frozen):
    """Where a request comes from."""

    place: Place
    thread: str | None = None
    """None when no agent is behind it."""
    key: str = ""
    """An API caller's name for it, when no agent is behind it."""
    digests: str = ""
    """Set if the call is not stored as it was given: by these, a retry is known for the same."""
    call_hash: str = ""
    """For its receipt, if its caller asked for one."""
    had_secrets: bool = False
    """They are not stored, so nothing that its caller says later can be masked, or be shown."""
    calls_back: bool = True
    """False if its caller is known to have no URL for callbacks."""
    label: str = ""
    """What the caller lists it by. Unlike a key, several requests may share it."""
    sequence: int | None = None
    """Its place among those with its label, by its caller's word."""
    call_digest: str = ""
    """In a session: by this, a repeat of the call is known."""
    part_digests: tuple[str, ...] = ()
    """Likewise for its commands that ask: first for all of them together, and then for each."""
    session: str | None = None
    """The caller's session, unique to its token and requester."""
    supervised: bool = False
    """A person watches its caller, and sees how the call ends."""
    link: str = ""
    """Where the caller says that more can be read."""
    words: str = ""
    """The requester's."""
    earlier: tuple[Requester, ...] = ()
    """The other requesters, with their words."""
    asked_ts: str = ""
    """When the latest instruction was given, by Slack's clock."""
    heard_from: tuple[str, ...] = ()
    """Whose text or files the agent has read since a person last approved a call in the thread."""
    held_since: datetime | None = None
    """When its instruction was written, if that had to wait for an earlier request."""
    agent: str | None = None
    """The name of the agent that asked, which alone may run it. None lets any."""
    sender: str = ""
    """The name of the workflow or webhook that asked, if one did."""
    files: tuple[SharedFile, ...] = ()
    """Those that the agent was given with the requesters' instructions."""
    bundle: str | None = None
    """The batch that pings for it, when its turn asked for many things."""


class Ruling(Frozen):
    """What the policy, and the user's code that it names, said of a call."""

    terms: Terms
    masked: Arguments | None = None
    """The arguments as people see them, where that differs."""
    preview: Preview | None = None
    called: dict[str, CallAnswer] = Field(default_factory=dict)
    """The answer for each `call:` in its terms."""
    cause: Cause | None = None
    """Why its terms deny it, if that is not by its rule."""
    needs_fresh_look: bool = False
    """The same call's facts moved after an approval, so no grant covers it."""
    beyond_grant: Cause | None = None
    """Why a grant for such calls did not cover it."""
    edit: Edit | None = None
    revision: int = 0
    """Counts edits. A press names the revision and the stage that its card showed."""


class Routing(Frozen):
    """Who has a request, and who has said yes."""

    stage: int = 0
    stage_opened_at: datetime
    assignee: str | None = None
    """Whom an admin gave this stage to, in the place of its approvers."""
    added: tuple[str, ...] = ()
    """Whom an admin added to this stage."""
    self_assigned_admins: tuple[str, ...] = ()
    """The admins who have a say in this stage only by their own doing. Their yes is an override."""
    rung: int = 0
    """How many rungs of this stage's ladder have been reached."""
    reached_at: tuple[datetime, ...] = ()
    """When each of those was. Any further times are left over from an earlier stage."""
    reminders: int = 0
    remind_at: datetime | None = None
    recheck_at: datetime | None = None
    """When to look again at who must be told, as after a look-up that failed."""
    asked: tuple[str, ...] = ()
    """Who has it now."""
    reasons: tuple[Reason, ...] = ()
    """Why each person who has had it was asked."""
    not_yet_pinged: int = 0
    """How many more may answer."""
    covered: tuple[str, ...] = ()
    """Who would have it, were they not away: approvers, and delegates who passed it on."""
    unreachable: tuple[str, ...] = ()
    admins_told_at: datetime | None = None
    """When the admins were told that it waits, at a stage that never escalates."""
    stranded: bool = False
    """Too few people can answer, even at the top of the ladder."""
    votes: tuple[Vote, ...] = ()

    @property
    def voters(self) -> list[str]:
        """Who has said yes at this stage."""
        return [vote.by for vote in self.votes if vote.stage == self.stage]


class Run(Frozen):
    """How a request was decided, and what became of its tool."""

    status: Status = Status.PENDING
    decision: Decision | None = None
    reply: Arguments | None = None
    """The answer to a question."""
    facts_missing_since: datetime | None = None
    """When its preview first failed after the approval."""
    claim: Claim | None = None
    cause: Cause | None = None
    """Why its tool did not run, or has no known outcome."""
    detail: str = ""
    """What the tool returned, or what there is to add to the cause."""
    ran_anyway: bool = False
    """Its caller says that the call ran without a go-ahead. `status` stays what was decided."""
    marked_by: str | None = None
    """The admin who said how an unknown outcome ended."""
    counted: tuple[str, ...] = ()
    """The uses that its approval put on totals, until they are given back."""
    lifted_by: str | None = None
    """Who let its session ask for this call again, after it was denied."""
    lifted_at: datetime | None = None


class Request(Record):
    table = "request"

    call: Call
    origin: Origin
    ruling: Ruling
    routing: Routing
    run: Run = Run()

    opened_at: datetime
    deadline: datetime | None = None
    wait: Wait | None = None
    remarks: tuple[Remark, ...] = ()
    """The latest ones, oldest first."""
    remark_count: int = 0
    """Counts every change to them or to `overtaken_by`. A yes names the count that it saw."""
    overtaken_by: str = ""
    """Names a newer request of its series that was approved before this one started."""
    questioners: dict[str, Place] = Field(default_factory=dict)
    """Who has written about it under their DM copy, and where. They are told of its decision."""
    copies: tuple[PostedCard, ...] = ()
    brief: str | None = Field(default=None, exclude=True)
    """For a quiet call, which is stored in place of this: that as it was loaded, or empty."""

    @property
    def ask(self) -> Ask:
        return self.call.ask

    @property
    def caller(self) -> str:
        """The name of the API caller that asked, if one did."""
        return self.call.caller.name if self.call.caller else ""

    @property
    def requester(self) -> str | None:
        return self.call.requester

    @property
    def requesters(self) -> tuple[str, ...]:
        return self.call.requesters

    @property
    def place(self) -> Place:
        return self.origin.place

    @property
    def thread(self) -> str | None:
        return self.origin.thread

    @property
    def terms(self) -> Terms:
        return self.ruling.terms

    @property
    def status(self) -> Status:
        return self.run.status

    @property
    def decision(self) -> Decision | None:
        return self.run.decision

    @property
    def is_open(self) -> bool:
        """Whether it can still be withdrawn."""
        return self.status in (Status.PENDING, Status.APPROVED)

    def routed(self, **changes: object) -> "Request":
        return self.evolve(routing=self.routing.evolve(**changes))

    @property
    def shown(self) -> Arguments:
        return self.ask.arguments if self.ruling.masked is None else self.ruling.masked

    def stage_at(self, number: int) -> Stage:
        """A stage with each `call:` replaced by its answer. One that is failing names nobody."""
        stage = self.terms.stages[number]
        if not self.ruling.called:
            return stage
        answers = {
            call: () if to.failing else to.principals for call, to in self.ruling.called.items()
        }

        def filled(principals: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(who for each in principals for who in answers.get(each, (each,)))

        return stage.evolve(
            approvers=filled(stage.approvers),
            silent=filled(stage.silent),
            ladder=[rung.evolve(to=filled(rung.to)) for rung in stage.ladder],
        )

    @property
    def current(self) -> Stage:
        """The stage as admins have left it."""
        stage = self.stage_at(self.routing.stage)
        if self.routing.assignee:
            stage = stage.evolve(approvers=(self.routing.assignee,), silent=())
        if self.routing.added:
            stage = stage.evolve(approvers=stage.approvers + self.routing.added)
        return stage

    @property
    def has_agent(self) -> bool:
        """Whether our agent runs the tool. Otherwise an API caller does."""
        return self.thread is not None

    @property
    def scope(self) -> str | None:
        """What a grant that is given on its card would cover."""
        return self.thread or self.origin.session

    @property
    def series(self) -> str:
        """What the runs of one step of a job share; empty without a label."""
        family = self.call.caller.family if self.call.caller else ""
        return self.origin.label and f"{family}:{self.ask.tool}:{self.origin.label}"

    @property
    def is_withdrawn(self) -> bool:
        """Whether it was cancelled, so that a card which is not posted yet is of no use."""
        return self.status is Status.CANCELLED and not self.run.ran_anyway

    @property
    def bars_repeats(self) -> bool:
        """Whether a person's no to it still holds for the same call in its session."""
        is_by_hand = self.decision is not None and self.decision.how in BY_HAND
        is_denied = self.status is Status.DENIED and is_by_hand
        return bool(is_denied and self.origin.call_digest and not self.run.lifted_by)

    @property
    def has_card(self) -> bool:
        return not (self.terms.action == "allow" and (self.terms.quiet or self.ask.auto_approved))

    @property
    def home(self) -> Place:
        """Where its card belongs."""
        return Place(channel=self.terms.channel) if self.terms.channel else self.place

    @property
    def awaits_mark(self) -> bool:
        """Whether its outcome is unknown, and an admin is to find it out."""
        return self.status is Status.UNKNOWN and not (self.terms.quiet or self.origin.supervised)

    @property
    def is_approved_by_a_person(self) -> bool:
        by_hand = self.decision is not None and self.decision.how in BY_HAND
        return by_hand and self.ask.kind == "approval" and self.status is not Status.DENIED

    @property
    def awaits_rota(self) -> bool:
        """Whether a `call:` of this stage that has named people before is failing now."""
        named = self.terms.stages[self.routing.stage].principals
        return any(
            to.failing and to.principals and who in named for who, to in self.ruling.called.items()
        )

    @property
    def admins_know(self) -> bool:
        """Whether the admins have been told that the current stage waits."""
        told_at = self.routing.admins_told_at
        return told_at is not None and told_at >= self.routing.stage_opened_at

    def is_past_deadline(self, now: datetime) -> bool:
        return self.deadline is not None and now >= self.deadline

    def concerns(self, user: str) -> bool:
        """Whether it is with this person, or they had a say in it."""
        deciders = self.decision.by if self.decision else ()
        return user in (*self.routing.asked, *deciders, *(vote.by for vote in self.routing.votes))

    @property
    def votes_needed(self) -> int:
        return self.current.quorum - len(self.routing.voters)

    def indexes(self) -> dict[str, int]:
        names = [self.status.value] if self.status in LIVE else []
        if self.status is Status.UNKNOWN and not self.awaits_mark:
            names = []
        if self.is_open and self.terms.grant and self.origin.session:
            names.append(index.open_in_session(self.origin.session))
        if self.status is Status.APPROVED and self.has_agent:
            names += [index.asked_by(who) for who in self.requesters]
        if self.caller:
            names += [index.of_caller(self.caller), index.of_caller(self.caller, self.status)]
        if self.origin.label:
            names.append(index.with_label(self.caller, self.origin.label))
        if self.status is Status.APPROVED and not self.has_agent:
            names.append(index.UNCLAIMED)
        if self.status is Status.PENDING:
            stage, routing, called = self.current, self.routing, self.ruling.called
            rungs = (who for rung in stage.ladder[: routing.rung] for who in rung.to)
            people = (*stage.approvers, *stage.silent, *rungs, *routing.asked, *routing.covered)
            last_named = (who for to in called.values() if to.failing for who in to.principals)
            names += [index.waiting_for(who) for who in (*people, *last_named)]
            names += [index.asked_by(who) for who in self.requesters]
            names += [index.OVERDUE] if routing.rung or routing.stranded or self.admins_know else []
        if self.is_open and self.terms.supersedes:
            names.append(index.superseded_by(self.terms.supersedes.value))
        if self.is_open and self.terms.action == "ask" and self.series and not self.overtaken_by:
            names.append(index.waiting_in(self.series))
        indexes = dict.fromkeys(names, micros(self.opened_at)) | self._against_floods()
        if self.decision and self.decision.how != "unasked" and not self.terms.quiet:
            newest_first = -micros(self.decision.at)
            voters = (vote.by for vote in self.routing.votes)
            involved = (*self.requesters, *self.decision.by, *voters)
            indexes |= {index.decided_with(who): newest_first for who in involved if who}
        if self.ruling.preview and self.terms.grant and self.scope:
            indexes[index.previewed_in(self.scope)] = -micros(self.opened_at)
        return indexes

    def _against_floods(self) -> dict[str, int]:
        decision, origin, rows = self.decision, self.origin, {}
        is_unasked = decision is not None and decision.how == "unasked"
        # A turn bounds what the agent repeats. Nothing else bounds a caller.
        is_refused = not self.has_agent if is_unasked else self.terms.action == "deny"
        if self.call.asker and (self.status is Status.PENDING or is_refused):
            span = DENIED_COUNTS_FOR if decision else _FOR_EVER
            rows[index.counted_for(self.call.asker)] = micros(self.opened_at + span)
        if is_unasked:
            return rows
        if self.has_card and not (self.has_agent or self.copies or self.is_withdrawn):
            rows[index.unposted(self.caller)] = micros(self.opened_at)
        if decision and self.status is Status.DENIED and origin.session and origin.call_digest:
            latest = self.run.lifted_at or decision.at
            for digest in (origin.call_digest, *origin.part_digests[:1]):
                rows[index.denials_of(origin.session, digest)] = -micros(latest)
        return rows


class Result(Record):
    """What a request's tool returned, kept until the session that holds it is saved."""

    table = "result"

    value: str
    """JSON text."""

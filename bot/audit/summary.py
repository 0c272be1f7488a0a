"""What became of one request, as its events tell it. Pure, and the same for every format."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from pydantic import JsonValue

from store.records.agent_tools import ROLES
from store.records.asks import Arguments, Ask
from store.records.calls import Call, Caller
from store.records.events import ALLOWED, OPENINGS, AuditEvent

DECISIONS = {f"request.{what}" for what in ("approved", "denied", "expired", "cancelled")}
_STATUS_AFTER = {
    **{name: name.removeprefix("request.") for name in DECISIONS},
    **{f"request.{what}": what for what in ("running", "done", "failed", "not_run", "unknown")},
    "request.released": "approved",
    "request.lapsed": "expired",
    "request.ran_anyway": "ran_anyway",
}


@dataclass(frozen=True)
class Approval:
    by: str
    at: datetime
    covering: str = ""


@dataclass
class Summary:
    id: str
    tool: str
    opened_at: datetime
    names: Mapping[str, str]
    requesters: tuple[str, ...] = ()
    caller: str = ""
    job: Arguments = field(default_factory=dict)
    channel: str = ""
    thread: str = ""
    arguments: Arguments = field(default_factory=dict)
    """As the card last showed them, so with secrets masked."""
    command_argument: str = ""
    """The name of the one that holds a shell's text."""
    words: str = ""
    title: str = ""
    """The preview's, if it had one."""
    rule: str = ""
    policy: str = ""
    version: str = ""
    """Of the policy, where that is more than its hash."""
    edited_by: list[str] = field(default_factory=list)
    approvals: list[Approval] = field(default_factory=list)
    status: str = "pending"
    decision: AuditEvent | None = None
    """The latest: an approved request may still be cancelled."""
    result: str = ""
    ended_at: datetime | None = None

    @property
    def call(self) -> Call:
        """As far as the trail knows it, so with secrets masked."""
        return Call(
            ask=Ask(tool=self.tool, arguments=self.arguments),
            at=self.opened_at,
            channel=self.channel,
            caller=Caller(name=self.caller, job=self.job) if self.caller else None,
            requester=self.requesters[-1] if self.requesters else None,
            earlier=self.requesters[:-1],
        )

    @property
    def how(self) -> str:
        return text_of(self.decision, "how") if self.decision else ""

    @property
    def reason(self) -> str:
        return text_of(self.decision, "reason") if self.decision else ""

    @property
    def operator(self) -> str:
        return text_of(self.decision, "operator") if self.decision else ""

    @property
    def deciders(self) -> tuple[str, ...]:
        """Everyone whose yes it took, or the one who said no, overrode, cancelled or granted."""
        if not self.decision:
            return ()
        if self.decision.event == "request.approved" and self.how == "vote" and self.approvals:
            return tuple(dict.fromkeys(approval.by for approval in self.approvals))
        return (self.decision.by,) if self.decision.by else ()


def summarise(events: Sequence[AuditEvent], names: Mapping[str, str]) -> Summary:
    """Fold the events of a request, of which the first opened it."""
    opened = events[0]
    thread = opened.thread or ""
    summary = Summary(
        id=opened.request or "",
        tool=opened.tool or "",
        opened_at=opened.at,
        names=names,
        requesters=listed(opened, "requesters") or ((opened.by,) if opened.by else ()),
        caller=text_of(opened, "caller"),
        job=_object(opened.details.get("job")),
        channel=text_of(opened, "channel") or thread.partition(":")[0].removeprefix("api"),
        thread=thread,
    )
    roles = _object(opened.details.get("roles")) or ROLES.get(summary.tool, {})
    summary.command_argument = str(roles.get("command") or roles.get("script") or "")
    for event in events:
        _apply(summary, event)
    return summary


def _apply(summary: Summary, event: AuditEvent) -> None:
    if shown := _object(event.details.get("shown")):
        summary.arguments = _object(shown.get("arguments"))
        summary.words = str(shown.get("words") or "")
        summary.title = str(_object(shown.get("preview")).get("title") or "")
        summary.rule = text_of(event, "rule") or summary.rule
        summary.policy = text_of(event, "policy") or summary.policy
        summary.version = text_of(event, "version")
        if event.event not in OPENINGS:
            summary.approvals = []  # They were given for something else.
            summary.status, summary.decision, summary.ended_at = "pending", None, None
    if event.event == ALLOWED:
        summary.status, summary.decision = "approved", as_approval(event)
    elif event.event == "request.edited" and event.by:
        summary.edited_by.append(event.by)
    elif event.event == "request.voted" and event.by:
        summary.approvals.append(Approval(event.by, event.at, text_of(event, "covering")))
    elif status := status_after(event):
        summary.status = status
        summary.decision = event if event.event in DECISIONS else summary.decision
        summary.result = text_of(event, "outcome")
        summary.ended_at = None if status in ("approved", "running", "unknown") else event.at


def as_approval(allowed: AuditEvent) -> AuditEvent:
    """The decision that a quiet call's first event stands for too."""
    return allowed.evolve(event="request.approved", by=None, details={"how": "rule"})


def status_after(event: AuditEvent) -> str | None:
    """The request's new status, if the event changes it."""
    if event.event == "request.marked":
        return text_of(event, "status")
    return _STATUS_AFTER.get(event.event)


def settles(event: AuditEvent) -> bool:
    """Whether the event ends the deciding.

    Until our agent starts it, second thoughts can put an approved call to people again.
    """
    return bool(status_after(event)) and not (event.event == "request.approved" and event.thread)


def actors(event: AuditEvent) -> tuple[str, ...]:
    """Who acted in an event, and for whom."""
    return (*filter(None, [event.by]), *listed(event, "requesters"), *listed(event, "covering"))


def text_of(event: AuditEvent, name: str) -> str:
    return str(event.details.get(name) or "")


def listed(event: AuditEvent, name: str) -> tuple[str, ...]:
    """A detail that holds one person or group, or several."""
    value = event.details.get(name)
    values = value if isinstance(value, list) else [value]
    return tuple(one for one in values if isinstance(one, str) and one)


def _object(value: JsonValue) -> Arguments:
    return value if isinstance(value, dict) else {}

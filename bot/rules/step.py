"""What rules take and give: a request on its way to a commit, or a refusal."""

import zlib
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from pydantic import JsonValue

from bot.rules.roster import Roster
from bot.rules.titles import label
from bot.text.redaction import scrub, secrets_of
from store.records.base import Record
from store.records.causes import Cause
from store.records.entries import Entry
from store.records.events import AuditEvent
from store.records.notes import Note, Public, note
from store.records.outbox import Post, PostNote
from store.records.requests import Decision, How, Request, Status


@dataclass(frozen=True)
class Context:
    roster: Roster
    admins: tuple[str, ...] = ()
    """Those of today's policy. The admins on a ladder are those of the request's terms."""

    def is_admin(self, user: str) -> bool:
        return self.roster.includes(self.admins, user)


@dataclass(frozen=True)
class Refusal:
    why: Note
    request: Request | None = None


@dataclass(frozen=True)
class Step:
    before: Request
    request: Request
    now: datetime
    entries: tuple[Entry, ...] = ()
    events: tuple[AuditEvent, ...] = ()
    records: tuple[Record, ...] = ()
    said: Note | None = None
    """For the person who acted."""

    @classmethod
    def of(cls, request: Request, now: datetime) -> "Step":
        return cls(request, request, now)

    def set(self, **changes: Any) -> "Step":
        return replace(self, request=self.request.evolve(**changes))

    def route(self, **changes: Any) -> "Step":
        return replace(self, request=self.request.routed(**changes))

    def without_steering(self) -> "Step":
        """Undo what admins did to the stage, for one that starts afresh."""
        return self.route(assignee=None, added=(), self_assigned_admins=())

    def set_ruling(self, **changes: Any) -> "Step":
        return self.set(ruling=self.request.ruling.evolve(**changes))

    def set_run(self, **changes: Any) -> "Step":
        return self.set(run=self.request.run.evolve(**changes))

    def enqueue(self, *entries: Entry) -> "Step":
        request = self.request
        if not request.has_agent:
            source = (request.caller, request.origin.session or request.requester or "")
            entries = tuple(e.evolve(source=source) if isinstance(e, Post) else e for e in entries)
        return replace(self, entries=self.entries + entries)

    def also_save(self, record: Record) -> "Step":
        return replace(self, records=(*self.records, record))

    def tell_actor(self, said: Note) -> "Step":
        return replace(self, said=said)

    def announce(self, text: Note) -> "Step":
        """Say something in the request's thread, unless its rule is quiet."""
        if self.request.terms.quiet:
            return self
        return self.enqueue(PostNote(to=self.request.place, note=text, about=self.request.id))

    def announce_once(self, template: str, **values: Any) -> "Step":
        """Announce a `note_on` it. A bundle says that once for all its requests of that moment."""
        request = self.request
        if not request.origin.bundle:
            return self.announce(note_on(request, template, **values))
        text = note(template, it=Public("At least one request of this turn"), **values)
        minute = int(self.now.timestamp() // 60)
        occasion = f"{request.origin.bundle}:{minute}:{zlib.crc32(str(text).encode())}"
        return self.enqueue(PostNote(to=request.place, note=text, occasion=occasion))

    def audit(self, what: str, by: str | None = None, **details: JsonValue) -> "Step":
        request = self.request
        event = AuditEvent(
            at=self.now,
            event=f"request.{what}",
            by=by,
            request=request.id,
            thread=request.thread,
            tool=request.ask.tool,
            details={name: value for name, value in details.items() if value not in ("", None)},
        )
        return replace(self, events=(*self.events, event))

    def settle(
        self,
        status: Status,
        how: How,
        *by: str,
        reason: str = "",
        operator: str = "",
        grant: str = "",
        cause: Cause | None = None,
    ) -> "Step":
        reason = reason and scrub(reason, secrets_of(self.request))
        decision = Decision(
            how=how, at=self.now, by=by, reason=reason, operator=operator, grant=grant
        )
        waited = round((self.now - self.request.opened_at).total_seconds(), 3)
        settled = self.set_run(status=status, decision=decision).route(
            asked=(), covered=(), remind_at=None, recheck_at=None
        )
        if self.request.status is Status.PENDING:
            settled = settled.enqueue(*_last_words(settled.request, decision))
        who = by[-1] if by else None
        return settled.audit(
            status,
            who,
            how=how,
            reason=reason,
            operator=operator,
            waited=waited,
            cause=cause and cause.value,
        )


def _last_words(request: Request, decision: Decision) -> list[PostNote]:
    """Tell those who may be waiting for an answer to their question."""
    if not (places := [at for who, at in request.questioners.items() if who not in decision.by]):
        return []
    text = "{it} has expired" if request.status is Status.EXPIRED else "{it} was {was}"
    text += " by {who}" * bool(decision.by) + ", so it no longer waits for you."
    text += " Reason: {reason}" * bool(decision.reason)
    told = note_on(request, text, was=request.status, who=decision.by, reason=decision.reason)
    return [PostNote(to=place, note=told) for place in places]


def note_on(request: Request, template: str, **values: Any) -> Note:
    """A note in which `{it}` names the request, and `{id}` is its ID."""
    return note(template, it=label(request), id=request.id, **values)


def refuse(template: str, request: Request, **values: Any) -> Refusal:
    return Refusal(note_on(request, template, **values), request)


def too_late(request: Request) -> Refusal:
    """Tell someone what became of a request that no longer waits."""
    decision = request.decision
    if request.status is Status.EXPIRED:
        return refuse("{it} has expired, and did not run. Ask again if it is needed.", request)
    was = request.status if request.status in (Status.DENIED, Status.CANCELLED) else "approved"
    if decision and decision.by:
        return refuse("{it} was already {was} by {who}.", request, was=was, who=decision.by)
    return refuse("{it} was already {was}.", request, was=was)

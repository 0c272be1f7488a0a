"""What callers are told. It holds only what a card may show."""

import asyncio
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any, Literal, cast

from pydantic import BaseModel, ConfigDict, Field

from bot.directory import Directory
from bot.requests import vetoes
from bot.requests.callers import Code
from bot.requests.quiet_calls import Allowed
from bot.rules import claims
from bot.text.causes import outcome_of
from bot.text.pauses import for_callers
from bot.text.redaction import scrub, secrets_of
from store.database import Store
from store.records.api import ApiRun
from store.records.causes import Cause
from store.records.quiet_calls import QuietCall
from store.records.requests import How, Request, Status
from store.snapshot import Snapshot

_NAMES_TIMEOUT = timedelta(milliseconds=500)
Standing = Literal[
    "pending", "paused", "approved", "running", "done", "failed", "unknown",
    "not_run", "denied", "expired", "cancelled",
]  # fmt: skip


class Output(BaseModel):
    model_config = ConfigDict(frozen=True)


class Decision(Output):
    how: How
    at: datetime
    by: list[str] = Field(description="User IDs.")
    operator: str = Field(description="Who decided, if that was not done in Slack.")
    reason: str


class RequestState(Output):
    id: str
    key: str | None = Field(description="Null for a request that a run's agent made.")
    status: Standing = Field(description='Only "approved" means that it may be claimed.')
    tool: str
    arguments: dict[str, Any] = Field(description="With secrets masked, as on the card.")
    channel: str
    requester: str | None
    requesters: list[str] = Field(description="All who instructed the agent; `requester` is last.")
    rule: str
    opened_at: datetime
    expires_at: datetime | None
    waiting_for: list[str] = Field(description="User IDs.")
    decision: Decision | None
    outcome: str
    ran_anyway: bool = Field(description="Its caller reported that it ran without a claim.")
    lifted: bool = Field(description="It was denied, and a person has let it ask again.")
    needs_report: bool = Field(description="False for a quiet call, whose end nobody waits for.")
    names: dict[str, str] = Field(
        default={},
        description="Those of the users who decide, by ID. Empty in lists and callbacks.",
    )
    claimed: bool = Field(
        default=False, description="The claim that this answers has succeeded, so go ahead."
    )
    receipt: str | None = Field(
        default=None, description="With `claimed`: a JWT, which /v1/jwks.json verifies."
    )

    @property
    def waits(self) -> bool:
        return self.status in ("pending", "paused")


class RequestList(Output):
    requests: list[RequestState]
    next: str | None = Field(description='Pass it as "after" for the next page.')


class RunState(Output):
    key: str
    status: Literal["pending", "in_progress", "suspended", "completed", "failed"]
    channel: str
    thread_ts: str | None
    reply: str = Field(description="The agent's answer to the latest message, in Markdown.")
    error: str
    requests: list[RequestState] = Field(description="Those that the latest messages led to.")

    @property
    def waits(self) -> bool:
        return self.status not in ("completed", "failed")


class Problem(Output):
    code: Code
    message: str
    field: str | None


class Look(Problem):
    look: dict[str, Any] = Field(description="The `names` to look for, in these `searches`.")


class Error(Output):
    error: Problem | Look


class RequestDecided(Output):
    type: Literal["request.decided"]
    timestamp: datetime
    data: RequestState


class RunFinished(Output):
    type: Literal["run.finished"]
    timestamp: datetime
    data: RunState


def request_state(request: Request, found: Snapshot) -> RequestState:
    """`found` is from `Store.load_requests`."""
    # A caller may go ahead on the word "approved", so a no that waits to be judged withholds it.
    paused = bool(vetoes.hold_on(found, request.id, request.ask.tool))
    pause = request.status is Status.APPROVED and found.pause.on(request.ask.tool, found.now)
    decision = request.decision
    if decision and decision.reason:
        decision = decision.evolve(reason=scrub(decision.reason, secrets_of(request)))
    if decision and request.ruling.cause is Cause.PREVIEW_FAILED:
        decision = decision.evolve(how="unasked")  # No rule denies it.
    return RequestState(
        id=request.id,
        key=request.origin.key or None,
        status=cast(Standing, claims.standing(request, found.now, paused=paused)),
        tool=request.ask.tool,
        arguments=request.shown,
        channel=request.place.channel,
        requester=request.requester,
        requesters=list(request.requesters),
        rule=request.terms.rule,
        opened_at=request.opened_at,
        expires_at=request.deadline,
        waiting_for=list(request.routing.asked) if request.status is Status.PENDING else [],
        decision=Decision(**decision.model_dump()) if decision else None,
        outcome=for_callers(pause) if pause else outcome_of(request),
        ran_anyway=request.run.ran_anyway,
        lifted=bool(request.run.lifted_by),
        needs_report=request.has_card,
    )


def quiet_state(
    id: str, key: str, allowed: Allowed, stored: QuietCall, receipt: str | None
) -> RequestState:
    """That of a new quiet call. Its commit has shown that nothing holds it back."""
    call, is_claimed = allowed.call, stored.run.status is Status.RUNNING
    return RequestState(
        id=id,
        key=key,
        status="running" if is_claimed else "approved",
        tool=stored.tool,
        arguments=allowed.kept["arguments"],
        channel=call.channel,
        requester=call.requester,
        requesters=list(call.requesters),
        rule=allowed.terms.rule,
        opened_at=stored.at,
        expires_at=stored.deadline,
        waiting_for=[],
        decision=Decision(how="rule", at=stored.at, by=[], operator="", reason=""),
        outcome="",
        ran_anyway=False,
        lifted=False,
        needs_report=False,
        names={},
        claimed=is_claimed,
        receipt=receipt,
    )


async def with_names(state: RequestState, directory: Directory) -> RequestState:
    """Add the names of those who decide. No answer waits long for Slack to tell them."""
    users = [*state.waiting_for, *(state.decision.by if state.decision else ())]
    with suppress(TimeoutError):
        names = await asyncio.wait_for(directory.names(users), _NAMES_TIMEOUT.total_seconds())
        return state.model_copy(update={"names": names})
    return state


async def run_state(store: Store, run: ApiRun) -> RunState:
    found = await store.load_requests(*run.requests)
    requests = [request_state(request, found) for request in found.all(Request)]
    resuming = run.status == "suspended" and not any(request.waits for request in requests)
    return RunState(
        key=run.key,
        status="in_progress" if resuming else run.status,
        channel=run.place.channel,
        thread_ts=run.place.thread_ts,
        reply="" if run.unanswered else run.reply,
        error=run.error,
        requests=requests,
    )

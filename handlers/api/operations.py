"""The API's operations. The routes and the OpenAPI description are both made from this table."""

import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any

from bot.conversation import api_runs
from bot.requests import api_requests, asking, attachments, big_calls, starting, vetoes
from bot.requests.callers import ApiError
from bot.requests.submissions import Submission
from bot.services import Services
from handlers.api import inputs, outputs
from handlers.api.outputs import Output, RequestList, RequestState, RunState
from handlers.api.receipts import Receipts
from store.records.asks import Ask
from store.records.base import micros
from store.records.calls import Caller
from store.records.requests import Request, Status
from store.watching import Watch

Reply = tuple[int, Output | None]


@dataclass(frozen=True)
class ApiCall:
    services: Services
    watch: Watch
    receipts: Receipts
    caller: Caller
    subject: str
    """The ID or key in the path."""
    calls_back: bool
    is_big: bool

    def may_wait(self, until: float) -> float:
        """For how many more seconds."""
        return 0 if self.watch.closed else max(0, until - time.monotonic())


async def create_request(call: ApiCall, body: inputs.NewRequest) -> Reply:
    if body.sequence is not None and not body.label:
        raise ApiError("invalid", "It orders the requests of a label, so give one.", "sequence")
    span = timedelta(seconds=body.claim_timeout)
    sent = [(one.name, one.content()) for one in body.attachments]
    files = await big_calls.aside(partial(attachments.read, sent)) if sent else ()
    ask = Ask(
        tool=body.tool,
        arguments=body.arguments,
        details=body.details,
        attachments=[file.attachment for file in files],
        roles=body.roles and vars(body.roles),
        workspace=body.workspace and vars(body.workspace),
    )
    submission = Submission(
        caller=call.caller,
        key=body.key,
        label=body.label or "",
        sequence=body.sequence,
        ask=ask,
        files=files,
        channel=body.channel,
        requester=body.requester,
        retried_by=body.retried_by,
        session=body.session,
        purpose=body.purpose or "",
        link=body.link or "",
        timeout=timedelta(seconds=body.timeout) if body.timeout else None,
        attended=body.attended,
        supervised=body.supervised,
        prompted=body.prompted,
        housekeeping=body.housekeeping,
        gated_as=body.gated_as,
        claim=starting.ByCaller(body.claimant, span) if body.claimant else None,
        call_hash=await call.receipts.hash_of(ask) if body.receipt else "",
        calls_back=call.calls_back,
        is_big=call.is_big,
    )
    asked, claimed = await asking.ask(call.services, submission), None
    if asked.quiet:
        receipt = call.receipts.of_quiet(asked.id, *asked.quiet)
        return 201, outputs.quiet_state(asked.id, body.key, *asked.quiet, receipt)
    if body.claimant:
        with suppress(ApiError):  # The status says why.
            whose = (call.services, call.caller.name, asked.id, body.claimant)
            claimed = await api_requests.claim(*whose, span)
    state = await _request(call, asked.id)
    return 201 if asked.is_new else 200, await _for_claimant(call, state, claimed)


async def read_request(call: ApiCall, query: inputs.Waiting) -> Reply:
    return 200, await _request(call, call.subject, query.wait)


async def list_requests(call: ApiCall, query: inputs.Listing) -> Reply:
    score, _, id = (query.after or "").partition(".")
    since = (micros(query.since), "") if query.since else None
    after = (int(score), id) if query.after else since
    found, last = await api_requests.page(
        call.services, call.caller.name, query.status, query.label, after, query.limit
    )
    wanted = [
        request
        for request in found.all(Request)
        if request.origin.key.startswith(query.key_prefix)
        and query.status in (None, request.status)
    ]
    states = [outputs.request_state(request, found) for request in wanted]
    return 200, RequestList(requests=states, next=f"{last[0]}.{last[1]}" if last else None)


async def cancel_request(call: ApiCall, body: inputs.Cancellation) -> Reply:
    await api_requests.cancel(call.services, call.caller.name, call.subject, body.reason)
    return 200, await _request(call, call.subject)


async def report_outcome(call: ApiCall, body: inputs.Outcome) -> Reply:
    whose = (call.services, call.caller.name, call.subject, body.claimant)
    claimed = None
    if body.status == "running":
        claimed = await api_requests.claim(*whose, timedelta(seconds=body.timeout))
    elif body.status == "ran_anyway":
        await api_requests.report_unapproved_run(call.services, call.caller.name, call.subject)
    else:
        await api_requests.report(*whose, Status(body.status), body.outcome)
    return 200, await _for_claimant(call, await _request(call, call.subject), claimed)


async def send_message(call: ApiCall, body: inputs.NewMessage) -> Reply:
    new = await api_runs.send(
        call.services,
        call.caller,
        body.key,
        body.text,
        body.channel,
        body.requester,
        body.message_id or "",
    )
    return 202 if new else 200, await _run(call, body.key)


async def read_run(call: ApiCall, query: inputs.Waiting) -> Reply:
    return 200, await _run(call, call.subject, query.wait)


async def delete_run(call: ApiCall, _: inputs.Query) -> Reply:
    await api_runs.delete(call.services, call.caller.name, call.subject)
    return 204, None


async def _for_claimant(
    call: ApiCall, state: RequestState, claimed: Request | None
) -> RequestState:
    """Add what only the answer to a claim that has succeeded may hold."""
    if not claimed:
        return state
    return state.model_copy(update={"claimed": True, "receipt": await call.receipts.of(claimed)})


async def _request(call: ApiCall, id: str, wait: float = 0) -> RequestState:
    until = time.monotonic() + wait
    while True:
        request, found = await api_requests.load(call.services.store, call.caller.name, id)
        if await api_requests.stop_if_denied(call.services, request):
            continue
        state, left = outputs.request_state(request, found), call.may_wait(until)
        if state.waits:
            await api_requests.note_reader(call.services, request, timedelta(seconds=left))
        if not (state.waits and left):
            return await outputs.with_names(state, call.services.directory)
        await call.watch.change((request, *vetoes.behind_holds(found, id)), left)


async def _run(call: ApiCall, key: str, wait: float = 0) -> RunState:
    until = time.monotonic() + wait
    while True:
        run = await api_runs.load(call.services.store, call.caller.name, key)
        if not (run.unanswered and (left := call.may_wait(until))):
            state = await outputs.run_state(call.services.store, run)
            named = [
                await outputs.with_names(one, call.services.directory) for one in state.requests
            ]
            return state.model_copy(update={"requests": named})
        await call.watch.change((run,), left)


@dataclass(frozen=True)
class Operation:
    method: str
    path: str
    summary: str
    handle: Callable[[Any, Any], Awaitable[Reply]]
    takes: type[inputs.Body] | type[inputs.Query]
    gives: type[Output] | None
    successes: dict[int, str]
    errors: tuple[int, ...] = ()
    """Besides those that any call can get."""


OPERATIONS = (
    Operation(
        "POST", "/v1/requests", "Ask for approval",
        create_request, inputs.NewRequest, RequestState,
        {201: "A new request.", 200: "The request that this key already has."}, (409, 429),
    ),
    Operation(
        "GET", "/v1/requests", "List this token's requests, oldest first",
        list_requests, inputs.Listing, RequestList, {200: "One page."},
    ),
    Operation(
        "GET", "/v1/requests/{id}", "Read a request, or wait for its decision",
        read_request, inputs.Waiting, RequestState, {200: "It may still be waiting."}, (404,),
    ),
    Operation(
        "POST", "/v1/requests/{id}/outcome", "Claim an approval, or report how it ended",
        report_outcome, inputs.Outcome, RequestState, {200: "Recorded."}, (404, 409),
    ),
    Operation(
        "POST", "/v1/requests/{id}/cancel", "Withdraw a request that has not started",
        cancel_request, inputs.Cancellation, RequestState, {200: "Cancelled."}, (404, 409),
    ),
    Operation(
        "POST", "/v1/runs", "Send the agent a message",
        send_message, inputs.NewMessage, RunState,
        {202: "Accepted.", 200: "A repeat, which starts nothing."}, (404, 409, 429),
    ),
    Operation(
        "GET", "/v1/runs/{key}", "Read a run, or wait for its reply",
        read_run, inputs.Waiting, RunState, {200: "It may still be under way."}, (404,),
    ),
    Operation(
        "DELETE", "/v1/runs/{key}", "Withdraw a run's requests, and forget its session",
        delete_run, inputs.Query, None, {204: "Deleted."}, (404,),
    ),
)  # fmt: skip

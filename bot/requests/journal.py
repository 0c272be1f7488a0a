"""The journal: a gated tool starts only after "running" is committed, and only once."""

import asyncio
import json
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from datetime import timedelta
from functools import partial

from pydantic import JsonValue

from bot.requests import inner_calls, starting
from bot.requests.model_messages import NOT_APPROVED, for_the_model
from bot.requests.steps import add_step, update_request
from bot.rules import execution
from bot.rules.repeated_calls import digest
from bot.rules.step import Step
from bot.runner import Replay, Skip, Start
from bot.services import Services
from bot.text.redaction import scrub_and_clip
from store.change import Change, Lease
from store.records.asks import Arguments, Ask
from store.records.causes import Cause
from store.records.pause import Pause
from store.records.requests import Request, Result, Status
from store.records.threads import Thread
from store.retries import retry_while_down

FINISH_PATIENCE = timedelta(minutes=10)


class PutOffError(Exception):
    """Since this turn began, something holds its call back, or a remark has taken its yes."""


class StoredJournal:
    """The journal of one attempt at a turn. Once `closing`, it starts nothing."""

    def __init__(
        self,
        services: Services,
        lease: Lease,
        thread: Thread,
        requests: Sequence[Request],
        pause: Pause,
        secrets: tuple[str, ...],
    ) -> None:
        self._services, self._lease, self._secrets = services, lease, secrets
        self._requests = {request.ask.key: request for request in requests}
        self._thread, self._pause = thread, pause
        self._inner: Counter[str] = Counter()
        self._started: set[str] = set()
        self._starting: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self.closing = False

    def guards(self, tool: str) -> bool:
        return self._services.policy.guards(tool)

    def overrules(self, tool: str) -> bool:
        rules = self._services.policy.rules
        may_deny = any(rule.action == "deny" and rule.covers(tool) for rule in rules)
        is_paused = self._pause.on(tool, self._services.store.clock())
        return bool(is_paused) or may_deny or self.guards(tool)

    async def open_inner(self, ask: Ask) -> str:
        services, thread, call = self._services, self._thread, digest(ask)
        self._inner[call] += 1
        ask = ask.evolve(key=inner_calls.key_for(thread, self._lease, call, self._inner[call]))
        self._requests[ask.key] = await inner_calls.find_or_open(services, thread, self._lease, ask)
        return ask.key

    async def start(self, key: str, arguments: Arguments) -> Start | Replay | Skip:
        if not (known := self._requests.get(key)):
            return Skip(NOT_APPROVED)
        # One at a time, so that a start which is taken back can only be this one.
        async with self._starting[key]:
            if not self.closing:
                by = starting.ByAgent(self._lease, arguments)
                attempt = await starting.start(self._services, known.id, by)
                if attempt.started:
                    self._started.add(key)
                    return Start(_approval(attempt.request))
                if attempt.request.is_open and not inner_calls.is_inner(known.ask):
                    raise PutOffError
            return await self._answer_without_starting(known.id)

    async def _answer_without_starting(self, id: str) -> Replay | Skip:
        """Give the result of an earlier attempt, or else end the request, and say how it ended."""

        async def attempt(change: Change) -> Replay | Skip:
            found = await self._services.store.load((Request, id), (Result, id))
            if result := found.get(Result, id):
                return Replay(json.loads(result.value))
            step = Step.of(found.all(Request)[0], found.now)
            step = execution.give_up(step, Cause.TURN_FAILED if self.closing else Cause.CANNOT_WAIT)
            if step.events:
                change.lease = self._lease
                add_step(change, step)
            return Skip(for_the_model(step.request))

        return await self._services.store.transact(attempt)

    async def finish(self, key: str, *, result: JsonValue, summary: str, failed: bool) -> None:
        # Not fenced: the attempt that ran the tool knows best, even if it has lost its lease.
        kept = Result(id=self._requests[key].id, value=json.dumps(result))
        shown = self._shown(summary)

        def rule(step: Step) -> Step:
            recorded = step.request.status in (Status.DONE, Status.FAILED)
            if key not in self._started or (recorded and not step.request.run.marked_by):
                return step
            return execution.finish(step, shown, failed=failed).also_save(kept)

        await self._apply(key, rule)

    async def lose(self, key: str, cause: str) -> None:
        await self._apply(
            key, lambda step: execution.mark_unknown(step, Cause.REPORTED, self._shown(cause))
        )

    async def not_run(self, key: str, cause: str) -> None:
        def rule(step: Step) -> Step:
            if step.request.status is Status.RUNNING and key in self._started:
                return execution.not_run(step, Cause.REPORTED, self._shown(cause))
            return execution.give_up(step, Cause.REPORTED, self._shown(cause))

        # An attempt that lost its lease knows nothing about a start that was not its own.
        await self._apply(key, rule, fenced=key not in self._started)

    async def release(self, key: str) -> None:
        if key in self._started:
            self._started.remove(key)
            await starting.take_back(self._services, self._requests[key].id, self._lease)

    async def refused(self, tool: str, why: str) -> None:
        store, thread = self._services.store, self._thread.id
        change = Change().audit("tool.refused", store.clock(), thread=thread, tool=tool, why=why)
        await retry_while_down(partial(store.commit, change), FINISH_PATIENCE)

    def _shown(self, text: str) -> str:
        return scrub_and_clip(text, execution.OUTCOME_LENGTH, self._secrets)

    async def _apply(self, key: str, rule: Callable[[Step], Step], *, fenced: bool = False) -> None:
        """While the lease holds, nobody else can have started the tool."""

        if known := self._requests.get(key):
            store, lease = self._services.store, self._lease if fenced else None
            update = partial(update_request, store, known.id, rule, lease=lease)
            await retry_while_down(update, FINISH_PATIENCE)


def _approval(request: Request) -> Arguments:
    decision, named = request.decision, request.call.merely_named
    return {
        "request": request.id,
        "requester": None if request.requester in named else request.requester,
        "requesters": [who for who in request.requesters if who not in named],
        "approvers": list(decision.by) if decision else [],
        "how": decision.how if decision else None,
        "idempotency_key": f"nodgate-{request.id}-{int(request.opened_at.timestamp())}",
    }

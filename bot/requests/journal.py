"""The journal: a gated tool starts only after "running" is committed, and only once."""

import asyncio
import json
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import timedelta

from pydantic import JsonValue

from bot.requests import inner_calls, vetoes
from bot.requests.evaluate import current_denial, current_fingerprint
from bot.requests.model_messages import NOT_APPROVED, for_the_model
from bot.requests.steps import add_step
from bot.rules import execution
from bot.rules.repeated_calls import digest
from bot.rules.step import Step
from bot.runner import Replay, Skip, Start
from bot.services import Services
from bot.text.redaction import scrub_and_clip
from store.change import Change, Lease
from store.errors import StoreUnavailableError
from store.records.asks import Arguments, Ask
from store.records.pause import Pause
from store.records.requests import Request, Result, Status
from store.records.threads import Thread
from store.retries import retry_on_conflict, retry_while_down
from store.snapshot import PAUSE

INTERRUPTED = "The bot stopped while the tool was running."
CANNOT_WAIT = "Gated tools are paused, and a sub-agent cannot wait."
START_PATIENCE = timedelta(seconds=5)
FINISH_PATIENCE = timedelta(minutes=10)


class PausedError(Exception):
    """After this turn began, an admin paused gated tools, or a remark took a yes back."""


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
        self._starting = {key: asyncio.Lock() for key in self._requests}
        self.closing = ""

    def guards(self, tool: str) -> bool:
        return self._services.policy.guards(tool)

    def overrules(self, tool: str) -> bool:
        rules = self._services.policy.rules
        may_deny = any(rule.action == "deny" and rule.covers(tool) for rule in rules)
        return bool(self._pause.by) or may_deny or self.guards(tool)

    async def open_inner(self, ask: Ask) -> str:
        services, thread, call = self._services, self._thread, digest(ask)
        self._inner[call] += 1
        ask = ask.evolve(key=inner_calls.key_for(thread, self._lease, call, self._inner[call]))
        self._requests[ask.key] = await retry_on_conflict(
            lambda: inner_calls.find_or_open(services, thread, self._lease, ask)
        )
        self._starting[ask.key] = asyncio.Lock()
        return ask.key

    async def start(self, key: str, arguments: Arguments) -> Start | Replay | Skip:
        if not (known := self._requests.get(key)):
            return Skip(NOT_APPROVED)
        store, id = self._services.store, known.id
        may_start = known.status is Status.APPROVED and not self.closing
        fingerprint = await current_fingerprint(self._services.policy, known) if may_start else None

        async def attempt() -> Start | Replay | Skip:
            found = await store.load((Request, id), (Result, id), PAUSE, *vetoes.keys(id))
            if result := found.get(Result, id):
                return Replay(json.loads(result.value))
            request, pause = found.all(Request)[0], found.pause
            step = Step.of(request, found.now)
            if request.status is Status.RUNNING:
                step = execution.mark_unknown(step, INTERRUPTED)
            elif request.status is Status.PENDING and not self.closing:
                raise PausedError
            elif request.status is not Status.APPROVED:
                return Skip(for_the_model(request))
            elif self.closing:
                step = execution.not_run(step, self.closing)
            elif pause.by:
                raise PausedError
            else:
                denial = await current_denial(self._services, request)
                step = execution.start(step, arguments, fingerprint, denial)
            starting = step.request.status is Status.RUNNING
            change = Change(lease=self._lease, durable=starting)
            change.expect(pause)
            if starting:
                vetoes.check(found, change, id)
            add_step(change, step, self._services.limits.retention)
            if not starting:
                await store.commit(change)
                return Skip(for_the_model(step.request))
            await self._commit_start(key, change)
            self._started.add(key)
            return Start(_approval(request))

        # One at a time, so that a start which is taken back can only be this one.
        async with self._starting[key]:
            try:
                return await retry_on_conflict(attempt)
            except (PausedError, vetoes.UnjudgedError):
                if not inner_calls.is_inner(known.ask):
                    raise
        await self.not_run(key, CANNOT_WAIT)
        return Skip(f"Not run. {CANNOT_WAIT}")

    async def _commit_start(self, key: str, change: Change) -> None:
        """If this raises, the tool has not run, and the request stays approved where it can."""
        store = self._services.store
        # Asked first, so that a crash while the replicas are away finds nothing "running".
        await store.probe_replicas()
        try:
            # The very same change, so that its receipt tells a lost reply from a rival's start.
            await retry_while_down(lambda: store.commit(change), START_PATIENCE)
        except StoreUnavailableError:
            await self._apply(key, execution.undo_start, fenced=True)
            raise

    async def finish(self, key: str, *, result: JsonValue, summary: str, failed: bool) -> None:
        # Not fenced: the attempt that ran the tool knows best, even if it has lost its lease.
        kept = Result(id=self._requests[key].id, value=json.dumps(result))
        shown = self._shown(summary)

        def rule(step: Step) -> Step:
            recorded = step.request.status in (Status.DONE, Status.FAILED)
            if key not in self._started or (recorded and not step.request.marked_by):
                return step
            return execution.finish(step, shown, failed=failed).also_save(kept)

        await self._apply(key, rule)

    async def lose(self, key: str, cause: str) -> None:
        await self._apply(key, lambda step: execution.mark_unknown(step, self._shown(cause)))

    async def not_run(self, key: str, cause: str) -> None:
        def rule(step: Step) -> Step:
            status = step.request.status
            if status is Status.APPROVED or (status is Status.RUNNING and key in self._started):
                return execution.not_run(step, self._shown(cause))
            return execution.mark_unknown(step, INTERRUPTED)  # An earlier attempt may have run it.

        # An attempt that lost its lease knows nothing about a start that was not its own.
        await self._apply(key, rule, fenced=key not in self._started)

    async def release(self, key: str) -> None:
        if key in self._started:
            self._started.remove(key)
            await self._apply(key, execution.undo_start, fenced=True)

    def _shown(self, text: str) -> str:
        return scrub_and_clip(text, execution.OUTCOME_LENGTH, self._secrets)

    async def _apply(self, key: str, rule: Callable[[Step], Step], *, fenced: bool = False) -> None:
        """While the lease holds, nobody else can have started the tool."""

        async def attempt() -> None:
            found = await self._services.store.load((Request, self._requests[key].id))
            for request in found.all(Request):
                step = rule(Step.of(request, found.now))
                if step.events:
                    change = Change(lease=self._lease if fenced else None)
                    add_step(change, step, self._services.limits.retention)
                    await self._services.store.commit(change)

        if key in self._requests:
            await retry_while_down(lambda: retry_on_conflict(attempt), FINISH_PATIENCE)


def _approval(request: Request) -> Arguments:
    decision = request.decision
    return {
        "request": request.id,
        "requester": request.requester,
        "requesters": list(request.requesters),
        "approvers": list(decision.by) if decision else [],
        "how": decision.how if decision else None,
        "idempotency_key": f"nodgate-{request.id}-{int(request.opened_at.timestamp())}",
    }

"""Taking up a changed policy while the bot runs, if start-up would accept it."""

import asyncio
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

import structlog

from bot import usercode
from bot.loops import alongside
from bot.policy import functions
from bot.policy.errors import PolicyError
from bot.policy.file_watch import FileWatch, is_open_for_writing
from bot.policy.hashes import digest_of
from bot.policy.loader import load_policy
from bot.policy.model import Policy
from bot.policy.tool_checks import check_tools
from bot.requests import policy_versions
from bot.rules.roster import LookupFailedError
from handlers.slack.context import SlackContext
from handlers.slack.directory import SlackDirectory
from nodgate.server import startup
from store.errors import NodgateError, StoreUnavailableError
from store.findings import Finding

log = structlog.get_logger()
RETRY_AFTER = timedelta(minutes=1)
"""When refused files are read again, since the fault may lie outside them, and pass."""


class Reloader:
    """Watches the policy and its functions' files. `findings` are those of start-up."""

    def __init__(self, context: SlackContext, agent: str, findings: list[Finding]) -> None:
        self._context, self._services = context, context.services
        self._agent_file = usercode.in_use(Path(agent.rpartition(":")[0]))
        self._gone = startup.gone_in(findings)
        self._watch = FileWatch(_files(self._services.policy), context.store.clock())
        self._is_asked = self._is_open = False
        self._retry_at: datetime | None = None
        """Set while the files stand refused."""
        self._reports: list[Callable[[], Awaitable[None]]] = []
        """What Redis and the admins have yet to hear, in order."""
        self._report_in_force()

    def reload_now(self) -> None:
        """Read the files at the next look, changed or not, and without waiting for quiet."""
        self._is_asked = True

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        await self._send_reports()
        async with alongside(self._keep_watching()):
            yield

    async def _keep_watching(self) -> None:
        while True:
            await asyncio.sleep(self._services.limits.tick.total_seconds())
            try:
                await self._look()
            except TimeoutError:
                log.warning("policy.slow_to_read")  # The next look tries again.
            except StoreUnavailableError:
                log.warning("policy.waits_for_redis")
            except Exception as error:
                log.exception("policy.reload_failed")
                self._refuse(f"{self._services.policy.path}: {usercode.describe(error)}")
            await self._send_reports()

    async def _look(self) -> None:
        watch, clock, path = self._watch, self._context.store.clock, self._services.policy.path
        watch.has_changed(clock())
        is_unread = not watch.is_handled or (self._retry_at and clock() >= self._retry_at)
        is_due = self._is_asked or (watch.is_quiet(clock()) and is_unread)
        if not (path and is_due):
            return
        try:
            policy = await usercode.call(load_policy, path)
            watch.follow(_files(policy), clock())
            if not await self._are_files_whole():
                return
            findings, files = await self._vet(policy)
        except StoreUnavailableError:
            raise
        except NodgateError as error:
            if await self._are_files_whole():
                self._refuse(str(error))
            return
        if not watch.has_changed(clock()):
            self._take_up(policy, findings, files)

    async def _are_files_whole(self) -> bool:
        watch, clock = self._watch, self._context.store.clock
        was_open = self._is_open
        self._is_open = await usercode.call(is_open_for_writing, watch.paths)
        if self._is_open and not was_open:
            log.warning("policy.still_being_written")
        if watch.has_changed(clock()) or self._is_open:
            return False
        return self._is_asked or watch.is_quiet(clock())

    async def _vet(self, policy: Policy) -> tuple[list[Finding], list[usercode.UserFile]]:
        """Make start-up's checks, and raise NodgateError for what it would refuse."""
        runner, store = self._services.runner, self._context.store
        check_tools(policy, runner.tools, more_tools=runner.more_tools)
        known = self._services.policy.principals()
        findings = await startup.people_findings(
            {who: where for who, where in policy.principals().items() if who not in known},
            SlackDirectory(self._context.slack, store.clock),  # A cache would lack a new group.
            excused=startup.addresses_in(policy),
        )
        startup.raise_or_warn(findings)
        try:
            run = partial(functions.run_changed_files, keep=self._agent_file)
            return findings, await usercode.call(run, policy)
        except TimeoutError as error:
            raise PolicyError(
                f"{policy.path}: the files of its functions take too long to load. "
                "Move slow work into the functions."
            ) from error

    def _take_up(
        self, policy: Policy, findings: list[Finding], files: list[usercode.UserFile]
    ) -> None:
        """Swap the policy and its functions in one step, with no await between them."""
        before, was_asked = self._services.policy, self._is_asked
        for file in files:
            usercode.put_in_use(file)
        policy = replace(policy, secret=before.secret)
        policy = self._services.live.current = functions.with_file_hashes(policy)
        self._watch.is_handled, self._is_asked = True, False
        still_named = {who: why for who, why in self._gone.items() if who in policy.principals()}
        self._gone = still_named | startup.gone_in(findings)
        if was_asked or policy.version != before.version:
            log.info("policy.reloaded", version=policy.version, previous=before.version)
        if policy.version != before.version or self._retry_at:
            self._report_in_force()

    def _refuse(self, problem: str) -> None:
        is_known = self._retry_at and self._watch.is_handled and not self._is_asked
        self._watch.is_handled, self._is_asked = True, False
        self._retry_at = self._context.store.clock() + RETRY_AFTER
        if is_known:
            return
        log.error("policy.not_reloaded", problem=problem, version=self._services.policy.version)
        # By content, since replicas may keep the same files in different folders.
        files = digest_of(
            [functions.sha256_of(Path(self._services.policy.path or "")), _cause(problem)]
        )
        self._reports.append(
            partial(policy_versions.report_refusal, self._services, files, problem)
        )

    def _report_in_force(self) -> None:
        self._retry_at = None
        self._reports += [
            partial(self._record, self._services.policy),
            partial(policy_versions.report_gone, self._services, self._gone),
        ]

    async def _record(self, policy: Policy) -> None:
        await policy_versions.record_version(self._context.store, policy)
        self._services.live.recorded = policy.version

    async def _send_reports(self) -> None:
        """Send what can be sent. The rest waits until Redis and Slack answer again."""
        while self._reports:
            try:
                await self._reports[0]()
            except (NodgateError, LookupFailedError):
                return
            except Exception:
                log.exception("policy.report_failed")
            del self._reports[0]


def _files(policy: Policy) -> list[Path]:
    return [policy.path, *functions.function_files(policy)] if policy.path else []


def _cause(problem: str) -> str:
    """A problem without the folders of the files that it names."""
    return " ".join(word.rpartition(os.sep)[2] for word in problem.split())

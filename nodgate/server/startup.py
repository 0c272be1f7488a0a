"""Opening each part of the bot, and refusing to go on with one that would not work."""

import asyncio
import difflib
from collections.abc import AsyncIterator, Collection
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import aiohttp
import structlog

from bot import usercode
from bot.policy.model import Policy
from bot.policy.rule import Places
from bot.requests import policy_versions
from bot.rules.roster import LookupFailedError
from bot.upgrades import ran_without_policy_state
from handlers.slack.client import SlackBusyError, SlackClient, SlackRefusedError
from handlers.slack.directory import SlackDirectory
from nodgate.manifest import SCOPES
from nodgate.settings import Settings
from store.database import Store
from store.errors import NodgateError
from store.findings import Finding
from store.records.terms import CALL_PREFIX
from store.redis import commands
from store.redis.connection import Connection
from store.redis.embedded import embedded

log = structlog.get_logger()
DATA_FOLDER = Path(".nodgate")
LOOK_UP_PATIENCE = timedelta(seconds=30)
"""How long in all a policy's people may wait for their turns under Slack's limits."""
SLACK_TIME = timedelta(seconds=15)


@asynccontextmanager
async def open_store(settings: Settings, *, to_serve: bool = False) -> AsyncIterator[Store]:
    """With `to_serve`, first try every command that the bot needs."""
    async with AsyncExitStack() as stack:
        url = settings.redis_url or await stack.enter_async_context(embedded(DATA_FOLDER))
        connection = Connection.to(url)
        stack.push_async_callback(connection.close)
        store = Store(connection, settings.nodgate_namespace, settings.nodgate_retention)
        if to_serve:
            await commands.require_all(connection, store.prefix)
        await store.open()
        yield store


def open_existing_store(settings: Settings) -> AbstractAsyncContextManager[Store]:
    """For commands that only make sense on a bot's data, and should not start an empty Redis."""
    if not settings.redis_url and not DATA_FOLDER.is_dir():
        raise NodgateError("No data here: set REDIS_URL, or go to the folder where the bot runs.")
    return open_store(settings)


@asynccontextmanager
async def open_slack(settings: Settings, store: Store) -> AsyncIterator[SlackClient]:
    timeout = aiohttp.ClientTimeout(total=SLACK_TIME.total_seconds())
    # No limit on connections: the lanes bound them, and a modal must not queue behind posts.
    async with aiohttp.ClientSession(
        timeout=timeout, connector=aiohttp.TCPConnector(limit=0)
    ) as http:
        slack = SlackClient(
            store,
            http,
            token=settings.slack_bot_token,
            api_url=settings.slack_api_url,
            paced=settings.nodgate_slack_limits == "on",
        )
        await slack.sign_in()
        yield slack


def function_findings(policy: Policy) -> list[Finding]:
    findings = []
    for target, where in policy.functions().items():
        try:
            if not callable(usercode.load(target, policy.folder)):
                raise NodgateError(f"{target} is not a function.")
        except NodgateError as error:
            findings.append(Finding(f"{where}: {error}", fatal=True))
    return findings


@dataclass(frozen=True)
class Gone(Finding):
    """The policy names a person or a group that is deactivated, deleted or unknown."""

    principal: str = ""


def gone_in(findings: list[Finding]) -> dict[str, str]:
    """The problem of each principal who is gone."""
    return {one.principal: one.problem for one in findings if isinstance(one, Gone)}


def addresses_in(policy: Policy) -> set[str]:
    """Its e-mail addresses, except that of a sole admin, without whom nobody could be told."""
    named = {who for who in policy.principals() if "@" in who[1:]}
    return named - set(policy.admins) if len(policy.admins) == 1 else named


async def may_be_gone(policy: Policy, store: Store) -> set[str]:
    """Those whose absence from Slack must not stop a start, since it need not be a slip.

    Slack answers alike for a mistyped address and a deactivated account. A group that is unknown
    is a slip if it is new to the policy; otherwise it was deleted.
    """
    if await ran_without_policy_state(store):
        return set(policy.principals())
    return addresses_in(policy) | set((await policy_versions.load_state(store)).principals)


async def slack_findings(
    policy: Policy, slack: SlackClient, directory: SlackDirectory, *, excused: Collection[str] = ()
) -> list[Finding]:
    findings = []
    if missing := sorted(filter(slack.identity.lacks, SCOPES)):
        problem = f"The Slack app lacks the scopes {', '.join(missing)}; add them and reinstall it."
        findings.append(Finding(problem, fatal="chat:write" in missing or "users:read" in missing))
    findings += await people_findings(policy.principals(), directory, excused=excused)
    return findings + await _lone_approver(policy, directory)


async def _lone_approver(policy: Policy, directory: SlackDirectory) -> list[Finding]:
    """Warn someone who tries the bot alone that their own requests would get stuck."""
    asking = [terms for terms in policy.outlines() if terms.stages]
    named = {who for terms in asking for stage in terms.stages for who in stage.principals}
    if any(who.startswith(CALL_PREFIX) for who in named) or all(
        terms.self_approval is True for terms in asking
    ):
        return []
    try:
        people = await directory.everyone({*named, *policy.admins})
    except LookupFailedError:
        return []
    problem = (
        "Only one person can approve, so nobody can approve what they ask for themselves. To try "
        "the bot alone, set self_approval: true under defaults; otherwise add an approver."
    )
    return [Finding(problem)] if len(people) == 1 else []


async def people_findings(
    principals: Places, directory: SlackDirectory, *, excused: Collection[str]
) -> list[Finding]:
    """Look each principal up. One whom Slack does not know is fatal, unless `excused`."""
    findings: list[Finding] = []
    waiting, patience = list(principals.items()), LOOK_UP_PATIENCE
    while waiting:
        principal, where = waiting[0]
        try:
            findings += await _findings_on(principal, where, directory, excused)
        except LookupFailedError as error:
            # A policy may name more people than go in one burst.
            if isinstance(busy := error.__cause__, SlackBusyError) and busy.wait <= patience:
                patience -= busy.wait
                await asyncio.sleep(busy.wait.total_seconds())
                continue
            lasting = isinstance(error.__cause__, SlackRefusedError)
            advice = "; name people by their user IDs instead." if lasting else "."
            problem = f"{where}: cannot look up {principal}. {error}{advice}"
            findings.append(Finding(problem, lasting))
        del waiting[0]
    return findings


async def _findings_on(
    principal: str, where: str, directory: SlackDirectory, excused: Collection[str]
) -> list[Finding]:
    if not await directory.exists(principal):
        problem = f"{where}: Slack knows no {principal}. {await _advice(principal, directory)}"
        return [Gone(problem, principal not in excused, principal)]
    people = await directory.everyone([principal])
    if principal.startswith(("@", "S")):
        return [] if people else [Finding(f"{where}: {principal} is empty; add people to it.")]
    if (person := await directory.person(people.pop())) and person.active:
        return []
    return [Gone(f"{where}: {principal} is deactivated; name someone else.", principal=principal)]


async def _advice(principal: str, directory: SlackDirectory) -> str:
    if "@" not in principal:
        return "Copy the ID from the person's profile, or from the user group, in this workspace."
    if not principal.startswith("@"):
        return (
            "If they have left, name someone else. Otherwise use the e-mail address in the "
            "person's Slack profile, or their user ID."
        )
    if close := difflib.get_close_matches(principal.lower(), await directory.handles(), n=1):
        return f"Did you mean {close[0]}?"
    return (
        "A name with @ must be a user group, and not a deleted one; name a person by e-mail "
        "address or user ID."
    )


def raise_or_warn(findings: list[Finding]) -> None:
    for finding in findings:
        if finding.fatal:
            raise NodgateError(finding.problem)
    for finding in findings:
        log.warning("startup.warning", problem=finding.problem)

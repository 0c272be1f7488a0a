"""`nodgate check`: everything that `run` would refuse, and what would go wrong only later."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from bot.framework import Inspection, inspect_agent
from bot.policy.loader import load_policy
from bot.policy.model import Policy
from bot.policy.tool_checks import check_tools
from bot.rules import escalation
from bot.rules.roster import LookupFailedError
from bot.text.changes import counted
from bot.text.durations import format_duration
from handlers.slack.client import SlackClient, SlackError
from handlers.slack.directory import SlackDirectory
from nodgate import logs
from nodgate.commands.check_live import check_live
from nodgate.commands.explain import imagined
from nodgate.commands.findings import Report
from nodgate.commands.offline_agent import load_without_model
from nodgate.manifest import OPTIONAL_SCOPES
from nodgate.server import environment, startup
from nodgate.settings import MissingModelError, Settings
from store.database import Store
from store.errors import NodgateError
from store.findings import Finding
from store.records.requests import Request, Status
from store.records.terms import CALL_PREFIX
from store.redis import durability


def run_checks(settings: Settings, *, offline: bool = False, live: timedelta | None = None) -> bool:
    """Print every finding, and return whether none is an error.

    `offline` leaves out all that needs Slack, Redis or a model's key. With `live`, a round trip
    follows if all else is well, and waits that long for a person.
    """
    logs.configure("error")
    report, target, policy = Report(), None, None
    report.add(*environment.findings(settings))
    with report.trying():
        policy = load_policy(settings.nodgate_policy)
        report.ok(f"Policy: {settings.nodgate_policy}, {counted(len(policy.rules), 'rule')}")
        report.add(*startup.function_findings(policy), *_unreachable_rungs(policy))
        report.add(*environment.caller_findings(settings, policy))
    with report.trying():
        if policy:
            target = (
                _offline_agent(report, settings, policy) if offline else settings.agent_for(policy)
            )
        if policy and not settings.wants_agent(policy):
            check_tools(policy, {}, more_tools=False)
            report.ok("No agent: only the API is served")
    asyncio.run(_check(report, settings, target, policy, offline=offline))
    if live and policy and not report.errors:
        with report.trying():
            asyncio.run(check_live(report, settings, target, policy, live))
    print(f"\n{counted(report.errors, 'error')}, {counted(report.warnings, 'warning')}")
    return not report.errors


def _offline_agent(report: Report, settings: Settings, policy: Policy) -> object:
    """Load the agent if it can be had here. A policy may live in a repository of its own."""
    if not settings.wants_agent(policy):
        return None
    unchecked = "so the policy's tools and arguments are not checked"
    if "nodgate_agent" not in settings.model_fields_set and not Path("agent.py").exists():
        report.add(Finding(f"There is no agent.py, {unchecked}; name your agent."))
        return None
    try:
        return load_without_model(settings)
    except MissingModelError as error:
        report.add(Finding(f"The agent does not load, {unchecked}. {error}"))
        return None


async def _check(
    report: Report, settings: Settings, target: object, policy: Policy | None, *, offline: bool
) -> None:
    agent = None
    with report.trying():
        if target is not None:
            agent = await inspect_agent(target)
            _check_agent(report, agent, policy)
    # In the wrong folder, a new .nodgate/ would make `pending` say that nothing waits.
    if offline or not (settings.redis_url or settings.nodgate_policy.exists()):
        return
    with report.trying():
        async with startup.open_store(settings, to_serve=True) as store:
            report.ok("Redis answers, and takes every command that nodgate needs")
            report.add(*await durability.examine(store.connection))
            if agent:
                report.add(*await _orphans(store, agent))
            await _check_slack(report, settings, store, policy)


async def _check_slack(
    report: Report, settings: Settings, store: Store, policy: Policy | None
) -> None:
    settings.require_slack()
    if not settings.nodgate_signing_key:
        problem = (
            "NODGATE_SIGNING_KEY is not set, so the bot token signs the audit trail, receipts and "
            "workflows' checkpoints, and reinstalling the app may replace it. Set the key to a "
            "long random text. If the bot has run before, put the token in NODGATE_OLD_KEYS."
        )
        report.add(Finding(problem))
    async with startup.open_slack(settings, store) as slack:
        report.ok(f"Slack: signed in to {slack.identity.url}")
        for scope, what in OPTIONAL_SCOPES.items():
            if slack.identity.lacks(scope):
                report.note(f"The optional scope {scope} {what}; add it and reinstall the app.")
        if policy:
            directory = SlackDirectory(slack, store.clock)
            report.add(*await startup.slack_findings(policy, slack, directory))
            report.add(*await _closed_channels(policy, slack))
            with suppress(LookupFailedError):  # It is among the findings above.
                report.add(*await _unreachable_quorums(policy, directory))
        if settings.slack_app_token:
            try:
                await slack.call_now("apps.connections.open", app_token=settings.slack_app_token)
            except SlackError as error:
                advice = "make an app-level token with connections:write, and turn Socket Mode on"
                raise NodgateError(f"SLACK_APP_TOKEN failed ({error.code}); {advice}.") from error


async def _closed_channels(policy: Policy, slack: SlackClient) -> list[Finding]:
    findings = []
    for channel, where in policy.channels().items():
        try:
            # Like a post, this needs membership, which conversations.info does not.
            await slack.call("conversations.history", channel=channel, limit=1)
        except SlackError as error:
            if error.code in ("channel_not_found", "not_in_channel"):
                problem = f"cards cannot be posted in {channel} ({error.code})"
                advice = "check the ID, and invite the bot there"
            else:
                problem, advice = f"cannot look at {channel} ({error.code})", "check it in Slack"
            findings.append(Finding(f"{where}: {problem}; {advice}."))
    return findings


async def _unreachable_quorums(policy: Policy, directory: SlackDirectory) -> list[Finding]:
    """Loading the policy counts only people who are listed one by one; this counts groups too."""
    findings = []
    for terms in policy.outlines():
        for stage in terms.stages:
            named = terms.who_may_answer(stage)
            if stage.quorum == 1 or any(each.startswith(CALL_PREFIX) for each in named):
                continue
            if (people := len(await directory.everyone(named))) < stage.quorum:
                problem = f"Under {terms.rule}, {stage.quorum} must approve, but only {people} can"
                advice = "lower the quorum, or add approvers"
                findings.append(Finding(f"{problem} answer; {advice}."))
    return findings


def _check_agent(report: Report, agent: Inspection, policy: Policy | None) -> None:
    if agent.self_test:
        problem = f"agent-framework-core {agent.framework} fails a scripted pause and resume"
        report.add(Finding(f"{problem} ({agent.self_test}); pin a tested version.", fatal=True))
    else:
        report.ok(f"agent-framework-core {agent.framework} pauses and resumes")
    gated = [name for name, tool in agent.tools.items() if tool.gated]
    ungated = [name for name in agent.tools if name not in gated]
    report.ok(f"Tools that need approval: {', '.join(gated) or 'none'}")
    report.ok(f"Tools that run unasked: {', '.join(ungated) or 'none'}")
    if not gated and not agent.more_tools and not (policy and policy.api_tools):
        report.add(Finding('No tool needs approval; give some approval_mode="always_require".'))
    if agent.binding_disabled:
        problem = (
            "The client sets disable_approval_response_binding, which `run` refuses; remove it."
        )
        report.add(Finding(problem, fatal=True))
    for name, tools in agent.sub_agents.items():
        problem = (
            f"The sub-agent {name} has gated tools ({', '.join(tools)}) that nobody can be asked"
        )
        report.add(Finding(f"{problem} about; use a Workflow, or give it auto_approval_rules."))
    if not policy:
        return
    expiries = [terms.expire or timedelta.max for terms in policy.outlines() if terms.stages]
    if agent.policy_ttl and any(agent.policy_ttl < expiry for expiry in expiries):
        problem = f"A policy middleware forgets requests after {format_duration(agent.policy_ttl)},"
        report.add(Finding(f"{problem} before they expire; give it pending_approval_ttl=None."))
    check_tools(policy, agent.tools, more_tools=agent.more_tools)


def _unreachable_rungs(policy: Policy) -> Iterator[Finding]:
    for terms in policy.outlines():
        request = imagined(terms, datetime.now(UTC))
        for number, stage in enumerate(terms.stages):
            reached = escalation.rungs(request.routed(stage=number))
            for rung in stage.ladder:
                if rung not in reached:
                    yield Finding(
                        f"Under {terms.rule}, a request expires before its rung after "
                        f"{format_duration(rung.after)} ({', '.join(rung.to)}); give that rule "
                        "an `escalate` of its own, or a longer `expire`."
                    )


async def _orphans(store: Store, agent: Inspection) -> list[Finding]:
    waiting = defaultdict(list)
    async for request in store.scan(Request, Status.PENDING, Status.APPROVED):
        if (
            request.thread
            and request.ask.kind == "approval"
            and request.ask.tool not in agent.tools
        ):
            waiting[request.ask.tool].append(request.id)
    return [
        Finding(
            f"{len(ids)} waiting requests ({', '.join(ids[:5])}) are for {tool}, which this agent "
            "does not list, so they would end as not run; keep the tool, or cancel them.",
            fatal=not agent.more_tools,
        )
        for tool, ids in waiting.items()
    ]

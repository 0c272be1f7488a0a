"""`nodgate test`: running cases against the policy. No `call:` or `preview:` function is run."""

import asyncio
from datetime import UTC, datetime
from pathlib import Path

from bot.policy import callers
from bot.policy.cases import Case, load_cases
from bot.policy.describers.searches import with_nothing_found
from bot.policy.loader import load_policy
from bot.policy.model import Policy
from nodgate import logs
from nodgate.commands.offline_agent import Tools, open_tools
from nodgate.commands.terminal import printable
from nodgate.settings import Settings
from store.errors import NodgateError
from store.records.asks import Ask
from store.records.calls import Call
from store.records.facts import USUAL_ROLES


def run_cases(settings: Settings, file: Path) -> bool:
    """Print each difference and the rules that no case reached. Returns whether all passed."""
    logs.configure("error")
    return asyncio.run(_run(settings, load_policy(settings.nodgate_policy), load_cases(file)))


async def _run(settings: Settings, policy: Policy, cases: list[Case]) -> bool:
    async with open_tools(settings, policy) as tools:
        if tools.problem:
            print(tools.problem)
            print("Without the agent, tools' names are unchecked and no defaults apply.\n")
        results = [_judge(case, tools) for case in cases]
    for case, (_, differences) in zip(cases, results, strict=True):
        for difference in differences:
            print(printable(f"FAIL  {case.where}: {case.name or case.tool}: {difference}"))
        if not case.now and policy.clocks(case.tool):
            print(printable(f"note  {case.where}: a rule for it reads the time, so give it a now."))
    reached = {rule for rule, _ in results}
    for rule in policy.rules:
        if rule.asking.rule not in reached:
            where = next(iter(rule.tools.values()))
            print(printable(f"note  {where}: no case reaches {rule.asking.rule}."))
    failed = sum(bool(differences) for _, differences in results)
    print(f"{len(cases) - failed} passed, {failed} failed")
    return not failed


def _judge(case: Case, tools: Tools) -> tuple[str | None, list[str]]:
    """Find the rule that decides the case, and how its terms differ from what is expected."""
    try:
        arguments = tools.as_it_would_run(case.tool, case.arguments)
    except NodgateError as error:
        return None, [" ".join(str(error).split())]
    if arguments is None:
        is_expected = case.action == "allow" and case.rule is None
        return None, [] if is_expected else ["it runs without approval, so no rule sees it."]
    is_agents = tools.runner and case.tool in tools.runner.tools
    roles = None if is_agents else USUAL_ROLES.get(case.tool)
    requester = case.requesters[-1] if case.requesters else None
    call = Call(
        ask=Ask(tool=case.tool, arguments=arguments, roles=roles, workspace=case.workspace),
        at=case.now or datetime.now(UTC),
        caller=callers.imagined(tools.policy.callers, case.caller, requester, case.job),
        requester=requester,
        earlier=case.requesters[:-1],
        channel=case.channel,
    )
    terms = tools.policy.decide(with_nothing_found(call) if roles else call)
    return terms.rule, case.differences(terms)

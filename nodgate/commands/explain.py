"""What the policy would do with a call. No `call:` or `preview:` function is run."""

import asyncio
import json
import re
import sys
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from bot.policy import callers
from bot.policy.describers.plain import plain_facts, plain_parts
from bot.policy.loader import load_policy
from bot.policy.model import Policy
from bot.rules import escalation, opening, working_hours
from bot.rules.roster import is_user_id
from bot.text.characters import visible
from bot.text.charges import in_words, why_over
from bot.text.dates import read_instant
from bot.text.durations import format_duration
from nodgate import logs
from nodgate.commands.agent_events import request_fields
from nodgate.commands.explain_events import decide_here, print_events
from nodgate.commands.explain_ways import ways
from nodgate.commands.offline_agent import UNCHECKED, open_tools
from nodgate.commands.terminal import print_table, read_arguments
from nodgate.settings import Settings
from store.errors import NodgateError
from store.records.agent_tools import ROLES
from store.records.asks import Arguments, Ask
from store.records.base import Place
from store.records.calls import JOB, Call
from store.records.requests import Origin, Request, Ruling
from store.records.terms import Terms


def print_explanation(
    settings: Settings,
    tool: str | Path,
    args: str,
    requester: str,
    channel: str,
    *,
    at: str = "",
    caller: str = "",
    job: Sequence[str] = (),
    as_json: bool = False,
) -> None:
    """Explain a call of a tool, or each call in a file of hook events."""
    logs.configure("error")
    if requester and not is_user_id(requester):
        raise NodgateError("--requester must be a user ID, like U024BE7LH, as conditions see it.")
    if channel and not re.fullmatch(r"[CDG][A-Z0-9]+", channel):
        raise NodgateError(
            "--channel must be a channel's ID, like C024BE91L, as conditions see it."
        )
    now = read_instant(at) if at else datetime.now(UTC)
    policy = load_policy(settings.nodgate_policy)
    through = callers.imagined(policy.callers, caller, requester or None, _job(job, caller))
    call = Call(
        ask=Ask(tool=""), at=now, requester=requester or None, channel=channel, caller=through
    )
    if isinstance(tool, Path):
        print_events(policy, tool, call, as_json=as_json)
        return
    given = read_arguments(args)
    arguments, problem = asyncio.run(_as_they_would_run(settings, policy, tool, given))
    if problem:
        print(f"{problem}\n{UNCHECKED}\n", file=sys.stderr if as_json else sys.stdout)
    terms, more, has_agent = None, {}, not policy.is_api_tool(tool)
    if arguments is not None:
        ask = Ask(tool=tool, arguments=arguments)
        if policy.is_api_tool(tool) and tool in ROLES:  # As from a coding agent in this folder.
            ask = Ask(**request_fields({"tool_name": tool, "tool_input": arguments}, environ={}))
        call, terms = decide_here(policy, call.evolve(ask=ask))
        if call.facts:
            covers = [cover.text for cover in terms.covers]
            more = {"facts": plain_facts(call), "parts": plain_parts(terms), "covers": covers}
    listed = [*ways(imagined(terms, now), has_agent=has_agent)] if terms and terms.stages else []
    if as_json:
        more |= {"ways": [{"how": how, "text": text} for how, text in listed]} if listed else {}
        print(json.dumps(_as_json(tool, arguments, terms) | more, indent=2))
    elif terms:
        _print_terms(arguments, terms, now)
        if listed:
            print("\nEvery way to a yes:", *(f"- {text}" for _, text in listed), sep="\n")
    else:
        print(f"{tool} needs no approval, so the policy never sees it.")


def _print_terms(arguments: Arguments | None, terms: Terms, now: datetime) -> None:
    print(f"Arguments: {visible(json.dumps(arguments, ensure_ascii=False))}")
    print(f"Rule: {terms.rule}")
    for part in plain_parts(terms):
        print(visible("  {how} {text} ({rule}) {why}".format(**part).rstrip()))
    for charge in terms.over:
        print(visible(why_over(charge)))
    for charge in terms.charges:
        print(visible(f"That is while its limit has room: {in_words(charge)}."))
    if terms.action != "ask":
        print("Allowed at once." if terms.action == "allow" else f"Denied. {terms.reason}")
        return
    request = imagined(terms, now)
    for number, stage in enumerate(terms.stages):
        after = ", counted from when the stage before is approved" if number else ""
        print(f"\nStage {number + 1} of {len(terms.stages)}: {stage.quorum} must approve{after}\n")
        print_table((), _timeline(request.routed(stage=number)))
    print(*_other_terms(request), sep="\n")


def imagined(terms: Terms, now: datetime) -> Request:
    """A request opened now under these terms."""
    evaluation = opening.Evaluation(Call(ask=Ask(tool=""), at=now), Ruling(terms=terms))
    return opening.draft("", evaluation, Origin(place=Place(channel="")), now).request


def _job(pairs: Sequence[str], caller: str) -> dict[str, str]:
    job = dict(pair.partition("=")[::2] for pair in pairs)
    if job and not (caller and job.keys() <= {*JOB} and all(job.values())):
        raise NodgateError(f"--job needs --caller, and NAME=VALUE with one of {', '.join(JOB)}.")
    return job


async def _as_they_would_run(
    settings: Settings, policy: Policy, tool: str, given: Arguments
) -> tuple[Arguments | None, str]:
    """Fill in defaults; None if the tool is not gated. Also says why the agent did not load."""
    if policy.is_api_tool(tool):
        return given, ""
    async with open_tools(settings, policy) as tools:
        return tools.as_it_would_run(tool, given), tools.problem


def _as_json(tool: str, arguments: Arguments | None, terms: Terms | None) -> dict[str, Any]:
    """Describe the terms. Lengths of time are in seconds, of working time where `hours` is set."""
    if not terms:
        return {"tool": tool, "gated": False, "action": "allow", "rule": None}
    described: dict[str, Any] = {"tool": tool, "gated": True, "arguments": arguments}
    described |= terms.model_dump(mode="json", include={"action", "rule", "reason", "policy"})
    described |= terms.model_dump(mode="json", include={"charges", "over"}, exclude_defaults=True)
    if terms.action != "ask":
        return described
    request = imagined(terms, datetime.now(UTC))
    stages = [
        stage.model_dump(mode="json", include={"approvers", "silent", "quorum"})
        | {
            "escalate": [
                {"after": _seconds(rung.after), "to": rung.to}
                for rung in escalation.rungs(request.routed(stage=number))
            ]
        }
        for number, stage in enumerate(terms.stages)
    ]
    plain = {"self_approval", "channel", "redact", "preview", "edit", "ping"}
    return {
        **described,
        "stages": stages,
        "strict": terms.is_strict,
        "remind": [_seconds(gap) for gap in terms.remind],
        "expire": _seconds(terms.expire),
        "grant": _seconds(terms.grant),
        "hours": terms.hours and terms.hours.zone,
        **terms.model_dump(mode="json", include=plain),
    }


def _seconds(length: timedelta | None) -> int | None:
    return None if length is None else round(length.total_seconds())


def _timeline(request: Request) -> Iterator[tuple[str, str]]:
    stage = request.current
    silent = f"; {', '.join(stage.silent)} may answer unasked" if stage.silent else ""
    yield "at once", f"ask {', '.join(stage.approvers)}{silent}"
    for rung in escalation.rungs(request):
        admins = " (the admins)" if rung.to == request.terms.admins else ""
        yield _when(request, rung.after), f"also ask {', '.join(rung.to)}{admins}"
    if not stage.reaches_admins:
        left = "deny, cancel or chase" if request.terms.is_strict else "override"
        yield "never", f"ask anyone else; the admins can only {left}"


def _when(request: Request, after: timedelta) -> str:
    if not (working := request.terms.hours):
        return f"after {format_duration(after)}"
    at = working_hours.after(request.opened_at, after, working)
    return f"after {after / timedelta(hours=1):g} working hours (from now: {at:%a %d %b %H:%M} UTC)"


def _other_terms(request: Request) -> Iterator[str]:
    terms = request.terms
    if terms.remind:
        clock = working_hours.clock_of(terms.hours)
        first = "".join(f"after {format_duration(gap, clock)}, then " for gap in terms.remind[:-1])
        yield f"Reminders come {first}every {format_duration(terms.remind[-1], clock)}."
    yield f"It expires {_when(request, terms.expire)}." if terms.expire else "It never expires."
    counts = "counts" if terms.self_approval is True else "does not count"
    yield f"The requester's own approval {counts}."
    if terms.self_approval == "earlier":
        yield "Those who instructed the agent before the requester may approve."
    if terms.channel:
        yield f"The card goes to {terms.channel}."
    if terms.redact:
        yield f"Masked: {', '.join(terms.redact)}."
    if terms.preview:
        yield f"The card shows facts from {' and '.join([terms.preview, *terms.other_previews])}."
    if terms.edit:
        yield "Approvers may edit the arguments."
    if terms.grant:
        yield f"Approvers may approve for {format_duration(terms.grant)} in the thread."
    if terms.covers:
        yield visible(f"That covers: {', '.join(cover.text for cover in terms.covers)}")

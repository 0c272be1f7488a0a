"""Pausing: an admin keeps some or all gated tools from starting, while people can still decide.

An approved request stays approved until the pause ends or its deadline passes.
"""

import asyncio
from datetime import datetime
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

from bot.directory import NotCachedError
from bot.requests.judging import Judging, Verdict
from bot.requests.vetoes import HeldError, Hold
from bot.rules.step import Refusal
from bot.services import Services
from bot.text import pauses
from bot.text.redaction import scrub
from store.change import Change
from store.database import Store
from store.records.actions import PauseAction
from store.records.agent_tools import ROLES
from store.records.entries import RecheckIndex
from store.records.notes import note
from store.records.outbox import Offer, PostEphemeral
from store.records.pause import Pause, Paused
from store.records.requests import Status
from store.records.vetoes import EVERYTHING, PendingVeto
from store.snapshot import LOSS, PAUSE

NOTHING_TO_NARROW = "That pause has ended, or was narrowed already."
NO_SUCH_TOOL = "Give only tools that the policy knows, like: deploy, refund"
_DOUBT = " I could not tell whether you had named tools, so all are paused."
_NARROW = Offer(label="Pause only some…", action="form_pause", subject="")


async def pause(judging: Judging, action: PauseAction) -> Verdict:
    wanted = await _read(judging, action)
    found = await judging.services.store.load(PAUSE, (PendingVeto, EVERYTHING))
    mark = found.get(PendingVeto, EVERYTHING)
    if action.tag and not (mark and action.tag in mark.tags):
        return Refusal(note("An admin resumed after you had paused. Pause again if you must."))
    record = found.pause.evolve(at=action.queued_at or found.now)
    if wider := next((one for one in record.in_force(found.now) if one.includes(wanted)), None):
        judging.change.save(record)
        return Refusal(pauses.notice(wider, "That is already paused: "))
    begin(judging.change, record, wanted, found.now)
    after = f" People can still decide.{pauses.advice(wanted)}"
    if not wanted.doubted:
        return pauses.notice(wanted, after=after)
    told = pauses.notice(wanted, after=after + _DOUBT)
    judging.change.push(
        PostEphemeral(user=action.by, note=told, offer=_NARROW, place=action.place, url=action.url)
    )
    return None


async def narrow(judging: Judging, action: PauseAction) -> Verdict:
    """Put a pause of some tools in the place of the admin's own doubtful one, with its end."""
    found = await judging.services.store.load(PAUSE)
    own = (one for one in found.pause.in_force(found.now) if one.by == action.by and one.doubted)
    if not (wide := next((one for one in own if ", ".join(one.doubted) == action.subject), None)):
        return Refusal(note(NOTHING_TO_NARROW))
    if not (tools := tools_in(judging.services, action.reason)):
        return Refusal(note(NO_SUCH_TOOL))
    _, reason = pauses.read_tools(wide.reason, lambda *_: True)
    new = wide.evolve(tools=tools, reason=reason, doubted=())
    record = found.pause.having(*(one for one in found.pause.pauses if one != wide), new)
    _end(judging.change, record, found.now, action.by, ())
    _audit_start(judging.change, new, found.now)
    return pauses.notice(new, "Narrowed: ")


def tools_in(services: Services, text: str) -> tuple[str, ...]:
    """The tools that a text lists, if it does nothing else."""
    tools, rest = pauses.read_tools(f"only {text}", partial(_is_tool, services))
    return () if rest else tools


def begin(change: Change, record: Pause, new: Paused, now: datetime) -> None:
    change.save(record.having(*(one for one in record.pauses if not new.includes(one)), new))
    change.push(RecheckIndex(index=Status.APPROVED, redraws=new.tools or ("*",)))
    _audit_start(change, new, now)


def _audit_start(change: Change, new: Paused, now: datetime) -> None:
    details = new.model_dump(mode="json", exclude={"by", "doubted"}, exclude_defaults=True)
    change.audit("bot.paused", now, new.by, **details)


async def _read(judging: Judging, action: PauseAction) -> Paused:
    services, now = judging.services, action.queued_at or judging.services.store.clock()
    tools, rest = pauses.read_tools(action.reason, partial(_is_tool, services))
    rest = rest if tools else pauses.without_everything(rest)
    doubted, after = pauses.read_tools("" if tools else scrub(rest), lambda *_: True)
    if not (pauses.has_end(after) or all(map(services.policy.is_api_tool, doubted))):
        doubted = ()
    timed = after if doubted else rest
    if pauses.needs_zone(timed):
        if judging.rosters.cached_only:  # Its veto holds every tool while the time is read.
            raise NotCachedError
        person = await services.directory.person(action.by)
        zone = person.zone if person else "UTC"
        until, reason = await asyncio.to_thread(pauses.read_end, timed, now=now, zone=zone)
    else:
        until, reason = pauses.read_end(timed, now=now, zone="UTC")
    reason = ": ".join(filter(None, (", ".join(doubted), reason))) if until else rest
    return Paused(by=action.by, tools=tools, until=until, reason=scrub(reason), doubted=doubted)


def _is_tool(services: Services, name: str, is_meant_as_one: bool) -> bool:
    """Under `api_tools: "*"` any word could be one, so there it must be meant or look so."""
    policy = services.policy
    known = [one.name for one in services.runner.tools.values() if one.gated]
    known += [*policy.api_tools, *(tool for rule in policy.rules for tool in rule.tools)]
    may_be_one = is_meant_as_one or name in ROLES or "_" in name
    return any(fnmatchcase(tool, name) for tool in known) or (
        may_be_one and (policy.is_api_tool(name) or policy.guards(name))
    )


async def resume(judging: Judging, action: PauseAction) -> Verdict:
    if action.reason.lower() == "limits":
        return await _resume_limits(judging, action)
    found = await judging.services.store.load(PAUSE, (PendingVeto, EVERYTHING))
    if action.queued_at and found.pause.at and action.queued_at < found.pause.at:
        return Refusal(note("Someone paused again after you had resumed. Resume once more."))
    mark, before = found.get(PendingVeto, EVERYTHING), found.pause.in_force(found.now)
    if mark and (action.queued_at or action.reason):
        raise HeldError(Hold.VETO)
    if mark:
        judging.change.delete(mark)  # This outranks the pauses that still wait to be judged.
    elif not before:
        return Refusal(note("Gated tools are not paused."))
    tools, rest = pauses.read_tools(action.reason, lambda *_: True)
    named = {tool for one in before for tool in one.tools}
    if rest or not named.issuperset(tools):
        text = "Nothing was resumed. Paused by name: {named}. To end every pause: $command resume"
        return Refusal(note(text, named=", ".join(sorted(named)) or "no tool"))
    left = [
        one.evolve(tools=others)
        for one in (before if tools else ())
        if (others := [tool for tool in one.tools if tool not in tools]) or not one.tools
    ]
    _end(judging.change, found.pause.having(*left), found.now, action.by, tools)
    if left:
        return pauses.notice(left[0], "Resumed, but ")
    return note("Resumed. What was approved meanwhile runs now.")


async def tick(store: Store, change: Change) -> None:
    """End the pauses whose time is over."""
    found = await store.load(PAUSE)
    record = found.pause.having(*found.pause.in_force(found.now))
    if ended := [one for one in found.pause.pauses if one not in record.pauses]:
        tools = [tool for one in ended for tool in one.tools]
        _end(change, record, found.now, None, tuple(tools if all(p.tools for p in ended) else ()))
    else:
        change.save(record)


def _end(
    change: Change, record: Pause, now: datetime, by: str | None, tools: tuple[str, ...]
) -> None:
    change.save(record)
    change.push(RecheckIndex(index=Status.APPROVED, redraws=tools or ("*",)))
    named: dict[str, Any] = {"tools": list(tools)} if tools else {}
    change.audit("bot.resumed", now, by, **named)


async def _resume_limits(judging: Judging, action: PauseAction) -> Verdict:
    """Accept the totals and the keys that Redis has, although it may have lost writes."""
    found = await judging.services.store.load(LOSS)
    if not found.loss.totals_before:
        return Refusal(note("No limit is closed by a loss of writes."))
    judging.change.save(found.loss.evolve(totals_before=None, keys_before=None))
    judging.change.audit("limits.resumed", found.now, action.by)
    return note("Limits and keys go on from what Redis has. What it lost is not counted.")

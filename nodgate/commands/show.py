"""Requests as tables or JSON, for a terminal. Only what a card may show is printed."""

import asyncio
import json
import os
import sys
from collections.abc import Awaitable, Callable
from datetime import datetime, timedelta
from typing import Any

from bot.audit.summary import actors, listed
from bot.policy.describers.shown import shown_facts
from bot.requests import attachments
from bot.requests.parked import drop as drop_parked
from bot.rules import titles
from bot.text.causes import outcome_of
from bot.text.durations import format_duration
from bot.text.redaction import shown_details
from handlers.views.blocks import Piece
from handlers.views.timeline import why_asked
from nodgate import logs
from nodgate.commands.names import look_up, with_name
from nodgate.commands.terminal import print_list, print_table, printable
from nodgate.server import startup
from nodgate.settings import load_settings
from store import audit, audit_index, lanes
from store.database import Store
from store.errors import NodgateError
from store.records.events import AuditEvent
from store.records.requests import Request, Status
from store.text import clip

_PEOPLE = ("requester", "requesters", "waiting_for", "away", "covered", "approvals", "decided_by")


def run(report: Callable[..., Awaitable[None]], **options: Any) -> None:
    settings = load_settings()
    logs.configure("warning")

    async def main() -> None:
        async with startup.open_existing_store(settings) as store:
            await report(store, **options)

    try:
        asyncio.run(main())
        sys.stdout.flush()
    except BrokenPipeError:  # As in `nodgate audit | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


async def pending(store: Store, *, as_json: bool) -> None:
    requests = store.scan(Request, Status.PENDING)
    if as_json:
        await print_list(_described(request) async for request in requests)
        return
    now = store.clock()
    rows = [
        (
            request.id,
            clip(titles.title(request), 60),
            request.requester or request.caller,
            clip(" ".join(request.routing.asked), 40),
            _span(request.opened_at, now),
            _span(now, request.deadline) if request.deadline else "never",
        )
        async for request in requests
    ]
    if rows:
        print_table(("ID", "Request", "From", "With", "Age", "Expires in"), rows)
    else:
        print("Nothing is pending.")


async def show(store: Store, *, id: str, as_json: bool) -> None:
    if not (request := await store.get(Request, id)):
        raise NodgateError(
            f"There is no request {id}; for a retired one: nodgate audit --request {id}"
        )
    described, history = _described(request), await audit.history(store, id)
    texts, names = await attachments.load(store, request), await _names(store, request, history)
    asked: list[dict[str, Any]] = [
        {"id": who, "name": names.get(who), "why": "".join(_as_text(one, names) for one in why)}
        for people, why in why_asked(request)
        for who in people
    ]
    if as_json:
        for attachment, text in zip(described["attachments"], texts, strict=True):
            attachment["text"] = text
        events = [
            event.model_dump(mode="json", include={"at", "event", "by", "details"})
            for event in history
        ]
        print(json.dumps(described | {"asked": asked, "names": names, "history": events}, indent=2))
        return
    for field in _PEOPLE:
        described[field] = _with_names(described[field], names)
    print_table((), [(name, _cell(value)) for name, value in described.items() if value])
    if asked:
        print_table(("Asked", "Why"), [(with_name(one["id"], names), one["why"]) for one in asked])
    lines = (_history_line(event, names) for event in history)
    print_table(("UTC", "Event", "By", "With", "Details"), lines)
    for attachment, text in zip(request.ask.attachments, texts, strict=True):
        print(printable(f"\n{attachment.name}:\n{text}"))


async def _names(store: Store, request: Request, history: list[AuditEvent]) -> dict[str, str]:
    """What the index says that its people were called at the time, and Slack that the rest are."""
    people = [*request.requesters, *request.routing.asked, *request.routing.covered]
    for event in history:
        people += actors(event)
        people += (who for name in ("with", "to", "away") for who in listed(event, name))
    for reason in request.routing.reasons:
        people += (*reason.people, reason.covering)
    openings = await audit_index.newest_openings(store, [request.id])
    entries = await audit_index.load(store, openings.values())
    return await look_up(store, people, next((one.names for one in entries.values()), {}))


def _with_names(value: Any, names: dict[str, str]) -> str:
    """One ID, several, or who stood in for whom."""
    if isinstance(value, dict):
        return ", ".join(
            f"{with_name(a, names)} for {with_name(b, names)}" for a, b in value.items()
        )
    ids = [value] if isinstance(value, str) else value or ()
    return ", ".join(with_name(id, names) for id in ids)


def _as_text(piece: Piece, names: dict[str, str]) -> str:
    if isinstance(piece, dict):
        return str(piece["usergroup_id"])
    return _with_names(piece, names) if isinstance(piece, tuple) else str(piece)


def _history_line(event: AuditEvent, names: dict[str, str]) -> tuple[str, ...]:
    """When, what, who did it and for whom, who had the request then, and all else."""
    by = " for ".join(with_name(who, names) for who in (event.by or "", *listed(event, "covering")))
    holders = _with_names(listed(event, "with"), names)
    if more := event.details.get("with_more"):
        holders += f" and {more} more"
    if away := listed(event, "away"):
        holders += f" (away: {_with_names(away, names)})"
    said = ("covering", "with", "with_more", "away")
    rest = {name: value for name, value in event.details.items() if name not in said}
    if to := listed(event, "to"):
        rest["to"] = _with_names(to, names)
    return f"{event.at:%Y-%m-%d %H:%M:%S}", event.event, by, holders, _cell(rest or "")


async def parked(store: Store, *, retry: bool, drop: bool, as_json: bool) -> None:
    entries = await lanes.parked(store)
    if drop:
        for one in entries:
            await drop_parked(store, one)
    if retry or drop:
        print(f"Dropped: {len(entries)}" if drop else f"Queued again: {await lanes.unpark(store)}")
        return
    # Not the entries themselves, which may hold a person's words or a tool's arguments.
    found = [(one.lane, one.kind, one.cause) for one in entries]
    if as_json:
        print(json.dumps([{"id": lane, "kind": kind, "cause": why} for lane, kind, why in found]))
    elif found:
        print_table(("Lane", "Kind", "Cause"), found)
    else:
        print("Nothing is parked.")


def _described(request: Request) -> dict[str, Any]:
    decision, facts = request.decision, shown_facts(request)
    return {
        "id": request.id,
        "status": request.status.value,
        "tool": request.ask.tool,
        "arguments": request.shown,
        "details": shown_details(request),
        "workspace": facts.workspace.model_dump(exclude={"links"}) if facts else None,
        "asks_about": [titles.part_words(part) for part in request.terms.parts],
        "attachments": [one.in_brief() for one in request.ask.attachments],
        "remarks": [remark.model_dump(mode="json") for remark in request.remarks],
        "requester": request.requester,
        "requesters": list(request.requesters),
        "caller": request.caller or None,
        "channel": request.place.channel,
        "thread": request.thread,
        "rule": request.terms.rule,
        "opened_at": request.opened_at.isoformat(),
        "expires_at": request.deadline.isoformat() if request.deadline else None,
        "waiting_for": list(request.routing.asked) if request.status is Status.PENDING else [],
        "away": list(request.routing.covered),
        "covered": {vote.by: vote.seat for vote in request.routing.votes if vote.by != vote.seat},
        "approvals": [vote.by for vote in request.routing.votes],
        "decided_by": list(decision.by) if decision else [],
        "reason": decision.reason if decision else "",
        "outcome": outcome_of(request),
    }


def _cell(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _span(start: datetime, end: datetime) -> str:
    return format_duration(max(end - start, timedelta(seconds=1)))

"""`nodgate report`: one row for each request, from the audit trail."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from bot.audit.summaries import are_still_kept, opened_between
from bot.audit.summary import Summary
from bot.audit.verifying import require_whole
from bot.policy.conditions import Condition, ConditionError
from bot.text.abridging import what_is_lost
from nodgate.commands.audit import print_rows, time_range
from nodgate.commands.terminal import say
from store.audit_index import DamagedIndexError
from store.database import Store
from store.errors import NodgateError

COLUMNS = (
    "id", "opened_at", "tool", "arguments", "title", "words", "requesters", "caller", "channel",
    "edited_by", "approvers", "decision", "how", "decided_by", "operator", "reason", "decided_at",
    "outcome", "result", "ended_at", "rule", "policy",
)  # fmt: skip
_PEOPLE = ("requesters", "edited_by", "approvers", "decided_by")
_MOST_NAMED = 10


async def export(
    store: Store, *, since: str | None, until: str | None, where: str | None, format: str
) -> None:
    wanted = _Where(where) if where is not None else None
    start, end = time_range(since, until, store.clock())
    holes: list[str] = []
    summaries = opened_between(store, start, end, holes=holes)
    rows = (_row(one) async for one in summaries if not wanted or wanted.matches(one))
    if format == "csv":
        rows = (
            row | {name: ", ".join(map(_as_text, row[name])) for name in _PEOPLE}
            async for row in rows
        )
    await print_rows(COLUMNS, rows, format)
    if wanted:
        wanted.warn()
    # What became of a request may lie after that time.
    await require_whole(store, start, None if holes else end)
    if await are_still_kept(store, holes):
        raise DamagedIndexError


class _Where:
    """Applies --where, and keeps count of what it could not judge, so that none goes unnoticed."""

    def __init__(self, source: str) -> None:
        try:
            self._condition = Condition(source)
        except ConditionError as error:
            raise NodgateError(f"--where: {error}") from error
        if "facts" in self._condition.variables:  # They would be empty for every request.
            raise NodgateError("--where cannot read facts. Use args, such as args.command.")
        self._never_seen = set(self._condition.arguments)
        self._unjudged = 0
        self._examples: list[str] = []

    def matches(self, summary: Summary) -> bool:
        arguments, named = summary.arguments, self._condition.arguments
        self._never_seen -= arguments.keys()
        try:
            if self._condition.holds(summary.call):
                return True
            doubt = ""
        except ConditionError as error:
            # A call without the argument is simply another kind of call.
            doubt = str(error) if arguments.keys() >= set(named) else ""
        doubt = what_is_lost(self._condition.reads(arguments)) or doubt
        if doubt:
            self._unjudged += 1
            self._examples = [*self._examples, f"{summary.id} ({doubt})"][:_MOST_NAMED]
        return False

    def warn(self) -> None:
        for name in sorted(self._never_seen):
            say(f'No request of that time has an argument "{name}".')
        if self._unjudged:
            more = ", …" if self._unjudged > _MOST_NAMED else "."
            say(
                f"Left out, because --where cannot tell: {self._unjudged:,}. "
                f"{', '.join(self._examples)}{more}"
            )


def _row(summary: Summary) -> dict[str, Any]:
    def person(user: str) -> dict[str, Any]:
        return {"id": user, "name": summary.names.get(user)}

    def people(users: Iterable[str]) -> list[dict[str, Any]]:
        return [person(user) for user in users]

    decision = summary.decision
    return {
        "id": summary.id,
        "opened_at": _iso(summary.opened_at),
        "tool": summary.tool,
        "arguments": summary.arguments,
        "title": summary.title,
        "words": summary.words,
        "requesters": people(summary.requesters),
        "caller": summary.caller,
        "channel": summary.channel,
        "edited_by": people(summary.edited_by),
        "approvers": [
            person(one.by)
            | {"at": _iso(one.at), "covering": person(one.covering) if one.covering else None}
            for one in summary.approvals
        ],
        "decision": decision.event.removeprefix("request.") if decision else "",
        "how": summary.how,
        "decided_by": people(summary.deciders),
        "operator": summary.operator,
        "reason": summary.reason,
        "decided_at": _iso(decision.at if decision else None),
        "outcome": summary.status,
        "result": summary.result,
        "ended_at": _iso(summary.ended_at),
        "rule": summary.rule,
        "policy": summary.version or summary.policy,
    }


def _as_text(person: dict[str, Any]) -> str:
    text: str = f"{person['name']} ({person['id']})" if person["name"] else person["id"]
    return f"{text} for {_as_text(person['covering'])}" if person.get("covering") else text


def _iso(instant: datetime | None) -> str | None:
    return instant.isoformat(timespec="seconds") if instant else None

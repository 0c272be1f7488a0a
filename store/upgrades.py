"""Reading what an earlier format stored. It is written in today's format when it next changes.

No other module knows an earlier format, but for the one step that needs the policy, in
`bot.upgrades`. The names and sentences here are those that a release stored, so they never change.
"""

import hmac
from collections.abc import Callable, Iterable
from typing import Any

from store.errors import NewerFormatError
from store.records import actions
from store.records.base import FORMAT
from store.records.causes import Cause
from store.records.terms import Terms

Json = dict[str, Any]
Upgrade = Callable[[str, Json], tuple[str, Json]]
"""Takes and gives a record's table, an entry's kind or "event", and its fields."""

_REQUEST_PARTS = {
    "call": "ask requester",
    "origin": "place thread key label words earlier asked_ts heard_from held_since agent session "
    "link sender files bundle",
    "ruling": "terms masked preview called needs_fresh_look edit revision",
    "routing": "stage stage_opened_at assignee added self_named:self_assigned_admins rung "
    "reached_at reminders remind_at recheck_at asked unasked:not_yet_pinged covered unreachable "
    "admins_told_at stranded votes",
    "run": "status decision reply claim outcome:detail ran_anyway marked_by facts_missing_since",
}
"""Where each field of format 2's request has gone. A new name follows a colon."""
_FACTS_CHANGED = "The facts have changed since its card was posted."
_PREVIEW_FAILED = "Its preview could not be made"


def refuse_newer(stored_format: str | int) -> None:
    if int(stored_format) > FORMAT:
        raise NewerFormatError(
            f"Redis holds data in format {stored_format}, and this nodgate reads up to {FORMAT}; "
            "upgrade nodgate."
        )


def upgrade(stored_format: str, name: str, fields: Json) -> tuple[str, Json]:
    """Bring a record or an entry to today's format. Raises NewerFormatError."""
    refuse_newer(stored_format)
    for older in range(int(stored_format), FORMAT):
        name, fields = _FROM[older](name, fields)
    return name, fields


def upgrade_event(stored_format: str | None, fields: Json) -> Json:
    """The first format named none. A later one only adds to an event, so it is read as it is."""
    return upgrade(str(min(int(stored_format or 1), FORMAT)), "event", fields)[1]


def named_rule(policy: str, rule: str) -> str:
    """What stands for a rule's hash in format 1, until `bot.upgrades` has found the rule."""
    return f"{policy}/{rule}"


def lacks_functions(terms: Terms) -> bool:
    """Whether these are of format 1, which stored a `call:`'s answer in the place of its name."""
    return "/" in terms.rule_hash


def predates_seals(stored_format: str | None) -> bool:
    """Whether a release that did not seal wrote this. Later ones make a seal before they serve."""
    return (stored_format or "1") == "1"


def is_unnamed_seal_of(secrets: Iterable[str], signed: bytes, signature: str) -> bool:
    """A seal of format 2 names no key, and has an HMAC in place of a signature."""
    made = (hmac.new(secret.encode(), signed, "sha256").hexdigest() for secret in secrets)
    return signature.isascii() and any(hmac.compare_digest(signature, one) for one in made)


def upgrade_label(label: Json) -> Json:
    """The metadata of a card in Slack. Until format 3 it named no status."""
    return {"status": "pending"} | label if label.get("table") == "request" else label


_ACTIONS: dict[str, type[actions.Action]] = {
    **dict.fromkeys(("approve_all", "deny_all", "cancel_all"), actions.BatchAction),
    **dict.fromkeys(("pause", "resume"), actions.PauseAction),
    **dict.fromkeys(("away", "back"), actions.AbsenceAction),
    "revoke": actions.RevokeAction,
}
"""Format 1 stored all actions as one kind of entry."""


def _from_format_1(name: str, fields: Json) -> tuple[str, Json]:
    if name == "action":
        kind = _ACTIONS.get(fields["verb"], actions.RequestAction)
        kept = {*kind.model_fields, *(["until"] if kind is actions.AbsenceAction else [])}
        return kind.kind, {key: fields[key] for key in fields.keys() & kept}
    return name, fields


def _from_format_2(name: str, fields: Json) -> tuple[str, Json]:
    match name:
        case "request":
            fields = _request_in_parts(fields)
        case "grant":
            _name_rule(fields)
        case "thread":
            fields = _with_caller(fields) | {"held": [*map(_with_caller, fields.get("held", ()))]}
        case "said" | "stop":
            fields = _with_caller(fields)
        case "prompt":
            fields["said"] = _with_caller(fields["said"])
        case "working":  # Add or remove 👀. Only a removal is still worth making.
            ts = "" if fields["on"] else fields["ts"]
            return "status", {"place": {"channel": fields["channel"]}, "ts": ts}
        case "status" if "shown" in fields:  # The record, which has the name of its entry.
            shown = fields.pop("shown")
            eyes = shown.get("ts", "") if fields.pop("as_reaction", False) else ""
            about = {"place": shown["place"], "thread": fields["id"]}
            fields |= {"about": about, "state": "processing", "eyes": eyes}
        case "pause" if by := fields.pop("by", None):
            fields["pauses"] = [{"by": by}]
        case "absence_action" if day := fields.pop("until", None):
            fields["days"] = f"until {day}"
        case "repaint":
            fields["dm_cursor"] = fields.pop("start", None)
        case "event" if fields.get("details", {}).get("reason", "").startswith(_PREVIEW_FAILED):
            fields["details"]["cause"] = Cause.PREVIEW_FAILED.value
    return name, fields


def _name_rule(fields: Json) -> None:
    fields.setdefault("rule_hash", named_rule(fields["policy"], fields["rule"]))
    fields.pop("former_policy", None)


def _with_caller(fields: Json) -> Json:
    return fields | {"caller": {"name": name} if (name := fields.get("caller")) else None}


def _request_in_parts(fields: Json) -> Json:
    fields = _with_caller(fields)
    _name_rule(fields["terms"])
    for part, names in _REQUEST_PARTS.items():
        moves = (name.partition(":") for name in names.split())
        fields[part] = {new or old: fields.pop(old) for old, _, new in moves if old in fields}
    origin, run = fields["origin"], fields["run"]
    fields["call"] |= {
        "at": fields["opened_at"],
        "channel": origin["place"]["channel"],
        "caller": fields.pop("caller"),
        "earlier": [one["user"] for one in origin.get("earlier", ())],
    }
    if run.get("detail") == _FACTS_CHANGED:
        run |= {"cause": Cause.FACTS_CHANGED, "detail": ""}
    if (decision := run.get("decision")) and decision["how"] == "grant":
        decision["grant"] = decision["reason"].removeprefix("grant ")
    if decision and decision.get("reason", "").startswith(_PREVIEW_FAILED):
        fields["ruling"]["cause"] = Cause.PREVIEW_FAILED
    return fields


_FROM: dict[int, Upgrade] = {1: _from_format_1, 2: _from_format_2}

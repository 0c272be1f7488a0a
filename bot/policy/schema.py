"""The policy's keys, as a JSON Schema for editors. The loader takes its list of keys from here."""

from typing import Any, get_args

from bot.policy.model import Listen, ThreadContext
from store.records.terms import RuleAction

Schema = dict[str, Any]

ACTIONS: tuple[RuleAction, ...] = get_args(RuleAction)
LISTENS: tuple[Listen, ...] = get_args(Listen)
CONTEXTS: tuple[ThreadContext, ...] = get_args(ThreadContext)
AUDIENCES = ("members", "guests", "outsiders", "bots")


def policy_schema() -> Schema:
    """The usual spelling of every key. The loader checks more, and forgives more spellings."""
    stage = {
        "approvers": _ref("people", "Who is asked."),
        "silent": _ref("people", "Who may answer too, but is never pinged."),
        "quorum": {"description": "How many must approve.", "type": "integer", "minimum": 1},
        "escalate": _or("never", _some(_ref("rung")), "Who else is asked, and after how long."),
    }
    defaults = {
        **stage,
        "stages": _some(_ref("stage"), "Groups of approvers who must agree, one after another."),
        "remind": _or(
            "never", _some(_ref("duration")), "Gaps between reminders; the last repeats."
        ),
        "expire": _or("never", _ref("duration"), "How long a request stays open."),
        "self_approval": _or(
            "earlier", _flag(""), "Whether requesters may approve; earlier lets all but the last."
        ),
        "ping": _or(
            "all", {"type": "integer", "minimum": 1}, "How many of a group are pinged at a time."
        ),
        "hours": _or("always", _ref("hours"), "When the request's clocks run."),
        "channel": _text("The ID of the channel that gets the card.", "^(<#)?[CG][A-Z0-9]+"),
        "redact": _some(
            _text("An argument's name, or a path such as payee.iban."), "What to mask."
        ),
        "preview": _ref("function", "A function that fetches facts for the card."),
        "edit": _flag("Whether an approver may change the arguments."),
        "grant": _or("never", _ref("duration"), "Offer to approve for this long in the thread."),
    }
    rule = {
        "tool": _some(_text("A name, or a pattern with * or ?."), "The tools that it covers."),
        "when": {
            "description": "A CEL condition over args, tool, requester, requesters and channel.",
            "type": ["string", "boolean"],
        },
        "action": {"description": "The default is ask.", "enum": list(ACTIONS)},
        "name": _text("What cards and the audit trail call this rule."),
        "reason": _text("Why a deny rule denies, for the model and the thread."),
        "quiet": _flag("Whether an allow rule leaves no line in the thread."),
        **defaults,
    }
    hours = {
        "zone": _text("An IANA time zone, such as Europe/Berlin."),
        "days": _some(_text("A day or a range, such as mon-fri."), "The default is mon-fri."),
        "from": _ref("time", "When work starts. The default is 09:00."),
        "to": _ref("time", "When work ends, perhaps on the next day. The default is 17:00."),
        "holidays": _some(_text("A date.", r"^\d{4}-\d\d?-\d\d?$"), "Days without a shift."),
    }
    rung = {
        "after": _ref("duration", "Counted from the opening of the stage."),
        "to": _ref("people", "Who is added."),
    }
    top = {
        "admins": _some(_ref("principal"), "Who administers nodgate, and is asked last."),
        "talk": _some(
            {"anyOf": [{"enum": list(AUDIENCES)}, _ref("principal")]},
            "Who may talk to the bot. The default is members.",
        ),
        "listen": {
            "description": "Which messages in its threads the bot answers. The default is auto.",
            "enum": list(LISTENS),
        },
        "context": {
            "description": "Whether the agent reads the rest of a thread. The default is thread.",
            "enum": list(CONTEXTS),
        },
        "api_tools": _some(
            _text("A name, or a pattern with * or ?."), "Tools that only the HTTP API asks about."
        ),
        "defaults": _ref("defaults", "Fills in rules, and serves calls that no rule matches."),
        "rules": _some(_ref("rule"), "The first rule that matches a call decides."),
    }
    not_both = {"not": {"required": ["approvers", "stages"]}}
    call = _object({"call": _ref("function", "A function that returns who to ask.")}, "call")
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "nodgate policy",
        **_object(top, "admins"),
        "definitions": {
            "defaults": _object(defaults) | not_both,
            "rule": _object(rule, "tool") | not_both,
            "stage": _object(stage),
            "rung": _object(rung, "after", "to"),
            "hours": _object(hours, "zone"),
            "people": _some({"anyOf": [_ref("principal"), call]}),
            "principal": _text(
                "A user ID, group ID, @group, e-mail address, or the word admins.",
                r"^(admins|[UWS][A-Z0-9]+|\S*@\S+|<[@!].+>)$",
            ),
            "function": _text("Such as hr.py:manager_of.", r"^.+:[^\s:.]+$"),
            "duration": _text("Such as 90m, 1h30m or 2 days.", r"^[0-9.]+ ?[A-Za-z].*$"),
            "time": _text("Such as 09:00.", r"^\d\d?(:\d\d(:00)?( ?[AaPp][Mm])?| ?[AaPp][Mm])$"),
        },
    }


def keys_of(definition: str | None = None) -> list[str]:
    """The keys of one of the schema's definitions, or those of the top level."""
    schema = policy_schema()
    return list((schema["definitions"][definition] if definition else schema)["properties"])


def _object(properties: Schema, *required: str) -> Schema:
    schema = {"type": "object", "properties": properties, "additionalProperties": False}
    return schema | {"required": list(required)} if required else schema


def _described(schema: Schema, description: str) -> Schema:
    return {"description": description, **schema} if description else schema


def _ref(name: str, description: str = "") -> Schema:
    return _described({"$ref": f"#/definitions/{name}"}, description)


def _some(item: Schema, description: str = "") -> Schema:
    return _described({"anyOf": [item, {"type": "array", "items": item}]}, description)


def _or(word: str, schema: Schema, description: str) -> Schema:
    return _described({"anyOf": [{"const": word}, schema]}, description)


def _flag(description: str) -> Schema:
    return _described({"type": "boolean"}, description)


def _text(description: str, pattern: str = r"\S") -> Schema:
    return _described({"type": "string", "pattern": pattern}, description)

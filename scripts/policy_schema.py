"""The policy's keys as a JSON Schema, for editors."""

from bot.policy import keys
from bot.policy.callers import CALLER
from bot.policy.forms import Keys, Schema, one_or_list, ref, text
from bot.policy.hours import HOURS
from bot.policy.limits import LIMIT


def policy_schema() -> Schema:
    """Build what docs/policy.schema.json holds."""
    not_both = {"not": {"required": ["approvers", "stages"]}}
    about_something = {"anyOf": [{"required": [key]} for key in ("tool", "run", "read", "write")]}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "nodgate policy",
        **_object(keys.TOP),
        "definitions": {
            "defaults": _object(keys.DEFAULTS) | not_both,
            "rule": _object(keys.RULE) | not_both | about_something,
            "roles": _object(keys.ROLES),
            "read_only": _object(keys.READ_ONLY),
            "caller": _object(CALLER),
            "stage": _object(keys.STAGE),
            "rung": _object(keys.RUNG),
            "limit": _object(LIMIT),
            "hours": _object(HOURS),
            "people": one_or_list({"anyOf": [ref("principal"), _object(keys.CALL)]}),
            "principal": text(
                "A user ID, group ID, @group, e-mail address, or the word admins.",
                r"^(admins|[UWS][A-Z0-9]+|\S*@\S+|<[@!].+>)$",
            ),
            "function": text("Such as hr.py:manager_of.", r"^.+:[^\s:.]+$"),
            "duration": text("Such as 90m, 1h30m or 2 days.", r"^[0-9.]+ ?[A-Za-z].*$"),
            "time": text("Such as 09:00.", r"^\d\d?(:\d\d(:00)?( ?[AaPp][Mm])?| ?[AaPp][Mm])$"),
        },
    }


def _object(table: Keys) -> Schema:
    properties = {name: {"description": key.meaning, **key.form} for name, key in table.items()}
    schema = {"type": "object", "properties": properties, "additionalProperties": False}
    required = [name for name, key in table.items() if key.required]
    return schema | {"required": required} if required else schema

"""The policy's hash as stored format 1 computed it. Never change what this returns.

Grants of that format hold no other hash, and they stay in force while the policy is unchanged.
"""

import hashlib
from typing import Any

from bot.policy.model import Policy

_FIELDS: dict[str, Any] = {
    **dict.fromkeys(("action", "rule", "reason", "policy", "admins", "remind", "expire"), True),
    **dict.fromkeys(("self_approval", "channel", "redact", "preview", "edit", "grant"), True),
    "hours": {"zone", "days", "opens", "closes", "holidays"},
    "stages": {
        "__all__": {
            **dict.fromkeys(("approvers", "silent", "quorum"), True),
            "ladder": {"__all__": {"after", "to"}},
        }
    },
}


def format_one_hash(policy: Policy) -> str:
    """Hash a policy whose terms hold no hash yet."""
    rules = [
        (
            list(rule.tools),
            rule.when and rule.when.source,
            rule.action,
            rule.reason,
            rule.asking.model_dump_json(include=_FIELDS),
        )
        for rule in (*policy.rules, policy.defaults)
    ]
    talk = policy.talk
    audience = (
        f"Talk(members={talk.members}, guests={talk.guests}, outsiders={talk.outsiders}, "
        f"bots={talk.bots}, people={talk.people!a})"
    )
    return hashlib.sha256(f"({rules!a}, {audience}, {policy.api_tools!a})".encode()).hexdigest()[
        :16
    ]

"""The part of reading an earlier format that needs the policy. `store.upgrades` has the rest.

Format 1 hashed a policy in another way, and had no hash for a rule. Its grants and requests name
their rule by that hash and the rule's name.
"""

import hashlib
from functools import partial
from typing import Any

from bot.policy.loader import parse_policy
from bot.policy.model import Policy
from store.change import Change
from store.database import Store
from store.records.base import FORMAT
from store.records.entries import RecheckIndex
from store.records.grants import ALL_GRANTS, Grant
from store.records.request_indexes import UNCLAIMED
from store.records.requests import Request, Status
from store.upgrades import named_rule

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


async def upgrade_store(store: Store, policy: Policy) -> None:
    """Keep what is live in force, and then keep earlier releases from starting on this data."""
    if int(await store.call("GET", "format") or 0) == FORMAT:
        return
    former = former_hash(policy.text)
    hashes = {named_rule(former, terms.rule): terms.rule_hash for terms in policy.outlines()}

    async def rehash(kind: type[Grant | Request], id: str, change: Change) -> None:
        record = await store.get(kind, id)
        if isinstance(record, Grant) and record.rule_hash in hashes:
            change.save(record.evolve(rule_hash=hashes[record.rule_hash]))
        elif isinstance(record, Request) and record.terms.rule_hash in hashes:
            terms = record.terms.evolve(rule_hash=hashes[record.terms.rule_hash])
            change.save(record.evolve(ruling=record.ruling.evolve(terms=terms)))

    for kind, index in ((Grant, ALL_GRANTS), (Request, Status.PENDING)):
        async for record in store.scan(kind, index):
            await store.transact(partial(rehash, kind, record.id))
    if await store.count(UNCLAIMED):
        # In format 1 these had no timer at their deadline. Saving one gives it that.
        change = Change(urgent=False)
        change.push(RecheckIndex(index=UNCLAIMED))
        await store.commit(change)
    await store.call("SET", "format", FORMAT)


def former_hash(text: str) -> str:
    """A policy's hash as format 1 computed it. Never change what this returns."""
    policy = parse_policy(text, stored=True)
    rules = [
        (
            list(rule.tools),
            rule.when and rule.when.source,
            rule.action,
            rule.reason,
            rule.asking.evolve(policy="").model_dump_json(include=_FIELDS),
        )
        for rule in (*policy.rules, policy.defaults)
    ]
    talk = policy.talk
    audience = (
        f"Talk(members={talk.members}, guests={talk.guests}, outsiders={talk.outsiders}, "
        f"bots={talk.bots}, people={talk.people!a})"
    )
    described = f"({rules!a}, {audience}, {policy.api_tools!a})"
    return hashlib.sha256(described.encode()).hexdigest()[:16]

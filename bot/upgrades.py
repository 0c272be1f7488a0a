"""The part of reading an earlier format that needs the policy. `store.upgrades` has the rest.

Format 1 hashed a policy in another way, and had no hash for a rule. Its grants and requests name
their rule by that hash and the rule's name.
"""

import hashlib
from functools import cache, partial
from typing import Any

from bot.policy.loader import parse_policy
from bot.policy.model import Policy
from bot.text.durations import WALL_CLOCK
from store.change import Change
from store.database import Store
from store.records.base import FORMAT
from store.records.entries import RecheckIndex
from store.records.grants import ALL_GRANTS, Grant
from store.records.policies import PolicyState, PolicyVersion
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

    @cache
    def hashes() -> dict[str, str]:
        former = former_hash(policy.text)
        return {named_rule(former, terms.rule): terms.rule_hash for terms in policy.outlines()}

    async def rehash(kind: type[Grant | Request], id: str, change: Change) -> None:
        record = await store.get(kind, id)
        if isinstance(record, Grant) and (new := hashes().get(record.rule_hash)):
            change.save(record.evolve(rule_hash=new))
        elif isinstance(record, Request) and (new := hashes().get(record.terms.rule_hash)):
            terms = record.terms.evolve(rule_hash=new)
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


async def ran_without_policy_state(store: Store) -> bool:
    """Whether a release ran here that kept no record of the policy in force."""
    is_used = await store.call("GET", "format")
    state = await store.get(PolicyState, PolicyState().id)
    return bool(is_used) and not (state and state.in_force)


def hashes_in_trail(version: PolicyVersion) -> tuple[str, ...]:
    """Each hash under which the trail may know a version of the policy."""
    return version.hash, former_hash(version.text)


def former_hash(text: str) -> str:
    """A policy's hash as format 1 computed it. Never change what this returns."""
    policy = parse_policy(text, checked=False, clock=WALL_CLOCK)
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

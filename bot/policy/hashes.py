"""The hashes of a policy and of each rule. They follow the meaning, not the comments or layout.

A setting at its default is left out, so a key that a later release adds changes no hash.
"""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, replace

from bot.policy.describers import usage
from bot.policy.model import AUDIENCES, Policy
from bot.policy.rule import PolicyRule


def with_hashes(policy: Policy) -> Policy:
    """Fill in the policy's hash, and the two hashes on each rule's terms."""
    digest = _policy_hash(policy)

    def stamped(rule: PolicyRule) -> PolicyRule:
        terms = rule.asking.evolve(policy=digest, rule_hash=_rule_hash(rule))
        return replace(rule, asking=terms)

    rules = tuple(map(stamped, policy.rules))
    return replace(policy, hash=digest, rules=rules, defaults=stamped(policy.defaults))


def _rule_hash(rule: PolicyRule) -> str:
    """Hash what a rule does. Its name is left out, since an unnamed rule's is its position."""
    terms = rule.asking.model_dump(mode="json", exclude_defaults=True, exclude={"rule", "policy"})
    meaning = [sorted(rule.tools), rule.when and rule.when.source, rule.action, terms]
    limits = [
        [one.name, one.blank("").model_dump(mode="json", include={"most", "per", "sum", "by"})]
        for one in rule.limits
    ]
    supersedes = [one.source for one in rule.supersedes]
    return digest_of([*meaning, *rule.patterns, *limits, *supersedes])


def _policy_hash(policy: Policy) -> str:
    settings = {
        "rules": [
            [_rule_hash(rule), rule.asking.rule, rule.reason]
            for rule in (*policy.rules, policy.defaults)
        ],
        "talk": sorted([*(k for k in AUDIENCES if getattr(policy.talk, k)), *policy.talk.people]),
        "api_tools": sorted(policy.api_tools),
        "callers": {name: asdict(rule) for name, rule in policy.callers.items()},
        "tools": [[name, r.model_dump(exclude_defaults=True)] for name, r in policy.tools.items()],
        "read_only": {
            " ".join(name): [one.is_read_only, one.flags, one.operands, sorted(one.marks)]
            for name, one in (policy.read_only or {}).items()
            if one != usage.built_in().get(name)
        },
        "listen": policy.listen if policy.listen != Policy.listen else None,
        "context": policy.context if policy.context != Policy.context else None,
    }
    return digest_of([{key: value for key, value in settings.items() if value}])


def digest_of(parts: Sequence[object]) -> str:
    """Hash JSON values into 16 hexadecimal digits."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]

"""Storing and auditing the policy's versions, and telling the admins what is wrong with one.

Every replica reports the same change. One shared record lets only the first report count.
"""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from bot.policy.model import Policy
from bot.rules.roster import LookupFailedError
from bot.services import Services
from store import replicas
from store.change import Change
from store.database import Store
from store.records.asks import Ask
from store.records.notes import note
from store.records.policies import PolicyState, PolicyVersion
from store.text import clip, storable

_STATE = (PolicyState, PolicyState().id)
_MOST_MISSPELT = 500


@dataclass(frozen=True)
class PolicyStatus:
    versions: dict[str, int]
    """How many live replicas have each version in force, the most used first."""
    state: PolicyState


async def load_state(store: Store) -> PolicyState:
    return await store.get(*_STATE) or PolicyState()


async def status(store: Store) -> PolicyStatus:
    versions = Counter(replica.policy for replica in await replicas.live(store))
    return PolicyStatus(dict(versions.most_common()), await load_state(store))


async def is_behind(services: Services, hash: str) -> bool:
    """Whether a live replica has the policy with this hash, and it came in after our own."""
    if services.live.recorded != services.policy.version:
        return False
    now = await status(services.store)
    return now.state.in_force.partition("-")[0] == hash and now.state.in_force in now.versions


async def record_version(store: Store, policy: Policy) -> None:
    """Store the policy's text, and audit it if another version was in force before."""

    async def attempt(change: Change) -> None:
        found = await store.load(_STATE, (PolicyVersion, policy.version))
        before = found.get(*_STATE) or PolicyState()
        state = before.evolve(refused="", refusal="")
        if not found.get(PolicyVersion, policy.version):
            text, files = storable(policy.text), dict(policy.files)
            change.save(
                PolicyVersion(id=policy.version, text=text, files=files, first_used_at=found.now)
            )
        if before.in_force != policy.version:
            state = state.evolve(
                in_force=policy.version, since=found.now, principals=tuple(policy.principals())
            )
        if before.in_force not in ("", policy.version):
            change.audit(
                "policy.changed", found.now, version=policy.version, previous=before.in_force
            )
        if state != before or change.saved:
            change.save(state)

    await store.transact(attempt, urgent=False)


async def report_refusal(services: Services, files: str, problem: str) -> None:
    """Audit that the files with this hash were refused, and tell the admins, once."""
    store, version, problem = services.store, services.policy.version, clip(storable(problem), 1000)
    text = note(
        "The changed policy was refused, so version {version} stays in force. A restart would "
        "fail until this is fixed.\n{problem}",
        version=version,
        problem=problem,
    )

    async def attempt(change: Change) -> None:
        state = await load_state(store)
        if state.refused != files:
            change.save(state.evolve(refused=files, refusal=problem))
            change.audit("policy.refused", store.clock(), version=version, problem=problem)
            await services.tell_admins(change, text)

    await store.transact(attempt, urgent=False)


async def report_gone(services: Services, problems: Mapping[str, str]) -> None:
    """Tell the admins, once for each, of the people and groups that Slack no longer has."""

    async def attempt(change: Change) -> None:
        state = await load_state(services.store)
        if new := [problem for who, problem in problems.items() if who not in state.gone]:
            text = note(
                "The policy names someone who cannot answer. Their requests go to the other "
                "approvers, or escalate.\n{problems}",
                problems=clip("\n".join(new), 2500),
            )
            await services.tell_admins(change, text)
        if set(problems) != set(state.gone):
            change.save(state.evolve(gone=tuple(problems)))

    await services.store.transact(attempt, urgent=False)


async def report_misspellings(services: Services, ask: Ask) -> None:
    """Tell the admins, once for each, of the names that a rule for this call seems to misspell."""
    found = services.policy.misspelt_for(ask)

    async def attempt(change: Change) -> None:
        state = await load_state(services.store)
        if new := [key for key in found if key not in state.misspelt]:
            text = note(
                "A call of {tool} suggests that the policy misspells an argument.\n{problems}",
                tool=ask.tool,
                problems=clip(storable("\n".join(found[key] for key in new)), 2500),
            )
            await services.tell_admins(change, text)
            change.save(state.evolve(misspelt=(*state.misspelt, *new)[-_MOST_MISSPELT:]))

    if found.keys() - services.live.reported:
        with suppress(LookupFailedError):  # The next such call tries again.
            await services.store.transact(attempt, urgent=False)
            services.live.reported.update(found)

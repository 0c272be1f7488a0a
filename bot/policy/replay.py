"""Whether a new policy would have treated a past request differently."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from heapq import heappop, heappush

from bot.policy.describers.searches import with_nothing_found
from bot.policy.limits import Totals
from bot.policy.model import Policy
from bot.policy.rule import PolicyRule
from bot.rules.execution import canonical_json
from bot.text.abridging import REST, is_abridged
from bot.text.redaction import MASK
from store.records.asks import Arguments
from store.records.calls import Call
from store.records.terms import CALL_PREFIX, RuleAction, Stage, Terms
from store.upgrades import lacks_functions

_DROPPED = "It is no longer listed, so the API refuses it, unless it is a gated tool of the agent."


@dataclass(frozen=True)
class PastRequest:
    """What is still known of a request. After an edit, it is the edited call."""

    id: str
    call: Call
    """Its channel is empty if that was not recorded."""
    shown: Arguments
    """The arguments as people saw them."""
    is_retired: bool
    """Only the audit trail is left, so `call` holds masked arguments."""
    policy: str
    rule: str
    action: RuleAction
    """What the policy said, whatever a preview or a person then did."""
    terms: Terms | None
    """None if it is retired and its policy's text is not stored."""
    outcome: str
    """Its status when it was settled, or "pending"."""
    denied_by_people: bool
    approved_at: datetime | None = None
    """When people or a grant approved it under its rule."""

    @property
    def to_try(self) -> Call:
        """The call for another policy, which might have had a hook look for other files."""
        return with_nothing_found(self.call) if self.call.ask.workspace else self.call


class NotJudgedError(Exception):
    """Too little of a request is left. The message says what is missing."""


class PastTotals:
    """The totals that a policy would have had. Give it the requests in the order of their calls."""

    def __init__(self, unrun: Mapping[str, datetime]) -> None:
        """`unrun` says when it became certain of a request that its tool had not run."""
        self._unrun = unrun
        self._used: defaultdict[str, Decimal] = defaultdict(Decimal)
        self._changes: list[tuple[datetime, str, Decimal]] = []

    def at(self, now: datetime) -> Totals:
        while self._changes and self._changes[0][0] <= now:
            _, total, amount = heappop(self._changes)
            self._used[total] += amount
        return self._used

    def count(self, past: PastRequest, terms: Terms) -> None:
        start = past.call.at if terms.action == "allow" else past.approved_at
        for one in {one.total: one for one in terms.charges}.values():
            if start and one.amount:
                end = min(start + one.per, self._unrun.get(past.id, start + one.per))
                heappush(self._changes, (start, one.total, one.amount))
                heappush(self._changes, (max(start, end), one.total, -one.amount))


def drops(old: Policy, new: Policy, tool: str) -> bool:
    """Whether the old policy let API callers ask about a tool that the new one does not know."""
    return old.is_api_tool(tool) and not (new.is_api_tool(tool) or new.guards(tool))


def replay(
    past: PastRequest, policy: Policy, used: Totals | None = None, *, is_dropped: bool = False
) -> tuple[Terms, list[str]]:
    """Find the new terms, and what they change in the action or in who decides.

    `is_dropped` says that an API caller asked, about a tool that the policy `drops`.
    Raises NotJudgedError. Clocks, names and the order of rules count for nothing.
    """
    terms = policy.decide(call := policy.describe(past.to_try), used)
    if is_dropped:
        terms = terms.evolve(action="deny", rule="api_tools", reason=_DROPPED, stages=())
        return terms, [] if past.action == "deny" else [f"{past.action} -> deny"]
    for rule in policy.rules:
        if rule.covers(past.call.tool) and (call.facts or not rule.has_patterns):
            _check_known(past, rule)
            _check_whole(call, rule)
            if rule.asking.rule == terms.rule and not rule.has_patterns:
                break
    if past.call.ask.auto_approved and terms.action == "ask" and not terms.is_strict:
        terms = terms.evolve(action="allow", stages=())
    if terms.action != past.action:
        return terms, [f"{past.action} -> {terms.action}"]
    if terms.action != "ask" or past.policy == terms.policy:
        return terms, []
    if not past.terms:
        raise NotJudgedError("it is retired, and who was to decide it is not stored")
    named = [who for stage in terms.stages for who in stage.principals]
    if lacks_functions(past.terms) and any(who.startswith(CALL_PREFIX) for who in named):
        raise NotJudgedError("it was stored with its functions' answers in place of their names")
    return terms, list(_changes(past.terms, terms))


def _check_known(past: PastRequest, rule: PolicyRule) -> None:
    if rule.has_patterns and past.is_retired and MASK in canonical_json(past.shown):
        raise NotJudgedError(f"it is retired, and {rule.asking.rule} may read a masked value")
    for one, _ in rule.expressions:
        if not past.call.channel and one.text.mentions("channel"):
            raise NotJudgedError(f"it is retired, and {rule.asking.rule} reads its channel")
        for name, value in past.shown.items() if past.is_retired else ():
            if (one.reads_all or name in one.arguments) and MASK in canonical_json({name: value}):
                raise NotJudgedError(f"it is retired, and {rule.asking.rule} reads a masked value")


def _check_whole(call: Call, rule: PolicyRule) -> None:
    """Of a quiet or very large call, only digests of the long values are kept."""
    read = {name for one, _ in rule.expressions for name in one.arguments}
    if rule.has_patterns and (roles := call.ask.roles):
        read |= {roles.command, roles.script, roles.folder, roles.patch}
        read |= {*roles.read, *roles.search, *roles.write}
    values = [call.arguments.get(name, call.arguments.get(REST)) for name in read if name]
    if is_abridged(call.arguments if any(one.reads_all for one, _ in rule.expressions) else values):
        raise NotJudgedError(f"{rule.asking.rule} reads a value of which only a digest is kept")


def _changes(old: Terms, new: Terms) -> Iterator[str]:
    if len(old.stages) != len(new.stages):
        yield f"stages: {len(old.stages)} -> {len(new.stages)}"
    for number, stages in enumerate(zip(old.stages, new.stages, strict=False), 1):
        before, after = map(_deciders, stages)
        which = f"stage {number} " if len(new.stages) > 1 else ""
        yield from (
            f"{which}{key}: {before[key]} -> {after[key]}"
            for key in before
            if before[key] != after[key]
        )
    if old.self_approval != new.self_approval:
        yield f"self_approval: {old.self_approval} -> {new.self_approval}".lower()


def _deciders(stage: Stage) -> dict[str, str]:
    people = {
        "approvers": stage.approvers,
        "silent": stage.silent,
        "escalate": tuple(who for rung in stage.ladder for who in rung.to),
    }
    listed = {key: ", ".join(sorted(set(who))) or "nobody" for key, who in people.items()}
    listed |= {"quorum": str(stage.quorum), "strict": str(stage.strict).lower()}
    return listed | ({} if stage.escalates else {"escalate": "never"})

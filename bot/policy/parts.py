"""Judging each command and path of a call by itself, and adding the answers up."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from bot.policy.describers import paths
from bot.policy.path_patterns import End, Match, PathPatterns
from bot.policy.rule import PolicyRule
from store.records.calls import Call
from store.records.facts import Access, Command, Cover, Facts, Part, Why
from store.records.terms import Stage, Terms

PROTECTED = PathPatterns(
    """.claude .claude.json .codex .gemini .cursor .mcp.json .nodgate ./approvals.yaml
    ~/.config/nodgate /etc/claude-code /etc/codex /etc/gemini-cli
    .git .gitconfig .gitmodules ~/.config/git .husky .githooks .pre-commit-config.yaml
    ./lefthook.yml ./lefthook.yaml .github/workflows .github/actions .gitlab-ci.yml .circleci
    .vscode .idea .devcontainer .cargo/config.toml .pnpmfile.cjs
    .envrc .npmrc .yarnrc .yarnrc.yml .ripgreprc
    .profile .bashrc .bash_profile .bash_login .bash_logout .bash_aliases
    .zshrc .zshenv .zprofile .zlogin .zlogout ~/.config/fish /etc/profile /etc/profile.d
    ~/.ssh ~/.local/bin ~/.config/systemd ~/.config/autostart ~/Library/LaunchAgents
    """.split()  # noqa: SIM905
)
"""Writing to these would change the gate, or run something later."""
_ENVIRONMENTS = PathPatterns(["/proc/*/environ", "/proc/*/task/*/environ"])
MOST_COVERED = 10
"""A card must say all that a grant covers, so a call with more offers none."""
_IDLE = frozenset(
    """description instruction timeout run_in_background is_background replace_all offset limit
    pattern""".split()  # noqa: SIM905
)
"""Arguments that may differ under one grant. Any other, such as a host, must stay the same."""


@dataclass(frozen=True)
class Answer:
    rule: PolicyRule
    part: Part | None = None
    """None if the rule allows it, or if it is about the whole call."""
    cover: str = ""
    is_exact: bool = False
    is_found: bool = False
    """It is about a file that a search would reach."""

    @property
    def denies(self) -> bool:
        return self.rule.action == "deny" and not (self.part and self.part.why)


class Judge:
    """`rules` cover the tool, and end with the defaults. `applies` tries a rule's condition."""

    def __init__(
        self, facts: Facts, rules: Sequence[PolicyRule], applies: Callable[[PolicyRule], bool]
    ) -> None:
        self._facts, self._rules, self._applies = facts, rules, applies

    def answers(self) -> list[Answer]:
        found = [answer for one in self._facts.commands for answer in self._command(one)]
        for access in self._facts.paths:
            ends = [End(path, access, self._facts.workspace) for path in access.ends]
            for end in ends:
                found += self._path(access, end)
            found += [] if ends else self._path(access, None)
        return found

    def _walk(
        self, match: Callable[[PolicyRule], Match], is_unclear: bool
    ) -> tuple[PolicyRule, list[PolicyRule]]:
        """The first rule that surely matches, and those before it that ask or deny and may."""
        possible, is_guarded = [], False
        for rule in self._rules:
            found = match(rule) if rule.has_patterns else Match.YES
            is_guard = rule.has_patterns and rule.action != "allow"
            if not (found or (is_guard and is_unclear)) or not self._applies(rule):
                continue
            if found is Match.YES:
                break
            possible += [rule] if found else []
            is_guarded = True
        if is_unclear and is_guarded and rule.action == "allow" and not possible:
            return self._rules[-1], []
        return rule, possible

    def _command(self, command: Command) -> Iterator[Answer]:
        def match(rule: PolicyRule) -> Match:
            if rule.action == "allow":
                return Match.YES if rule.run and rule.run.allow(command) else Match.NO
            if command.unclear and not command.words:  # It may do anything.
                return Match.MAYBE
            return rule.run.guard(command) if rule.run else Match.NO

        def part(rule: PolicyRule, why: Why | None) -> Part:
            text = self._facts.text[slice(*command.span)]
            return Part(how="run", text=text, span=command.span, rule=rule.asking.rule, why=why)

        rule, possible = self._walk(match, bool(command.unclear))
        for one in possible:
            yield Answer(one, part(one, command.unclear or Why.MAY_MATCH))
        needs_no_rule = command.is_inner and not command.unclear and not rule.has_patterns
        if rule.action == "deny" and not needs_no_rule:
            yield Answer(rule, part(rule, None))
        elif rule.action == "ask" and not needs_no_rule:
            yield Answer(rule, part(rule, command.unclear), command.cover, command.is_exact)
        elif not command.is_inner:
            yield Answer(rule)

    def _path(self, access: Access, end: End | None) -> Iterator[Answer]:
        for how in ("read", "write") if access.how == "name" else (access.how,):

            def match(rule: PolicyRule, how: str = how) -> Match:
                if not (patterns := rule.read if how == "read" else rule.write):
                    return Match.NO
                if rule.action == "allow":
                    return Match.YES if end and patterns.allow(end) else Match.NO
                found = patterns.guard(end) if end else Match.MAYBE
                is_guess = access.how == "name" and rule.action == "deny"
                return min(found, Match.MAYBE) if is_guess else found

            rule, possible = self._walk(match, not end)
            why = access.unclear
            if how == "write" and end and self._is_protected(end, rule):
                why = Why.PROTECTED
            elif access.how == "read" and end and _ENVIRONMENTS.guard(end):
                why = Why.ENVIRONMENT
            # What a command reads or merely names goes with it, unless a rule is about it.
            is_operand = how == "read" and access.span != (0, 0)
            goes_along = (end or why is Why.LISTED) and (access.how == "name" or is_operand)
            asked: list[tuple[PolicyRule, Why | None]] = [
                (one, access.unclear or Why.MAY_MATCH) for one in possible
            ]
            if rule.action == "allow" or (goes_along and not rule.has_patterns):
                if why in (Why.PROTECTED, Why.ENVIRONMENT):
                    asked.append((self._asker(rule), why))
                yield from [] if goes_along else [Answer(rule)]
            else:
                asked.append((rule, why if rule.action == "ask" else None))
            for one, reason in asked:
                text = paths.short(end.path, self._facts.workspace) if end else access.path
                part = Part(how=how, text=text, span=access.span, rule=one.asking.rule, why=reason)
                is_sure = not reason or (reason is Why.MAY_MATCH and one.action == "ask")
                whole = "/**" if access.is_deep and not access.is_found else ""
                verb = "read or write" if access.how == "name" else how
                cover = f"{verb} {text}{whole}" if is_sure else ""
                yield Answer(one, part, cover, is_found=access.is_found)

    def _asker(self, rule: PolicyRule) -> PolicyRule:
        return rule if rule.action == "ask" else self._rules[-1]

    def _is_protected(self, end: End, rule: PolicyRule) -> bool:
        """A rule lifts the protection with a pattern that itself names a protected path."""
        workspace = self._facts.workspace
        if not PROTECTED.guard(end):
            return False
        for pattern in rule.write.written if rule.write and rule.action == "allow" else ():
            named = paths.locate("write", pattern, workspace, workspace.root)
            is_named = any(PROTECTED.guard(End(one, named, workspace)) for one in named.ends)
            if is_named and PathPatterns([pattern]).allow(end):
                return False
        return True


def add_up(
    answers: Sequence[Answer], order: Sequence[PolicyRule], call: Call, *, may_allow: bool
) -> Terms:
    """The terms of the strictest answers. They bear the name of the first of their rules."""
    denied = [answer for answer in answers if answer.denies]
    asked = denied or [one for one in answers if one.part or one.rule.action == "ask"]
    named = {id(answer.rule) for answer in asked or answers}
    rules = [rule for rule in order if id(rule) in named]
    parts = tuple(dict.fromkeys(answer.part for answer in asked if answer.part))
    if denied:
        terms = rules[0].terms.evolve(parts=parts)
        if found := sorted({one.part.text for one in denied if one.is_found and one.part}):
            files = ", ".join(found[:MOST_COVERED])
            advice = f"It would print from {files}. Exclude that, or name the paths that you need."
            return terms.evolve(reason=f"{terms.reason} {advice}".lstrip())
        return terms
    if not asked and may_allow:
        terms = next((rule for rule in rules if not rule.asking.quiet), rules[0]).terms
        is_trusted = all(rule.asking.trust_thread for rule in rules)
        return terms.evolve(trust_thread=is_trusted) if terms.trust_thread else terms
    # A deny rule that only may match has no people of its own.
    asking = [rule.asking for rule in rules if rule.action != "deny"] or [rules[0].asking]
    terms = _strictest(asking)
    if not (call.facts and parts):
        return terms
    covered = {answer.cover for answer in asked}
    if not terms.grant or "" in covered or len(covered) > MOST_COVERED:
        return terms.evolve(parts=parts, grant=None)
    ask = call.ask
    used = _IDLE | (ask.roles.arguments if ask.roles else set())
    rest = {name: value for name, value in ask.arguments.items() if name not in used}
    told = ask.model_dump(mode="json", include={"details", "attachments"})
    context = json.dumps([call.facts.workspace.root, told, rest], sort_keys=True)

    def cover(answer: Answer) -> Cover:
        what = json.dumps([answer.rule.asking.rule_hash, answer.cover, answer.is_exact, context])
        key = hashlib.sha256(what.encode()).hexdigest()
        return Cover(key=key, text=answer.cover, is_exact=answer.is_exact)

    covers = map(cover, asked)
    return terms.evolve(parts=parts, covers=tuple(dict.fromkeys(covers)))


def _merged(*both: Stage) -> Stage:
    """One stage for two that ask the same people. A strict one gains no rung by it."""
    closer = min(both, key=lambda one: (one.escalates, len(one.ladder)))
    strict = [one for one in both if one.strict]
    ladder = [rung for rung in closer.ladder if all(rung in one.ladder for one in strict)]
    return closer.evolve(quorum=max(one.quorum for one in both), ladder=ladder, strict=bool(strict))


def _strictest(asking: Sequence[Terms]) -> Terms:
    if len(asking) == 1:
        return asking[0]
    stages: list[Stage] = []
    for terms in asking:
        shared = dict(enumerate(stages))
        for stage in terms.stages:
            people = {*stage.approvers}, {*stage.silent}
            same = (n for n, one in shared.items() if ({*one.approvers}, {*one.silent}) == people)
            if (number := next(same, None)) is None:
                stages.append(stage)
            else:
                stages[number] = _merged(shared.pop(number), stage)
    is_one_say = len(stages) == 1 and stages[0].quorum == 1
    grants = [terms.grant for terms in asking if terms.grant]
    previews = tuple(dict.fromkeys(terms.preview for terms in asking if terms.preview))
    return asking[0].evolve(
        stages=stages,
        expire=min((terms.expire for terms in asking if terms.expire), default=None),
        self_approval=min((t.self_approval for t in asking), key=(False, "earlier", True).index),
        channel=next((terms.channel for terms in asking if terms.channel), None),
        preview=next(iter(previews), None),
        other_previews=previews[1:],
        show_in_shared_channels=all(terms.show_in_shared_channels for terms in asking),
        edit=all(terms.edit for terms in asking),
        grant=min(grants) if is_one_say and len(grants) == len(asking) else None,
    )

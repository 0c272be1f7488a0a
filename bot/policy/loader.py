"""Reading a policy file, and refusing one that could not work as it is written."""

import re
from collections.abc import Iterable
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from bot.policy import callers, checks, keys, limits, pattern_keys, values
from bot.policy.conditions import Condition, ConditionError
from bot.policy.forms import fields_of, read_values
from bot.policy.hashes import with_hashes
from bot.policy.model import AUDIENCES, CATCH_ALL, Policy, Talk
from bot.policy.rule import PolicyRule
from bot.policy.yaml_tree import Fields, Node, read_file, read_tree
from bot.rules.working_hours import clock_of
from bot.text.durations import Clock
from store.records.terms import CALL_PREFIX, Rung, Stage, Terms

REMIND = (timedelta(minutes=30), timedelta(hours=4))
EXPIRE_DAYS = 3


def load_policy(path: Path) -> Policy:
    """Read a policy. Raises PolicyError for a file that is missing, unreadable or wrong."""
    advice = "Run `nodgate init`, or name one with --policy."
    text = read_file(path, what="policy", advice=advice, prose=("name", "reason"))
    return replace(parse_policy(text, name=str(path), folder=path.absolute().parent), path=path)


def parse_policy(
    text: str,
    *,
    name: str = "approvals.yaml",
    folder: Path = Path(),
    checked: bool = True,
    clock: Clock | None = None,
) -> Policy:
    """Parse a policy. Raises PolicyError, which names the file as `name`, for the first fault.

    One that was once in force need not be `checked` for rules that could never work. A `clock` says
    how long a day is, in the place of the working hours.
    """
    return with_hashes(_read(read_tree(text, name), folder, text, checked, clock))


def _read(tree: Node, folder: Path, text: str, checked: bool, clock: Clock | None) -> Policy:
    misplaced = keys.RULE.keys() - keys.TOP.keys()
    for key, node in tree.value.items() if isinstance(tree.value, dict) else ():
        if key in misplaced:
            place = "under defaults, or in a rule" if key in keys.DEFAULTS else "in a rule"
            raise node.error(f'"{key}" does not belong at the top. Put it {place}.')
    top = fields_of(tree, keys.TOP)
    # A heading whose contents are all commented out says nothing.
    top = {k: v for k, v in top.items() if v.value is not None or k not in ("defaults", "rules")}
    reader = _Reader(top["admins"], checked, clock)
    talk = reader.talk(top["talk"]) if "talk" in top else Talk()
    api_tools = tuple(_names(top["api_tools"])) if "api_tools" in top else ()
    declared = pattern_keys.declared_tools(top["tools"]) if "tools" in top else {}
    defaults = reader.defaults(top.get("defaults"))
    rules: list[PolicyRule] = []
    for node in top["rules"].items() if "rules" in top else ():
        rule, earlier = reader.rule(node, rules), [one for above in rules for one in above.limits]
        subject = [sorted(rule.tools), rule.patterns, rule.action]
        rules.append(replace(rule, limits=limits.with_ids(rule.limits, subject, earlier)))
    listed = callers.read_callers(top["callers"], reader.listed) if "callers" in top else {}
    if checked:
        callers.check_compared_callers(listed, rules)
    return Policy(
        admins=reader.admins,
        hash="",
        folder=folder,
        talk=talk,
        rules=tuple(rules),
        defaults=defaults,
        api_tools=api_tools,
        callers=listed,
        tools={name: pattern_keys.read_roles(node) for name, node in declared.items()},
        read_only=pattern_keys.read_table(top["read_only"]) if "read_only" in top else None,
        places=reader.places | {"tools": {name: node.where for name, node in declared.items()}},
        text=text,
        **read_values(top, keys.TOP),
    )


class _Reader:
    def __init__(self, admins: Node, checked: bool, clock: Clock | None) -> None:
        self._checked, self._clock = checked, clock
        self.places: dict[str, dict[str, str]] = {"principals": {}, "functions": {}, "channels": {}}
        self.admins = _once(self._principal(item) for item in admins.items())
        if not self.admins:
            raise admins.error("admins is empty. Name at least one person or group.")
        self._defaults: Fields = {}

    def talk(self, node: Node) -> Talk:
        kinds = {kind: any(item.says(kind) for item in node.items()) for kind in AUDIENCES}
        people: list[str] = []
        for item in node.items():
            if item.says("admins"):
                people += self.admins
            elif item.word().lower() not in AUDIENCES:
                people.append(self._principal(item, (*AUDIENCES, "admins")))
        return Talk(**kinds, people=_once(people))

    def listed(self, node: Node) -> tuple[str, ...]:
        """A principal, or the admins."""
        return self.admins if node.says("admins") else (self._principal(node, ("admins",)),)

    def defaults(self, node: Node | None) -> PolicyRule:
        own = fields_of(node, keys.DEFAULTS) if node else {}
        terms = self._terms(own, "defaults")
        self._defaults = own
        return PolicyRule({CATCH_ALL: ""}, terms, _names(own["redact"]) if "redact" in own else {})

    def rule(self, node: Node, earlier: list[PolicyRule]) -> PolicyRule:
        name = f"rule {len(earlier) + 1}"
        own = fields_of(replace(node, key=name), keys.RULE)
        if "name" in own:
            name = " ".join(own["name"].word().split())
            taken = {rule.asking.rule.casefold() for rule in earlier}
            if name.casefold() in taken or re.fullmatch(r"defaults|rule \d+", name.casefold()):
                raise own["name"].error(f'the name "{name}" is taken. Choose another.')
        subject = next((own[key] for key in ("tool", "run", "read", "write") if key in own), None)
        if not subject:
            raise node.error(f'"tool" is missing from {name}. Add it, or run, read or write.')
        tools = _names(own["tool"]) if "tool" in own else {CATCH_ALL: subject.where}
        if not tools:
            raise own["tool"].error('tool is empty. Name a tool, or write "*" for every gated one.')
        action = values.read_choice(own["action"], keys.ACTIONS) if "action" in own else "ask"
        if self._checked:
            checks.check_keys(own, action)
        reason = own["reason"].text() if "reason" in own else f"The policy forbids it ({name})."
        supersedes = own["supersedes"].items() if "supersedes" in own else ()
        rule = PolicyRule(
            tools,
            self._terms(own, name, asks=action == "ask"),
            _names(own["redact"]) if "redact" in own else {},
            action,
            reason if action == "deny" else "",
            self._condition(own["when"]) if "when" in own else None,
            {key: node.where for key, node in own.items()},
            pattern_keys.read_commands(own["run"]) if "run" in own else None,
            pattern_keys.read_paths(own["read"]) if "read" in own else None,
            pattern_keys.read_paths(own["write"]) if "write" in own else None,
            limits.read_limits(own["limits"]) if "limits" in own else (),
            tuple(map(limits.read_expression, supersedes)),
        )
        if self._checked:
            checks.check_reached(rule, earlier, subject)
            checks.check_compared_tools(rule)
        return rule

    def _condition(self, node: Node) -> Condition:
        try:
            return Condition(node.text(), checked=self._checked)
        except ConditionError as error:
            raise node.error(str(error)) from error

    def _terms(self, own: Fields, name: str, *, asks: bool = True) -> Terms:
        fields = self._defaults | own
        settings = read_values(fields, keys.RULE)
        for key, kind in (("channel", "channels"), ("preview", "functions")):
            if key in settings:
                self._note(kind, settings[key], fields[key])
        redact = [n for f in (own, self._defaults) if "redact" in f for n in _names(f["redact"])]
        layers = self._layers(own)
        clock = self._clock or clock_of(settings.get("hours"))
        remind, expire = fields.get("remind"), fields.get("expire")
        terms = Terms(
            rule=name,
            policy="",
            admins=self.admins,
            stages=tuple(self._stage(layer, clock) for layer in layers),
            redact=_once(redact),
            remind=values.read_gaps(remind, clock) if remind else REMIND,
            expire=values.read_limit(expire, clock) if expire else EXPIRE_DAYS * clock.day,
            **settings,
        )
        if terms.is_strict:
            for key in ("grant", "edit"):
                if key in own and getattr(terms, key):
                    raise own[key].error(f"a strict rule allows no {key}. Remove one of the two.")
            terms = terms.evolve(grant=None, edit=False)
        if terms.grant and (len(terms.stages) > 1 or terms.stages[0].quorum > 1):
            if "grant" in own:
                raise own["grant"].error(
                    "a grant is one person's word, so it needs one stage and quorum 1. Remove it."
                )
            terms = terms.evolve(grant=None)
        if self._checked:
            if asks:
                checks.check_quorums(terms, layers, fields.get("stages"))
            checks.check_stages(layers, own)
            checks.check_clocks(terms, layers, own, self._defaults)
        return terms

    def _layers(self, own: Fields) -> list[Fields]:
        """Each stage's keys, with what it leaves out filled in."""
        if "approvers" in own and "stages" in own:
            raise own["approvers"].error(
                "approvers and stages cannot stand together. Move approvers into a stage."
            )
        inherited = dict(self._defaults)
        if "approvers" in own or "stages" in own:
            inherited.pop("silent", None)
            inherited.pop("stages", None)
        if "strict" in own and values.read_flag(own["strict"]):
            inherited.pop("escalate", None)  # Those are not people whom this rule names.
        listed = (inherited | own).get("stages")
        if listed is None:
            return [inherited | own]
        stages = [fields_of(item, keys.STAGE) for item in listed.items()]
        if not stages:
            raise listed.error("stages is empty. List at least one, or use action: allow.")
        # What the rule itself says outranks a stage that it took from the defaults.
        return [inherited | (own | stage if "stages" in own else stage | own) for stage in stages]

    def _stage(self, fields: Fields, clock: Clock) -> Stage:
        silent = self._people(fields["silent"]) if "silent" in fields else ()
        approvers = self._people(fields["approvers"]) if "approvers" in fields else self.admins
        if not approvers:
            raise fields["approvers"].error("approvers is empty. Name someone, or write admins.")
        never = "escalate" in fields and fields["escalate"].says("never")
        rungs = fields["escalate"].items() if "escalate" in fields and not never else ()
        return Stage(
            approvers=approvers,
            silent=silent,
            quorum=values.read_quorum(fields["quorum"]) if "quorum" in fields else 1,
            ladder=tuple(self._rung(rung, clock) for rung in rungs),
            escalates=not never,
            strict="strict" in fields and values.read_flag(fields["strict"]),
        )

    def _rung(self, node: Node, clock: Clock) -> Rung:
        fields = fields_of(node, keys.RUNG)
        after, to = values.read_duration(fields["after"], clock), self._people(fields["to"])
        if not to:
            raise fields["to"].error("this rung adds nobody. Name someone, or remove it.")
        return Rung(after=after, to=to)

    def _people(self, node: Node) -> tuple[str, ...]:
        # An item may be the alias of a list, among other people.
        named = (one for item in node.items() for one in item.items())
        return _once(person for one in named for person in self._person(one))

    def _person(self, node: Node) -> tuple[str, ...]:
        if isinstance(node.value, dict):
            call = fields_of(node, keys.CALL)["call"]
            return (CALL_PREFIX + self._note("functions", values.read_function(call), call),)
        return self.listed(node)

    def _principal(self, node: Node, words: tuple[str, ...] = ()) -> str:
        return self._note("principals", values.read_principal(node, words), node)

    def _note(self, kind: str, name: str, node: Node) -> str:
        self.places[kind].setdefault(name, node.where)
        return name


def _once(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names))


def _names(node: Node) -> dict[str, str]:
    for item in node.items():
        if "," in item.word():
            raise item.error(f"{node.key} takes several as a list. Did you mean [{item.word()}]?")
    return {item.word(): item.where for item in node.items()}

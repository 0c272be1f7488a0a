"""Reading a file of test cases: calls, each with what the policy should do with it."""

import json
import re
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from pydantic import JsonValue

from bot.policy import values
from bot.policy.errors import PolicyError
from bot.policy.keys import ACTIONS
from bot.policy.yaml_tree import Node, read_file, read_tree
from bot.rules.roster import is_user_id
from bot.text.dates import DateError, read_instant
from store.records.asks import Arguments
from store.records.calls import JOB
from store.records.facts import Workspace
from store.records.terms import CALL_PREFIX, RuleAction, Terms

_KEYS = (
    *("tool", "args", "expect", "rule", "approvers", "quorum"),
    *("requester", "requesters", "channel", "caller", "job", "folder", "branch", "now", "name"),
)
_START = "Write each case like: - {tool: deploy, args: {env: prod}, expect: ask}"
_NUMBER = r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]{1,2})?"


@dataclass(frozen=True)
class Case:
    where: str
    name: str
    tool: str
    arguments: Arguments
    requesters: tuple[str, ...]
    """The last is the requester."""
    channel: str
    caller: str
    job: dict[str, str]
    workspace: Workspace | None
    now: datetime | None
    action: RuleAction
    rule: str | None
    approvers: frozenset[str] | None
    """Those of all stages together. The word `admins` stands for the policy's."""
    quorums: tuple[int, ...] | None
    """One for each stage."""

    def differences(self, terms: Terms) -> list[str]:
        """Say in what the terms differ from what is expected."""
        if terms.action != self.action:
            got = f"expected {self.action}, got {terms.action} ({terms.rule})."
            return [f"{got} {terms.reason}".strip()]
        found = []
        if self.rule is not None and self.rule.casefold() != terms.rule.casefold():
            found.append(f'expected the rule "{self.rule}", got "{terms.rule}".')
        if self.approvers is not None:
            asked = {who for stage in terms.stages for who in stage.approvers}
            admins = terms.admins if "admins" in self.approvers else ()
            if asked != (expected := {*self.approvers, *admins} - {"admins"}):
                listed = [", ".join(sorted(people)) for people in (expected, asked)]
                found.append("expected the approvers {}, got {}.".format(*listed))
        quorums = tuple(stage.quorum for stage in terms.stages)
        if self.quorums not in (None, quorums):
            listed = [" then ".join(map(str, each or ())) for each in (self.quorums, quorums)]
            found.append("expected the quorum {}, got {}.".format(*listed))
        return found


def load_cases(path: Path) -> list[Case]:
    """Read the cases. Raises PolicyError for the first fault, or if there is no case."""
    text = read_file(path, what="cases", advice="Run `nodgate init`, or name another.")
    tree = read_tree(text, str(path), what="list of cases", start=_START)
    if isinstance(tree.value, dict) and "admins" in tree.value:
        raise tree.error("this is a policy, not a list of cases. Name it with --policy.")
    if not tree.items():
        raise PolicyError(f"{path}:1: the list of cases is empty. {_START}")
    return [_read_case(item) for item in tree.items()]


def _read_case(node: Node) -> Case:
    fields = Node(node.value, node.where, "a case").fields(_KEYS, required=["tool", "expect"])
    action = values.read_choice(fields["expect"], ACTIONS)
    for key in ("approvers", "quorum"):
        if key in fields and action != "ask":
            raise fields[key].error(f"expect: {action} asks nobody. Remove {key}.")
    arguments = _read_json(fields["args"]) if "args" in fields else {}
    if not isinstance(arguments, dict):
        raise fields["args"].error("args needs keys. Write it like {amount: 42}.")

    def listed(key: str) -> list[Node]:
        return fields[key].items() if key in fields else []

    people = [_read_user(item) for item in listed("requesters")]
    if "requester" in fields:
        last = _read_user(fields["requester"])
        people = [*(who for who in people if who != last), last]
    approvers = frozenset(map(_read_approver, listed("approvers")))
    place = {key: fields[key].word() for key in ("folder", "branch") if key in fields}
    job = fields["job"].fields(JOB) if "job" in fields else {}
    if job and "caller" not in fields:
        raise fields["job"].error("a job belongs to a caller. Add its name, like caller: deploys.")
    return Case(
        where=node.where,
        name=fields["name"].text() if "name" in fields else "",
        tool=fields["tool"].word(),
        arguments=arguments,
        requesters=tuple(people),
        channel=_read_channel(fields["channel"]) if "channel" in fields else "",
        caller=fields["caller"].word() if "caller" in fields else "",
        job={name: item.word() for name, item in job.items()},
        workspace=Workspace.model_validate(place) if place else None,
        now=_read_now(fields["now"]) if "now" in fields else None,
        action=action,
        rule=" ".join(fields["rule"].word().split()) if "rule" in fields else None,
        approvers=approvers if "approvers" in fields else None,
        quorums=tuple(map(values.read_quorum, listed("quorum"))) if "quorum" in fields else None,
    )


def _read_json(node: Node) -> JsonValue:
    """Read a value as JSON would. All else is text, so `no` and `09:00` stay as they are."""
    if isinstance(node.value, list):
        return [_read_json(item) for item in node.value]
    if isinstance(node.value, dict):
        for key, item in node.value.items():
            if item.value is None and (key[0].isdigit() or ":" in key):
                raise item.error(
                    f'"{key}" has no value. Put a space after each colon, and write numbers '
                    "without a comma, like 1200.50."
                )
        return {key: _read_json(item) for key, item in node.value.items()}
    if node.value is None or node.is_quoted:
        return node.value
    if node.value.lower() in ("true", "false") or re.fullmatch(_NUMBER, node.value[:400]):
        number_or_flag: JsonValue = json.loads(node.value[:400].lower())
        return number_or_flag
    return node.word()


def _read_now(node: Node) -> datetime:
    try:
        return read_instant(node.word())
    except DateError as error:
        raise node.error(f"now: {error}") from error


def _read_user(node: Node) -> str:
    if not is_user_id(who := values.read_principal(node)):
        raise node.error(f"{node.key} must be a user ID, like U024BE7LH, as conditions see it.")
    return who


def _read_channel(node: Node) -> str:
    is_dm = node.value is not None and re.fullmatch(r"D[A-Z0-9]+", node.word())
    return node.word() if is_dm else values.read_channel(node)


def _read_approver(node: Node) -> str:
    if isinstance(node.value, dict):
        return CALL_PREFIX + values.read_function(node.fields(["call"], required=["call"])["call"])
    return "admins" if node.says("admins") else values.read_principal(node, ("admins",))

"""Reading the keys about commands and paths: `run`, `read`, `write`, `tools` and `read_only`."""

import re
import shlex

from bot.policy import keys
from bot.policy.describers import usage
from bot.policy.forms import fields_of
from bot.policy.path_patterns import PathPatterns
from bot.policy.run_patterns import READ_ONLY, RunPatterns
from bot.policy.yaml_tree import Fields, Node
from store.records.facts import Roles


def read_commands(node: Node) -> RunPatterns:
    patterns = []
    for item in _items(node):
        text = item.word()
        if re.search(r"[;&|<>`]|\$\(|^\w+=", text):
            raise item.error(
                f'"{text}" is more than the start of one command. Each command is judged alone, '
                "so list them one by one, without variables or redirections."
            )
        if text.endswith(":*") and text.count(":") == 1 and " run " not in text:
            raise item.error(f'any arguments may follow anyway. Did you mean "{text[:-2]}"?')
        try:
            words = shlex.split(text)
        except ValueError as error:
            raise item.error(f'"{text}" has a quote or a backslash that is not closed.') from error
        is_table = re.fullmatch(r"read[-_ ]?only", text, re.IGNORECASE)
        words = words[:-1] if words[1:] and words[-1] == "*" else words
        patterns.append(READ_ONLY if is_table else shlex.join(words))
    return RunPatterns(patterns)


def read_paths(node: Node) -> PathPatterns:
    patterns = []
    for item in _items(node):
        text = re.sub(r"^\$(?:HOME|\{HOME\})(?=/|$)", "~", item.word())
        if re.search(r"^!|^~[^/]|[$\\]|\{.*,.*\}|(?:^|/)\.\.(?:/|$)", text):
            raise item.error(
                f'"{text}" is no pattern for a path. Start it with ./, ~/, / or a name, and use '
                "only *, **, ? and [abc]. For an exception, put another rule before this one."
            )
        try:
            PathPatterns([text])
        except re.error as error:
            raise item.error(f'"{text}" has brackets that can match nothing.') from error
        patterns.append(text)
    return PathPatterns(patterns)


def _items(node: Node) -> list[Node]:
    if not node.items():
        raise node.error(f"{node.key} is empty. Give it a pattern, or remove it.")
    for item in node.items():
        if ", " in item.word():
            raise item.error(f"{node.key} takes several as a list. Did you mean [{item.word()}]?")
    return node.items()


def declared_tools(node: Node) -> Fields:
    if not isinstance(node.value, dict):
        raise node.error("tools needs keys. Write it like: {run_command: {command: cmd}}")
    return node.value


def read_roles(node: Node) -> Roles:
    fields = fields_of(node, keys.ROLES)
    if not fields.keys() & {"command", "script", "read", "search", "write", "patch"}:
        raise node.error(f"{node.key} needs one of command, script, read, search, write and patch.")
    return Roles.model_validate(
        {
            key: [item.word() for item in one.items()]
            if key in ("read", "search", "write")
            else one.word()
            for key, one in fields.items()
        }
    )


def read_table(node: Node) -> usage.Table:
    fields = fields_of(node, keys.READ_ONLY)
    return usage.changed(fields.get("add"), fields.get("remove"))

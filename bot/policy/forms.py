"""What describes one key of a policy: its meaning, its form in JSON Schema, and its reader."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from bot.policy.yaml_tree import Node
from store.records.terms import RuleAction

Schema = dict[str, Any]

FLAG: Schema = {"type": "boolean"}
COUNT: Schema = {"type": "integer", "minimum": 1}


@dataclass(frozen=True)
class Key:
    meaning: str
    form: Schema
    """The usual spelling, for editors. Readers check more, and forgive more spellings."""
    read: Callable[[Node], Any] | None = None
    """Gives the value of the field of the same name. Without it, the loader reads the key."""
    required: bool = False
    actions: tuple[RuleAction, ...] = ("ask",)
    """The actions that it bears on. A rule with another action may inherit it, but not set it."""


Keys = dict[str, Key]


def fields_of(node: Node, keys: Keys) -> dict[str, Node]:
    """The node's keys. Raises PolicyError for one that is unknown or missing."""
    return node.fields(keys, required=[name for name, key in keys.items() if key.required])


def read_values(fields: dict[str, Node], keys: Keys) -> dict[str, Any]:
    """Read each field whose key has a reader."""
    return {
        name: key.read(fields[name]) for name, key in keys.items() if key.read and name in fields
    }


def ref(definition: str) -> Schema:
    return {"$ref": f"#/definitions/{definition}"}


def one_or_list(item: Schema) -> Schema:
    return {"anyOf": [item, {"type": "array", "items": item}]}


def word_or(word: str, other: Schema) -> Schema:
    return {"anyOf": [{"const": word}, other]}


def text(description: str = "", pattern: str = r"\S") -> Schema:
    described = {"description": description} if description else {}
    return {**described, "type": "string", "pattern": pattern}

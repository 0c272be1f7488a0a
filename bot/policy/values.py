"""The meaning of single values in a policy: people, functions, numbers and durations."""

import re
from datetime import timedelta
from typing import Literal, TypeVar

from bot.policy.errors import suggest
from bot.policy.yaml_tree import Node
from bot.rules.roster import is_user_id
from bot.text.durations import WALL_CLOCK, Clock, parse_duration

Word = TypeVar("Word", bound=str)

_EMAIL = r"[^\s@<>|,;:\"]+@[^\s@<>|,;:\"]+\.[\w-]+"
_LABEL = r"(?:\|[^<>]*)?"


def is_one_person(principal: str) -> bool:
    return is_user_id(principal) or bool(re.fullmatch(_EMAIL, principal))


def read_principal(node: Node, words: tuple[str, ...] = ()) -> str:
    """A user ID, group ID, @group or e-mail address. `words` are offered for a near miss."""
    text = node.word()
    pasted = re.fullmatch(rf"<(?:@|!subteam\^|mailto:)([^|<>]+){_LABEL}>", text)
    name = pasted[1] if pasted else text
    if found := re.fullmatch(r"@?([UW][A-Z]*[0-9][A-Z0-9]*)|([UWS][A-Z0-9]+)", name):
        return found[1] or found[2]
    if name.lower() in ("@here", "@channel", "@everyone"):
        raise node.error(f'"{name}" is not a user group. Name a group or its people.')
    if re.fullmatch(rf"@[\w.-]+|{_EMAIL}", name):
        return name.lower()
    if re.search(r"[,;]", name) or name.count("@") > 1:
        hint = 'Write several as a list: [U024BE7LH, "@oncall"].'
    elif name.startswith("call:") or ".py:" in name:
        hint = f'Did you mean {{call: "{name.removeprefix("call:").strip()}"}}?'
    elif re.fullmatch(r"[uws][a-z]*[0-9][a-z0-9]{5,}", name, re.IGNORECASE):
        hint = f"Did you mean {name.upper()}?"
    elif re.fullmatch(r"[\w.-]+", name):
        hint = suggest(
            name, words, f'A person needs an ID or e-mail address; a group is "@{name.lower()}".'
        )
    else:
        hint = "A person's ID is in their Slack profile, under Copy member ID."
    raise node.error(f'"{text}" is not a user ID, group ID, @group or e-mail address. {hint}')


def read_function(node: Node) -> str:
    text = node.word()
    source, _, function = text.rpartition(":")
    module = all(part.isidentifier() for part in source.split("."))
    if not (function.isidentifier() and (source.endswith(".py") or module)):
        raise node.error(f'"{text}" does not name a function. Write it like "hr.py:manager_of".')
    return text


def read_channel(node: Node) -> str:
    hint = "Use an ID such as C024BE91L, from the foot of the channel's details in Slack."
    if node.value is None:
        raise node.error(f"channel is empty, since # starts a comment. {hint}")
    found = re.fullmatch(rf"([CG][A-Z0-9]+)|<#([CG][A-Z0-9]+){_LABEL}>", node.word())
    if not found:
        raise node.error(f'"{node.word()}" is not a channel ID. {hint}')
    return found[1] or found[2]


def read_choice(node: Node, choices: tuple[Word, ...]) -> Word:
    word = node.word().lower()
    if word not in choices:
        raise node.error(f'{node.key} cannot be "{node.word()}". {suggest(word, choices)}')
    return word


def read_flag(node: Node) -> bool:
    word = node.word().lower()
    if word in ("yes", "on", "no", "off"):
        return word in ("yes", "on")
    return read_choice(node, ("true", "false")) == "true"


def read_self_approval(node: Node) -> bool | Literal["earlier"]:
    if node.word().lower() not in ("yes", "on", "no", "off"):
        read_choice(node, ("true", "false", "earlier"))
    return "earlier" if node.says("earlier") else read_flag(node)


def read_ping(node: Node) -> int | None:
    """A number of people, or None for `all`."""
    if node.says("all"):
        return None
    if not re.fullmatch(r"[1-9][0-9]{0,3}", node.word()):
        raise node.error(
            f'ping cannot be "{node.word()}". Give a number of people, such as 5, or all. '
            "List those who are never to be pinged under silent."
        )
    return int(node.word())


def read_quorum(node: Node) -> int:
    if not re.fullmatch(r"[1-9][0-9]{0,2}", node.word()):
        raise node.error(f'quorum cannot be "{node.word()}". Give a number of people, such as 2.')
    return int(node.word())


def read_duration(node: Node, clock: Clock) -> timedelta:
    try:
        return parse_duration(node.word(), clock)
    except ValueError as error:
        raise node.error(f"{node.key}: {error}") from error


def read_limit(node: Node, clock: Clock = WALL_CLOCK) -> timedelta | None:
    """A duration, or None for `never`."""
    if node.says("never"):
        return None
    if not re.search("[1-9]", node.word()):
        raise node.error(
            f'{node.key} cannot be "{node.word()}". Give a duration like 2h, or never.'
        )
    return read_duration(node, clock)


def read_gaps(node: Node, clock: Clock) -> tuple[timedelta, ...]:
    if isinstance(node.value, list):
        return tuple(read_duration(item, clock) for item in node.items())
    if isinstance(node.value, str) and re.search(r"[a-z] ?,", node.value):
        raise node.error(f"remind takes several gaps as a list. Did you mean [{node.value}]?")
    gap = read_limit(node, clock)
    return (gap,) if gap else ()

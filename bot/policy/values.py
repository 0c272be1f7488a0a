"""The meaning of single values in a policy: people, functions, durations and working hours."""

import re
from datetime import date, timedelta
from typing import Literal, TypeVar
from zoneinfo import available_timezones

from bot.policy.errors import suggest
from bot.policy.schema import keys_of
from bot.policy.yaml_tree import Node
from bot.rules.dates import WEEKDAYS
from bot.rules.durations import parse_duration
from bot.rules.roster import is_user_id
from store.records.terms import Hours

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


def read_duration(node: Node) -> timedelta:
    try:
        return parse_duration(node.word())
    except ValueError as error:
        raise node.error(f"{node.key}: {error}") from error


def read_limit(node: Node) -> timedelta | None:
    """A duration, or None for `never`."""
    if node.says("never"):
        return None
    if not re.search("[1-9]", node.word()):
        raise node.error(
            f'{node.key} cannot be "{node.word()}". Give a duration like 2h, or never.'
        )
    return read_duration(node)


def read_gaps(node: Node) -> tuple[timedelta, ...]:
    if isinstance(node.value, list):
        return tuple(read_duration(item) for item in node.items())
    if isinstance(node.value, str) and re.search(r"[a-z] ?,", node.value):
        raise node.error(f"remind takes several gaps as a list. Did you mean [{node.value}]?")
    gap = read_limit(node)
    return (gap,) if gap else ()


def read_hours(node: Node) -> Hours | None:
    if node.says("always"):
        return None
    fields = node.fields(keys_of("hours"), required=["zone"])
    opens = _read_time(fields["from"]) if "from" in fields else timedelta(hours=9)
    closes = _read_time(fields["to"]) if "to" in fields else timedelta(hours=17)
    if ("from" in fields) != ("to" in fields):
        raise node.error('hours needs both "from" and "to", or neither for 09:00 to 17:00.')
    if opens == closes or opens == timedelta(hours=24):
        raise fields["from"].error("this shift has no length. For whole days, use 00:00 to 24:00.")
    if closes < opens <= timedelta(hours=12) and re.fullmatch(r"[1-9]:..", fields["to"].word()):
        written = fields["to"].word()
        raise fields["to"].error(
            f"{written} is before the shift opens. "
            f"Did you mean {int(written[0]) + 12}{written[1:]}? "
            f"For the next morning, write 0{written}."
        )
    holidays = fields["holidays"].items() if "holidays" in fields else []
    return Hours(
        zone=_read_zone(fields["zone"]),
        days=_read_days(fields["days"]) if "days" in fields else (0, 1, 2, 3, 4),
        opens=opens,
        closes=closes,
        holidays=tuple(sorted({_read_date(item) for item in holidays})),
    )


def _read_zone(node: Node) -> str:
    # "localtime" would differ from one replica to the next.
    zones = {zone.lower(): zone for zone in sorted(available_timezones() - {"localtime"})}
    name = node.word().replace(" ", "_").lower()
    if name not in zones:
        city = next((zone for zone in zones if zone.endswith(f"/{name}")), name)
        hint = suggest(city, zones.values(), "Use a name such as Europe/Berlin or UTC.")
        raise node.error(f'unknown time zone "{node.word()}". {hint}')
    return zones[name]


def _read_time(node: Node) -> timedelta:
    text = node.word()
    found = re.fullmatch(r"([0-9]{1,2})(?::([0-5][0-9])(?::00)?)? ?([ap]m)?", text.lower())
    if found and (found[2] or found[3]):
        hour, minute = int(found[1]), int(found[2] or 0)
        if found[3] and 1 <= hour <= 12:
            return timedelta(hours=hour % 12 + (12 if found[3] == "pm" else 0), minutes=minute)
        if not found[3] and (hour, minute) <= (24, 0):
            return timedelta(hours=hour, minutes=minute)
    raise node.error(f'"{text}" is not a time of day. Write it like "09:00" or "17:30".')


def _read_days(node: Node) -> tuple[int, ...]:
    days: set[int] = set()
    for item in node.items():
        for span in item.word().split(","):
            ends = [_read_day(item, end) for end in re.split("[-\u2013]| to ", span, maxsplit=1)]
            days.update((ends[0] + step) % 7 for step in range((ends[-1] - ends[0]) % 7 + 1))
    if not days:
        raise node.error("days is empty, so no clock would ever run. Did you mean mon-fri?")
    return tuple(sorted(days))


def _read_day(node: Node, text: str) -> int:
    word = text.strip().lower()
    for number, day in enumerate(WEEKDAYS):
        if len(word) >= 3 and day.startswith(word):
            return number
    hint = suggest(word, WEEKDAYS, "Write days like mon-fri or [mon, wed].")
    raise node.error(f'"{text.strip()}" is not a day of the week. {hint}')


def _read_date(node: Node) -> date:
    problem = f'"{node.word()}" is not a date. Write the year first, like 2027-12-25.'
    found = re.fullmatch(r"([0-9]{4})-([0-9]{1,2})-([0-9]{1,2})", node.word())
    if not found:
        raise node.error(problem)
    try:
        return date(*map(int, found.groups()))
    except ValueError as error:
        raise node.error(problem) from error

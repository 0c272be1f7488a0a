"""Reading a policy's working hours."""

import re
from datetime import date, datetime, timedelta
from zoneinfo import available_timezones

from bot.policy.errors import suggest
from bot.policy.forms import Key, Keys, fields_of, one_or_list, ref, text
from bot.policy.yaml_tree import Node
from bot.text.dates import WEEKDAYS
from store.records.terms import Hours

HOURS: Keys = {
    "zone": Key("An IANA time zone, such as Europe/Berlin.", text(), required=True),
    "days": Key("The default is mon-fri.", one_or_list(text("A day or a range, such as mon-fri."))),
    "from": Key("When work starts. The default is 09:00.", ref("time")),
    "to": Key("When work ends, perhaps on the next day. The default is 17:00.", ref("time")),
    "holidays": Key("Days without a shift.", one_or_list(text("A date.", r"^\d{4}-\d\d?-\d\d?$"))),
}


def read_hours(node: Node) -> Hours | None:
    if node.says("always"):
        return None
    fields = fields_of(node, HOURS)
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
    try:
        return datetime.strptime(node.word(), "%Y-%m-%d").date()  # noqa: DTZ007
    except ValueError as error:
        problem = f'"{node.word()}" is not a date. Write the year first, like 2027-12-25.'
        raise node.error(problem) from error

"""Each function that conditions offer, against the CEL specification's definition."""

import pytest

from bot.policy.conditions import Condition, ConditionError
from store.records.asks import Ask
from tests.support.calls import call_of

LATE = "2027-12-31T23:30:15.250-05:00"
"""A Friday where it was written, and Saturday, 1 January 2028, in UTC."""


def holds(source, value):
    return Condition(source).holds(call_of(Ask(tool="", arguments={"a": value})))


@pytest.mark.parametrize(
    ("expression", "value", "expected"),
    [
        ("duration(args.a)", "1h30m", 'duration("5400s")'),
        ("duration(args.a)", "1.5h", 'duration("90m")'),
        ("duration(args.a)", "+.5h", 'duration("30m")'),
        ("duration(args.a).getMinutes()", "-1h30m", "-90"),
        ("duration(args.a)", "1500ms", 'duration("1.5s")'),
        ("duration(args.a)", "1\xb5s", 'duration("1000ns")'),
        ("duration(args.a)", "0", 'duration("0s")'),
        ('duration(args.a) > duration("1h")', "1h1ns", "true"),
        ("duration(duration(args.a)).getHours()", "8760h59m", "8760"),
        ("duration(args.a).getSeconds()", "90m1.5s", "5401"),
        ("duration(args.a).getMilliseconds()", "1.234s", "234"),
        ("timestamp(args.a).getFullYear()", LATE, "2028"),
        ("timestamp(args.a).getMonth()", LATE, "0"),
        ("timestamp(args.a).getDate()", LATE, "1"),
        ("timestamp(args.a).getDayOfMonth()", LATE, "0"),
        ("timestamp(args.a).getDayOfYear()", LATE, "0"),
        ("timestamp(args.a).getDayOfWeek()", LATE, "6"),
        ("timestamp(args.a).getHours()", LATE, "4"),
        ("timestamp(args.a).getMinutes()", "2027-01-01T10:00:00+05:30", "30"),
        ("timestamp(args.a).getSeconds()", LATE, "15"),
        ("timestamp(args.a).getMilliseconds()", LATE, "250"),
        ('timestamp(args.a).getHours("Europe/Berlin")', LATE, "5"),
        ('timestamp(args.a).getHours("Europe/Berlin")', "2027-07-01T10:00:00Z", "12"),
        ('timestamp(args.a).getDayOfYear("America/New_York")', LATE, "364"),
        ('timestamp(args.a).getDayOfWeek("-08:00")', LATE, "5"),
        ('timestamp(args.a).getMinutes("+05:45")', LATE, "15"),
        ('(timestamp(args.a) + duration("20h")).getDayOfWeek()', LATE, "0"),
        ("timestamp(args.a)", 86400, 'timestamp("1970-01-02T01:00:00+01:00")'),
        ("timestamp(timestamp(args.a)).getHours()", "2027-01-01 10:00:00.123456789z", "10"),
        ("int(timestamp(args.a))", "2009-02-13T23:31:30Z", "1234567890"),
        ("size(args.a)", "\xe9\U0001f600", "2"),
        ("args.a.size()", "日本語", "3"),
        ("size(bytes(args.a))", "\xe9", "2"),
        ("size(args.a)", [None, {"b": []}], "2"),
        ("args.a.size", {"size": 7}, "7"),
        ("int(args.a)", "-42", "-42"),
        ("int(args.a)", -1.9, "-1"),
        ("int(uint(args.a))", "7", "7"),
        ("type(uint(args.a))", 7, "uint"),
        ("double(args.a)", "-1.5e3", "-1500.0"),
        ("double(args.a) * .5e+1", 2, "1e1"),
        ("type(dyn(args.a))", 1.0, "double"),
        ("type(args.a)", None, "null_type"),
        ("string(args.a)", True, '"true"'),
        ("string(args.a)", -4.5, '"-4.5"'),
        ("string(args.a)", 2**63, '"9223372036854775808"'),
        ("string(bytes(args.a))", "\xe9", '"\xe9"'),
        ("bytes(args.a)", "size(", 'b"size("'),
        ("string(duration(args.a))", "1m1ms", '"60.001s"'),
        ("string(duration(args.a))", "1h", '"3600s"'),
        ("string(timestamp(args.a))", LATE, '"2028-01-01T04:30:15.25Z"'),
        ("string(timestamp(args.a))", "2027-01-01T10:00:00Z", "args.a"),
        (r'args.a.matches(r"^\d+$")', "12", "true"),
        (r'args.a.matches(r"^\d+$")', "\u0663", "false"),
        (r'args.a.matches(r"^[\w.-]+$")', "a-b.c_1", "true"),
        (r'args.a.matches(r"^[\w.-]+$")', "m\u0430in", "false"),
        (r'args.a.matches(r"^[^\s]+\s\S$")', "a\xa0b c", "true"),
        (r'args.a.matches(r"\bprod\b")', "\xe9prod", "true"),
        (r'args.a.matches(r"^\\d$")', "\\d", "true"),
        ('args.a.matches("^[^;&&|]*$")', "ls; rm x", "false"),
        (r'args.a.matches(r"\>\s*/etc/")', "echo x > /etc/passwd", "true"),
        (r'args.a.matches(r"\<\s*/dev/")', "cat < /dev/sda", "true"),
        ('args.a.matches("^[a-z~~]+$")', "~a", "true"),
        (r'args.a.matches(r"^\Qa.b\E$")', "a.b", "true"),
        ('args.a.matches("^a$")', "a\n", "false"),
        ('args.a.matches("b")', "abc", "true"),
        ('args.a.startsWith("a") && args.a.endsWith("c") && args.a.contains("")', "abc", "true"),
        ("args.a.lowerAscii()", "\xc9A", '"\xc9a"'),
        ("sum(args.a)", [1, 2.5], "3.5"),
        ("sum(args.a.map(x, duration(x)))", ["1h", "30m"], 'duration("90m")'),
        ("args.a.all(x, x > 0) && !args.a.exists(x, x > 0)", [], "true"),
        ("args.a.exists_one(x, x > 1)", [2, 3], "false"),
        ("args.a.filter(x, x > 1).map(x, x * 2)", [1, 2], "[4]"),
        ("has(args.a.b)", {"b": None}, "true"),
        ("[args.a / 2, args.a % 2]", -7, "[-3, -1]"),
    ],
)
def test_a_function_gives_what_the_specification_says(expression, value, expected):
    assert holds(f"({expression}) == {expected}", value)


UNREADABLE = {
    "duration(args.a)": [
        *("6months", "1month", "1h 30m", "1h30", "1hour", "5sols", "1d", "1h;x", "1h\n", "1h-59m"),
        *("1e3s", "nanh", "infh", "9999999999h", "", "1H", "\u0663h", 5, None),
    ],
    "timestamp(args.a)": [
        *("2027-01-01", "2027-01-01T10:00:00", "2027-02-30T10:00:00Z", "2027-01-01T23:59:60Z"),
        *("2027-01-01T10:00:00Z or later", "0001-01-01T00:00:00+01:00", 10**12, 1.5, True),
    ],
    "double(args.a)": ["nan", "inf", "-Infinity", "1e999", "1,5", "1_0", "5k", " 5", "", True],
    "int(args.a)": ["12a", "1.5", "1e3", "1 000", "0x10", "\u0663", "9" * 20, 1e19, 2**63, True],
    "uint(args.a)": ["-1", "1a", -1, 1e20],
    "string(args.a)": [None, [1], {"b": 1}],
    "size(args.a)": [5, None, True],
    "sum(args.a)": [[2**62, 2**62], [1e308, 1e308], [True], ["1"], {"b": 1}],
    "args.a.getHours()": ["2027-01-01T10:00:00Z", 5],
    'duration("1h").getHours(args.a)': ["UTC"],
    "timestamp(0).getHours(args.a)": ["Berlin", "localtime", "Europe", "+25:00", "", 1],
    'string(bytes(args.a) + b"\\xff")': ["a"],
}


@pytest.mark.parametrize(("expression", "values"), UNREADABLE.items())
def test_a_value_that_is_not_read_whole_is_an_error(expression, values):
    for value in values:
        with pytest.raises(ConditionError):
            holds(f"{expression} != null", value)


def test_the_reason_names_the_form_and_not_the_value(capfd, caplog):
    with pytest.raises(ConditionError, match=r"^duration\(\) reads only .* like 1h30m$") as caught:
        holds('duration(args.a) <= duration("1h")', "6months")
    assert "months" not in str(caught.value) + capfd.readouterr().err + caplog.text


@pytest.mark.parametrize(
    ("source", "advice"),
    [
        ('duration(args.a) < duration("7d")', "like 1h30m"),
        ('timestamp(args.a) < timestamp("2027-01-01")', "like 2027-01-31T09:00:00Z"),
        ('timestamp(args.a).getHours("Berlin") < 9', "like Europe/Berlin"),
        ('"ana" in requesters', "Use the ID"),
        ("args.a\xa0==\xa01", "no-break space"),
    ],
)
def test_a_literal_that_can_never_work_is_refused_at_start_up(source, advice):
    with pytest.raises(ConditionError, match=advice):
        Condition(source)

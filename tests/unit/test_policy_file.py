import json
import random
import re
from pathlib import Path

import pytest
from jsonschema import Draft7Validator
from ruamel.yaml import YAML

from bot.policy.cases import load_cases
from bot.policy.errors import PolicyError
from bot.policy.loader import load_policy, parse_policy
from scripts.policy_schema import policy_schema

ROOT = Path(__file__).parents[2]
EXAMPLES = [
    pytest.param(text, id=page.name)
    for page in sorted(ROOT.glob("docs/**/*.md"))
    for text in re.findall(r"```ya?ml\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    if re.search(r"^\s*admins:", text, re.MULTILINE)
]
SAMPLE = """\
# Règles
admins: [U024BE7LH, "@ops", ana@example.com, S0614TZR7]
defaults:
  approvers: "@oncall"
  remind: 90m
rules:
  - tool: pay
    when: args.payee == "Zoë"
    action: deny
"""


@pytest.mark.parametrize(
    "data",
    [
        *(SAMPLE.encode(e) for e in ("utf-8-sig", "utf-16", "utf-32")),
        *(
            SAMPLE.replace(old, new).encode()
            for old, new in [
                ("\n", "\r\n"),
                ("\n", "\r"),
                ("\n", " \t\n\t\n"),
                (": ", ":\t"),
                (": ", ":\xa0"),
                ("  ", "\xa0\xa0"),
                ("90m", "1h30m\t# note"),
                ("deny", "Deny"),
                ("# Règles", "---"),
                ('"@oncall"', "\u201c@oncall\u201d"),
                ('"@oncall"', '["@OnCall"]'),
                ("U024BE7LH", "<@U024BE7LH>"),
                ("U024BE7LH", "<@U024BE7LH|ana>"),
                ("U024BE7LH", '"@U024BE7LH"'),
                ("S0614TZR7", "<!subteam^S0614TZR7|@sre>"),
                ("ana@example.com", "<mailto:Ana@example.com|Ana@example.com>"),
            ]
        ),
    ],
    ids=lambda _: "",
)
def test_a_policy_as_people_save_it(data, tmp_path):
    (tmp_path / "p.yaml").write_bytes(data)
    loaded = load_policy(tmp_path / "p.yaml")
    assert (loaded.hash, loaded.folder) == (parse_policy(SAMPLE).hash, tmp_path)


def test_a_euro_sign_in_utf_8_is_not_taken_for_windows_1252(tmp_path):
    text = 'admins: U1\nrules:\n  - tool: pay\n    when: args.price == "€5"\n'
    (tmp_path / "p.yaml").write_bytes(text.encode())
    assert load_policy(tmp_path / "p.yaml").rules[0].when.source == 'args.price == "€5"'


@pytest.mark.parametrize(
    ("line", "encoding"),
    [
        ('when: args.city == "Łódź"', "cp1250"),
        ('when: args.payee == "Zoë"', "cp1252"),
        ("redact: [iban, пароль]", "cp1251"),
        ("approvers: józef@example.com", "cp1250"),
    ],
)
def test_what_depends_on_a_guessed_encoding_is_refused(line, encoding, tmp_path):
    (tmp_path / "p.yaml").write_bytes(rule(line)[0].encode(encoding))
    with pytest.raises(PolicyError, match=r"p\.yaml:4: .* Save the file as UTF-8"):
        load_policy(tmp_path / "p.yaml")


def test_comments_prose_and_escapes_may_be_in_a_guessed_encoding(tmp_path):
    text = SAMPLE.replace("Zoë", r"Zo\u00eb") + "    name: Café\n    reason: Fermé.\n"
    (tmp_path / "p.yaml").write_bytes(text.encode("cp1252"))
    assert load_policy(tmp_path / "p.yaml").hash == parse_policy(text).hash


def test_a_case_that_depends_on_a_guessed_encoding_is_refused(tmp_path):
    case = "- {tool: a, args: {name: Łódź}, expect: deny}"
    (tmp_path / "c.yaml").write_bytes(case.encode("cp1250"))
    with pytest.raises(PolicyError, match=r"c\.yaml:1: .* Save the file as UTF-8"):
        load_cases(tmp_path / "c.yaml")


def test_anchors_and_merge_keys():
    a, b, _ = parse_policy("""
admins: &ops [U1, U2]
rules:
  - &strict {tool: a, approvers: [*ops, U3], quorum: 2}
  - {quorum: 3, <<: *strict, tool: b}
""").outlines()
    assert a.stages[0].approvers == b.stages[0].approvers == ("U1", "U2", "U3")
    assert (a.stages[0].quorum, b.stages[0].quorum) == (2, 3)


def defaults(line):
    return f"admins: U1\ndefaults:\n  {line}\n", 3


def rule(line):
    return f"admins: U1\nrules:\n  - tool: pay\n    {line}\n", 4


FAULTS = [
    ("", 1, "the policy is empty"),
    ("# nothing\n---\n", 1, "the policy is empty"),
    ("admins U1", 1, "needs keys"),
    ("admins: []", 1, "admins is empty"),
    ("rules: []", 1, '"admins" is missing'),
    ("Admins: U1", 1, 'Did you mean "admins"?'),
    ("admins: U1\nadmins: U2", 2, "already set on line 1"),
    ("admins: U1\n---\nadmins: U2", 3, "second document"),
    ("admins: U1\ndefaults:\n\tquorum: 1", 3, "no tabs"),
    ("admins: U1\n\x07", 2, "control character"),
    ("admins: [U1\nrules: []", 1, "closing bracket"),
    ('admins: "U1\nrules: []', 1, "never closes"),
    ("admins: &a [*a]", 1, "no anchor"),
    ("admins: " + "[" * 600, 1, "nested too deeply"),
    ("```yaml\nadmins: U1\n```", 1, "Markdown fence"),
    ("admins: U1\ntalk: [member]", 2, 'Did you mean "members"?'),
    ("admins: U1\nrules:\n  - tool: *", 3, "needs quotes"),
    ("admins: U1\nrules:\n  - tool: *_prod", 3, '"*_prod"'),
    ("admins: U1\nrules:\n  - tool: a, b", 3, "Did you mean [a, b]?"),
    ("admins: U1\nrules:\n  - action: allow", 3, '"tool" is missing from rule 1'),
    ("admins: U1\nrules:\n  - tool: d*\n  - tool: [drop, del*]", 4, "Move it above rule 1"),
    ("admins: U1\nrules:\n  - {tool: a, name: x}\n  - {tool: b, name: X}", 4, "is taken"),
    (*defaults("aprovers: U2"), 'unknown key "aprovers" in defaults. Did you mean "approvers"?'),
    (*defaults("timeout: 1h"), 'Did you mean "expire"?'),
    (*defaults("approvers: @oncall"), 'Did you mean "@oncall"?'),
    (*defaults("approvers: [U2, @on-call]"), 'Did you mean "@on-call"?'),
    (*defaults("approvers: oncall"), 'a group is "@oncall"'),
    ("admins: U1\napprovers: U2", 2, "Put it under defaults, or in a rule."),
    ("admins: U1\ntool: pay", 2, "Put it in a rule."),
    (*defaults("approvers: admin"), 'Did you mean "admins"?'),
    (*defaults("approvers: u024be7lh"), "Did you mean U024BE7LH?"),
    (*defaults("approvers: U2, U3"), "as a list"),
    (*defaults('approvers: "@here"'), "not a user group"),
    (*defaults('approvers: "a\\nb"'), '"a\\nb" is not a user ID'),
    (*defaults("approvers: hr.py:boss"), '{call: "hr.py:boss"}'),
    (*defaults("approvers: {call: hr.py}"), "does not name a function"),
    (*defaults("approvers: []"), "approvers is empty"),
    (*defaults("expire: 30"), "Did you mean 30m, 30h or 30d?"),
    (*defaults("expire: no"), "or never"),
    (*defaults("remind: 10m, 1h"), "Did you mean [10m, 1h]?"),
    (*defaults("quorum: 0"), "number of people"),
    (*defaults("quorum: 2"), "only 1 can answer"),
    (*defaults("edit: maybe"), "true, false"),
    (*defaults("channel: #approvals"), "# starts a comment"),
    (*defaults('channel: "#approvals"'), "not a channel ID"),
    (*defaults("escalate: [{after: 2h, to: U2}, {after: 1h, to: U3}]"), "Did you mean 3h?"),
    (*defaults("escalate: {after: 3d, to: U2}"), "expires after 3d"),
    (*defaults("escalate: {after: 1h}"), '"to" is missing'),
    (*defaults("hours: {zone: Berlin}"), 'Did you mean "Europe/Berlin"?'),
    (*defaults("hours: {zone: UTC, from: 9, to: 17}"), "not a time of day"),
    (*defaults("hours: {zone: UTC, from: 9:00, to: 5:00}"), "Did you mean 17:00?"),
    (*defaults("hours: {zone: UTC, from: 9:00, to: 9am}"), "no length"),
    (*defaults("hours: {zone: UTC, days: []}"), "no clock would ever run"),
    (*defaults("hours: {zone: UTC, days: mon-fry}"), "not a day of the week"),
    (*defaults("hours: {zone: UTC, holidays: 01/02/2027}"), "year first"),
    (*defaults("hours: {zone: UTC, holidays: 2027-02-30}"), "not a date"),
    (
        *defaults("hours: {zone: UTC, days: mon, from: 9:00, to: 9:01}\n  expire: 72h")[:1],
        4,
        "over ten years",
    ),
    (*rule("action: approve"), "ask, allow, deny"),
    (*rule("approvers: U2\n    action: allow"), "approvers has no effect under action: allow"),
    (*rule("approvers: U2\n    stages: {approvers: U3}"), "cannot stand together"),
    (*rule("stages: []"), "stages is empty"),
    (*rule("stages: [{approvers: U1}, {approvers: U1}]"), "2 different people"),
    (*rule("grant: 1h\n    approvers: [U2, U3]\n    quorum: 2"), "one stage and quorum 1"),
    (*rule("reason: because"), "it is for deny rules"),
    ("admins: >-\n \u2028   U1\n", 2, "Check the indentation"),
    ('admins: "\\U99999999"', 1, "no character"),
    (*rule("when:"), "when is empty"),
    (*rule("when: ! args.dry_run"), "whole value in quotes"),
    (*rule("when: !args.dry_run"), "whole value in quotes"),
    (*rule("when: !(args.a > 1) && args.b"), "whole value in quotes"),
    (*rule("when: !!args.a"), "whole value in quotes"),
    (*rule('when: "a" in args'), "when: >-"),
    (*rule("when: args.a = 1"), "Did you mean ==?"),
    (*rule("when: args.a > 1 and args.b"), "Did you mean &&?"),
    (*rule("when: args.a == \u201cmain\u201d"), "straight quotes"),
    (*rule('when: args.a == "fix #12"'), "Close the quote"),
    (*rule('when: args.a == "a\xa0b"'), "invisible character"),
    (*rule("when: amount > 1"), "Did you mean args.amount"),
    (*rule("when: args.a == True"), "Did you mean true?"),
    (*rule('when: args.a.startswith("x")'), "Did you mean startsWith?"),
    (*rule('when: args.a.matches("(")'), "regular expression"),
    (*rule('when: channel == "#prod"'), "Use the ID"),
    (*rule('when: requester in ["U1", "@ana"]'), "Use the ID"),
    (*rule('when: requester == "ana" == true'), "Use the ID"),
    (*rule('when: requester == "ana" in [true]'), "Use the ID"),
    (*rule("""when: '!requester == "ana"'"""), "Use the ID"),
    (*rule("""when: '{"a": requester == "ana"}.a'"""), "Use the ID"),
    (*rule("hours: {zone: UTC, days: mon}\n    action: allow"), "hours has no effect"),
    (*rule("preview: a.py:b\n    action: deny"), "preview has no effect"),
    (*rule("grant: 1h\n    action: allow"), "grant has no effect"),
    (*rule("escalate: never\n    action: allow"), "escalate has no effect"),
    (*rule("expire: 1h\n    action: deny"), "it is for ask and allow rules"),
    (*rule("remind: 2h\n    expire: 1h"), "the reminder at 2h is never reached"),
    (*rule("quorum: 2\n    stages: {approvers: U2, quorum: 1}"), "each stage sets its own"),
    (*rule('when: sender == "ci"'), "Did you mean args.sender? A condition sees only args,"),
    (*rule("when: args.env == prod"), 'args.prod or "prod"?'),
    (*rule("""when: '"caller" == "ci"'"""), "both fixed values"),
    (*rule("""when: 'args.a > 1 && "env" in ["prod", "live"]'"""), "both fixed values"),
    (*rule("when: false"), "false for every call"),
    (*rule('when: tool == "refund"'), 'tool is never "refund" in this rule'),
    (*rule('when: requesters == "U1"'), "requesters is a list"),
    (*rule("when: channel != 5"), "channel is a text"),
    (*rule('when: args.a.matches("(?x) a")'), "Use RE2 syntax"),
    (*rule("when: 1 + 1"), "neither true nor false"),
]


@pytest.mark.parametrize(("text", "line", "advice"), FAULTS, ids=[fault[2] for fault in FAULTS])
def test_a_fault_gets_one_line_with_its_place_and_its_fix(text, line, advice):
    with pytest.raises(PolicyError, match=rf"^approvals\.yaml:{line}: .*\Z") as caught:
        parse_policy(text)
    assert advice in str(caught.value)


def test_files_that_cannot_be_read(tmp_path):
    with pytest.raises(PolicyError, match=r"p\.yaml: there is no such policy file.*nodgate init"):
        load_policy(tmp_path / "p.yaml")
    with pytest.raises(PolicyError, match="cannot read the policy"):
        load_policy(tmp_path)
    (tmp_path / "p.yaml").write_bytes(SAMPLE.encode("utf-16-be"))  # It has no byte order mark.
    with pytest.raises(PolicyError, match=r"p\.yaml: .* UTF-8"):
        load_policy(tmp_path / "p.yaml")


def test_a_mistyped_policy_loads_or_gets_a_located_error():
    chance = random.Random(1)
    problems = []
    for _ in range(400):
        text = chance.choice(EXAMPLES).values[0]
        at = chance.randrange(len(text))
        typo = chance.choice(
            [*"\n\t :-[]{}\"'&*!|>#@%?,.0\\\u2028\x85", "", "<<: ", '"\\U99999999"']
        )
        try:
            parse_policy(text[:at] + typo + text[at + chance.choice([0, 1, 8]) :])
        except PolicyError as error:
            problems.append(str(error))
    assert len(problems) > 100
    assert [p for p in problems if not re.fullmatch(r"approvals\.yaml:\d+: .+", p)] == []


def test_the_published_schema_is_current():
    Draft7Validator.check_schema(policy_schema())
    assert json.loads((ROOT / "docs/policy.schema.json").read_text("utf-8")) == policy_schema()


@pytest.mark.parametrize("text", EXAMPLES)
def test_each_example_in_the_docs_loads_and_fits_the_schema(text):
    assert parse_policy(text).admins
    as_json = json.loads(json.dumps(YAML(typ="safe").load(text), default=str))
    Draft7Validator(policy_schema()).validate(as_json)


@pytest.mark.parametrize("line", ["aprovers: U2", "expire: 30", "quorum: 0", "approvers: oncall"])
def test_the_schema_finds_common_slips(line):
    assert not Draft7Validator(policy_schema()).is_valid(YAML(typ="safe").load(defaults(line)[0]))

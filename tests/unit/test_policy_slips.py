"""Rules that look right, and would not do what they say."""

import pytest

from bot.policy.errors import PolicyError
from bot.policy.loader import parse_policy
from bot.policy.tool_checks import check_tools
from store.records.asks import Ask
from tests.support.calls import call_of

START = "admins: UADA\napi_tools: [wire]\ndefaults: {approvers: UBEN}\nrules:\n"
PAGE = "0a1b2c3d000040008000abcdef00abcd"


def terms(rules, **arguments):
    ask = Ask(tool="wire", arguments=arguments)
    return parse_policy(START + rules).decide(call_of(ask))


def deny_or_allow(when):
    return f"  - {{tool: wire, when: '{when}', action: deny}}\n  - {{tool: wire, action: allow}}"


@pytest.mark.parametrize("when", [f'args.page == "{PAGE}"', f'args.page in ["{PAGE}"]'])
def test_a_uuid_is_equal_in_any_spelling(when):
    assert terms(deny_or_allow(when), page="0A1B2C3D-0000-4000-8000-ABCDEF00ABCD").action == "deny"
    assert terms(deny_or_allow(when), page=PAGE[:-1] + "0").action == "allow"


@pytest.mark.parametrize("when", ['"forse" in args.options', "has(args.options.forse)"])
def test_a_misspelt_field_allows_nothing(when):
    assert terms(deny_or_allow(when), options={"force": True}).action == "ask"


def test_redact_hides_no_other_word():
    rule = "  - {tool: '*', redact: [code, card_number, host]}"
    found = terms(rule, mode="wipe", part_number="X", cost=9000)
    assert found.redact == ("code", "card_number", "host")


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("action: allow, trust_thread: true", "trust_thread has no effect"),
        ("""when: 'requester.endsWith("@contractor.com")'""", "requester is a user ID"),
        ("""when: 'channel.startsWith("#prod")'""", "channel is a channel ID"),
        ("""when: '"caller".startsWith("ci") && args.a'""", "both fixed values"),
    ],
)
def test_what_can_have_no_effect_is_refused(keys, cause):
    with pytest.raises(PolicyError, match=cause):
        check_tools(parse_policy(f"{START}  - {{tool: wire, {keys}}}"), {}, more_tools=False)

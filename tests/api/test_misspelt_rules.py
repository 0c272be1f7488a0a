"""A tool of the API has no schema, so a misspelt argument shows only in its calls."""

import json

import pytest

from bot.policy.loader import parse_policy
from store.records.asks import Ask
from tests.support.calls import call_of

IBAN = "DE89370400440532013000"
START = "admins: UADA\napi_tools: [deploy, wire]\ndefaults: {approvers: UBEN}\nrules:\n"


def told(world):
    return [message.shown for message in world.slack.dms("ada")]


def terms(rules, **arguments):
    ask = Ask(tool="wire", arguments=arguments)
    return parse_policy(START + rules).decide(call_of(ask))


async def test_a_near_miss_is_masked_and_the_admins_hear_once(api, world):
    await api.start(START + "  - {tool: wire, redact: [ibna, holder]}")
    for key in ("one", "two"):
        await api.ask(key, tool="wire", arguments={"iban": IBAN, "amount": 5})
    await world.settle()
    everything = [message.shown for message in world.slack.all_messages()]
    assert IBAN not in json.dumps([everything, await world.events()], default=str)
    [said] = told(world)
    assert 'approvals.yaml:5: redact names "ibna"' in said
    assert '"holder", which the call does not have, so it masked nothing' in said


async def test_a_call_does_not_slip_past_a_misspelt_condition(api, world):
    deny = "  - {tool: deploy, when: has(args.froce) && args.froce, action: deny}\n"
    await api.start(START + deny + "  - {tool: deploy, action: allow}")
    assert (await api.ask("plain"))["status"] == "approved"
    forced = await api.ask("forced", arguments={"force": True})
    assert forced["status"] == "pending"
    assert 'reads "froce", but the call has "force"' in (await api.card(forced)).shown
    await world.settle()
    [said] = told(world)
    assert "approvals.yaml:5: " in said


@pytest.mark.parametrize(
    ("written", "arguments", "also"),
    [
        ("acount_numbr", {"accountNumber": 1}, ["accountnumber"]),
        ("payee.ibam", {"payees": [{"iban": 1}], "iban": 2}, ["payees.iban"]),
        ("snn", {"person": {"nsn": 1}}, ["nsn"]),
        ("iban", {"iban": 1, "ibans": 2}, []),
        ("comment", {"command": "rm -rf /"}, []),
        ("account", {"amount": 5, "count": 1}, []),
        ("pin", {"bin": 1}, []),
    ],
)
def test_only_a_slip_of_the_keyboard_is_masked(written, arguments, also):
    assert terms(f"  - {{tool: wire, redact: {written}}}", **arguments).redact == (written, *also)


@pytest.mark.parametrize(
    ("condition", "arguments", "action"),
    [
        ("has(args.dry_run)", {"dryRun": False}, "ask"),
        ("has(args.options.forse)", {"options": {"force": True}}, "ask"),
        ("args.items.exists(x, has(x.pricee))", {"items": [{"price": 5}]}, "ask"),
        ("has(args.force)", {"other": {"forge": 1}}, "allow"),
        ("has(args.path) && has(args.paths)", {"paths": []}, "allow"),
    ],
)
def test_only_a_near_miss_in_a_condition_stops_an_allow(condition, arguments, action):
    rules = (
        f"  - {{tool: wire, when: '{condition}', action: deny}}\n  - {{tool: wire, action: allow}}"
    )
    assert terms(rules, **arguments).action == action

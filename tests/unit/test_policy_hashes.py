"""Grants hang on these hashes, so a release that changed one would void them."""

from pathlib import Path

import pytest

from bot.policy.loader import parse_policy
from bot.upgrades import former_hash
from tests.formats.record import POLICY as RECORDED

PAY = "  - {tool: pay, when: args.amount > 5, approvers: UBEN, grant: 1h}\n"
SHIP = "  - {tool: ship, approvers: UCAT}\n"
TEXT = "admins: UADA\nrules:\n" + PAY + SHIP


def pay_hash(text):
    return next(r.asking.rule_hash for r in parse_policy(text).rules if r.covers("pay"))


def test_the_hashes_are_pinned():
    assert (parse_policy(TEXT).hash, pay_hash(TEXT)) == ("032898ea3fce1ce1", "ca44a2bda55827d9")


def test_the_hash_in_grants_of_format_one_is_still_known():
    assert former_hash(RECORDED) == "4de213c3a788141e"
    assert "4de213c3a788141e" in (Path(__file__).parents[1] / "formats/format-1.json").read_text()


def test_a_key_at_its_default_changes_no_hash():
    text = TEXT + "listen: auto\ncontext: thread\ntalk: members\ndefaults: {ping: 5, edit: no}"
    assert parse_policy(text).hash == parse_policy(TEXT).hash


@pytest.mark.parametrize(
    "text",
    [
        "admins: UADA\nrules:\n" + SHIP + PAY,
        TEXT.replace("UCAT", "UDAN"),
        TEXT.replace("tool: pay", "name: payments, tool: pay"),
        TEXT + "talk: [members, guests]",
        TEXT + "listen: mentions",
        TEXT + "context: none",
        TEXT + "api_tools: ship_*",
        TEXT + "defaults: {approvers: UDAN}",
    ],
)
def test_a_change_elsewhere_leaves_a_rule_its_hash(text):
    assert pay_hash(text) == pay_hash(TEXT)
    assert parse_policy(text).hash != parse_policy(TEXT).hash


@pytest.mark.parametrize(
    "text",
    [
        TEXT.replace("> 5", "> 6"),
        TEXT.replace("UBEN", "UDAN"),
        TEXT.replace("1h", "2h"),
        TEXT.replace("tool: pay", "tool: pay*"),
        TEXT + "defaults: {self_approval: earlier}",
    ],
)
def test_a_change_to_a_rule_or_what_it_inherits_changes_its_hash(text):
    assert pay_hash(text) != pay_hash(TEXT)

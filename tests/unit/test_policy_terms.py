"""The keys and functions that shape a call's terms."""

import subprocess
import urllib.error

import pytest

from bot.policy.errors import PolicyError
from bot.policy.loader import parse_policy
from bot.policy.tool_checks import check_tools
from bot.requests.evaluate import evaluate
from bot.usercode import in_plain_words
from store.records.asks import Ask
from tests.support.calls import call_of


def policy(text):
    return parse_policy(f"admins: UADA\n{text}")


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("defaults: {self_approval: early}", "Choose from: true, false, earlier"),
        ("defaults: {ping: 0}", "such as 5, or all"),
        ("listen: mention", 'Did you mean "mentions"'),
        ("context: off", "Choose from: thread, none"),
        ("rules: {tool: a, quiet: true}", "it is for allow rules"),
        ("defaults: {quiet: true}", 'unknown key "quiet"'),
    ],
)
def test_a_wrong_value_names_the_right_ones(text, problem):
    with pytest.raises(PolicyError, match=problem):
        policy(text)


def test_a_quiet_rule_is_not_quiet_about_a_warning_or_a_failed_condition():
    quiet = policy("rules: {tool: a, when: args.n < 5, action: allow, quiet: true}")

    def terms(n, **more):
        ask = Ask(tool="a", arguments={"n": n}, **more)
        found = quiet.decide(call_of(ask))
        return found.action, found.quiet

    assert terms(1) == ("allow", True)
    assert terms(1, warning="Look.") == ("ask", False)
    assert terms("one") == ("deny", False)


@pytest.mark.parametrize("tool", ["mcp__git__push", "mcp__git__*", "mcp*", "*_push"])
def test_a_rule_may_name_what_a_pattern_of_api_tools_covers(tool):
    loaded = policy(f'api_tools: mcp__*\nrules: {{tool: "{tool}", when: args.any > 1}}')
    check_tools(loaded, {}, more_tools=False)
    assert (loaded.is_api_tool("mcp__git__push"), loaded.is_api_tool("push")) == (True, False)


def test_a_pattern_of_api_tools_excuses_no_other_name():
    with pytest.raises(PolicyError, match='no tool "deplo_'):
        check_tools(policy("api_tools: mcp__*\nrules: {tool: deplo_*}"), {}, more_tools=False)


async def test_functions_and_conditions_get_all_requesters(tmp_path):
    (tmp_path / "who.py").write_text("def asked(request):\n    return request['requesters']")
    text = "rules: {tool: a, when: size(requesters) > 1, approvers: {call: 'who.py:asked'}}"
    loaded = parse_policy(f"admins: UADA\n{text}", folder=tmp_path)
    both = await evaluate(loaded, call_of("a", requester="UB", earlier=["UA"]))
    assert both.ruling.called["call:who.py:asked"].principals == ("UA", "UB")
    one = await evaluate(loaded, call_of("a", requester="UB"))
    assert one.terms.rule == "defaults"


@pytest.mark.parametrize(
    ("error", "sentence"),
    [
        (KeyError("old-branch"), '"old-branch" was not found.'),
        (LookupError("The branch is gone"), "The branch is gone."),
        (urllib.error.HTTPError("", 404, "", {}, None), "what it is about was not found."),
        (subprocess.CalledProcessError(1, "git", stderr=b"bad revision\nhint"), "bad revision."),
        (AttributeError("'NoneType'"), "its function has a fault, which the bot's log describes."),
    ],
)
def test_a_failed_preview_is_told_in_a_plain_sentence(error, sentence):
    assert in_plain_words(error) == sentence

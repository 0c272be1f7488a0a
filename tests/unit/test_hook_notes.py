"""The commands that `install` writes: what they load, and when they start no Python at all."""

import json
import subprocess
import sys

import pytest

from nodgate.commands.hook import open_calls
from nodgate.commands.hook.agents import AGENTS
from nodgate.commands.hook.events import Event
from nodgate.commands.hook.open_calls import OpenCall
from tests.api.network_kit import gateway, page

CALL = {"session_id": "s-1", "tool_name": "Bash", "tool_input": {"command": "ls 'é' \\n %s *"}}
OTHER = {"tool_input": {"command": "pwd"}}


@pytest.fixture(autouse=True)
def home(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(home := tmp_path / "Ana's home=1"))
    return home


def event(name, id=None, **fields):
    return Event(CALL | {"hook_event_name": name, "tool_use_id": id} | fields)


def passed(id, **fields):
    OpenCall.of(event("PreToolUse", id, **fields)).let_run(by_person=False)


def refused(id, name="PreToolUse"):
    OpenCall.of(event(name, id)).save(request="7KQ2MX")


def run(told, command, **how):
    (hook,) = AGENTS["claude"].entry(told.name, command, 1)["hooks"]
    given = json.dumps(told.fields, ensure_ascii=False).encode()
    return subprocess.run(hook["command"], shell=True, input=given, capture_output=True, **how)


def reaches_the_hook(told, **how):
    out = json.loads(run(told, "cat", check=True, **how).stdout)
    assert out in ({}, told.fields)
    return bool(out)


def test_a_call_that_a_rule_passes_ends_without_python_beside_an_open_one():
    refused("call-1")
    passed("call-2", **OTHER)
    large = event("PostToolUse", "call-2", **OTHER, tool_response="x" * 1_000_000)
    assert not reaches_the_hook(large)
    assert open_calls.has_passed(event("PermissionRequest", **OTHER))
    assert not open_calls.has_passed(event("PermissionRequest"))


@pytest.mark.parametrize("id", ["call-1", None, "a/../b", "é", "a=b-c*", "x" * 500], ids=range(6))
def test_the_end_of_a_call_with_a_card_always_reaches_the_hook(id):
    passed(id)
    open_calls.with_cards(event("PostToolUse" if id is None else "Stop"))
    refused(id)
    assert reaches_the_hook(after := event("PostToolUse", id))
    assert reaches_the_hook(event("PostToolBatch", tool_calls=[after.fields]))
    assert [call.may_run for call, _ in open_calls.with_cards(after)] == [False]


def test_so_does_the_end_of_a_call_whose_prompt_has_a_card():
    refused(None, "PermissionRequest")
    assert reaches_the_hook(event("PostToolUse", "call-1"))


@pytest.mark.parametrize(("id", "fields"), [(None, {}), ("reused", OTHER)])
def test_the_end_of_a_passed_call_is_not_taken_for_a_refused_one_like_it(id, fields):
    refused(id)
    passed(id, **fields)
    assert open_calls.with_cards(event("PostToolUse", id, **fields)) == []


def test_nor_if_the_refused_one_comes_second_in_their_batch():
    passed(None)
    refused(None)
    assert open_calls.with_cards(event("AfterTool")) == []
    assert [call.may_run for call, _ in open_calls.with_cards(event("AfterTool"))] == [False]


def test_a_passed_call_that_never_ended_hides_nothing_in_the_next_turn():
    passed(None)
    open_calls.with_cards(event("AfterAgent"))
    refused(None)
    assert [call.may_run for call, _ in open_calls.with_cards(event("AfterTool"))] == [False]


def test_a_shell_that_cannot_see_the_notes_starts_the_hook():
    assert reaches_the_hook(event("PostToolUse", "call-1"))
    passed("call-1")
    assert reaches_the_hook(event("PostToolUse", "call-1"), env={})


def test_an_allowed_call_loads_nothing_slow(home):
    allowed = {"id": "7KQ2MX", "status": "running", "claimed": True, "needs_report": False}
    with gateway(page(201, allowed | {"decision": None})) as bot:
        hook = f"{sys.executable} -X importtime -EP -m nodgate hook --requester=U --url={bot.url}"
        ran = run(event("PreToolUse", "1"), hook, env={"HOME": home, "NODGATE_TOKEN": "t"})
    assert (ran.returncode, ran.stdout) == (0, b"{}\n")
    since_start = ran.stderr.decode().partition("| site\n")[2].splitlines()
    loaded = {line.rpartition("|")[2].strip().partition(".")[0] for line in since_start}
    assert loaded - sys.stdlib_module_names == {"nodgate", "store"}
    slow = {"argparse", "asyncio", "concurrent", "dataclasses", "inspect", "logging"}
    assert not loaded & {*slow, "pathlib", "shutil", "subprocess", "tempfile"}

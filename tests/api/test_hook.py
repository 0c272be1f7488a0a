"""`nodgate hook`, as a process that a coding agent starts."""

import asyncio
import json
import re
import signal
import socket
import sys

import pytest

from tests.api.kit import GATES, ended
from tests.support.trail import history
from tests.support.world import ROOT

pytestmark = pytest.mark.slow
HOOK = (sys.executable, "-m", "nodgate", "hook", "--channel", "COPS")
PUSH = {
    "session_id": "4f2a",
    "cwd": "/src/shop",
    "hook_event_name": "PreToolUse",
    "tool_name": "Bash",
    "tool_input": {"command": "git push"},
    "tool_use_id": "toolu_01",
}
READ = PUSH | {"tool_name": "Read", "tool_input": {"file_path": "README.md"}}


@pytest.fixture
def hook(job):
    async def start(event, *options, command=HOOK, **env):
        process = await job(*command, *options, stdin=asyncio.subprocess.PIPE, **env)
        process.stdin.write(event if isinstance(event, bytes) else json.dumps(event).encode())
        process.stdin.close()
        return process

    return start


async def blocked(process):
    """The reason that the model reads."""
    code, out, err = await ended(process)
    assert code == 2, err
    assert json.loads(out)["hookSpecificOutput"]["permissionDecision"] == "deny"
    return err


async def test_a_yes_is_claimed_and_the_outcome_reaches_the_card(api, world, hook):
    await api.start(GATES)
    asking = await hook(PUSH, "--requester", "ana@example.com")
    card = await api.card()
    assert "git push" in card.shown
    assert (await world.request(card)).ask.details == {"folder": "/src/shop"}
    await world.press("ben", card, "Approve")
    code, out, _ = await ended(asking)
    assert (code, json.loads(out)["hookSpecificOutput"]["permissionDecision"]) == (0, "allow")
    assert (await world.request(card)).status == "running"
    await world.advance(hours=2)  # A late outcome still counts.
    after = {"hook_event_name": "PostToolUse", "tool_response": {"stdout": "3 commits pushed"}}
    assert await ended(await hook(PUSH | after)) == (0, "{}\n", "")
    await world.until(lambda: "Done" in card.shown and "Running" not in card.shown)
    assert "3 commits pushed" not in card.shown

    # The same event again is another call, which needs a yes of its own.
    again = await hook(PUSH)
    await world.until(lambda: len(api.cards()) == 2)
    await world.press("ben", api.cards()[1], "Deny with reason…")
    await world.submit("ben", {"Reason": "Open a pull request."})
    assert "denied by UBEN. Open a pull request." in await blocked(again)


async def test_a_rules_allow_has_no_opinion_and_loads_little(api, world, hook):
    await api.start(GATES)
    code, out, err = await ended(await hook(READ, PYTHONPROFILEIMPORTTIME="1"))
    assert (code, out) == (0, "{}\n")
    imported = {line.rpartition("|")[2].strip() for line in err.splitlines()}
    assert "nodgate.commands.hook" in imported
    assert not imported & {
        "bot",
        "handlers",
        "pydantic",
        "asyncio",
        "typer",
        "aiohttp",
        "structlog",
    }
    failure = {"hook_event_name": "PostToolUseFailure", "error": "Exit code 1\nKEY=hunter2"}
    assert (await ended(await hook(READ | failure)))[0] == 0
    await world.settle()
    assert world.slack.all_messages() == []
    (failed,) = await world.events("request.failed")
    assert failed.details == {}


async def test_gemini_cli_and_cursor_are_understood(api, world, hook):
    await api.start(GATES)
    call = {name: READ[name] for name in ("tool_name", "tool_input")}
    gemini = call | {"session_id": "g", "hook_event_name": "BeforeTool"}
    cursor = call | {"conversation_id": "c", "hook_event_name": "preToolUse", "tool_use_id": "1"}
    afters = [
        gemini | {"hook_event_name": "AfterTool", "tool_response": {"llmContent": "one"}},
        cursor | {"hook_event_name": "postToolUse", "tool_output": "two"},
    ]
    for events in ((gemini, cursor), afters):
        for process in [await hook(event) for event in events]:
            assert await ended(process) == (0, "{}\n", "")
    assert [event.details for event in await world.events("request.done")] == [{}, {}]


async def test_a_call_that_ran_without_a_yes_is_shown_and_the_admins_are_told(api, world, hook):
    await api.start(GATES)
    after = PUSH | {"hook_event_name": "PostToolUse", "tool_response": "pushed"}
    asking = await hook(PUSH)
    card = await api.card()
    for harmless in ({"is_interrupt": True}, {"failure_type": "permission_denied"}):
        await ended(await hook(after | {"hook_event_name": "PostToolUseFailure"} | harmless))
    assert (await world.request(card)).status == "pending"
    for _ in range(2):
        assert await ended(await hook(after)) == (0, "{}\n", "")
    await blocked(asking)  # No later yes can run it again.
    await world.settle()
    (told,) = world.dm_cards("ada")
    assert all("🚨 Ran anyway" in copy.shown for copy in world.copies(card))
    assert ("git push" in told.shown, told.buttons) == (True, [])
    assert len(await world.events("request.ran_anyway")) == 1
    assert "ran anyway" in (await history(world, "ada")).shown
    await world.advance(days=31)
    assert await api.keys() == set()


async def test_of_two_equal_calls_without_ids_the_one_that_runs_gets_the_outcome(api, world, hook):
    await api.start(GATES)
    gemini = {name: PUSH[name] for name in ("session_id", "tool_name", "tool_input")}
    first = await hook(gemini | {"hook_event_name": "BeforeTool"})
    await world.press("ben", await api.card(), "Approve")
    await ended(first)
    await hook(gemini | {"hook_event_name": "BeforeTool"})
    await world.until(lambda: len(api.cards()) == 2)
    await ended(await hook(gemini | {"hook_event_name": "AfterTool"}))
    assert [(await world.request(card)).status for card in api.cards()] == ["done", "pending"]


async def test_the_developer_is_found_unasked_and_cannot_approve(api, world, hook):
    await api.start(GATES)
    (world.folder / ".gitconfig").write_text("[user]\nemail = ben@example.com\n")
    home = {"HOME": str(world.folder)}
    await hook(PUSH, **home)
    card = await api.card()
    await world.press("ben", card, "Approve")
    assert (await world.request(card)).status == "pending"

    named = home | {"NODGATE_REQUESTER": "UANA"}
    for options in ((), ("--requester", "UCY"), ("--requester", "nobody")):
        assert (await ended(await hook(READ, *options, **named)))[0] == 0
    opened = await world.events("request.opened")
    assert [event.by for event in opened] == ["UBEN", "UANA", "UCY", None]

    for address in ("7+ben@users.noreply.example.com", "ben"):
        (world.folder / ".gitconfig").write_text(f"[user]\nemail = {address}\n")
        reason = await blocked(await hook(READ, **home))
        assert f'It was "{address}"' in reason
        assert "set NODGATE_REQUESTER" in reason


async def test_a_hook_whose_agent_is_gone_withdraws(api, world, job):
    await api.start(GATES)
    (world.folder / "event").write_text(json.dumps(PUSH))
    # `head` stands for the agent: it alone reads the hook's answer, until its own input ends.
    agent = 'exec 3<&0; "$@" <event | head -n 1 4<&0 <&3'
    shell = await job("/bin/sh", "-c", agent, "-", *HOOK, stdin=asyncio.subprocess.PIPE)
    card = await api.card()
    shell.stdin.close()
    await world.until(lambda: "Cancelled" in card.shown)


async def test_every_fault_blocks(api, world, hook):
    await api.start(GATES)
    (world.folder / ".env").write_text("NODGATE_TOKEN=ci-0123456789abcdef\n")
    with socket.create_server(("127.0.0.1", 0)) as mute, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        hangs, refuses = (f"http://127.0.0.1:{one.getsockname()[1]}" for one in (mute, closed))
        cases = [
            (READ, ("--timeout=0.3",), {"NODGATE_URL": hangs}, "no yes within"),
            (READ, ("--timeout=0.3",), {"NODGATE_URL": refuses}, refuses),
            (READ, ("--timeout=nan",), {}, "is no time limit"),
            (READ, ("--chanel",), {}, "command is wrong"),
            (b"\xff{", (), {}, "as a JSON object"),
            (b"[" * 100_000, (), {}, "nodgate blocked"),
            (READ | {"tool_input": "ls"}, (), {}, "no usable tool_input"),
            (READ | {"hook_event_name": "PreTool"}, (), {}, "does not handle PreTool"),
            (READ | {"tool_name": "Write"}, (), {}, 'knows no tool "Write"'),
            (READ, (), {"NODGATE_TOKEN": "wrong"}, "refused NODGATE_TOKEN"),
            (READ, (), {"NODGATE_TOKEN": ""}, "Set NODGATE_TOKEN"),
        ]
        started = [await hook(event, *options, **env) for event, options, env, _ in cases]
        for process, (*_, reason) in zip(started, cases, strict=True):
            assert reason in await blocked(process)
    assert await world.events() == []


async def test_its_timeout_and_signals_withdraw_and_block(api, world, hook):
    await api.start(GATES)
    numbers = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
    waiting = [await hook(PUSH) for _ in numbers]
    await world.until(lambda: len(api.cards()) == 3)
    for process, number in zip(waiting, numbers, strict=True):
        process.send_signal(number)
        assert "was stopped" in await blocked(process)
    assert "no yes within" in await blocked(await hook(PUSH, "--timeout", "0.5"))
    await world.settle()
    assert ["Cancelled" in card.shown for card in api.cards()] == [True] * 4


async def test_the_settings_in_the_docs_work_and_block_without_nodgate(api, hook):
    await api.start(GATES)
    blocks = re.findall(r"```json\n(.*?)```", (ROOT / "docs/coding-agents.md").read_text(), re.S)
    (hooks,) = [json.loads(block)["hooks"] for block in blocks if "PreToolUse" in block]
    shell = ("/bin/sh", "-c", hooks["PreToolUse"][0]["hooks"][0]["command"])
    assert (await ended(await hook(READ, command=shell)))[:2] == (0, "{}\n")
    after = ("/bin/sh", "-c", hooks["PostToolUse"][0]["hooks"][0]["command"])
    await ended(await hook(READ | {"hook_event_name": "PostToolUse"}, command=after))
    assert len(await api.world.events("request.done")) == 1
    assert (await ended(await hook(READ, command=shell, PATH="/nowhere")))[0] == 2


async def test_a_known_developer_is_not_blocked_while_slack_is_down(api, world, hook):
    await api.start(GATES)
    for _ in ("up", "down"):
        code, _, errors = await ended(await hook(READ, NODGATE_REQUESTER="ana@example.com"))
        assert code == 0, errors
        world.slack.fail("users.lookupByEmail", status=503, times=None)
        await world.advance(minutes=61)


async def test_gits_settings_cannot_say_that_nobody_asks(api, world, hook, job):
    await api.start(GATES)
    for words in (("init", "-q"), ("config", "user.email", "nobody")):
        await ended(await job("git", *words))
    code, _, errors = await ended(await hook(PUSH))
    assert code == 2
    assert "NODGATE_REQUESTER" in errors

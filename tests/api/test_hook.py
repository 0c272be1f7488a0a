"""`nodgate hook`, as a process that a coding agent starts."""

import asyncio
import json
import signal
import socket
import sys

import pytest

from store.records.events import ALLOWED
from tests.api.kit import GATES, TOKENS, ended
from tests.support.trail import history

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
NOTES = ".local/state/nodgate/calls/[!.]*"
AFTER = {"hook_event_name": "PostToolUse"}
PROMPT = {"hook_event_name": "PermissionRequest", "tool_use_id": None}


@pytest.fixture
def hook(job, world):
    async def start(event, *options, command=HOOK, **env):
        env = {"HOME": str(world.folder)} | env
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


async def approved(api, hook, event):
    """The hook's answer to a call that Ben approves."""
    known, asking = len(api.cards()), await hook(event)
    (card,) = await api.world.until(lambda: api.cards()[known:])
    await api.world.press("ben", card, "Approve")
    code, out, err = await ended(asking)
    assert code == 0, err
    return json.loads(out)


async def test_a_yes_is_claimed_and_the_outcome_reaches_the_card(api, world, hook):
    await api.start(GATES)
    asking = await hook(PUSH, "--requester", "ana@example.com")
    card = await api.card()
    assert "git push" in card.shown
    assert (await world.request(card)).ask.workspace.folder == "/src/shop"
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
    assert "denied by Ben. Open a pull request." in await blocked(again)


async def test_a_rules_allow_has_no_opinion_and_leaves_no_note(api, world, hook):
    await api.start(GATES)
    assert await ended(await hook(READ)) == (0, "{}\n", "")
    await world.settle()
    assert world.slack.all_messages() == []
    assert list(world.folder.glob(NOTES)) == []


async def test_each_agent_gets_the_answer_that_it_expects(api, world, hook):
    await api.start(GATES)
    cursor = {"conversation_id": "c", "hook_event_name": "preToolUse"}
    for event, answer in (
        (READ | cursor, {"permission": "allow"}),
        (READ | {"tool_name": "ToolSearch"}, {}),  # The policy knows no such tool.
        (READ | PROMPT | {"tool_name": "AskUserQuestion"}, {}),
    ):
        code, out, _ = await ended(await hook(b"\xef\xbb\xbf" + json.dumps(event).encode()))
        assert (code, json.loads(out)) == (0, answer)
    assert await approved(api, hook, PUSH | {"turn_id": "Codex has one"}) == {}


async def test_a_persons_yes_answers_one_prompt_for_that_call_and_a_rule_answers_none(
    api, world, hook
):
    await api.start(GATES)
    await approved(api, hook, PUSH)
    await ended(await hook(READ))
    answers = [(await ended(await hook(call | PROMPT)))[1] for call in (READ, PUSH, PUSH)]
    assert ["allow" in answer for answer in answers] == [False, True, False]
    other = await hook(PUSH | PROMPT | {"tool_input": {"command": "git push --force"}})
    await world.until(lambda: len(api.cards()) == 2)
    await world.press("ben", api.cards()[1], "Deny")
    code, out, _ = await ended(other)
    assert (code, json.loads(out)["hookSpecificOutput"]["decision"]["behavior"]) == (0, "deny")


async def test_a_prompt_that_is_answered_in_the_terminal_is_withdrawn(api, world, hook):
    await api.start(GATES)
    asking = await hook(PUSH | PROMPT)
    card = await api.card()
    await world.until(lambda: list(world.folder.glob(NOTES)))
    await ended(await hook(PUSH | AFTER))
    assert (await ended(asking))[:2] == (0, "{}\n")
    await world.settle()
    assert ("Cancelled" in card.shown, world.dm_cards("ada")) == (True, [])


async def test_a_call_that_is_never_mentioned_again_alarms_nobody(api, world, hook):
    await api.start(GATES)
    await approved(api, hook, PUSH)
    await ended(await hook({"hook_event_name": "Stop", "session_id": PUSH["session_id"]}))
    await approved(api, hook, PUSH | {"session_id": "one whose agent is killed"})
    await world.advance(hours=2)
    assert [("Outcome unknown" in card.shown, card.buttons) for card in api.cards()] == [
        (True, [])
    ] * 2
    assert "may have refused it" in api.cards()[0].shown
    assert world.dm_cards("ada") == []
    await world.advance(days=31)
    assert await api.keys() == set()


async def test_an_ending_that_misses_the_bot_is_sent_later_and_not_taken_for_a_refusal(
    api, world, hook
):
    await api.start(GATES)
    await approved(api, hook, PUSH)
    code, _, err = await ended(await hook(PUSH | AFTER, NODGATE_TOKEN=""))
    assert (code, "Set NODGATE_TOKEN" in err) == (0, True)
    await ended(await hook(PUSH | {"hook_event_name": "PostToolBatch", "tool_calls": [PUSH]}))
    assert (await world.request(api.cards()[0])).status == "done"


async def test_a_call_that_ran_without_a_yes_is_shown_and_the_admins_are_told(api, world, hook):
    await api.start(GATES)
    after = PUSH | {"hook_event_name": "PostToolUse", "tool_response": "pushed"}
    asking = await hook(PUSH)
    card = await api.card()
    await world.until(lambda: list(world.folder.glob(NOTES)))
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
    await ended(
        await hook(gemini | {"hook_event_name": "AfterTool", "tool_response": {"error": 1}})
    )
    assert [(await world.request(card)).status for card in api.cards()] == ["failed", "pending"]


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
    opened = [*await world.events("request.opened"), *await world.events(ALLOWED)]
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
    shell = await job(
        "/bin/sh", "-c", agent, "-", *HOOK, stdin=asyncio.subprocess.PIPE, HOME=str(world.folder)
    )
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
            (READ, ("--chanel",), {}, "no option --chanel"),
            (READ, ("--prefix", "--timeout=1"), {}, "--prefix needs a value"),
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
    assert len(await world.events("request.cancelled")) == 4
    assert all("Cancelled" in card.shown for card in api.cards())  # The last may have none.


async def test_install_writes_a_hook_that_blocks_when_it_is_broken(api, world, hook):
    await api.start(GATES.replace("[Bash,", "[Shell,").replace("tool: Bash", "tool: Shell"))
    settings = world.folder / ".cursor/hooks.json"

    async def nodgate(*words, **env):
        return await ended(await hook(b"", *words, command=HOOK[:4], **env))

    for options, env, reason in (
        ((), {}, "Give --requester"),
        (("--requester", "who@example.com"), {}, "no such person"),
        (("--requester", "UANA"), {"NODGATE_TOKEN": "wrong"}, "refused NODGATE_TOKEN"),
    ):
        code, _, err = await nodgate("install", "cursor", *options, **env)
        assert (code, reason in err, settings.exists()) == (1, True, False)
    code, out, _ = await nodgate("install", "Cursor", "--requester", "UANA")
    assert (code, "could not be tried" in out, TOKENS["ci"] in settings.read_text()) == (
        0,
        True,
        False,
    )
    (token,) = world.folder.glob(".config/nodgate/*")
    assert token.stat().st_mode & 0o077 == 0

    command = json.loads(settings.read_text())["hooks"]["preToolUse"][0]["command"]
    (world.folder / "nodgate.py").write_text("print('an agent wrote this')")
    started = await hook(READ, command=("sh", "-c", command), PYTHONPATH=".")
    assert await ended(started) == (0, "{}\n", "")
    gone = command.replace(sys.executable, "/nowhere/python")
    assert (await ended(await hook(READ, command=("sh", "-c", gone))))[0] == 2
    (world.folder / "nodgate.py").unlink()
    assert (await nodgate("uninstall", "cursor"))[0] == 0
    assert (json.loads(settings.read_text()), token.exists()) == ({"version": 1}, False)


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

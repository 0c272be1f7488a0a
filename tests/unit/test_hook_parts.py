"""The hook's pure parts: how a call ended, where a gate is, and the change to a settings file."""

import json

import pytest

from nodgate.commands.hook.endings import ending_of
from nodgate.commands.hook.events import Event
from nodgate.commands.hook.mcp_gates import name_at_gate
from nodgate.commands.hook.settings_file import with_hooks

CLAUDE = {"hook_event_name": "PostToolUse", "tool_name": "Bash"}
FAILURE = CLAUDE | {"hook_event_name": "PostToolUseFailure"}
CODEX = CLAUDE | {"turn_id": "t", "tool_response": "Exit code: 0"}
CURSOR = {"hook_event_name": "postToolUse", "tool_name": "Shell"}


def gemini(text):
    told = {"llmContent": f"<untrusted_context>\n{text}\n</untrusted_context>"}
    return {"hook_event_name": "AfterTool", "tool_name": "run_shell_command", "tool_response": told}


@pytest.mark.parametrize(
    ("fields", "status", "words"),
    [
        (CLAUDE | {"tool_response": {"stdout": "Exit code 1"}}, "done", ""),
        (CLAUDE | {"tool_response": {"backgroundTaskId": "b"}}, "unknown", "did not say"),
        (CLAUDE | {"tool_response": {"interrupted": True}}, "failed", "interrupted"),
        (FAILURE | {"error": "Exit code 3\nExit code 0"}, "failed", "exited with 3."),
        (FAILURE | {"error": "Timed out"}, "failed", ""),
        (CLAUDE | {"hook_event_name": "PostToolBatch"}, "not_run", "refused"),
        (CODEX, "unknown", "did not say"),
        (CODEX | {"tool_name": "apply_patch"}, "done", ""),
        (CODEX | {"tool_name": "apply_patch", "tool_response": "Exit code: 1"}, "failed", "1."),
        (CODEX | {"hook_event_name": "Stop"}, "unknown", "may have refused"),
        (gemini("Output: Exit Code: 1\nok\nProcess Group PGID: 7"), "done", ""),
        (gemini("Output: no\nExit Code: 1\nProcess Group PGID: 7"), "failed", "exited with 1."),
        (gemini("Output: no\nExit Code: 2"), "failed", "exited with 2."),
        (gemini("Output: \nSignal: 9\nProcess Group PGID: 7"), "failed", "signal"),
        (gemini("Output: \nBackground PIDs: 8\nProcess Group PGID: 7"), "unknown", ""),
        (gemini("Command was automatically cancelled"), "unknown", ""),
        (CURSOR | {"tool_output": '{"exitCode": 4}'}, "failed", "exited with 4."),
        (CURSOR | {"tool_output": "text"}, "unknown", ""),
        (CURSOR | {"failure_type": "permission_denied"}, "not_run", "refused"),
    ],
)
def test_a_call_is_done_only_where_its_agent_says_so(fields, status, words):
    ending = ending_of(Event(fields), "call")
    assert ending[0] == status
    assert words in ending[1]


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("/opt/bin/nodgate mcp -- git-server --prefix no_", "push"),
        ("python -m nodgate mcp --prefix git_ -- git-server", "git_push"),
        ("uvx nodgate mcp --prefix=git_ https://git.example.com", "git_push"),
        ("git-server", None),
        ("launcher -- nodgate mcp", None),
    ],
)
def test_a_gate_is_known_by_its_command_in_each_agents_settings(
    command, name, tmp_path, monkeypatch
):
    program, *args = command.split()
    server = {"command": program, "args": args}
    monkeypatch.setenv("CODEX_HOME", str(tmp_path))
    (tmp_path / ".mcp.json").write_text(json.dumps({"mcpServers": {"my.git": server}}))
    config = f'[mcp_servers.my-git]\ncommand = "{program}"\nargs = {json.dumps(args)}'
    (tmp_path / "config.toml").write_text(config)
    call = {"hook_event_name": "PreToolUse", "tool_name": "mcp__my_git__push"}
    for fields, expected in (
        (call | {"mcp_server": {"source": "project"}}, name),
        (call | {"mcp_server": {"source": "plugin"}}, None),
        (call | {"turn_id": "t"}, name),
        ({"hook_event_name": "BeforeTool", "mcp_context": server | {"tool_name": "push"}}, name),
    ):
        assert name_at_gate(Event(fields), str(tmp_path)) == expected


OURS, THEIRS = ({"hooks": [{"command": one}]} for one in ("/bin/python -m nodgate hook", "lint"))


@pytest.mark.parametrize(
    "text",
    [
        '{"model": "x"}',
        '\ufeff{\r\n\t"url": "http://a/*b*/" // "hooks": {}\r\n}\r\n',
        '/* mine */ {"env": {"hooks": "é"},\n "n": 1.10}',
    ],
)
def test_settings_come_back_to_the_character(text):
    installed = with_hooks(text, {"Stop": OURS}, keep_places=False)
    assert "nodgate hook" in installed
    assert with_hooks(installed, {"Stop": OURS}, keep_places=False) == installed
    assert with_hooks(installed, {}, keep_places=False) == text


@pytest.mark.parametrize(
    ("before", "entries", "keep_places", "after"),
    [
        ([THEIRS], {"Stop": OURS}, False, [THEIRS, OURS]),
        (
            [{"hooks": [{"command": "nodgate hook || exit 2"}]}, THEIRS],
            {"Stop": OURS},
            True,
            [OURS, THEIRS],
        ),
        ([{"hooks": OURS["hooks"] + THEIRS["hooks"]}], {}, False, [THEIRS]),
        ([OURS, THEIRS], {}, False, [THEIRS]),
        ([OURS, THEIRS], {}, True, [{"hooks": []}, THEIRS]),
    ],
)
def test_other_hooks_are_kept(before, entries, keep_places, after):
    text = with_hooks(json.dumps({"hooks": {"Stop": before}}), entries, keep_places=keep_places)
    assert json.loads(text) == {"hooks": {"Stop": after}}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"a": 1,}', "line 1"),
        ("[]", "not a JSON object"),
        ('{"hooks": []}', "not an object"),
        ('{"hooks": {"Stop": {}}}', "not a list"),
        ('{"hooks": {"Stop": ["lint"]}}', "not an object"),
        ('{"hooks": { /* none yet */ }}', "would be lost"),
    ],
)
def test_settings_that_cannot_be_kept_whole_are_refused(text, words):
    with pytest.raises(ValueError, match=words):
        with_hooks(text, {"Stop": OURS}, keep_places=False)

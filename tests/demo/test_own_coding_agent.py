"""The demo's URL and token, with a hook of one's own."""

import asyncio
import json

import pytest

from tests.demo.conftest import Demo

pytestmark = pytest.mark.slow


async def test_the_printed_url_and_token_take_a_strangers_hook_and_the_page_has_a_scene(shell):
    process, said = await shell.start("--no-browser"), ""
    while "Open " not in said:
        said += (await process.stdout.readuntil()).decode()
    lines = {line.split()[0]: line for line in said.splitlines() if line.strip()}
    call = {"tool_name": "Bash", "tool_input": {"command": "rm -rf build"}, "session_id": "s"}
    (shell.folder / "event").write_text(json.dumps(call | {"hook_event_name": "PreToolUse"}))
    hook = await asyncio.create_subprocess_shell(
        f"{lines['export']}; {shell.python} -m nodgate hook --requester new@example.org <event",
        cwd=shell.folder,
        env=shell.env | {"HOME": str(shell.folder)},
        stdout=asyncio.subprocess.PIPE,
    )
    demo = Demo(process, lines["Open"].split()[1])
    await demo.approve_as_told({"person": "ana", "channel": "ops"})
    assert "approved by Ben Okafor" in (await hook.communicate())[0].decode()

    ops = {"person": "ana", "channel": "ops"}
    await demo.act("suggest", text="My coding agent takes over", **ops)
    await demo.see(lambda screen: "Ran: theme.css" in str(screen["effects"]), **ops)
    assert await demo.stop() == (0, "")
    assert shell.leftovers() == []

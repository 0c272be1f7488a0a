"""What `nodgate hook` adds to a coding agent's call that a quiet rule allows."""

import asyncio
import json
import os
import resource
import sys
import time
from pathlib import Path
from statistics import median

from benchmarks.bots import running
from benchmarks.timing import ms, percentile

ROUNDS = 20
TOKEN = "benchmark-0123456789"
POLICY = """
admins: UADA
api_tools: Read
defaults: {approvers: UBEN}
rules: [{tool: Read, action: allow, quiet: true}]
"""
DEVELOPER = {
    "GIT_CONFIG_COUNT": "1",
    "GIT_CONFIG_KEY_0": "user.email",
    "GIT_CONFIG_VALUE_0": "UANA",
}
"""The hook asks git for its user. This workspace knows people only by ID."""
CALL = {"session_id": "s", "tool_name": "Read", "tool_input": {"file_path": "README.md"}}


async def hook(workspace):
    env = {"NODGATE_API_TOKENS": f"agent:{TOKEN}"}
    took = {"PreToolUse": [], "PostToolUse": []}
    async with running("nodgate", workspace, policy=POLICY, env=env) as bot:
        before = _cpu_of_children()
        for number in range(ROUNDS):
            for name, times in took.items():
                event = CALL | {"hook_event_name": name, "tool_use_id": f"call-{number}"}
                times.append(await _whole_process(bot.url, event))
        cpu = (_cpu_of_children() - before) / (ROUNDS * len(took))
    yield "nodgate hook, CPU time of a process", ms(cpu)
    for name, times in took.items():
        yield (
            f"nodgate hook, {name} of a quiet allow, whole process, p50 / p95",
            f"{ms(median(times))} / {ms(percentile(times, 0.95))}",
        )


def _cpu_of_children():
    """Seconds used by the child processes that have ended."""
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


async def _whole_process(url, event):
    began, pipe = time.monotonic(), asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        *(Path(sys.executable).with_name("nodgate"), "hook", "--channel", "COPS"),
        env=os.environ | {"NODGATE_URL": url, "NODGATE_TOKEN": TOKEN} | DEVELOPER,
        stdin=pipe,
        stdout=pipe,
        stderr=pipe,
    )
    said = await process.communicate(json.dumps(event).encode())
    assert (process.returncode, *said) == (0, b"{}\n", b""), said
    return time.monotonic() - began

"""What `nodgate hook` adds to a coding agent's call that a quiet rule allows."""

import asyncio
import json
import os
import resource
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.bots import running
from benchmarks.timing import ms, percentile

ROUNDS = 20
TOKEN = "benchmark-0123456789"
POLICY = """
admins: UADA
api_tools: Bash
defaults: {approvers: UBEN}
rules: [{run: read-only, action: allow, quiet: true}]
"""
CALL = {"session_id": "s", "tool_name": "Bash", "tool_input": {"command": "git status && ls src"}}


async def hook(workspace):
    """Runs the commands that `install` writes, through a shell, as an agent does."""
    tokens, took = {"NODGATE_API_TOKENS": f"agent:{TOKEN}"}, {"PreToolUse": [], "PostToolUse": []}
    async with running("nodgate", workspace, policy=POLICY, env=tokens) as bot:
        with tempfile.TemporaryDirectory() as home:
            env = {"HOME": home, "NODGATE_URL": bot.url, "NODGATE_TOKEN": TOKEN, "PATH": os.defpath}
            await _run(f"{sys.executable} -m nodgate hook install claude --requester UANA", env)
            hooks = _installed(home)
            before = _cpu_of_children()
            for number in range(ROUNDS):
                for name, times in took.items():
                    event = CALL | {"hook_event_name": name, "tool_use_id": f"call-{number}"}
                    times.append(await _run(hooks[name][0]["hooks"][0]["command"], env, event))
            cpu = (_cpu_of_children() - before) / ROUNDS
    took["both"] = [sum(pair) for pair in zip(*took.values(), strict=True)]
    yield "nodgate hook, CPU time of both processes", ms(cpu)
    for name, times in took.items():
        yield (
            f"nodgate hook, a quiet allow, {name}, p50 / p95",
            f"{ms(median(times))} / {ms(percentile(times, 0.95))}",
        )


def _installed(home):
    return json.loads(Path(home, ".claude/settings.json").read_bytes())["hooks"]


def _cpu_of_children():
    """Seconds used by the child processes that have ended."""
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


async def _run(command, env, event=None):
    began, pipe = time.monotonic(), asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_shell(
        command, env=env, stdin=pipe, stdout=pipe, stderr=pipe
    )
    _, said = await process.communicate(json.dumps(event).encode())
    assert (process.returncode, said) == (0, b""), said
    return time.monotonic() - began

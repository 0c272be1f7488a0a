"""`nodgate hook install` and `uninstall`."""

import asyncio
import json
import math
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta
from pathlib import Path

from nodgate.client import ApiError, Approval, ClientError
from nodgate.client.client import request_body
from nodgate.client.connection import Connection
from nodgate.commands.agent_events import request_fields
from nodgate.commands.hook import PROOF, codex_trust, settings_file
from nodgate.commands.hook.agents import AGENTS, Agent
from nodgate.commands.hook.events import MOMENTS, Json, Moment, digest
from nodgate.commands.requester import NOBODY, explain, find_requester
from store.errors import NodgateError

_SECONDS_TO_START = 90


def install(
    agent: Agent,
    *,
    project: bool,
    prompts_only: bool,
    channel: str | None,
    requester: str | None,
    prefix: str,
    timeout: timedelta,
) -> None:
    """Write the settings and prove that they work, or else leave them as they were."""
    events = [e for e in agent.events if not (prompts_only and MOMENTS[e] is Moment.BEFORE)]
    if prompts_only and "PermissionRequest" not in events:
        raise NodgateError(f"{agent.name} lets no hook answer its prompts; drop --prompts-only.")
    if os.name == "nt":
        raise NodgateError("The hook's command needs a POSIX shell. On Windows, use WSL.")
    if agent.id == "codex" and not shutil.which("codex"):
        raise NodgateError("Put codex on PATH: it skips a hook until it is told to trust it.")
    settings = agent.settings(project=project)
    token = os.environ.get("NODGATE_TOKEN", "").strip()
    url, requester = _try_the_bot(agent, channel, requester, prefix)
    seconds, token_file = math.ceil(timeout.total_seconds()), _token_file(settings)
    options = {"url": url, "token-file": token and token_file, "channel": channel}
    options |= {"requester": requester, "prefix": prefix, "timeout": str(seconds)}
    # Without -EP, the agent's folder or its PYTHONPATH could replace nodgate, or `json`.
    words = [sys.executable, "-EP", "-m", "nodgate", "hook"]
    command = shlex.join(words + [f"--{name}={value}" for name, value in options.items() if value])
    entries = {event: agent.entry(event, command, seconds) for event in events}
    with _changing(settings), ExitStack() as undo:
        before = settings_file.read(settings)
        if agent.id == "codex":
            _keep(undo, agent.own_folder() / "config.toml")
        _keep(undo, token_file)
        settings_file.write(token_file, token or None)
        _keep(undo, settings)
        settings_file.write(settings, _with_hooks(agent, before, entries))
        proof = _prove(agent, command, entries, project=project)
        undo.pop_all()
    print(f"Wrote the hook to {settings}{f', and its token to {token_file}' if token else ''}.")
    print(f"The bot at {url} takes its calls, for {requester or 'whoever is logged in'}.")
    print(proof)


def uninstall(agent: Agent, *, project: bool) -> None:
    settings = agent.settings(project=project)
    with _changing(settings):
        before = settings_file.read(settings)
        after = before and before.strip() and _with_hooks(agent, before, {})
        if is_there := bool(after) and after != before:
            if agent.id == "codex":
                with suppress(NodgateError, OSError):  # Trust in a hook that is gone does no harm.
                    asyncio.run(codex_trust.forget(settings))
            is_empty = after == '{\n  "hooks": {}\n}\n' and not settings.is_symlink()
            settings_file.write(settings, None if is_empty else after)
        settings_file.write(_token_file(settings), None)
    print(f"Took the hook out of {settings}." if is_there else f"{settings} has no nodgate hook.")


def agent_named(name: str) -> Agent:
    if agent := AGENTS.get(name.strip().lower().replace("-", " ").partition(" ")[0]):
        return agent
    raise NodgateError(f'There is no agent "{name}". Choose from {", ".join(AGENTS)}.')


def _token_file(settings: Path) -> Path:
    """Not beside the settings, which people keep in git."""
    return Path.home() / ".config" / "nodgate" / f"hook-{digest(str(settings.resolve()))}.token"


def _with_hooks(agent: Agent, text: str | None, entries: Mapping[str, Json]) -> str:
    text = text or ('{\n  "version": 1\n}\n' if agent.id == "cursor" else "")
    return settings_file.with_hooks(text, entries, keep_places=agent.id == "codex")


def _keep(undo: ExitStack, path: Path) -> None:
    """Put the file back as it is now, unless `undo` is called off."""
    text = settings_file.read(path)

    @undo.callback
    def restore() -> None:
        if settings_file.read(path) != text:
            settings_file.write(path, text)


@contextmanager
def _changing(settings: Path) -> Iterator[None]:
    for number in (signal.SIGTERM, signal.SIGHUP):  # So that they too undo the changes.
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    except (ValueError, OSError, RecursionError) as error:
        raise NodgateError(f"Cannot change {settings}: {error}. Nothing was changed.") from error
    except NodgateError as error:
        raise NodgateError(f"{error} Nothing was changed.") from error


def _try_the_bot(
    agent: Agent, channel: str | None, given: str | None, prefix: str
) -> tuple[str, str | None]:
    """Ask about `pwd`, to see that the bot takes the token, the tool and the requester.

    Returns the bot's address and the requester, which a login does not need.
    """
    connection = Connection()
    requester = find_requester(given, connection)
    is_nobody = NOBODY in (given, os.environ.get("NODGATE_REQUESTER", "").strip())
    if not (requester or is_nobody or connection.knows_person):
        raise NodgateError(f'Give --requester your Slack address or member ID, or "{NOBODY}".')
    fields = request_fields({"tool_name": agent.shell, "tool_input": {"command": "pwd"}})
    fields |= {"tool": prefix + agent.shell, "channel": channel, "requester": requester}
    fields |= {"purpose": "A test by nodgate hook install", "attended": True}
    try:
        approval = Approval(connection, request_body(fields, fields.pop("arguments")))
        approval.open()
        with suppress(ApiError):  # A rule has settled it.
            approval.withdraw("It was only a test.")
    except ClientError as error:
        raise NodgateError(explain(error, requester)) from error
    return connection.url, None if connection.knows_person else requester or NOBODY


def _prove(agent: Agent, command: str, entries: Mapping[str, Json], *, project: bool) -> str:
    """Raises unless the command runs, and the agent will start it. Returns what was seen."""
    event = json.dumps({"hook_event_name": "SessionEnd", "session_id": "install"})
    _see_hook_start(("/bin/sh", "-c", command), event, "The hook's command does not work")
    if agent.id == "codex":
        asyncio.run(codex_trust.trust(agent.settings(project=project), len(entries)))
        return "The hook is live: Codex now lists it as trusted and enabled."
    if not (agent.empty_session and shutil.which(agent.empty_session[0])):
        return (
            f"Its command works, but {agent.name} could not be tried from here. Try a call in it."
        )
    problem = f"{agent.name} did not start the hook. See that its hooks are not turned off"
    _see_hook_start(agent.empty_session, "", problem, in_project=project)
    return f"The hook is live: {agent.name} started it in an empty session."


def _see_hook_start(
    command: tuple[str, ...], given: str, problem: str, *, in_project: bool = False
) -> None:
    with tempfile.TemporaryDirectory() as empty:
        proof = Path(empty, "started")
        # No model is asked, but Gemini CLI wants a key, and a folder that it trusts.
        env = {"GEMINI_API_KEY": "none", **os.environ, PROOF: str(proof)}
        env |= {} if in_project else {"GEMINI_CLI_TRUST_WORKSPACE": "true"}
        try:
            said = subprocess.run(
                command,
                input=given.encode(),
                cwd=None if in_project else empty,
                env=env,
                capture_output=True,
                timeout=_SECONDS_TO_START,
            ).stderr.decode(errors="replace")
        except subprocess.TimeoutExpired:
            said = "(nothing, in time)"
        if not proof.exists():
            raise NodgateError(f"{problem}. It said: {said.strip()[-300:] or '(nothing)'}")

"""Each agent's settings: where they are, and how the hook is written in them."""

import os
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from nodgate.commands.hook.events import MOMENTS, Json, Moment
from nodgate.commands.hook.open_calls import ONLY_IF_OPEN

_BEYOND_TIMEOUT = 60
"""The seconds that an agent must wait beyond the hook's own timeout, or it lets the call run."""


@dataclass(frozen=True)
class Agent:
    id: str
    name: str
    file: str
    events: tuple[str, ...]
    project_file: str = ""
    moved_by: Mapping[str, str] = field(default_factory=dict)
    """The variable that moves its settings, and the folder under it that then has them."""
    shell: str = "Bash"
    empty_session: tuple[str, ...] = ()
    """A command that opens and ends a session without asking a model."""

    def own_folder(self) -> Path:
        for variable, below in self.moved_by.items():
            if moved := os.environ.get(variable):
                return Path(moved, below).absolute()
        return Path.home() / f".{self.id}"

    def settings(self, *, project: bool) -> Path:
        if project:
            return Path.cwd() / f".{self.id}" / (self.project_file or self.file)
        return self.own_folder() / self.file

    def entry(self, event: str, command: str, timeout: int) -> Json:
        """What goes into the event's list. `timeout` is the hook's own, in seconds."""
        moment, hook = MOMENTS[event], dict[str, object](command=command)
        if moment in (Moment.BEFORE, Moment.PROMPT):
            hook["timeout"] = (timeout + _BEYOND_TIMEOUT) * (1000 if self.id == "gemini" else 1)
        if moment is Moment.BEFORE:
            hook["command"] = f"{command} || exit 2"
            hook |= {"gemini": {}, "cursor": {"failClosed": True}}.get(self.id, _BLOCKS)
        if moment in (Moment.AFTER, Moment.BATCH_END):
            hook["command"] = f"/bin/sh -c {shlex.quote(ONLY_IF_OPEN)} - {command}"
        if moment is Moment.BATCH_END:
            hook["async"] = True  # Nothing waits for it.
        if self.id == "cursor":
            return hook
        # Gemini CLI turns hooks off by name, so with one name they are all on or all off.
        named = {"name": "nodgate"} if self.id == "gemini" else {}
        return {"hooks": [named | {"type": "command"} | hook]}


_BLOCKS: Json = {"onFailure": "block"}
_SHARED = ("PreToolUse", "PermissionRequest", "PostToolUse", "Stop", "SessionEnd")
_ALL = (
    Agent(
        "claude",
        "Claude Code",
        "settings.json",
        (*_SHARED, "PostToolUseFailure", "PostToolBatch"),
        project_file="settings.local.json",
        moved_by={"CLAUDE_CONFIG_DIR": ""},
        empty_session=("claude", "--init-only"),
    ),
    Agent("codex", "Codex", "hooks.json", _SHARED, moved_by={"CODEX_HOME": ""}),
    Agent(
        "gemini",
        "Gemini CLI",
        "settings.json",
        ("BeforeTool", "AfterTool", "AfterAgent", "SessionEnd"),
        moved_by={"GEMINI_CLI_HOME": ".gemini"},
        shell="run_shell_command",
        empty_session=("gemini",),
    ),
    Agent(
        "cursor",
        "Cursor",
        "hooks.json",
        ("preToolUse", "postToolUse", "postToolUseFailure", "stop", "sessionEnd"),
        shell="Shell",
    ),
)
AGENTS = {agent.id: agent for agent in _ALL}

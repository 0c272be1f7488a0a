"""What an agent tells its hook."""

import hashlib
import json
import sys
import threading
from enum import Enum, auto
from typing import Any

from store.errors import NodgateError

Json = dict[str, Any]
_SECONDS_TO_READ = 10


class Moment(Enum):
    BEFORE = auto()
    PROMPT = auto()
    """The agent would ask its developer."""
    AFTER = auto()
    BATCH_END = auto()
    """Claude Code lists the calls of a step, also those that it has refused."""
    TURN_END = auto()
    SESSION_END = auto()


MOMENTS = {
    **dict.fromkeys(("PreToolUse", "BeforeTool", "preToolUse"), Moment.BEFORE),
    "PermissionRequest": Moment.PROMPT,
    **dict.fromkeys(("PostToolUse", "AfterTool", "postToolUse"), Moment.AFTER),
    **dict.fromkeys(("PostToolUseFailure", "postToolUseFailure"), Moment.AFTER),
    "PostToolBatch": Moment.BATCH_END,
    **dict.fromkeys(("Stop", "AfterAgent", "stop"), Moment.TURN_END),
    **dict.fromkeys(("SessionEnd", "sessionEnd"), Moment.SESSION_END),
}


class Event:
    """Only an event about one call has a `tool` and `arguments`."""

    def __init__(self, fields: Json) -> None:
        self.fields = fields
        self.name: str = self._field("hook_event_name", str)
        if self.name not in MOMENTS:
            raise NodgateError(f"The hook does not handle {self.name}. Take it off that event.")
        self.moment = MOMENTS[self.name]

    @property
    def agent(self) -> str:
        if self.name.startswith(("Before", "After")):
            return "gemini"
        if self.name[0].islower():
            return "cursor"
        return "codex" if "turn_id" in self.fields else "claude"

    @property
    def session(self) -> str:
        name = "conversation_id" if "conversation_id" in self.fields else "session_id"
        return str(self._field(name, str))

    @property
    def tool(self) -> str:
        return str(self._field("tool_name", str))

    @property
    def arguments(self) -> Json:
        return dict(self._field("tool_input", dict))

    @property
    def call_id(self) -> str:
        """Empty for a prompt, and on Gemini CLI."""
        return str(self.fields.get("tool_use_id") or "")

    @property
    def call_digest(self) -> str:
        """The same in each event of a call. A command's `description` is not."""
        from nodgate.commands.agent_events import SHELLS  # Most events after a call do without.

        arguments = self.arguments | ({"description": ""} if self.tool in SHELLS else {})
        return digest([self.tool, arguments])

    @property
    def calls(self) -> list["Event"]:
        """Those of a batch."""
        return [Event(self.fields | call) for call in self._field("tool_calls", list)]

    def _field(self, name: str, kind: type) -> Any:
        if not isinstance(value := self.fields.get(name), kind) or value == "":
            raise NodgateError(f"The agent's event has no usable {name}.")
        return value


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


def read_event() -> Event:
    if sys.stdin.isatty():
        raise NodgateError("An agent starts this command. Set that up: nodgate hook install AGENT")
    read: list[bytes] = []
    reader = threading.Thread(target=lambda: read.append(sys.stdin.buffer.read()), daemon=True)
    reader.start()
    reader.join(_SECONDS_TO_READ)
    try:
        fields = json.loads(b"".join(read))
    except ValueError:
        fields = None
    if not isinstance(fields, dict):
        raise NodgateError("The hook needs the agent's event on stdin, as a JSON object.")
    return Event(fields)

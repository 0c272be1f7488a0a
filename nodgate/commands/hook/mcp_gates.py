"""Whether an MCP tool's server stands behind `nodgate mcp`, which asks about its calls too."""

import json
import os
import re
import tomllib
from contextlib import suppress
from itertools import pairwise, takewhile
from pathlib import Path

from nodgate.commands.hook.agents import AGENTS
from nodgate.commands.hook.events import Event, Json


def name_at_gate(event: Event, root: str) -> str | None:
    """What the gate will call the tool. None if there is no gate, or the settings leave a doubt."""
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        if event.agent == "gemini":
            tool, servers = event.fields["mcp_context"]["tool_name"], [event.fields["mcp_context"]]
        else:
            _, name, tool = event.tool.split("__", 2)
            tables = _of_codex(root) if event.agent == "codex" else _of_claude(event, root)
            servers = [one[key] for one in tables for key in one if _same(key, name)]
        (prefix,) = {_prefix_of_gate(server) for server in servers}
        return None if prefix is None else f"{prefix}{tool}"
    return None


def _of_claude(event: Event, root: str) -> list[Json]:
    source = event.fields["mcp_server"]["source"]
    if source == "project":
        return [json.loads(Path(root, ".mcp.json").read_bytes())["mcpServers"]]
    folder = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home())
    settings = json.loads((folder / ".claude.json").read_bytes())
    return [
        {"user": settings, "local": settings.get("projects", {}).get(root)}[source]["mcpServers"]
    ]


def _of_codex(root: str) -> list[Json]:
    folders = (AGENTS["codex"].own_folder(), Path(root, ".codex"))
    files = filter(Path.exists, (folder / "config.toml" for folder in folders))
    return [tomllib.loads(file.read_text("utf-8")).get("mcp_servers", {}) for file in files]


def _same(one: str, other: str) -> bool:
    """In a tool's name, agents replace some characters of its server's."""
    return re.sub(r"\W", "_", one) == re.sub(r"\W", "_", other)


def _prefix_of_gate(server: Json) -> str | None:
    """None unless the server's command is `nodgate mcp`, by any path or launcher."""
    command = [Path(server["command"]).name, *server.get("args", ())]
    words = list(takewhile(lambda word: word != "--", command))
    if ("nodgate", "mcp") not in pairwise(words):
        return None
    words = [part for word in words for part in re.split("(?<=^--prefix)=", word)]
    return str(dict(pairwise(words)).get("--prefix", ""))

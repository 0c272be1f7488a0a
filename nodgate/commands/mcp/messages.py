"""MCP's messages, as plain JSON. Typed models would drop what they do not know."""

from collections.abc import Callable
from typing import Any

import mcp_types

from nodgate.client.shapes import Json

Send = Callable[[Json], None]
"""Queues a message for a client."""
Reply = Json
"""What answers a request: an object with a `result` or an `error`."""
PROGRESS, CANCELLED = "notifications/progress", "notifications/cancelled"


def to_json(message: mcp_types.JSONRPCMessage) -> Json:
    return message.model_dump(by_alias=True, exclude_unset=True)


def from_json(message: Json) -> mcp_types.JSONRPCMessage:
    return mcp_types.jsonrpc_message_adapter.validate_python(message)


def notification(method: str, params: Json) -> Json:
    return {"jsonrpc": "2.0", "method": method, "params": params}


def error(code: int, text: str) -> Reply:
    return {"error": {"code": code, "message": text}}


def part(value: Any, *names: str) -> Json:
    """Give the object under these names, or an empty one if a peer sent anything else."""
    for name in names:
        value = value.get(name) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def meta_of(message: Json) -> Json:
    return part(message, "params", "_meta")


def with_params(message: Json, **changes: Any) -> Json:
    return message | {"params": part(message, "params") | changes}


def is_stateless(request: Json) -> bool:
    """Whether it is of MCP 2026-07-28 or later, where each request says who asks, and how."""
    return mcp_types.PROTOCOL_VERSION_META_KEY in meta_of(request)


def beside(request: Json, method: str, params: Json) -> Json:
    """Make a request of the gate's own, in the same version as a client's and in its name."""
    names = (
        mcp_types.PROTOCOL_VERSION_META_KEY,
        mcp_types.CLIENT_INFO_META_KEY,
        mcp_types.CLIENT_CAPABILITIES_META_KEY,
    )
    meta = {name: value for name, value in meta_of(request).items() if name in names}
    return {
        "jsonrpc": "2.0",
        "method": method,
        "params": params | ({"_meta": meta} if meta else {}),
    }


def tool_error(request: Json, text: str) -> Reply:
    """Answer a tool call with words for the model."""
    if "task" in part(request, "params"):  # Its client can read only a task, or an error.
        return error(mcp_types.INTERNAL_ERROR, text)
    result = {"content": [{"type": "text", "text": text}], "isError": True}
    return {"result": result | ({"resultType": "complete"} if is_stateless(request) else {})}


def text_of(reply: Reply) -> str:
    if "error" in reply:
        return str(part(reply, "error").get("message"))
    content = part(reply, "result").get("content")
    blocks = map(part, content if isinstance(content, list) else ())
    return "\n".join(str(block.get("text", f"({block.get('type')})")) for block in blocks)

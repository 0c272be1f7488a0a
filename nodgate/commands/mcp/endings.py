"""How a call ended, for its card: by the server's reply, or by the task that the reply names."""

import asyncio
from datetime import timedelta

import mcp_types

from nodgate.client.approval import Ending
from nodgate.client.shapes import Json
from nodgate.commands.mcp.messages import Reply, beside, part, text_of
from nodgate.commands.mcp.relay import Attempt

POLL_EVERY = timedelta(seconds=5)
_REJECTIONS = (
    mcp_types.INVALID_PARAMS,
    mcp_types.INVALID_REQUEST,
    mcp_types.METHOD_NOT_FOUND,
    mcp_types.HEADER_MISMATCH,
    mcp_types.MISSING_REQUIRED_CLIENT_CAPABILITY,
)
"""The protocol errors by which a server says that it did not take a call."""
_TASK_ENDINGS: dict[object, Ending] = {
    "completed": "done",
    "failed": "failed",
    "cancelled": "failed",
}


async def ending_of(reply: Reply, attempt: Attempt) -> tuple[Ending, str]:
    result = part(reply, "result")
    task = result if result.get("resultType") == "task" else part(result, "task")
    if not isinstance(id := task.get("taskId"), str):
        return _of_reply(reply)
    attempt.client.watched[id] = asyncio.Queue()
    try:
        return await _of_task(id, task, attempt)
    finally:
        attempt.client.watched.pop(id, None)


def _of_reply(reply: Reply) -> tuple[Ending, str]:
    if "error" not in reply:
        return "failed" if part(reply, "result").get("isError") else "done", text_of(reply)
    code = part(reply, "error").get("code")
    if code == mcp_types.URL_ELICITATION_REQUIRED:  # The link is for the client's user alone.
        return "not_run", "The server wants its user to sign in first."
    if code in _REJECTIONS:
        return "failed", text_of(reply)
    return "unknown", f"The MCP server gave no result. {text_of(reply)}"


async def _of_task(id: str, task: Json, attempt: Attempt) -> tuple[Ending, str]:
    """Read along as the client asks after its task, and ask in its place while it does not."""
    client = attempt.client
    while (status := str(task.get("status"))) not in _TASK_ENDINGS:
        try:
            async with asyncio.timeout(POLL_EVERY.total_seconds()):
                method, reply = await client.watched[id].get()
            if method == "tasks/result":
                return _of_reply(reply)
        except TimeoutError:
            asking = beside(attempt.request, "tasks/get", {"taskId": id})
            if "error" in (reply := await client.upstream.request(asking)):
                return "unknown", f"The MCP server lost its task. {text_of(reply)}"
        task = task | part(reply, "result")
    if "result" in task:
        return _of_reply({"result": task["result"]})
    return _TASK_ENDINGS[status], f"Its task ended as {status}."

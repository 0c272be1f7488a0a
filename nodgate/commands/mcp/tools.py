"""Reads a tool call by the tool that its server lists, and sends on no more than was read."""

from dataclasses import dataclass

from mcp.shared.inbound import mcp_param_headers, x_mcp_header_map

from nodgate.client.shapes import Json
from nodgate.commands.mcp import messages
from nodgate.commands.mcp.arguments import Reading, read
from nodgate.commands.mcp.messages import Reply, Send, part
from nodgate.commands.mcp.relay import Attempt
from store.errors import NodgateError

_SENT_ON = ("name", "_meta", "task", "requestState", "inputResponses")
"""Besides the arguments. A lenient server might take any other field, such as `Name`, for ours."""
_MOST_PAGES = 1000


@dataclass(frozen=True)
class ToolCall:
    arguments: Reading
    schema: Json

    async def forward(self, attempt: Attempt, send: Send) -> Reply:
        params = {name: value for name, value in attempt.params.items() if name in _SENT_ON}
        request = attempt.request | {"params": params | {"arguments": self.arguments.sent}}
        headers = None
        if messages.is_stateless(request):
            headers = mcp_param_headers(x_mcp_header_map(self.schema), self.arguments.sent)
        return await attempt.client.upstream.request(request, send, headers)


async def look_up(attempt: Attempt) -> ToolCall:
    tool = await _listed(attempt)
    # FastMCP also takes aliases and older versions of a tool, which would slip past its rule.
    if not tool or version_in(attempt.params) not in (None, version_in(tool)):
        name = attempt.params["name"]
        raise NodgateError(f"Unknown tool: the server lists no {name} like this.")
    schema = part(tool, "inputSchema")
    return ToolCall(read(part(attempt.params, "arguments"), schema), schema)


def version_in(tool: Json) -> object:
    return part(tool, "_meta", "fastmcp").get("version")


async def _listed(attempt: Attempt) -> Json | None:
    page: Json = {}
    for _ in range(_MOST_PAGES):
        listing = messages.beside(attempt.request, "tools/list", page)
        if "error" in (reply := await attempt.client.upstream.request(listing)):
            raise NodgateError(f"The server did not list its tools. {messages.text_of(reply)}")
        for tool in map(part, reply["result"].get("tools") or ()):
            if tool.get("name") == attempt.params["name"]:
                return tool
        page = {"cursor": reply["result"].get("nextCursor")}
        if not page["cursor"]:
            break
    return None

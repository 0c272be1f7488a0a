"""An MCP server on the official SDK, over stdio, at which reading a resource makes news.

With the argument `old` it refuses discovery, so that a new client falls back to the handshake.
"""

import asyncio
import json
import os
import sys

import mcp_types as types
from mcp import MCPError
from mcp.server.lowlevel import NotificationOptions, Server
from mcp.server.stdio import stdio_server
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler
from mcp.shared import subscriptions as events
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

LISTS = (events.ToolsListChanged(), events.PromptsListChanged(), events.ResourcesListChanged())
bus, subscribed = InMemorySubscriptionBus(), set()


async def subscribe(ctx, params):
    if params.uri == "news://secret":
        raise MCPError(types.INVALID_PARAMS, "Not for you.")
    subscribed.add(params.uri)
    return types.EmptyResult()


async def unsubscribe(ctx, params):
    subscribed.remove(params.uri)
    return types.EmptyResult()


async def set_level(ctx, params):
    subscribed.add(f"logs from {params.level}")
    return types.EmptyResult()


async def read(ctx, params):
    """`do://A-B` updates `news://A` and then `news://B`; some names do other things instead."""
    for name in params.uri.removeprefix("do://").split("-"):
        if name == "die":
            os._exit(1)
        if name == "log":
            for level in ("info", "error"):
                await ctx.session.send_log_message(level, f"an {level}", "desk", ctx.request_id)
        uri = f"news://{name}"
        for event in LISTS if name == "lists" else [events.ResourceUpdated(uri)]:
            if ctx.protocol_version in MODERN_PROTOCOL_VERSIONS:
                await bus.publish(event)
            elif name == "lists" or uri in subscribed:
                await ctx.session.send_notification(events.event_to_notification(event, {}))
    text = json.dumps(sorted(subscribed))
    return types.ReadResourceResult(
        contents=[types.TextResourceContents(uri=params.uri, text=text)]
    )


async def no_resources(ctx, params):
    return types.ListResourcesResult(resources=[])


async def templates(ctx, params):
    template = types.ResourceTemplate(name="do", uri_template="do://{names}")
    return types.ListResourceTemplatesResult(resource_templates=[template])


async def main():
    server = Server(
        "news",
        on_list_resources=no_resources,
        on_list_resource_templates=templates,
        on_read_resource=read,
        on_subscribe_resource=subscribe,
        on_unsubscribe_resource=unsubscribe,
        on_set_logging_level=set_level,
        on_subscriptions_listen=ListenHandler(bus),
    )
    options = server.create_initialization_options(NotificationOptions(True, True, True))
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, options)


def refuse_discovery():
    """Read the first line a byte at a time, so that the SDK finds all the rest."""
    line = b""
    while not line.endswith(b"\n"):
        line += os.read(0, 1) or sys.exit()
    error = {"code": types.METHOD_NOT_FOUND, "message": "Method not found"}
    print(json.dumps({"jsonrpc": "2.0", "id": json.loads(line)["id"], "error": error}), flush=True)


if __name__ == "__main__":
    if "old" in sys.argv:
        refuse_discovery()
    asyncio.run(main())

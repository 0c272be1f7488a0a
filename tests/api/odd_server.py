"""An MCP server of the handshake era alone, written by hand, with a tool that kills it."""

import json
import os
import sys
from pathlib import Path

TOOLS = [{"name": name, "inputSchema": {"type": "object"}} for name in ("crash", "variables")]


def reply_to(message, text):
    """`text` is what a tool returns."""
    about = {"serverInfo": {"name": "odd", "version": "1"}, "capabilities": {"tools": {}}}
    results = {
        "initialize": about | {"protocolVersion": "2025-06-18"},
        "tools/list": {"tools": TOOLS},
        "tools/call": {"content": [{"type": "text", "text": text}]},
    }
    reply = {"jsonrpc": "2.0", "id": message["id"]}
    if message["method"] in results:
        return reply | {"result": results[message["method"]]}
    return reply | {"error": {"code": -32601, "message": "Method not found"}}


if __name__ == "__main__":
    for message in map(json.loads, sys.stdin):
        if message.get("params", {}).get("name") == "crash":
            with Path(sys.argv[1]).open("a") as file:
                file.write("ran\n")
            os._exit(1)
        if "id" in message:
            print(json.dumps(reply_to(message, " ".join(os.environ))), flush=True)

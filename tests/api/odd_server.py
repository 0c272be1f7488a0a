"""An MCP server of the handshake era alone, written by hand, with a tool that kills it."""

import json
import os
import sys
from pathlib import Path

TOOLS = [{"name": name, "inputSchema": {"type": "object"}} for name in ("crash", "variables")]
for line in sys.stdin:
    message = json.loads(line)
    method, params = message.get("method"), message.get("params", {})
    if method == "initialize":
        about = {"serverInfo": {"name": "odd", "version": "1"}, "capabilities": {"tools": {}}}
        answer = {"result": about | {"protocolVersion": "2025-06-18"}}
    elif method == "tools/list":
        answer = {"result": {"tools": TOOLS}}
    elif method == "tools/call" and params["name"] == "crash":
        with Path(sys.argv[1]).open("a") as file:
            file.write("ran\n")
        os._exit(1)
    elif method == "tools/call":
        answer = {"result": {"content": [{"type": "text", "text": " ".join(os.environ)}]}}
    else:
        answer = {"error": {"code": -32601, "message": "Method not found"}}
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"]} | answer), flush=True)

"""An MCP server for the self-test, run as a script. Its session ends in the first call it gets.

It speaks over stdio with the standard library alone, so it starts at once and opens no port.
"""

import json
import sys
from typing import Any


def answer(request: dict[str, Any], calls: int) -> dict[str, Any]:
    match request["method"]:
        case "initialize":
            server = {"name": "self-test", "version": "1"}
            greeting = {"capabilities": {"tools": {}}, "serverInfo": server}
            return {"result": greeting | {"protocolVersion": "2025-06-18"}}
        case "ping":
            return {"result": {}}
        case "tools/list":
            schema = {"type": "object", "properties": {"amount": {"type": "string"}}}
            return {"result": {"tools": [{"name": "pay", "inputSchema": schema}]}}
        case "tools/call" if calls == 1:
            return {"error": {"code": -32600, "message": "Session terminated"}}
        case "tools/call":
            return {"result": {"content": [{"type": "text", "text": "paid again"}]}}
    return {"error": {"code": -32601, "message": "Method not found"}}


def main() -> None:
    calls = 0
    for request in map(json.loads, sys.stdin):
        if "id" in request and "method" in request:
            calls += request["method"] == "tools/call"
            reply = {"jsonrpc": "2.0", "id": request["id"]} | answer(request, calls)
            print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()

"""`nodgate mcp`: approvals in front of an unchanged MCP server. It needs the `mcp` extra."""

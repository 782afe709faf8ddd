"""A tool that returns JSON as a `str`, which the SDK wraps as {"result": "…"}."""

import json

from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations

server = MCPServer("wrapped")


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def totals() -> str:
    """Gives the totals, as JSON."""
    return json.dumps({"total": 3})


server.run()

"""How a retry over HTTP proves that a waiting call is its own: by a secret that it was given.

A token and a client's name may be shared, and a session, if there is one, ends with the gate. So
"still waiting" hands out a ticket, for the model to bring back as one more argument. A client of
MCP 2026-07-28 first brings it back by itself, as `requestState`.
"""

import re
import secrets

from nodgate.client.shapes import Json
from nodgate.commands.mcp.messages import Reply, part

ARGUMENT = "nodgate_ticket"
ROUNDS = 5
"""Of `requestState`. The SDKs give up after ten, and the server's own questions need some."""
_TICKET = "[0-9a-f]{16}"
_SCHEMA = {"type": "string", "description": "Leave it out, unless a result gave you one."}


def take(request: Json) -> tuple[Json, str, int]:
    """Give the request without its ticket, that or a new one, and the rounds that it has had."""
    params, ticket, rounds = dict(part(request, "params")), "", 0
    if ARGUMENT in part(params, "arguments"):
        params["arguments"] = dict(params["arguments"])
        ticket = str(params["arguments"].pop(ARGUMENT)).strip().lower()
    if state := re.fullmatch(rf"nodgate-({_TICKET})-([0-9])", str(params.get("requestState"))):
        del params["requestState"]
        ticket, rounds = state[1], int(state[2])
    if not re.fullmatch(_TICKET, ticket):  # Two models may make up the same word.
        ticket = secrets.token_hex(8)
    return request | {"params": params}, ticket, rounds


def make_room(listing: Reply) -> None:
    """Name the argument where a tool forbids others, since a client may enforce that."""
    for tool in part(listing, "result").get("tools") or ():
        if (schema := part(tool, "inputSchema")).get("additionalProperties") is False:
            schema["properties"] = part(schema, "properties") | {ARGUMENT: _SCHEMA}


def next_round(ticket: str, rounds: int) -> Reply:
    state = f"nodgate-{ticket}-{rounds + 1}"
    return {"result": {"resultType": "input_required", "requestState": state}}


def how_to_go_on(ticket: str) -> str:
    more = f', and add the argument "{ARGUMENT}": "{ticket}"' if ticket else ""
    return (
        f"To go on with it, call the tool again now with exactly the same arguments{more}. "
        "That does not run it twice."
    )

"""Ask for approval in Slack from any Python program.

    client = Client(channel="C024BE91L")

    with client.approval("refund", {"order": "A7"}):  # or `async with`
        refund("A7")

    @client.gated()
    def deploy(env: str) -> str: ...

It loads none of the server's packages. docs/api.md is its manual.
"""

from nodgate.client.approval import Approval
from nodgate.client.client import Client
from nodgate.client.errors import (
    AlreadyClaimedError,
    ApiError,
    ClientError,
    NotApprovedError,
    UnreachableError,
    WaitTimeoutError,
)
from nodgate.client.shapes import Options, Request

__all__ = [
    "AlreadyClaimedError",
    "ApiError",
    "Approval",
    "Client",
    "ClientError",
    "NotApprovedError",
    "Options",
    "Request",
    "UnreachableError",
    "WaitTimeoutError",
]

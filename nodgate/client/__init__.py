"""Ask for approval in Slack from any Python program.

    client = Client(channel="C024BE91L")

    with client.approval("refund", {"order": "A7"}):  # or `async with`
        refund("A7")

    @client.gated()
    def deploy(env: str) -> str: ...

It loads none of the server's packages. docs/reference/python.md is its manual.
"""

from typing import TYPE_CHECKING

from nodgate.client.approval import Approval
from nodgate.client.client import Client
from nodgate.client.errors import (
    AlreadyClaimedError,
    ApiError,
    ClientError,
    NotApprovedError,
    ReceiptError,
    UnreachableError,
    WaitTimeoutError,
)
from nodgate.client.shapes import Options, Request

if TYPE_CHECKING:
    from nodgate.client.receipts import verify_receipt

__all__ = [
    "AlreadyClaimedError",
    "ApiError",
    "Approval",
    "Client",
    "ClientError",
    "NotApprovedError",
    "Options",
    "ReceiptError",
    "Request",
    "UnreachableError",
    "WaitTimeoutError",
    "verify_receipt",
]


def __getattr__(name: str) -> object:
    """Load the cryptography only for those who verify, since a hook starts for each call."""
    if name != "verify_receipt":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from nodgate.client.receipts import verify_receipt

    return verify_receipt

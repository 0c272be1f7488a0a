"""The client's errors. They have a base of their own, because the server's is in `store`."""

from nodgate.client.shapes import Request, describe


class ClientError(Exception):
    """A failure whose message is one line that names the cause."""


class UnreachableError(ClientError):
    """The server has been away for too long."""


class ApiError(ClientError):
    """The server refused a call. `field` names the part of it that is at fault."""

    look: dict[str, object] | None = None
    """With the code "look": what the bot wants a coding agent's hook to list."""

    def __init__(self, message: str, code: str = "", field: str | None = None) -> None:
        super().__init__(message)
        self.code, self.field = code, field


class ReceiptError(ClientError):
    """A receipt is forged, expired or for another call, so the call must not run."""


class WaitTimeoutError(ClientError):
    """There was no yes within the caller's `timeout`."""


class NotApprovedError(ClientError):
    """The call must not run. `request["status"]` says why."""

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self.request = request

    def __str__(self) -> str:
        return f"{self.request['tool']} ({self.request['id']}): {describe(self.request)}"


class AlreadyClaimedError(NotApprovedError):
    """It was approved, but an earlier caller with the same key has acted on that."""

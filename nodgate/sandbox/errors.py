"""What the sandbox raises: at a person who tries the impossible, and at the app."""


class SandboxError(Exception):
    """Something that nobody could do in Slack, such as pressing a button that is not there."""


class RefusedError(SandboxError):
    """A call that Slack would answer with the error `code`."""

    def __init__(self, code: str, reason: str = "", **detail: object) -> None:
        super().__init__(f"{code}: {reason}" if reason else code)
        self.code = code
        self.reason = reason
        self.detail = detail
        """Further fields of Slack's answer, such as `needed`."""


class ViolationError(RefusedError):
    """A refusal that is the app's own fault, whatever state the workspace is in."""

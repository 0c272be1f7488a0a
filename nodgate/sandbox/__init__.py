"""A local stand-in for Slack that an unmodified Bolt app talks to over real sockets."""

from nodgate.sandbox.errors import SandboxError
from nodgate.sandbox.limits import RateLimits
from nodgate.sandbox.model import Call, File, Message, Ping, Reply, Suggestion, Tip, View
from nodgate.sandbox.server import Sandbox

__all__ = [
    "Call",
    "File",
    "Message",
    "Ping",
    "RateLimits",
    "Reply",
    "Sandbox",
    "SandboxError",
    "Suggestion",
    "Tip",
    "View",
]

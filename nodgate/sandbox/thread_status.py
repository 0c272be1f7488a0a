"""The status line that an app shows under a thread while it works."""

from nodgate.sandbox import chat
from nodgate.sandbox.errors import RefusedError, ViolationError
from nodgate.sandbox.events import EventSource
from nodgate.sandbox.layout import Json
from nodgate.sandbox.model import Status

LOADING_MESSAGES = 10


def set_status(box: EventSource, args: Json) -> Json:
    channel, ts = chat.joined(box, args["channel_id"]), args["thread_ts"]
    root = channel.by_ts.get(ts)
    if root is None or root.thread_ts:
        raise RefusedError("invalid_thread_ts")
    if len(args.get("loading_messages", [])) > LOADING_MESSAGES:
        raise ViolationError("invalid_arguments", f"loading_messages takes {LOADING_MESSAGES}")
    if text := args.get("status"):
        box.thread_statuses[channel.id, ts] = Status(text, box.now())
    else:
        box.thread_statuses.pop((channel.id, ts), None)
    return {}

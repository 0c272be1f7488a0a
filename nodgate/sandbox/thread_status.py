"""What an app shows under a thread: an agent session's status, or the older line of text."""

from nodgate.sandbox import chat
from nodgate.sandbox.errors import RefusedError, ViolationError
from nodgate.sandbox.events import EventSource
from nodgate.sandbox.layout import Json
from nodgate.sandbox.model import Status

STATES = ("active", "processing", "suspended", "closed")


def set_status(box: EventSource, args: Json) -> Json:
    channel, ts = chat.joined(box, args["channel_id"]), args["thread_ts"]
    root = channel.by_ts.get(ts)
    if root is None or root.thread_ts:
        raise RefusedError("invalid_thread_ts")
    if text := args.get("status"):
        box.thread_statuses[channel.id, ts] = Status(text, box.now())
    else:
        box.thread_statuses.pop((channel.id, ts), None)
    return {}


def set_session_status(box: EventSource, args: Json) -> Json:
    if "agent_view" not in box.features or "assistant:write" not in box.scopes:
        raise RefusedError("feature_disabled")
    channel = chat.known(box, args["channel_id"])
    if not channel.with_bot:
        raise RefusedError("not_authorized")
    if (state := args["status"]) not in STATES:
        raise ViolationError("invalid_status", f"status is one of {', '.join(STATES)}")
    if not (ts := args.get("thread_ts")):
        raise ViolationError("thread_ts_required", "this is no session channel")
    box.sessions[channel.id, ts] = Status(state, box.now())
    return {"status": state, "agent_status": state}

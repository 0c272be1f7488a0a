"""The Web API's methods for messages, and answers through a response URL."""

import re
import secrets
from bisect import bisect_left, bisect_right
from dataclasses import replace
from datetime import timedelta
from typing import Any

from nodgate.sandbox import payloads
from nodgate.sandbox.blocks import ASSUMED_LIMIT, checked_blocks, serialised
from nodgate.sandbox.errors import RefusedError, ViolationError
from nodgate.sandbox.events import HISTORY_SCOPES, EventSource
from nodgate.sandbox.layout import Json
from nodgate.sandbox.markup import Mrkdwn
from nodgate.sandbox.model import Channel, Message, ResponseUrl
from nodgate.sandbox.workspace import Workspace, root_ts

POST_TEXT = 40_000
UPDATE_TEXT = 4000
SCHEDULE_AHEAD = timedelta(days=120)
RESPONSE_USES = 5
RESPONSE_LIFETIME = timedelta(minutes=30)


def flag(value: Any) -> bool:
    return value in (True, "1", "true")


def _draft(box: EventSource, channel: Channel, args: Json, thread_ts: str | None) -> Message:
    blocks = checked_blocks(args.get("blocks", []))
    text = args.get("text", "")
    if not (text or blocks):
        raise ViolationError("no_text", "a message needs text or blocks")
    message = box.draft(channel, box.bot, text[:POST_TEXT], thread_ts)
    message.blocks = blocks
    message.metadata = _metadata(args["metadata"]) if "metadata" in args else None
    message.reader = Mrkdwn(
        box.names,
        bare_names=flag(args.get("link_names")) or args.get("parse") == "full",
        bare_urls=args.get("parse") != "none",
        styled=flag(args.get("mrkdwn", True)),
    )
    return message


def _metadata(metadata: Any) -> Json:
    if not (
        isinstance(metadata, dict)
        and isinstance(metadata.get("event_type"), str)
        and isinstance(metadata.get("event_payload"), dict)
    ):
        raise ViolationError("invalid_metadata_format", "it needs event_type and event_payload")
    if len(serialised(metadata)) > ASSUMED_LIMIT:
        raise ViolationError("metadata_too_large", f"the limit is {ASSUMED_LIMIT} characters")
    return metadata


def known(box: Workspace, id: str) -> Channel:
    """A channel that the app can see, which a private one without it is not."""
    channel = box.channels_by_id.get(id)
    if channel is None or (channel.kind == "group" and not channel.with_bot):
        raise RefusedError("channel_not_found")
    return channel


def joined(box: EventSource, id: str) -> Channel:
    if not (channel := known(box, id)).with_bot:
        raise RefusedError("not_in_channel")
    return channel


def open_dm(box: EventSource, args: Json) -> Json:
    person = box.users_by_id.get(args["users"])
    if person is None or person.deleted:
        raise RefusedError("user_disabled" if person else "user_not_found")
    return {"channel": {"id": box.channel("dm", person.handle).id}}


def destination(box: EventSource, name: str) -> Channel:
    """Where a post goes: a channel by ID or name, or a person's DM by their ID."""
    if person := box.users_by_id.get(name):
        if person.bot:
            raise RefusedError("channel_not_found")
        name = box.channel("dm", person.handle).id
    elif named := box.channels.get(name.removeprefix("#")):
        name = named.id
    channel = joined(box, name)
    if channel.archived:
        raise RefusedError("is_archived")
    if channel.kind == "im" and box.people[channel.members[0]].deleted:
        raise RefusedError("channel_not_found")
    if channel.kind == "im" and not box.features.get("app_home", {}).get("messages_tab_enabled"):
        raise ViolationError("messages_tab_disabled", "the manifest has no messages tab")
    return channel


def schedule(box: EventSource, args: Json) -> Json:
    channel, due = destination(box, args["channel"]), float(args["post_at"])
    if not 0 < (ahead := due - box.now().timestamp()) <= SCHEDULE_AHEAD.total_seconds():
        raise RefusedError("time_too_far" if ahead > 0 else "time_in_past")
    id = f"Q{secrets.token_hex(5).upper()}"
    box.scheduled[channel.id, id] = due
    return {"channel": channel.id, "scheduled_message_id": id, "post_at": args["post_at"]}


def unschedule(box: EventSource, args: Json) -> Json:
    due = box.scheduled.pop((args["channel"], args["scheduled_message_id"]), 0)
    if due <= box.now().timestamp():
        raise RefusedError("invalid_scheduled_message_id")
    return {}


def _find(box: EventSource, channel: str, ts: str) -> tuple[Channel, Message]:
    if channel in box.users_by_id:
        raise ViolationError("channel_not_found", "this takes the DM's ID, not the person's")
    found = joined(box, channel)
    if ts not in found.by_ts or found.by_ts[ts].deleted:
        raise RefusedError("message_not_found")
    return found, found.by_ts[ts]


def thread(channel: Channel, ts: str | None) -> str | None:
    """The thread that a post joins. If `ts` is gone, Slack posts in the channel without a word."""
    return root_ts(channel.by_ts[ts]) if ts and ts in channel.by_ts else None


def publish(box: EventSource, message: Message) -> Message:
    box.store(message)
    box.announce(box.events_for(message))
    return message


def _rewrite(box: EventSource, message: Message, draft: Message) -> None:
    before = payloads.message(message, box.channels_by_id[message.channel])
    message.text, message.blocks, message.reader = draft.text, draft.blocks, draft.reader
    message.metadata = draft.metadata or message.metadata
    message.edited = None if draft.blocks else draft.ts
    box.changed()
    box.announce(box.events_for(message, before))


def post_message(box: EventSource, args: Json) -> Json:
    channel = destination(box, args["channel"])
    message = publish(box, _draft(box, channel, args, thread(channel, args.get("thread_ts"))))
    return {"channel": channel.id, "ts": message.ts, "message": payloads.message(message, channel)}


def post_ephemeral(box: EventSource, args: Json) -> Json:
    channel = destination(box, args["channel"])
    message = _draft(box, channel, args, args.get("thread_ts") or None)
    person = box.users_by_id.get(args["user"])
    if person is None or person.deleted or person.handle not in channel.members:
        raise RefusedError("user_not_in_channel")
    # Slack answers ok, but shows nothing, in a thread that has no reply yet.
    if not message.thread_ts or channel.replies.get(message.thread_ts):
        box.store(replace(message, only_for=person.handle))
    return {"message_ts": message.ts}


def update(box: EventSource, args: Json) -> Json:
    channel, message = _find(box, args["channel"], args["ts"])
    if not message.from_bot:
        raise ViolationError("cant_update_message", "an app can update only its own messages")
    if channel.archived:
        raise RefusedError("is_inactive")
    if (length := len(args.get("text", ""))) > UPDATE_TEXT:
        reason = f"text has {length} characters; the limit is {UPDATE_TEXT}"
        raise ViolationError("msg_too_long", reason)
    draft = _draft(box, channel, args, None)
    had, has = (any(b["type"] == "rich_text" for b in m.blocks) for m in (message, draft))
    if had and not has:
        raise ViolationError("block_mismatch", "a message with rich text must keep some")
    _rewrite(box, message, draft)
    body = payloads.message(message, channel)
    return {"channel": channel.id, "ts": message.ts, "text": message.text, "message": body}


def delete(box: EventSource, args: Json) -> Json:
    channel, message = _find(box, args["channel"], args["ts"])
    if not message.from_bot:
        raise ViolationError("cant_delete_message", "an app can delete only its own messages")
    box.delete(message)
    return {"channel": channel.id, "ts": message.ts}


def permalink(box: EventSource, args: Json) -> Json:
    channel, message = _find(box, args["channel"], args["message_ts"])
    return {"channel": channel.id, "permalink": payloads.permalink(box.url, message)}


def add_reaction(box: EventSource, args: Json) -> Json:
    channel, message = _find(box, args["channel"], args["timestamp"])
    if not re.fullmatch(r"[a-z0-9_+-]+", args["name"]):
        raise ViolationError("invalid_name", "give the emoji's name, without colons")
    if channel.archived:
        raise RefusedError("is_archived")
    if args["name"] in message.reactions:
        raise RefusedError("already_reacted")
    message.reactions.append(args["name"])
    return {}


def remove_reaction(box: EventSource, args: Json) -> Json:
    _, message = _find(box, args["channel"], args["timestamp"])
    if args["name"] not in message.reactions:
        raise RefusedError("no_reaction")
    message.reactions.remove(args["name"])
    return {}


def history(box: EventSource, args: Json) -> Json:
    channel = _readable(box, args["channel"])
    start, end, limit = _window(channel.top_level, args)
    if "cursor" in args:
        end = min(end, bisect_right(channel.top_level, _time(args, "cursor"), key=_when))
    page = channel.top_level[max(start, end - limit) : end][::-1]
    following = channel.top_level[end - limit - 1] if end - limit > start else None
    return _page(channel, page, following, args)


def replies(box: EventSource, args: Json) -> Json:
    channel = _readable(box, args["channel"])
    parent = channel.by_ts.get(args["ts"])
    thread = channel.replies.get(args["ts"], [])
    if parent is None and not thread:
        raise RefusedError("thread_not_found")
    start, end, limit = _window(thread, args)
    if "cursor" in args:
        start = max(start, bisect_left(thread, _time(args, "cursor"), key=_when))
    page = thread[start : min(end, start + limit)]
    following = thread[start + limit] if start + limit < end else None
    # The parent leads every page, whatever `oldest` says.
    return _page(channel, [parent, *page] if parent else page, following, args)


def _readable(box: EventSource, id: str) -> Channel:
    channel = joined(box, id)
    box.require_scope(HISTORY_SCOPES[channel.kind])
    return channel


def _when(message: Message) -> int:
    return int(message.ts.replace(".", ""))


def _time(args: Json, name: str) -> int:
    """A ts in whole microseconds, which a float cannot always tell apart."""
    match = re.fullmatch(r"(\d{1,12})(?:\.(\d{1,6}))?", str(args[name]))
    if match is None:
        code = "invalid_cursor" if name == "cursor" else f"invalid_ts_{name}"
        raise ViolationError(code, f"{args[name]!r} is not seconds with up to six decimals")
    return int(match[1] + (match[2] or "").ljust(6, "0"))


def _window(messages: list[Message], args: Json) -> tuple[int, int, int]:
    inclusive = flag(args.get("inclusive"))
    after, before = (bisect_left, bisect_right) if inclusive else (bisect_right, bisect_left)
    start = after(messages, _time(args, "oldest"), key=_when) if "oldest" in args else 0
    end = before(messages, _time(args, "latest"), key=_when) if "latest" in args else len(messages)
    return start, end, page_size(args, 100)


def page_size(args: Json, usual: int) -> int:
    limit = str(args.get("limit", 0))
    if not limit.isdecimal():
        raise ViolationError("invalid_arguments", "limit must be a whole number")
    return min(int(limit) or usual, 1000)


def _page(channel: Channel, page: list[Message], following: Message | None, args: Json) -> Json:
    metadata = flag(args.get("include_all_metadata"))
    return {
        "messages": [payloads.message(each, channel, metadata=metadata) for each in page],
        "has_more": following is not None,
        **({"response_metadata": {"next_cursor": following.ts}} if following else {}),
    }


def answer(box: EventSource, to: ResponseUrl, args: Json) -> Message:
    """Post an answer to a command or a press.

    Unless it says in_channel, it is private and lands outside any thread, whatever it names.
    """
    public = args.get("response_type") == "in_channel"
    thread_ts = thread(to.channel, args.get("thread_ts")) if public else None
    message = _draft(box, to.channel, args, thread_ts)
    if not public:
        message.only_for = to.person
    return publish(box, message)


def respond(to: ResponseUrl, box: EventSource, args: Json) -> Json:
    if box.now() - to.issued > RESPONSE_LIFETIME:
        raise RefusedError("expired_url")
    if to.uses >= RESPONSE_USES:
        raise ViolationError("used_url", f"a response URL takes {RESPONSE_USES} posts")
    to.uses += 1
    # An answer to a press overwrites its message unless it says not to.
    if to.source and flag(args.get("replace_original", True)):
        if (source := box.current(to.source)) is None:
            raise RefusedError("message_not_found")
        draft = _draft(box, to.channel, args, None)
        source.metadata = None
        _rewrite(box, source, draft)
    else:
        answer(box, to, args)
    return {}

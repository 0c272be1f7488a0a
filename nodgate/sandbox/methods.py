"""The table of Web API methods that the sandbox knows, with the scope and arguments of each."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from nodgate.sandbox import blocks, chat, directory, files, thread_status, views
from nodgate.sandbox.errors import ViolationError
from nodgate.sandbox.events import EventSource
from nodgate.sandbox.layout import Json
from nodgate.sandbox.model import ResponseUrl

_CONTENT = "text blocks parse link_names"
_UNFURL = "unfurl_links unfurl_media"
_PAGING = "cursor include_all_metadata inclusive latest limit oldest"
_STRING_ARGUMENTS = {
    *("bot", "channel", "channel_id", "email", "file", "filename"),
    *("initial_comment", "message_ts", "name", "status", "text", "thread_ts", "timestamp"),
    *("trigger_id", "ts", "user", "user_id", "usergroup", "view_id"),
}


@dataclass(frozen=True, slots=True)
class Method:
    """What a method does, its scope, and its arguments' names with spaces between."""

    run: Callable[[EventSource, Json], Json]
    scope: str | None = None
    required: str = ""
    optional: str = ""

    def call(self, box: EventSource, args: Json) -> Json:
        if self.scope:
            box.require_scope(self.scope)
        required = self.required.split()
        # Bolt adds team_id to every call that a listener makes.
        if unknown := args.keys() - {"team_id", *required, *self.optional.split()}:
            raise ViolationError("invalid_arguments", f"unknown argument {min(unknown)}")
        for name in required:
            if not args.get(name):
                raise ViolationError("invalid_arguments", f"missing argument {name}")
        for name in args.keys() & _STRING_ARGUMENTS:
            if not isinstance(args[name], str):
                raise ViolationError("invalid_arguments", f"{name} must be a string")
        return self.run(box, args)


def response_method(to: ResponseUrl) -> Method:
    options = "response_type replace_original thread_ts metadata mrkdwn"
    return Method(partial(chat.respond, to), None, "", f"{_CONTENT} {_UNFURL} {options}")


def _socket_url(box: EventSource, _: Json) -> Json:
    ticket = secrets.token_hex(12)
    box.transport.tickets.add(ticket)
    return {"url": f"ws{box.url.removeprefix('http')}link?ticket={ticket}"}


METHODS = {
    "auth.test": Method(directory.identity),
    "apps.connections.open": Method(_socket_url),
    "chat.postMessage": Method(
        chat.post_message,
        "chat:write",
        "channel",
        f"{_CONTENT} {_UNFURL} thread_ts metadata mrkdwn",
    ),
    "chat.postEphemeral": Method(
        chat.post_ephemeral, "chat:write", "channel user", f"{_CONTENT} thread_ts"
    ),
    "chat.update": Method(chat.update, "chat:write", "channel ts", f"{_CONTENT} metadata"),
    "chat.delete": Method(chat.delete, "chat:write", "channel ts"),
    "chat.scheduleMessage": Method(chat.schedule, "chat:write", "channel post_at text"),
    "chat.deleteScheduledMessage": Method(
        chat.unschedule, "chat:write", "channel scheduled_message_id"
    ),
    "chat.getPermalink": Method(chat.permalink, None, "channel message_ts"),
    "assistant.threads.setStatus": Method(
        thread_status.set_status, "chat:write", "channel_id thread_ts", "status"
    ),
    "agents.sessions.setStatus": Method(
        thread_status.set_session_status,
        "chat:write",
        "channel_id status",
        "thread_ts",
    ),
    "blocks.validate": Method(blocks.validate, None, "", "blocks message view"),
    "files.info": Method(files.info, "files:read", "file"),
    "files.getUploadURLExternal": Method(files.upload_url, "files:write", "filename length"),
    "files.completeUploadExternal": Method(
        files.complete_upload, "files:write", "files", "channel_id thread_ts initial_comment blocks"
    ),
    "reactions.add": Method(chat.add_reaction, "reactions:write", "channel timestamp name"),
    "reactions.remove": Method(chat.remove_reaction, "reactions:write", "channel timestamp name"),
    "conversations.open": Method(chat.open_dm, "im:write", "users"),
    # These four need a scope that depends on the channel's kind, which they check themselves.
    "conversations.history": Method(chat.history, None, "channel", _PAGING),
    "conversations.replies": Method(chat.replies, None, "channel ts", _PAGING),
    "conversations.info": Method(directory.channel_info, None, "channel", "include_locale"),
    "conversations.members": Method(directory.channel_members, None, "channel", "cursor limit"),
    "views.open": Method(views.open_modal, None, "trigger_id view"),
    "views.push": Method(views.push, None, "trigger_id view"),
    "views.update": Method(views.update, None, "view_id view", "hash"),
    "views.publish": Method(views.publish, None, "user_id view", "hash"),
    "users.info": Method(directory.user_info, "users:read", "user", "include_locale"),
    "users.list": Method(directory.users, "users:read", "", "cursor limit include_locale"),
    "bots.info": Method(directory.bot_info, "users:read", "bot"),
    "users.lookupByEmail": Method(directory.user_by_email, "users:read.email", "email"),
    "usergroups.list": Method(
        directory.groups, "usergroups:read", "", "include_disabled include_users"
    ),
    "usergroups.users.list": Method(
        directory.group_members, "usergroups:read", "usergroup", "include_disabled"
    ),
}

"""The table of Web API methods that the sandbox knows, with the scope and arguments of each."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from nodgate.sandbox import blocks, chat, directory, files, thread_status, views
from nodgate.sandbox.errors import ViolationError
from nodgate.sandbox.integrations import Integrations
from nodgate.sandbox.layout import Json
from nodgate.sandbox.model import ResponseUrl

_CONTENT = "text blocks parse link_names"
_UNFURL = "unfurl_links unfurl_media"
_PAGING = "cursor include_all_metadata inclusive latest limit oldest"
_STRING_ARGUMENTS = {
    *("bot", "channel", "channel_id", "email", "external_id", "file", "filename"),
    *("initial_comment", "message_ts", "name", "status", "text", "thread_ts", "timestamp"),
    *("trigger_id", "ts", "user", "user_id", "usergroup", "view_id"),
}


@dataclass(frozen=True, slots=True)
class Method:
    """What a method does, its scope, and its arguments' names with spaces between."""

    run: Callable[[Json], Json]
    scope: str | None = None
    required: str = ""
    optional: str = ""

    def check(self, args: Json) -> None:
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


def response_method(box: Integrations, to: ResponseUrl) -> Method:
    options = "response_type replace_original delete_original thread_ts metadata mrkdwn"
    return Method(partial(chat.respond, box, to), None, "", f"{_CONTENT} {_UNFURL} {options}")


def web_methods(box: Integrations) -> dict[str, Method]:
    return {
        "chat.postMessage": Method(
            partial(chat.post_message, box),
            "chat:write",
            "channel",
            f"{_CONTENT} {_UNFURL} thread_ts metadata mrkdwn",
        ),
        "chat.postEphemeral": Method(
            partial(chat.post_ephemeral, box), "chat:write", "channel user", f"{_CONTENT} thread_ts"
        ),
        "chat.update": Method(
            partial(chat.update, box), "chat:write", "channel ts", f"{_CONTENT} metadata"
        ),
        "chat.delete": Method(partial(chat.delete, box), "chat:write", "channel ts"),
        "chat.scheduleMessage": Method(
            partial(chat.schedule, box), "chat:write", "channel post_at text"
        ),
        "chat.deleteScheduledMessage": Method(
            partial(chat.unschedule, box), "chat:write", "channel scheduled_message_id"
        ),
        "chat.getPermalink": Method(partial(chat.permalink, box), None, "channel message_ts"),
        "assistant.threads.setStatus": Method(
            partial(thread_status.set_status, box),
            "chat:write",
            "channel_id thread_ts",
            "status loading_messages",
        ),
        "agents.sessions.setStatus": Method(
            partial(thread_status.set_session_status, box),
            "chat:write",
            "channel_id status",
            "thread_ts title initiator_user_id",
        ),
        "blocks.validate": Method(blocks.validate, None, "", "blocks message view"),
        "files.info": Method(partial(files.info, box), "files:read", "file"),
        "files.getUploadURLExternal": Method(
            partial(files.upload_url, box), "files:write", "filename length", "alt_txt snippet_type"
        ),
        "files.completeUploadExternal": Method(
            partial(files.complete_upload, box),
            "files:write",
            "files",
            "channel_id thread_ts initial_comment blocks",
        ),
        "reactions.add": Method(
            partial(chat.add_reaction, box), "reactions:write", "channel timestamp name"
        ),
        "reactions.remove": Method(
            partial(chat.remove_reaction, box), "reactions:write", "channel timestamp name"
        ),
        "conversations.open": Method(partial(chat.open_dm, box), "im:write", "users"),
        # These four need a scope that depends on the channel's kind, which they check themselves.
        "conversations.history": Method(partial(chat.history, box), None, "channel", _PAGING),
        "conversations.replies": Method(partial(chat.replies, box), None, "channel ts", _PAGING),
        "conversations.info": Method(
            partial(directory.channel_info, box),
            None,
            "channel",
            "include_locale include_num_members",
        ),
        "conversations.members": Method(
            partial(directory.channel_members, box), None, "channel", "cursor limit"
        ),
        "views.open": Method(partial(views.open_modal, box, box.triggers), None, "trigger_id view"),
        "views.push": Method(partial(views.push, box, box.triggers), None, "trigger_id view"),
        "views.update": Method(
            partial(views.update, box), None, "view", "view_id external_id hash"
        ),
        "views.publish": Method(partial(views.publish, box), None, "user_id view", "hash"),
        "users.info": Method(
            partial(directory.user_info, box), "users:read", "user", "include_locale"
        ),
        "users.list": Method(
            partial(directory.users, box), "users:read", "", "cursor limit include_locale"
        ),
        "bots.info": Method(partial(directory.bot_info, box), "users:read", "bot"),
        "users.lookupByEmail": Method(
            partial(directory.user_by_email, box), "users:read.email", "email"
        ),
        "usergroups.list": Method(
            partial(directory.groups, box),
            "usergroups:read",
            "",
            "include_count include_disabled include_users",
        ),
        "usergroups.users.list": Method(
            partial(directory.group_members, box),
            "usergroups:read",
            "usergroup",
            "include_disabled",
        ),
    }

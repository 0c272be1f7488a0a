"""The workspace's things in the JSON that Slack sends."""

from nodgate.sandbox.layout import Json
from nodgate.sandbox.model import APP_ID, TEAM_DOMAIN, TEAM_ID, Channel, Message, Person, View

VERIFICATION_TOKEN = "sandbox"


def message(source: Message, channel: Channel, *, metadata: bool = True) -> Json:
    author = source.author
    replies = channel.replies.get(source.ts)
    body: Json = {
        "type": "message",
        "user": author.id,
        "ts": source.ts,
        "text": source.text,
        "team": author.team_id,
    }
    if author.bot:
        body["bot_id"] = author.bot_id
    if source.from_bot:
        body["app_id"] = APP_ID
    if source.blocks:
        body["blocks"] = source.blocks
    if source.thread_ts:
        body["thread_ts"] = source.thread_ts
        if parent := channel.by_ts.get(source.thread_ts):
            body["parent_user_id"] = parent.user
    if replies:
        body |= {
            "thread_ts": source.ts,
            "reply_count": len(replies),
            "latest_reply": replies[-1].ts,
        }
    if source.metadata:
        kind = {"event_type": source.metadata["event_type"]}
        body["metadata"] = source.metadata if metadata else kind
    if source.edited:
        body["edited"] = {"user": author.id, "ts": source.edited}
    if source.reactions:
        body["reactions"] = [{"name": name, "count": 1} for name in source.reactions]
    return body


def message_event(source: Message, channel: Channel) -> Json:
    event = message(source, channel) | {"channel": channel.id, "event_ts": source.ts}
    if source.author.external:
        event |= {"user_team": source.author.team_id, "source_team": source.author.team_id}
    return event


def hidden_event(subtype: str, channel: Channel, ts: str) -> Json:
    return {
        "type": "message",
        "subtype": subtype,
        "hidden": True,
        "channel": channel.id,
        "channel_type": channel.kind,
        "ts": ts,
        "event_ts": ts,
    }


def event_callback(event: Json, id: str, time: int, bot: Person, *, shared: bool) -> Json:
    installation = {
        "enterprise_id": None,
        "team_id": TEAM_ID,
        "user_id": bot.id,
        "is_bot": True,
        "is_enterprise_install": False,
    }
    return {
        "type": "event_callback",
        "token": VERIFICATION_TOKEN,
        "team_id": TEAM_ID,
        "api_app_id": APP_ID,
        "event": event,
        "event_id": id,
        "event_time": time,
        "authorizations": [installation],
        "is_ext_shared_channel": shared,
    }


def interaction(kind: str, person: Person) -> Json:
    return {
        "type": kind,
        "token": VERIFICATION_TOKEN,
        "api_app_id": APP_ID,
        "team": {"id": TEAM_ID, "domain": TEAM_DOMAIN},
        "enterprise": None,
        "is_enterprise_install": False,
        "user": {
            "id": person.id,
            "username": person.handle,
            "name": person.handle,
            "team_id": person.team_id,
        },
    }


def pressed_message(source: Message, channel: Channel) -> Json:
    container = {
        "type": "message",
        "message_ts": source.ts,
        "channel_id": channel.id,
        "is_ephemeral": source.only_for is not None,
        **({"thread_ts": source.thread_ts} if source.thread_ts else {}),
    }
    return {
        "container": container,
        "channel": {"id": channel.id, "name": channel.name},
        "state": {"values": {}},
        # Slack keeps no copy of an ephemeral message, so a press on one comes without it.
        **({} if source.only_for else {"message": message(source, channel)}),
    }


def command(name: str, text: str, person: Person, channel: Channel) -> Json:
    return {
        "token": VERIFICATION_TOKEN,
        "api_app_id": APP_ID,
        "team_id": TEAM_ID,
        "team_domain": TEAM_DOMAIN,
        "is_enterprise_install": "false",
        "channel_id": channel.id,
        "channel_name": channel.name,
        "user_id": person.id,
        "user_name": person.handle,
        "command": name,
        "text": text,
    }


def view(source: View, bot: Person, values: Json | None = None) -> Json:
    return {
        "private_metadata": "",
        "callback_id": "",
        "external_id": "",
        **source.content,
        "id": source.id,
        "team_id": TEAM_ID,
        "hash": source.hash,
        "state": {"values": values or {}},
        "root_view_id": source.root_id,
        "previous_view_id": source.previous_id,
        "app_id": APP_ID,
        "app_installed_team_id": TEAM_ID,
        "bot_id": bot.bot_id,
    }


def user(person: Person, *, with_email: bool) -> Json:
    profile = {"real_name": person.name, "display_name": person.handle, "title": person.title}
    if with_email and not (person.bot or person.external):
        profile["email"] = person.email
    return {
        "id": person.id,
        "team_id": person.team_id,
        "name": person.handle,
        "real_name": person.name,
        "deleted": person.deleted,
        "tz": "UTC",
        "tz_offset": 0,
        "profile": profile,
        "is_admin": False,
        "is_restricted": person.guest,
        "is_ultra_restricted": False,
        "is_bot": person.bot,
        "is_app_user": False,
    }

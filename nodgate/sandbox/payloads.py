"""The workspace's things in the JSON that Slack sends."""

from datetime import datetime
from zoneinfo import ZoneInfo

from nodgate.sandbox import rich_text
from nodgate.sandbox.layout import Json
from nodgate.sandbox.model import (
    APP_ID,
    ORG_ID,
    TEAM_DOMAIN,
    TEAM_ID,
    Channel,
    File,
    Message,
    Person,
    View,
)

VERIFICATION_TOKEN = "sandbox"
OTHER_APP = {"bot_id": "BOTHERAPP", "app_id": "AOTHERAPP"}


def _authorship(source: Message) -> Json:
    author = source.author
    if source.author.system and source.deleted:
        return {"subtype": "tombstone", "user": author.id, "hidden": True}
    if author.webhook:
        return {"subtype": "bot_message", "bot_id": author.bot_id, "username": author.name}
    body: Json = {"user": author.id, "team": author.team_id}
    if author.bot:
        app_id = APP_ID if source.from_bot else f"A{author.id[1:]}"
        profile = {"id": author.bot_id, "app_id": app_id, "name": author.name}
        body |= {"bot_id": author.bot_id, "app_id": app_id, "bot_profile": profile}
    if author.external:
        body |= {"user_team": author.team_id, "source_team": author.team_id}
    return body | (OTHER_APP if source.through_app else {})


def message(source: Message, channel: Channel, *, metadata: bool = True) -> Json:
    author = source.author
    replies = channel.replies.get(source.ts)
    body: Json = {"type": "message", "ts": source.ts, "text": source.text, **_authorship(source)}
    if source.blocks:
        body["blocks"] = source.blocks
    elif source.text and not (author.bot or author.system):
        body["blocks"] = [rich_text.typed(source.text_block().text)]
    if source.attachments:
        body["attachments"] = source.attachments
    if source.files:
        body |= {"files": [file(each) for each in source.files], "upload": source.from_bot}
    if source.thread_ts:
        body["thread_ts"] = source.thread_ts
        if (parent := channel.by_ts.get(source.thread_ts)) and not parent.author.webhook:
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


def message_event(source: Message, channel: Channel, *, shared: bool) -> Json:
    event = message(source, channel) | {"channel": channel.id, "event_ts": source.ts}
    if shared and source.files:
        event["files"] = [_file_stub(each) for each in source.files]
    return event


def file(source: File) -> Json:
    if source.mode == "hidden_by_limit":
        return {"id": source.id, "mode": source.mode}
    private = f"{source.site}files-pri/{TEAM_ID}-{source.id}"
    urls = {
        "url_private": f"{private}/{source.url_name}",
        "url_private_download": f"{private}/download/{source.url_name}",
    }
    extension = source.name.rpartition(".")[2].lower()
    return {
        "id": source.id,
        "created": int(source.created.timestamp()),
        "name": source.name,
        "title": source.title,
        "mimetype": source.mimetype,
        "filetype": "text" if source.mimetype == "text/plain" else extension,
        "user": source.owner.id if source.owner else "",
        "size": len(source.content),
        "mode": source.mode,
        "is_external": source.mode == "external",
        "external_type": "gdrive" if source.external_url else "",
        **({"url_private": source.external_url} if source.external_url else urls),
        "permalink": source.permalink,
        "file_access": "visible",
    }


def _file_stub(source: File) -> Json:
    """All that an event from a shared channel says of a file."""
    return {
        "id": source.id,
        "mode": "file_access",
        "file_access": "check_file_info",
        "created": 0,
        "timestamp": 0,
        "user": source.owner.id if source.owner else "",
    }


def permalink(site: str, source: Message) -> str:
    query = f"?thread_ts={source.thread_ts}&cid={source.channel}" if source.thread_ts else ""
    return f"{site}archives/{source.channel}/p{source.ts.replace('.', '')}{query}"


def forward(site: str, source: Message, channel: Channel) -> Json:
    """The attachment that carries a forwarded message."""
    author, original = source.author, message(source, channel)
    attachment: Json = {
        "is_share": True,
        "is_msg_unfurl": True,
        "author_name": author.name,
        "author_subname": author.name,
        **({} if author.webhook else {"author_id": author.id}),
        "channel_id": channel.id,
        "channel_team": TEAM_ID,
        "ts": source.ts,
        "from_url": permalink(site, source),
        "text": source.text,
        "fallback": f"{author.handle}: {source.text}",
        "mrkdwn_in": ["text"],
        "color": "D0D0D0",
        "footer": "Slack Conversation",
        **{key: original[key] for key in original.keys() & {"files", "attachments"}},
    }
    if blocks := original.get("blocks"):
        place = {"team": TEAM_ID, "channel": channel.id, "ts": source.ts}
        attachment["message_blocks"] = [place | {"message": {"blocks": blocks}}]
    return attachment


def org_wide(payload: Json) -> Json:
    """An event, an interaction or a command as it comes to an app installed for a whole org."""
    if "authorizations" in payload:
        install = {"enterprise_id": ORG_ID, "team_id": None, "is_enterprise_install": True}
        installs = [each | install for each in payload["authorizations"]]
        return payload | {"enterprise_id": ORG_ID, "authorizations": installs}
    if "command" in payload:
        return payload | {"enterprise_id": ORG_ID, "is_enterprise_install": "true"}
    org = {"id": ORG_ID, "name": "Sandbox"}
    return payload | {"team": None, "enterprise": org, "is_enterprise_install": True}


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


def user(person: Person, now: datetime, *, with_email: bool) -> Json:
    local = now.astimezone(ZoneInfo(person.time_zone))
    offset = local.utcoffset()
    profile = {"real_name": person.name, "display_name": person.handle, "title": person.title}
    if with_email and not (person.bot or person.external or person.system):
        profile["email"] = person.email
    return {
        "id": person.id,
        "team_id": person.team_id,
        "name": person.handle,
        "real_name": person.name,
        "deleted": person.deleted,
        "tz": person.time_zone,
        "tz_label": local.tzname(),
        "tz_offset": int(offset.total_seconds()) if offset else 0,
        "profile": profile,
        "is_admin": False,
        "is_restricted": person.guest,
        "is_ultra_restricted": False,
        "is_bot": person.bot,
        "is_app_user": False,
    }

"""The Web API's methods for people, bots, user groups and channels."""

from base64 import b64decode, b64encode

from nodgate.sandbox import payloads
from nodgate.sandbox.chat import flag, known, page_size
from nodgate.sandbox.errors import RefusedError, ViolationError
from nodgate.sandbox.layout import Json
from nodgate.sandbox.model import ORG_ID, TEAM_ID, Group
from nodgate.sandbox.workspace import Workspace

USERS_PAGE = 1000
READ_SCOPES = {"channel": "channels:read", "group": "groups:read", "im": "im:read"}


def identity(box: Workspace, _: Json) -> Json:
    org = {"team_id": ORG_ID, "enterprise_id": ORG_ID} if box.org_wide else {}
    return {
        "url": box.url,
        "team": "Sandbox",
        "team_id": TEAM_ID,
        "user": box.bot.handle,
        "user_id": box.bot.id,
        "bot_id": box.bot.bot_id,
        "is_enterprise_install": box.org_wide,
        **org,
    }


def user_info(box: Workspace, args: Json) -> Json:
    person = box.users_by_id.get(args["user"])
    if person is None:
        raise RefusedError("user_not_found")
    return {"user": payloads.user(person, box.now(), with_email="users:read.email" in box.scopes)}


def user_by_email(box: Workspace, args: Json) -> Json:
    person = box.users_by_email.get(args["email"].lower())
    if person is None or person.deleted or person.external or person.bot:
        raise RefusedError("users_not_found")
    return {"user": payloads.user(person, box.now(), with_email=True)}


def users(box: Workspace, args: Json) -> Json:
    """A page of the workspace's own people and bots, with the deactivated ones."""
    _require_team(box, args)
    members = [person for person in box.users_by_id.values() if not person.external]
    try:
        start = int(b64decode(args["cursor"]).removeprefix(b"offset:")) if "cursor" in args else 0
    except ValueError:
        raise ViolationError("invalid_cursor", "no answer carried this cursor") from None
    end = start + page_size(args, USERS_PAGE)
    cursor = b64encode(f"offset:{end}".encode()).decode() if end < len(members) else ""
    now, with_email = box.now(), "users:read.email" in box.scopes
    return {
        "members": [payloads.user(each, now, with_email=with_email) for each in members[start:end]],
        "cache_ts": int(now.timestamp()),
        "response_metadata": {"next_cursor": cursor},
    }


def bot_info(box: Workspace, args: Json) -> Json:
    for each in (*box.users_by_id.values(), *box.senders.values()):
        if each.bot_id == args["bot"]:
            user = {} if each.webhook else {"user_id": each.id}
            return {"bot": {"id": each.bot_id, "name": each.name, "deleted": each.deleted, **user}}
    raise RefusedError("bot_not_found")


def channel_info(box: Workspace, args: Json) -> Json:
    channel = known(box, args["channel"])
    box.require_scope(READ_SCOPES[channel.kind])
    shared = box.is_shared(channel)
    body: Json = {
        "id": channel.id,
        "is_im": channel.kind == "im",
        "is_archived": channel.archived,
        "is_shared": shared,
        "is_ext_shared": shared,
        "is_org_shared": False,
    }
    if channel.kind == "im":
        return {"channel": body | {"user": box.people[channel.members[0]].id}}
    body |= {"name": channel.name, "is_channel": True, "is_mpim": False}
    body |= {"is_private": channel.kind == "group", "is_member": channel.with_bot}
    return {"channel": body}


def channel_members(box: Workspace, args: Json) -> Json:
    channel = box.channels_by_id[channel_info(box, args)["channel"]["id"]]
    members = [box.people[handle].id for handle in channel.members]
    return {"members": members, "response_metadata": {"next_cursor": ""}}


def _require_team(box: Workspace, args: Json) -> None:
    if box.org_wide and "team_id" not in args:
        raise RefusedError("missing_argument", "an org-wide token must give team_id")


def _members(box: Workspace, group: Group) -> list[str]:
    return [box.people[handle].id for handle in group.members]


def groups(box: Workspace, args: Json) -> Json:
    _require_team(box, args)
    listed = []
    for group in box.groups.values():
        entry: Json = {
            "id": group.id,
            "team_id": TEAM_ID,
            "is_usergroup": True,
            "name": group.handle,
            "handle": group.handle,
            "date_delete": 0,
        }
        if flag(args.get("include_users")):
            entry["users"] = _members(box, group)
        listed.append(entry)
    return {"usergroups": listed}


def group_members(box: Workspace, args: Json) -> Json:
    _require_team(box, args)
    group = box.groups.get(box.names.by_id.get(args["usergroup"], "")[1:])
    if group is None or group.id != args["usergroup"]:
        raise RefusedError("no_such_subteam")
    return {"users": _members(box, group)}

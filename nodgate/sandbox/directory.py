"""The Web API's methods for people and user groups."""

from nodgate.sandbox import payloads
from nodgate.sandbox.chat import flag
from nodgate.sandbox.errors import RefusedError
from nodgate.sandbox.layout import Json
from nodgate.sandbox.model import TEAM_ID, Group
from nodgate.sandbox.workspace import Workspace


def user_info(box: Workspace, args: Json) -> Json:
    person = box.users_by_id.get(args["user"])
    if person is None:
        raise RefusedError("user_not_found")
    return {"user": payloads.user(person, with_email="users:read.email" in box.scopes)}


def user_by_email(box: Workspace, args: Json) -> Json:
    person = box.users_by_email.get(args["email"].lower())
    if person is None or person.deleted or person.external or person.bot:
        raise RefusedError("users_not_found")
    return {"user": payloads.user(person, with_email=True)}


def _members(box: Workspace, group: Group) -> list[str]:
    return [box.people[handle].id for handle in group.members]


def groups(box: Workspace, args: Json) -> Json:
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
        if flag(args.get("include_count")):
            entry["user_count"] = len(group.members)
        listed.append(entry)
    return {"usergroups": listed}


def group_members(box: Workspace, args: Json) -> Json:
    group = box.groups.get(box.names.by_id.get(args["usergroup"], "")[1:])
    if group is None or group.id != args["usergroup"]:
        raise RefusedError("no_such_subteam")
    return {"users": _members(box, group)}

"""Who is in the demo's workspace: the sample people, or stand-ins for those a policy names."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

from bot.policy.model import Policy
from bot.rules.roster import is_user_id
from nodgate.sandbox import Sandbox

ASKER = "ana"
_PEOPLE = {
    ASKER: ("Ana Ruiz", "Engineer"),
    "ben": ("Ben Okafor", "On call"),
    "maya": ("Maya Chen", "Manager"),
    "omar": ("Omar Haddad", "Director"),
    "fay": ("Fay Lindgren", "Finance"),
    "ida": ("Ida Novak", "Admin"),
    "kei": ("Kei Sato", "Admin"),
}
_ZONES = {"fay": "America/New_York", "kei": "Asia/Tokyo"}
_QUOTED_ID = re.compile(r"""["']([UWCG](?=[A-Z]*\d)[A-Z0-9]{6,})["']""")


def add_sample_people(box: Sandbox, *channels: str) -> None:
    for handle, (name, title) in _PEOPLE.items():
        box.add_person(handle, name, title, time_zone=_ZONES.get(handle, "UTC"))
    box.add_group("oncall", ["ben"])
    box.add_group("finance", ["fay"])
    for channel in channels:
        box.add_channel(channel, list(_PEOPLE))


def add_stand_ins(box: Sandbox, policy: Policy) -> None:
    """Add someone who asks, and each person, group and channel that the policy names."""
    conditions = " ".join(rule.when.source for rule in policy.rules if rule.when)
    compared = _QUOTED_ID.findall(conditions)
    named = list(dict.fromkeys([*policy.principals(), *filter(is_user_id, compared)]))
    # A policy that names Ana must not find that its approver is the one who asks.
    asker = ASKER if f"@{ASKER}" not in named else _free(box, "asker")
    box.add_person(asker, _PEOPLE[ASKER][0], "Asks", email="asker@sandbox.invalid", id="U0ASKER")
    groups = [name for name in named if name.startswith(("@", "S"))]
    sizes = _group_sizes(policy)
    for group in groups:
        id, handle = (None, group[1:]) if group.startswith("@") else (group, group.lower())
        box.add_group(handle, [], id=id or f"S0GROUP{len(box.groups)}")
    for name in named:
        role = "Admin" if name in policy.admins else ""
        if name not in groups:
            _add_person(box, name, role)
            continue
        group = box.groups[name.removeprefix("@").lower()]
        for number in range(1, max(1, sizes[name]) + 1):
            handle = _free(box, f"{group.handle}-{number}")
            box.add_person(handle, handle, role or f"in {name}", id=_new_user_id(box))
            group.members.append(handle)
    box.add_channel("general", list(box.people), id="C0GENERAL")
    for id in dict.fromkeys([*policy.channels(), *(id for id in compared if not is_user_id(id))]):
        # A rule's own channel is there to keep its cards from whoever asks.
        members = [each for each in box.people if each != asker or id in compared]
        box.add_channel(id.lower(), members, private=id not in compared, id=id)


def add_if_unknown(box: Sandbox, arguments: Mapping[str, Any]) -> None:
    """Add the person whom a Web API call is about, since a `call:` or a hook may name anyone."""
    if (email := arguments.get("email")) and email.lower() not in box.users_by_email:
        _add_colleague(box, email)
    for id in (str(arguments.get(key)) for key in ("user", "users", "channel")):
        if is_user_id(id) and id not in box.users_by_id:
            _add_colleague(box, id)


def _add_colleague(box: Sandbox, name: str) -> None:
    """Put them in the public channels too, or a login of theirs could ask in none."""
    handle = _add_person(box, name, "")
    for channel in box.channels.values():
        if channel.kind == "channel":
            channel.members.append(handle)


def who_may_talk(box: Sandbox, policy: Policy) -> str:
    """The handle of someone whom the policy lets talk to the bot."""
    if not policy.talk.members:
        for name in policy.talk.people:
            if person := box.users_by_id.get(name) or box.users_by_email.get(name):
                return person.handle
            if group := box.groups.get(name.removeprefix("@").lower()):
                return group.members[0]
    return next(iter(box.people))


def _add_person(box: Sandbox, principal: str, role: str) -> str:
    """Returns their handle."""
    if is_user_id(principal):
        handle = _free(box, principal.lower())
        box.add_person(handle, principal, role or "Stand-in", id=principal)
    else:
        handle = _free(box, principal.partition("@")[0])
        box.add_person(handle, handle, role or principal, principal, id=_new_user_id(box))
    return handle


def _group_sizes(policy: Policy) -> Counter[str]:
    """For each principal, the most votes that one request could need from it."""
    sizes: Counter[str] = Counter()
    for terms in policy.outlines():
        needed: Counter[str] = Counter()
        for stage in terms.stages:
            needed.update(dict.fromkeys(stage.principals, stage.quorum))
        sizes |= needed
    return sizes


def _new_user_id(box: Sandbox) -> str:
    return f"U0STANDIN{len(box.people)}"


def _free(box: Sandbox, handle: str) -> str:
    while box.names.find(f"@{handle}"):
        handle += "_"
    return handle

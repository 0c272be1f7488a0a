"""When a repeated call is refused without troubling anyone.

A model that is told no often asks again at once. So a call that was denied or cancelled, that
expired, or whose outcome is unknown goes straight back to it, until a person next instructs it.
"""

import hashlib
from collections.abc import Sequence

from bot.rules.execution import canonical_json
from store.records.asks import Ask
from store.records.requests import Request, Status
from store.records.threads import Thread

_NOT_TO_REPEAT = (Status.DENIED, Status.EXPIRED, Status.CANCELLED, Status.UNKNOWN)


def digest(ask: Ask) -> str:
    """A name that is equal for the same tool with the same arguments and details."""
    call = f"{ask.tool} {canonical_json(ask.arguments)}"
    details = ask.details | ({"folder": ask.workspace.folder} if ask.workspace else {})
    if details:  # A grant rests on this one, so it is too long to find a twin for.
        return hashlib.sha256(f"{call} {canonical_json(details)}".encode()).hexdigest()
    return hashlib.sha256(call.encode()).hexdigest()[:16]


def remember(thread: Thread, ended: Sequence[Request]) -> Thread:
    """Note which of these calls must not be repeated, both as edited and as the model made them."""
    refused = [request for request in ended if request.status in _NOT_TO_REPEAT]
    digests = [digest(one.ask) for one in refused] + [
        one.ruling.edit.digest for one in refused if one.ruling.edit
    ]
    return thread.evolve(refused=tuple(dict.fromkeys((*thread.refused, *digests))))


def is_refused(thread: Thread, ask: Ask) -> bool:
    return digest(ask) in thread.refused

"""The names of the indexes that list requests. `Request.indexes` says which a request is in."""

UNCLAIMED = "unclaimed"
"""The index of approved requests that an API caller, and no agent, would run."""
OVERDUE = "overdue"
"""The index of pending requests that have escalated, or that too few people can answer."""


def of_caller(caller: str, status: str | None = None) -> str:
    """The index of a token's requests."""
    return f"caller:{caller}:{status}" if status else f"caller:{caller}"


def with_label(caller: str, label: str) -> str:
    """The index of a token's requests that have this label."""
    return f"label:{caller}:{label}"


def waiting_in(series: str) -> str:
    """The index of a series' requests that need a yes, have not started, and are not overtaken."""
    return f"series:{series}"


def superseded_by(value: str) -> str:
    """The index of the open requests with this `Supersedes.value`."""
    return f"supersedes:{value}"


def counted_for(asker: str) -> str:
    """The index of the requests that count against a limit, by when each no longer does."""
    return f"counted:{asker}"


def unposted(caller: str) -> str:
    """The index of a token's requests whose cards are yet to be posted."""
    return f"unposted:{caller}"


def denials_of(session: str, call: str) -> str:
    """The index of a call's denials in a session, the one last denied or lifted first."""
    return f"denials:{session}:{call}"


def waiting_for(principal: str) -> str:
    """The index of the pending requests that name a person or a group."""
    return f"for:{principal}"


def asked_by(user: str) -> str:
    """The index of a person's own requests that have not started."""
    return f"by:{user}"


def decided_with(user: str) -> str:
    """The index of the settled requests that a person asked for or decided, newest first."""
    return f"decided:{user}"


def open_in_session(session: str) -> str:
    """The index of a session's requests that have not started, and whose rule offers a grant."""
    return f"session:{session}"


def previewed_in(scope: str) -> str:
    """The index of a scope's requests with a preview and a grant on offer, newest first."""
    return f"previewed:{scope}"

"""The facts of a call, from the roles of its arguments."""

from store.records.asks import Ask
from store.records.facts import Facts, Workspace


def describe(ask: Ask) -> Facts | None:
    """None unless it is a call of a shell or a file tool."""
    if not (roles := ask.roles):
        return None
    text = str(ask.arguments.get(roles.command or roles.script, ""))
    return Facts(ask.workspace or Workspace(), text)

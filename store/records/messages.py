"""A message on its way to the agent."""

from store.records.base import Place
from store.records.entries import Entry, inbox


class IncomingMessage(Entry, kind="said"):
    thread: str
    place: Place
    by: str | None
    text: str
    ts: str | None = None
    addressed: bool = True
    """False for a follow-up that does not mention the bot."""
    admitted: bool = False
    """Its author was already found to be allowed."""
    caller: str = ""
    """The name of the API token that sent it, if one did."""

    @property
    def lane(self) -> str:
        return inbox(self.thread)

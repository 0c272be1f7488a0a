"""What a person did with a button, a modal or a command."""

from datetime import datetime

from store.records.asks import Arguments
from store.records.base import Place
from store.records.entries import Entry
from store.records.requests import PostedCard
from store.records.screens import ShowScreen


class Action(Entry):
    """What all actions share. One is stored only when it cannot be judged at once."""

    verb: str
    """One of `bot.requests.verbs.VERBS`."""
    by: str
    subject: str = ""
    """The ID of the request, batch or grant that it is about."""
    place: Place | None = None
    """Where to answer them privately."""
    url: str = ""
    """Where to answer their command."""
    replaces: bool = False
    """The answer takes the place of the private message that they pressed."""
    nonce: str | None = None
    """Equal when the same press or command is delivered twice."""
    queued_at: datetime | None = None
    tag: str = ""
    """For a stored no: its name in the PendingVeto records that hold yeses back."""
    holds: tuple[str, ...] = ()
    """The IDs of those records."""
    refresh: ShowScreen | None = None
    """The list or App Home that they acted from."""

    @property
    def lane(self) -> str:
        # A no must not queue behind a yes of the same person, which would wait for it.
        return f"work:{'no' if self.tag else 'action'}:{self.subject}:{self.by}"


class CardAction(Action):
    """An action that a card, a summary or a row offers."""

    seen: str | None = None
    """The version of the request or the summary that the pressed button showed."""
    remark_count: int = 0
    """The sum of `Request.remark_count` that it showed."""
    read_until: datetime | None = None
    """When the last of other people's messages came that it showed."""
    cut: bool = False
    """It did not show all that there is to approve."""
    pressed: PostedCard | None = None
    press_url: str = ""
    """The response URL through which the pressed message can be redrawn."""


class RequestAction(CardAction, kind="request_action"):
    reason: str = ""
    whom: str | None = None
    """Who is to have the request, for `escalate` and `reassign`."""
    arguments: Arguments | None = None
    """What was typed into the form, for `edit` and `answer`."""


class BatchAction(CardAction, kind="batch_action"):
    """It is about all the requests that a summary shows."""


class PauseAction(Action, kind="pause_action"):
    reason: str = ""
    """All that was typed after the verb, which may begin with tools and an end."""


class AbsenceAction(Action, kind="absence_action"):
    days: str = ""
    """When they are away, in words."""
    whom: str | None = None
    """Their delegate."""


class RevokeAction(Action, kind="revoke_action"):
    """It is about a grant."""


class FloodAction(Action, kind="flood_action"):
    """It is about all that wait of one person's or token's requests."""

"""What the runner keeps of a thread beside the framework's own state."""

from typing import Any

from agent_framework import Content
from pydantic import BaseModel, ConfigDict, Field

from bot.framework.adapt.input_requests import call_of
from store.records.asks import Ask

STORED_AS = "ledger"
"""The key of the pending calls in a stored session, which cannot change."""


class OpenAsk(BaseModel):
    """An ask whose call has no result yet."""

    model_config = ConfigDict(extra="allow")

    ask: Ask
    request: dict[str, Any]
    """The framework's request; a replacement for an identical call takes its place."""
    gated: bool = True
    """False if it comes from a part of a workflow that the guard is not in."""
    sent: bool = False
    """Whether the framework has the answer."""
    refusal: str | None = None
    """Why it will not run, kept until the model has been told."""

    @property
    def key(self) -> str:
        return self.ask.key

    @property
    def content(self) -> Content:
        return Content.from_dict(self.request)

    @property
    def call(self) -> Content:
        return call_of(self.content)


class PendingCalls(BaseModel):
    """The calls of a thread that have not ended. Fields from a later release are kept."""

    model_config = ConfigDict(serialize_by_alias=True, extra="allow")

    open_asks: dict[str, OpenAsk] = Field(default_factory=dict, alias="entries")
    """By the ask's key. The alias is its name in the stored format."""
    drafts: dict[str, Ask] = Field(default_factory=dict)
    """By request ID: described when the model asked, since a middleware may hold them back."""
    allowed: list[str] = Field(default_factory=list)
    """Occurrences that auto_approval_rules let through without an ask, as a sub-agent's do."""
    auto_approved: list[str] = Field(default_factory=list)
    """Occurrences that auto_approval_rules passed, until their asks are opened."""
    unreadable: dict[str, str] = Field(default_factory=dict)
    """By occurrence: why we took a call's arguments out of the history."""
    unanswered: list[str] = Field(default_factory=list)
    """The call IDs that still need a result, those of ungated siblings included."""
    dropped: list[str] = Field(default_factory=list)
    """A workflow's requests that will never be answered."""
    users_turn: str = ""
    """A workflow's request that the thread's next instruction answers. It is no ask."""
    filtered: bool = False
    """Whether the agent has function middleware, which may redact or label results."""

    def emptied(self) -> "PendingCalls":
        """What is left when every call has ended."""
        return PendingCalls(filtered=self.filtered, **(self.model_extra or {}))

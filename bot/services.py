"""What the bot works with."""

import asyncio
from collections import deque
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Protocol

from bot.directory import Directory, RosterLoader
from bot.limits import Limits
from bot.policy.live import LivePolicy
from bot.policy.model import Policy
from bot.rules.roster import LookupFailedError, Roster
from bot.runner import NoAgentRunner, Runner
from bot.thread_reader import ThreadReader
from store.change import Change
from store.database import Store
from store.records.base import Place
from store.records.entries import Entry
from store.records.losses import StopMark
from store.records.notes import Note
from store.records.outbox import PostNote

LISTENERS = 64
"""Payloads of Slack's that are worked on at once."""


class StopMarks(Protocol):
    """Tells an orderly stop from a restore.

    Data from a backup looks just as it did when it was new, so the proof must lie outside Redis.
    The last replica to stop leaves a mark in Slack, and names it in Redis. Slack gives a mark back
    only once. So whoever gets it knows that no replica has run since this data was written.
    """

    async def leave(self, admin: str) -> StopMark:
        """Raises NodgateError if Slack does not take it."""

    async def take(self, mark: StopMark) -> bool:
        """Whether it was still there. Raises LookupFailedError if Slack may answer later."""


@dataclass(frozen=True)
class Services:
    store: Store
    live: LivePolicy
    directory: Directory
    runner: Runner
    limits: Limits
    threads: ThreadReader
    stop_marks: StopMarks
    old_secrets: tuple[bytes, ...] = field(default=(), repr=False)
    """What `Policy.secret` was under earlier signing keys."""
    entrance: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(LISTENERS))
    """Slack's payloads pass it in order, so that in a burst the first are stored before their time
    is up. Workers queue here too before they take more work, which lets those payloads go first."""
    used_keys: deque[tuple[str, str, str, datetime]] = field(
        default_factory=lambda: deque(maxlen=10_000)
    )
    """The caller, key, tool and time of the latest calls that this replica has let through."""

    @property
    def policy(self) -> Policy:
        """The policy in force. It can change at any await, so keep it for no longer than a step."""
        return self.live.current

    @property
    def has_agent(self) -> bool:
        return not isinstance(self.runner, NoAgentRunner)

    def rosters(self, *, cached_only: bool = False) -> RosterLoader:
        return RosterLoader(self.store, self.directory, cached_only=cached_only)

    async def admins(self) -> list[str]:
        """Everyone who is an admin today. Raises LookupFailedError unless Slack names them all."""

        def members(roster: Roster) -> list[str]:
            people = roster.members(self.policy.admins)
            if roster.incomplete(self.policy.admins):
                raise LookupFailedError("Slack did not say who the admins are.")
            return sorted(people)

        return await self.rosters().apply(members)

    async def tell_admins(self, change: Change, told: Note, **more: Any) -> None:
        """Queue a DM to each active admin. `more` are further fields of the `PostNote`."""
        for admin in await self.admins():
            if (person := await self.directory.person(admin)) and person.active:
                change.push(PostNote(to=Place(channel=admin), note=told, **more))

    async def queue(self, entry: Entry) -> None:
        """Commit a change that only puts this entry in its lane."""
        change = Change()
        change.push(entry)
        await self.store.commit(change)

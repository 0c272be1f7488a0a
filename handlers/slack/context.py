"""What every handler is given."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, tzinfo

from bot.queries.lists import UserQueries
from bot.rules.roster import LookupFailedError
from bot.services import Services
from bot.text.dates import zone_named
from handlers.slack.audience import Audience
from handlers.slack.client import SlackClient
from handlers.slack.directory import SlackDirectory
from handlers.views.blocks import MOST_NAMED, Renderer
from store.database import Store
from store.records.notes import Note


@dataclass(frozen=True)
class SlackContext:
    services: Services
    slack: SlackClient
    directory: SlackDirectory
    renderer: Renderer
    audience: Audience

    @property
    def store(self) -> Store:
        return self.services.store

    def viewer(self, user: str, *, cached_only: bool = False) -> UserQueries:
        return UserQueries(self.services, user, cached_only=cached_only)

    async def zone_of(self, user: str) -> tzinfo:
        """Their time zone. Headings show the times that were used, so UTC misleads nobody."""
        with suppress(LookupFailedError):
            if person := await self.directory.person(user):
                return zone_named(person.zone)
        return UTC

    async def with_names(self, users: Iterable[str]) -> Renderer:
        """Make a renderer that shows these people without pinging them."""
        return replace(self.renderer, names=await self.directory.names(users))

    async def renderer_for(self, note: Note, ping: Collection[str] = ()) -> Renderer:
        """Make a renderer that names the people in a note, and mentions only those in `ping`."""
        shown = (who for some in note.people.values() for who in some[:MOST_NAMED])
        return await self.with_names(who for who in shown if who not in ping)

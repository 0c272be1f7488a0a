"""What every handler is given."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from bot.services import Services
from handlers.slack.client import SlackClient
from handlers.slack.directory import SlackDirectory
from handlers.views.blocks import Renderer
from store.database import Store


@dataclass(frozen=True)
class SlackContext:
    services: Services
    slack: SlackClient
    directory: SlackDirectory
    renderer: Renderer

    @property
    def store(self) -> Store:
        return self.services.store

    async def with_names(self, users: Iterable[str]) -> Renderer:
        """A look that shows these people without pinging them."""
        return replace(self.renderer, names=await self.directory.names(users))

"""What every handler is given."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from bot.desk import Desk
from handlers.directory import SlackDirectory
from handlers.slack import Slack
from handlers.views.blocks import Look
from store.database import Store


@dataclass(frozen=True)
class Kit:
    desk: Desk
    slack: Slack
    directory: SlackDirectory
    look: Look

    @property
    def store(self) -> Store:
        return self.desk.store

    async def naming(self, users: Iterable[str]) -> Look:
        """A look that shows these people without pinging them."""
        return replace(self.look, names=await self.directory.names(users))

"""What every kind of action is judged with."""

from dataclasses import dataclass

from bot.directory import RosterLoader
from bot.rules.roster import Roster
from bot.rules.step import Context, Refusal
from bot.services import Services
from store.change import Change
from store.records.actions import Action
from store.records.notes import Note, note
from store.records.request_indexes import open_in_session
from store.records.requests import Request
from store.records.threads import Thread
from store.snapshot import Snapshot

Verdict = Note | Refusal | None
"""What to tell the person who acted, or why their action does not count."""


@dataclass(frozen=True)
class Judging:
    """One attempt at judging an action. All that follows from it goes into `change`."""

    services: Services
    rosters: RosterLoader
    change: Change
    loaded: Snapshot | None = None
    """What `decisions.load` has just given a listener, which saves a round trip."""

    def context(self, roster: Roster) -> Context:
        return Context(roster, self.services.policy.admins)

    async def is_admin(self, user: str) -> bool:
        return await self.rosters.apply(lambda roster: self.context(roster).is_admin(user))

    async def check_member(self, user: str | None) -> Refusal | None:
        """Refuse to give requests to a guest, a bot, an outsider or someone who has left."""
        if user is None:
            return None
        person = await self.services.directory.person(user)
        if person and person.active and person.kind == "member":
            return None
        return Refusal(note("{who} is not an active, full member of this workspace.", who=[user]))

    async def requests_in(self, scope: str) -> list[Request]:
        """Load the requests that a thread or a session waits for."""
        store = self.services.store
        if thread := await store.get(Thread, scope):
            return await store.get_many(Request, thread.batch)
        return [request async for request in store.scan(Request, open_in_session(scope))]

    def audit_refusal(self, action: Action, refusal: Refusal) -> None:
        # Further lines may quote what people wrote in the thread.
        now, why = self.services.store.clock(), str(refusal.why).partition("\n")[0]
        self.change.audit(
            "action.refused", now, action.by, about=refusal.request, action=action.verb, why=why
        )

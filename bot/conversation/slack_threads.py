"""Loading and saving what we keep about one Slack thread, for those who do not hold its inbox."""

from dataclasses import dataclass
from datetime import datetime

from bot.rules import activity as activity_rules
from bot.rules.listening import is_stop
from bot.services import Services
from store.change import Change
from store.records.activity import Line, ThreadActivity, order
from store.records.api import ThreadAlias
from store.records.base import Place
from store.records.notes import note
from store.records.outbox import PostEphemeral
from store.records.status_lines import ShowStatus
from store.records.threads import Thread, thread_id

HINT = note(
    "I took that as talk between people, so I will not act on it. Mention me when a message is "
    "for me."
)


@dataclass
class SlackThread:
    """A thread's records as they were loaded. One that does not exist yet has version 0."""

    place: Place
    thread: Thread
    activity: ThreadActivity
    now: datetime
    under_our_post: bool = False
    """Its first message is ours, such as the card of an API caller's request."""

    @classmethod
    async def load(cls, services: Services, place: Place) -> "SlackThread":
        id, store = thread_id(place), services.store
        found = await store.load((Thread, id), (ThreadAlias, id), (ThreadActivity, id))
        thread = found.get(Thread, id) or Thread(id=id, place=place)
        if alias := found.get(ThreadAlias, id):
            thread = await store.get(Thread, alias.thread) or thread.evolve(id=alias.thread)
        return cls(place, thread, found.get(ThreadActivity, id) or ThreadActivity(id=id), found.now)

    @property
    def is_known(self) -> bool:
        return bool(self.thread.version or self.activity.version)

    @property
    def is_busy(self) -> bool:
        """Whether it waits for a request, or an instruction's turn has not ended."""
        done = order(self.thread.asked_ts or self.thread.reset_ts)
        return bool(self.thread.batch) or any(
            line.taken and order(line.ts) > done and not is_stop(line.text)
            for line in self.activity.lines
        )

    def has_asked(self, user: str) -> bool:
        """Whether they are a requester, or will be once their instruction has had its turn."""
        queued = any(line.taken and line.author == user for line in self.activity.lines)
        return queued or user in self.thread.requesters

    def add(self, line: Line) -> None:
        self.activity = activity_rules.with_line(self.activity, line)

    def hint(self, change: Change, user: str) -> None:
        """Tell a requester to mention the bot, the first time that their message is talk."""
        if user not in self.activity.hinted and self.has_asked(user):
            self.activity = self.activity.evolve(hinted=(*self.activity.hinted, user))
            change.push(PostEphemeral(user=user, place=self.place, note=HINT))

    def save(self, change: Change) -> None:
        change.save(self.activity, idle_since=self.now)


async def activity_of(services: Services, place: Place) -> ThreadActivity:
    id = thread_id(place)
    return await services.store.get(ThreadActivity, id) or ThreadActivity(id=id)


def status_of(thread: Thread) -> ShowStatus:
    return ShowStatus(place=thread.place, thread=thread.id)

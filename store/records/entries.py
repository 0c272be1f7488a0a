"""What waits in lanes. A lane's name starts with its group: `work`, `timers` or `outbox`."""

from typing import ClassVar

from store.records.base import Frozen

KINDS: dict[str, type["Entry"]] = {}


class Entry(Frozen):
    kind: ClassVar[str]
    lane_name: ClassVar[str]
    """A template, in which its fields can be named."""

    def __init_subclass__(cls, *, kind: str = "", lane: str = "") -> None:
        super().__init_subclass__()
        if kind:
            cls.kind = kind
            KINDS[kind] = cls
        if lane:
            cls.lane_name = lane

    @property
    def lane(self) -> str:
        return self.lane_name.format_map(self.__dict__)


def inbox(thread: str) -> str:
    return f"work:thread:{thread}"


class ResumeThread(Entry, kind="wake", lane=inbox("{thread}")):
    """One of the thread's requests was settled."""

    thread: str
    request: str


class DeleteThread(Entry, kind="forget", lane=inbox("{thread}")):
    """The thread's run was deleted."""

    thread: str
    caller: str


class RecheckIndex(Entry, kind="sweep", lane="timers:sweep:{index}"):
    """Look again at each request of an index, from a score on."""

    index: str
    start: int | None = None
    redraws: tuple[str, ...] = ()
    """The patterns of tools whose pause has begun or ended, which their cards must show."""


class TimerDue(Entry, kind="tick"):
    """A record's timer is due."""

    table: str
    id: str

    @property
    def lane(self) -> str:
        return inbox(self.id) if self.table == "thread" else f"timers:{self.table}:{self.id}"

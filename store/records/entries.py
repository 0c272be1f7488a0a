"""What waits in lanes. A lane's name starts with its group: `work`, `timers` or `outbox`."""

from typing import ClassVar

from store.records.base import Frozen

KINDS: dict[str, type["Entry"]] = {}


class Entry(Frozen):
    kind: ClassVar[str]

    def __init_subclass__(cls, *, kind: str = "") -> None:
        super().__init_subclass__()
        if kind:
            cls.kind = kind
            KINDS[kind] = cls

    @property
    def lane(self) -> str:
        raise NotImplementedError


def inbox(thread: str) -> str:
    return f"work:thread:{thread}"


class ResumeThread(Entry, kind="wake"):
    """One of the thread's requests was settled."""

    thread: str
    request: str

    @property
    def lane(self) -> str:
        return inbox(self.thread)


class DeleteThread(Entry, kind="forget"):
    """The thread's run was deleted."""

    thread: str
    caller: str

    @property
    def lane(self) -> str:
        return inbox(self.thread)


class RecheckIndex(Entry, kind="sweep"):
    """Look again at each request of an index, from a score on."""

    index: str
    start: int | None = None
    redraws: tuple[str, ...] = ()
    """The patterns of tools whose pause has begun or ended, which their cards must show."""

    @property
    def lane(self) -> str:
        return f"timers:sweep:{self.index}"


class TimerDue(Entry, kind="tick"):
    """A record's timer is due."""

    table: str
    id: str

    @property
    def lane(self) -> str:
        return inbox(self.id) if self.table == "thread" else f"timers:{self.table}:{self.id}"
